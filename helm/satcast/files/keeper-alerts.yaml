- name: satcast-ledgers
  rules:
    - alert: SatcastNoKeeperReady
      expr: max by (namespace, job) (satcast_ready{RELEASE, container="keeper"} or 0 * absent(satcast_ready{RELEASE, container="keeper"})) == 0
      for: 1m
      labels: {severity: critical}
      annotations:
        summary: No keeper of {{ $labels.job }} is ready, so ledgers record nothing. A keeper's /readyz says why.
    # Keepers neither lead nor have a height until there is a ledger.
    - alert: SatcastNoKeeperLeading
      expr: max by (namespace, job) (satcast_keeper_leading{RELEASE}) == 0 and count by (namespace, job) (satcast_keeper_height{RELEASE})
      for: 1m
      labels: {severity: critical}
      annotations:
        summary: No keeper of {{ $labels.job }} leads, so ledgers record nothing and no webhook is delivered.
    - alert: SatcastKeeperBehind
      expr: max by (namespace, job) (satcast_keeper_leading{RELEASE} == 1 unless (satcast_keeper_in_sync{RELEASE} == 1 and satcast_keeper_behind_blocks{RELEASE} == 0))
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: The ledgers of {{ $labels.job }} are behind the chain, or the source is out of sync.
    - alert: SatcastBackfillStuck
      expr: satcast_keeper_backfills{RELEASE} > 0 and changes(satcast_keeper_backfill_blocks{RELEASE}[15m]) == 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: The longest search of the past on {{ $labels.pod }} is not moving, so a ledger lacks old payments. The pod's log says why.
    - alert: SatcastWebhooksFailing
      expr: satcast_keeper_webhook_lag_seconds{RELEASE, state="failing"} > 900
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: A webhook's receiver is {{ $value | humanizeDuration }} behind, and failing. The log of {{ $labels.pod }} names it.
    - alert: SatcastWebhooksLagging
      expr: satcast_keeper_webhook_lag_seconds{RELEASE, state="active"} > 300
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: A webhook that is not failing is {{ $value | humanizeDuration }} behind. Its receiver or the database is slow, or it is replaying.
    - alert: SatcastWebhookStopped
      expr: satcast_keeper_webhooks{RELEASE, state=~"disabled|expired"} > 0
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: A webhook is {{ $labels.state }}, and delivers nothing until its tenant puts it again or deletes it.
    - alert: SatcastHousekeepingFailing
      expr: increase(satcast_keeper_housekeeping_failures_total{RELEASE}[1h]) > 30
      labels: {severity: warning}
      annotations:
        summary: "{{ $labels.pod }} cannot remove old events or deleted ledgers, so the database grows. Its log says why."
