# Cases for `promtool test rules`. Each series has a sample a minute. The test fills in the release's
# labels: as selectors in a series, and as keys in an alert.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
  - name: one pod is ready, then none, then none is left
    interval: 1m
    input_series:
      - {series: 'satcast_ready{RELEASE, container="gateway", pod="a"}', values: 0x4 stale}
      - {series: 'satcast_ready{RELEASE, container="gateway", pod="b"}', values: 1x2 0x1 stale}
      - {series: 'satcast_ready{RELEASE, container="keeper", pod="c"}', values: 1x2 0x1 stale}
      - {series: 'satcast_ready{namespace="other", job="satcast-metrics", container="gateway"}', values: 1x6}
    alert_rule_test:
      - {alertname: SatcastNoGatewayReady, eval_time: 2m}
      - alertname: SatcastNoGatewayReady
        eval_time: 4m
        exp_alerts:
          - exp_labels: {REGION, severity: critical}
            exp_annotations: {summary: "No gateway of satcast-metrics is ready, so the region serves no client."}
      - alertname: SatcastNoGatewayReady
        eval_time: 5m
        exp_alerts:
          - exp_labels: {REGION, severity: critical}
            exp_annotations: {summary: "No gateway of satcast-metrics is ready, so the region serves no client."}
      - {alertname: SatcastNoKeeperReady, eval_time: 2m}
      - alertname: SatcastNoKeeperReady
        eval_time: 4m
        exp_alerts:
          - exp_labels: {REGION, severity: critical}
            exp_annotations: {summary: "No keeper of satcast-metrics is ready, so ledgers record nothing. A keeper's /readyz says why."}
      - alertname: SatcastNoKeeperReady
        eval_time: 5m
        exp_alerts:
          - exp_labels: {REGION, severity: critical}
            exp_annotations: {summary: "No keeper of satcast-metrics is ready, so ledgers record nothing. A keeper's /readyz says why."}

  - name: one pod of two is down, or unready
    interval: 1m
    input_series:
      - {series: 'up{RELEASE, pod="a"}', values: 0x10}
      - {series: 'up{RELEASE, pod="b"}', values: 1x10}
      - {series: 'satcast_ready{RELEASE, pod="a"}', values: 0x10}
      - {series: 'satcast_ready{RELEASE, pod="b"}', values: 1x10}
    alert_rule_test:
      - {alertname: SatcastPodDown, eval_time: 4m}
      - alertname: SatcastPodDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {REGION, pod: a, severity: warning}
            exp_annotations: {summary: "a does not answer scrapes."}
      - {alertname: SatcastPodNotReady, eval_time: 9m}
      - alertname: SatcastPodNotReady
        eval_time: 10m
        exp_alerts:
          - exp_labels: {REGION, pod: a, severity: warning}
            exp_annotations: {summary: "a is not ready. Its /readyz says why."}

  - name: one publisher syncs, and then the other too
    interval: 1m
    input_series:
      - {series: 'satcast_in_sync{RELEASE, pod="a"}', values: 0x15}
      - {series: 'satcast_in_sync{RELEASE, pod="b"}', values: 1x9 0x5}
    alert_rule_test:
      - {alertname: SatcastOutOfSync, eval_time: 14m}
      - alertname: SatcastOutOfSync
        eval_time: 15m
        exp_alerts:
          - exp_labels: {REGION, severity: critical}
            exp_annotations: {summary: "No publisher of satcast-metrics is in sync, so no Checkpoint is live. Their /readyz says why."}

  - name: a restart of the standby, and then its loss
    interval: 1m
    input_series:
      - {series: 'satcast_bus_standbys{RELEASE, pod="a"}', values: 0x4 1 0x10}
      - {series: 'satcast_bus_standbys{RELEASE, pod="b"}', values: 1x16}
    alert_rule_test:
      - {alertname: SatcastNoStandby, eval_time: 15m}
      - alertname: SatcastNoStandby
        eval_time: 16m
        exp_alerts:
          - exp_labels: {REGION, severity: warning}
            exp_annotations: {summary: "A role of satcast-metrics has no publisher or relay that could take over, so one more failure stops it."}

  - name: tips differ until the next block, and then for good
    interval: 1m
    input_series:
      - {series: 'satcast_bus_servers_disagree{RELEASE, pod="a"}', values: 1x9 0 1x15}
      - {series: 'satcast_bus_servers_disagree{RELEASE, pod="b"}', values: 0x26}
    alert_rule_test:
      - {alertname: SatcastPublishersDisagree, eval_time: 25m}
      - alertname: SatcastPublishersDisagree
        eval_time: 26m
        exp_alerts:
          - exp_labels: {REGION, severity: critical}
            exp_annotations: {summary: "The publishers that satcast-metrics sees have different tips. A node is stuck, cut off or on another chain."}

  - name: a shard leaves its gateway
    interval: 1m
    input_series:
      - {series: 'satcast_publisher_in_use{RELEASE, role="publisher", publisher="b"}', values: 1x15}
      - {series: 'satcast_publisher_in_use{RELEASE, role="gateway", publisher="a"}', values: 1x15}
      - {series: 'satcast_publisher_in_use{RELEASE, role="shard", publisher="a"}', values: 1x9 stale}
      - {series: 'satcast_publisher_in_use{RELEASE, role="shard", publisher="b"}', values: _x10 1x5}
    alert_rule_test:
      - {alertname: SatcastRolesSplit, eval_time: 14m}
      - alertname: SatcastRolesSplit
        eval_time: 15m
        exp_alerts:
          - exp_labels: {REGION, severity: warning}
            exp_annotations: {summary: "The gateways and shards of satcast-metrics use different publishers, and a gateway hears only the shards on its own."}

  - name: a condition on one publisher, and then on both
    interval: 1m
    input_series:
      - {series: 'satcast_status_raised{RELEASE, kind="disk_low", pod="a"}', values: 1x40}
      - {series: 'satcast_status_raised{RELEASE, kind="disk_low", pod="b"}', values: 0x9 1x30}
      - {series: 'satcast_status_raised{RELEASE, kind="token_file_invalid", pod="a"}', values: 1x40}
    alert_rule_test:
      - {alertname: SatcastConditionRaised, eval_time: 4m}
      - alertname: SatcastConditionRaised
        eval_time: 5m
        exp_alerts:
          - exp_labels: {REGION, kind: disk_low, pod: a, severity: warning}
            exp_annotations: {summary: "a has raised disk_low. Its log has the details."}
      - {alertname: SatcastConditionOnEveryPublisher, eval_time: 39m}
      - alertname: SatcastConditionOnEveryPublisher
        eval_time: 40m
        exp_alerts:
          - exp_labels: {REGION, kind: disk_low, severity: critical}
            exp_annotations: {summary: "Every publisher of satcast-metrics has raised disk_low, so failing over will not help."}

  - name: both publishers see one reorg
    interval: 1m
    input_series:
      - {series: 'satcast_status_alerts_total{RELEASE, kind="deep_reorg", pod="a"}', values: 0x2 1x20}
      - {series: 'satcast_status_alerts_total{RELEASE, kind="deep_reorg", pod="b"}', values: 0x2 1x20}
      - {series: 'satcast_status_alerts_total{RELEASE, kind="ibd_complete", pod="a"}', values: 0 1x20}
    alert_rule_test:
      - {alertname: SatcastDeepReorg, eval_time: 2m}
      - alertname: SatcastDeepReorg
        eval_time: 3m
        exp_alerts:
          - exp_labels: {REGION, severity: critical}
            exp_annotations: {summary: "A publisher of satcast-metrics has seen a deep reorg, so confirmed payments may be gone."}
      - {alertname: SatcastDeepReorg, eval_time: 20m}

  - name: one gateway gets no records, and then both
    interval: 1m
    input_series:
      - {series: 'satcast_log_silence_seconds{RELEASE, role="gateway", pod="a"}', values: 60x4}
      - {series: 'satcast_log_silence_seconds{RELEASE, role="gateway", pod="b"}', values: 1x2 60x1}
      - {series: 'satcast_log_silence_seconds{RELEASE, role="publisher", pod="c"}', values: 1x4}
    alert_rule_test:
      - {alertname: SatcastLogSilent, eval_time: 3m}
      - alertname: SatcastLogSilent
        eval_time: 4m
        exp_alerts:
          - exp_labels: {REGION, severity: critical}
            exp_annotations: {summary: "No gateway of satcast-metrics is getting records. Look at the publishers and the way to them."}

  - name: a late log
    interval: 1m
    input_series:
      - {series: 'satcast_log_delay_seconds{RELEASE, pod="a"}', values: 6x5}
      - {series: 'satcast_log_delay_seconds{RELEASE, pod="b"}', values: 5x5}
    alert_rule_test:
      - {alertname: SatcastLogDelayed, eval_time: 4m}
      - alertname: SatcastLogDelayed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {REGION, pod: a, severity: warning}
            exp_annotations: {summary: "a reads records 6s late, or its clock is wrong."}

  - name: many breaks, and the two switches of an update
    interval: 1m
    input_series:
      - {series: 'satcast_log_breaks_total{RELEASE, reason="new_run", pod="a"}', values: 0x13 2x1}
      - {series: 'satcast_log_breaks_total{RELEASE, reason="gap", pod="a"}', values: 0x14 2}
      - {series: 'satcast_log_breaks_total{RELEASE, reason="new_run", pod="b"}', values: 0x11 1 2x2}
    alert_rule_test:
      - {alertname: SatcastLogBreaking, eval_time: 14m}
      - alertname: SatcastLogBreaking
        eval_time: 15m
        exp_alerts:
          - exp_labels: {REGION, pod: a, severity: warning}
            exp_annotations: {summary: "a keeps losing its place in the log. Publishers are restarting or taking turns, or the log is too small."}

  - name: one pod of two has lost something
    interval: 1m
    input_series:
      - {series: 'satcast_relay_upstream_connected{RELEASE, pod="a"}', values: 0x5}
      - {series: 'satcast_relay_upstream_connected{RELEASE, pod="b"}', values: 1x5}
      - {series: 'satcast_gateway_shards{RELEASE, pod="a"}', values: 0x5}
      - {series: 'satcast_gateway_shards{RELEASE, pod="b"}', values: 1x5}
      - {series: 'satcast_auth_file_valid{RELEASE, pod="a"}', values: 0x5}
      - {series: 'satcast_auth_file_valid{RELEASE, pod="b"}', values: 1x5}
      - {series: 'satcast_quota_redis_up{RELEASE, pod="a"}', values: 0x5}
      - {series: 'satcast_quota_redis_up{RELEASE, pod="b"}', values: 1x5}
    alert_rule_test:
      - {alertname: SatcastRelayCutOff, eval_time: 1m}
      - alertname: SatcastRelayCutOff
        eval_time: 2m
        exp_alerts:
          - exp_labels: {REGION, pod: a, severity: warning}
            exp_annotations: {summary: "a cannot reach the hub."}
      - {alertname: SatcastGatewayWithoutShards, eval_time: 0m}
      - alertname: SatcastGatewayWithoutShards
        eval_time: 1m
        exp_alerts:
          - exp_labels: {REGION, pod: a, severity: critical}
            exp_annotations: {summary: "a has no shard, so its streams with watches are waiting."}
      - {alertname: SatcastTokenFileInvalid, eval_time: 0m}
      - alertname: SatcastTokenFileInvalid
        eval_time: 1m
        exp_alerts:
          - exp_labels: {REGION, pod: a, severity: critical}
            exp_annotations: {summary: "a refused the new token file, so a revocation may not have applied."}
      - {alertname: SatcastRedisDown, eval_time: 4m}
      - alertname: SatcastRedisDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {REGION, pod: a, severity: warning}
            exp_annotations: {summary: "a cannot use Redis, and applies quotas and rate limits alone."}

  - name: every match takes nearly a second, and then one in ten takes more
    interval: 1m
    input_series:
      - {series: 'satcast_gateway_match_latency_seconds_bucket{RELEASE, le="0.3"}', values: 0x30}
      - {series: 'satcast_gateway_match_latency_seconds_bucket{RELEASE, le="1"}', values: 0+100x15 1590+90x14}
      - {series: 'satcast_gateway_match_latency_seconds_bucket{RELEASE, le="3"}', values: 0+100x30}
      - {series: 'satcast_gateway_match_latency_seconds_bucket{RELEASE, le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: SatcastMatchesSlow, eval_time: 15m}
      - alertname: SatcastMatchesSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {REGION, severity: warning}
            exp_annotations: {summary: "One match in a hundred takes satcast-metrics more than a second."}

  - name: no ledger, and then no leader
    interval: 1m
    input_series:
      - {series: 'satcast_keeper_leading{RELEASE, pod="a"}', values: 0x4}
      - {series: 'satcast_keeper_height{RELEASE, pod="a"}', values: _x3 100x1}
    alert_rule_test:
      - {alertname: SatcastNoKeeperLeading, eval_time: 3m}
      - alertname: SatcastNoKeeperLeading
        eval_time: 4m
        exp_alerts:
          - exp_labels: {REGION, severity: critical}
            exp_annotations: {summary: "No keeper of satcast-metrics leads, so ledgers record nothing and no webhook is delivered."}

  - name: the leader is level, behind, and then out of sync
    interval: 1m
    input_series:
      - {series: 'satcast_keeper_leading{RELEASE, pod="a"}', values: 1x13}
      - {series: 'satcast_keeper_in_sync{RELEASE, pod="a"}', values: 1x11 0x1}
      - {series: 'satcast_keeper_behind_blocks{RELEASE, pod="a"}', values: 0x5 2x5 0x1}
      - {series: 'satcast_keeper_leading{RELEASE, pod="b"}', values: 0x13}
      - {series: 'satcast_keeper_in_sync{RELEASE, pod="b"}', values: 0x13}
    alert_rule_test:
      - {alertname: SatcastNoKeeperLeading, eval_time: 10m}
      - {alertname: SatcastKeeperBehind, eval_time: 10m}
      - alertname: SatcastKeeperBehind
        eval_time: 11m
        exp_alerts:
          - exp_labels: {REGION, severity: critical}
            exp_annotations: {summary: "The ledgers of satcast-metrics are behind the chain, or the source is out of sync."}
      - alertname: SatcastKeeperBehind
        eval_time: 13m
        exp_alerts:
          - exp_labels: {REGION, severity: critical}
            exp_annotations: {summary: "The ledgers of satcast-metrics are behind the chain, or the source is out of sync."}

  - name: a backfill that stands, one that moves, and none
    interval: 1m
    input_series:
      - {series: 'satcast_keeper_backfills{RELEASE, pod="a"}', values: 1x15}
      - {series: 'satcast_keeper_backfill_blocks{RELEASE, pod="a"}', values: 90x15}
      - {series: 'satcast_keeper_backfills{RELEASE, pod="b"}', values: 1x15}
      - {series: 'satcast_keeper_backfill_blocks{RELEASE, pod="b"}', values: 90-1x15}
      - {series: 'satcast_keeper_backfills{RELEASE, pod="c"}', values: 0x15}
      - {series: 'satcast_keeper_backfill_blocks{RELEASE, pod="c"}', values: 0x15}
    alert_rule_test:
      - {alertname: SatcastBackfillStuck, eval_time: 14m}
      - alertname: SatcastBackfillStuck
        eval_time: 15m
        exp_alerts:
          - exp_labels: {REGION, pod: a, severity: warning}
            exp_annotations: {summary: "The longest search of the past on a is not moving, so a ledger lacks old payments. The pod's log says why."}

  - name: webhooks
    interval: 1m
    input_series:
      - {series: 'satcast_keeper_webhook_lag_seconds{RELEASE, state="failing", pod="a"}', values: 960x15}
      - {series: 'satcast_keeper_webhook_lag_seconds{RELEASE, state="failing", pod="b"}', values: 900x15}
      - {series: 'satcast_keeper_webhook_lag_seconds{RELEASE, state="active", pod="a"}', values: 360x15}
      - {series: 'satcast_keeper_webhook_lag_seconds{RELEASE, state="active", pod="b"}', values: 300x15}
      - {series: 'satcast_keeper_webhooks{RELEASE, state="disabled", pod="a"}', values: 1x5}
      - {series: 'satcast_keeper_webhooks{RELEASE, state="expired", pod="a"}', values: 0x5}
      - {series: 'satcast_keeper_webhooks{RELEASE, state="active", pod="a"}', values: 3x5}
    alert_rule_test:
      - {alertname: SatcastWebhooksFailing, eval_time: 4m}
      - alertname: SatcastWebhooksFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {REGION, state: failing, pod: a, severity: warning}
            exp_annotations: {summary: "A webhook's receiver is 16m 0s behind, and failing. The log of a names it."}
      - {alertname: SatcastWebhooksLagging, eval_time: 14m}
      - alertname: SatcastWebhooksLagging
        eval_time: 15m
        exp_alerts:
          - exp_labels: {REGION, state: active, pod: a, severity: warning}
            exp_annotations: {summary: "A webhook that is not failing is 6m 0s behind. Its receiver or the database is slow, or it is replaying."}
      - {alertname: SatcastWebhookStopped, eval_time: 4m}
      - alertname: SatcastWebhookStopped
        eval_time: 5m
        exp_alerts:
          - exp_labels: {REGION, state: disabled, pod: a, severity: warning}
            exp_annotations: {summary: "A webhook is disabled, and delivers nothing until its tenant puts it again or deletes it."}

  - name: housekeeping fails each minute, or once
    interval: 1m
    input_series:
      - {series: 'satcast_keeper_housekeeping_failures_total{RELEASE, pod="a"}', values: 0+1x35}
      - {series: 'satcast_keeper_housekeeping_failures_total{RELEASE, pod="b"}', values: 0 1x34}
    alert_rule_test:
      - {alertname: SatcastHousekeepingFailing, eval_time: 25m}
      - alertname: SatcastHousekeepingFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {REGION, pod: a, severity: warning}
            exp_annotations: {summary: "a cannot remove old events or deleted ledgers, so the database grows. Its log says why."}
