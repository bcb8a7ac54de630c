groups:
  - name: satcast
    rules:
      - alert: SatcastNoGatewayReady
        # absent() has the selector's labels only if it is given nothing but the selector.
        expr: max by (namespace, job) (satcast_ready{RELEASE, container="gateway"} or 0 * absent(satcast_ready{RELEASE, container="gateway"})) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No gateway of {{ $labels.job }} is ready, so the region serves no client.
      - alert: SatcastPodDown
        expr: up{RELEASE} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} does not answer scrapes."
      - alert: SatcastPodNotReady
        expr: satcast_ready{RELEASE} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} is not ready. Its /readyz says why."
      - alert: SatcastOutOfSync
        expr: max by (namespace, job) (satcast_in_sync{RELEASE}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No publisher of {{ $labels.job }} is in sync, so no Checkpoint is live. Their /readyz says why.
      - alert: SatcastNoStandby
        expr: min by (namespace, job) (satcast_bus_standbys{RELEASE}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A role of {{ $labels.job }} has no publisher or relay that could take over, so one more failure stops it.
      - alert: SatcastPublishersDisagree
        expr: max by (namespace, job) (satcast_bus_servers_disagree{RELEASE}) == 1
        # Two blocks at one height are settled by the next.
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The publishers that {{ $labels.job }} sees have different tips. A node is stuck, cut off or on another chain.
      - alert: SatcastRolesSplit
        expr: count by (namespace, job) (count by (namespace, job, publisher) (satcast_publisher_in_use{RELEASE, role=~"gateway|shard"})) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The gateways and shards of {{ $labels.job }} use different publishers, and a gateway hears only the shards on its own.
      # SatcastTokenFileInvalid names the gateway.
      - alert: SatcastConditionRaised
        expr: satcast_status_raised{RELEASE, kind!="token_file_invalid"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} has raised {{ $labels.kind }}. Its log has the details."
      - alert: SatcastConditionOnEveryPublisher
        expr: min by (namespace, job, kind) (satcast_status_raised{RELEASE, kind=~"tip_stall|disk_low"}) == 1
        # Mainnet goes an hour without a block every few days.
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: Every publisher of {{ $labels.job }} has raised {{ $labels.kind }}, so failing over will not help.
      - alert: SatcastDeepReorg
        expr: max by (namespace, job) (increase(satcast_status_alerts_total{RELEASE, kind="deep_reorg"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A publisher of {{ $labels.job }} has seen a deep reorg, so confirmed payments may be gone.
      - alert: SatcastLogSilent
        expr: min by (namespace, job) (satcast_log_silence_seconds{RELEASE, role="gateway"}) > 15
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No gateway of {{ $labels.job }} is getting records. Look at the publishers and the way to them.
      - alert: SatcastLogDelayed
        expr: satcast_log_delay_seconds{RELEASE} > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} reads records {{ $value | humanizeDuration }} late, or its clock is wrong."
      - alert: SatcastLogBreaking
        expr: sum without (reason) (increase(satcast_log_breaks_total{RELEASE}[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} keeps losing its place in the log. Publishers are restarting or taking turns, or the log is too small."
      - alert: SatcastRelayCutOff
        expr: satcast_relay_upstream_connected{RELEASE} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} cannot reach the hub."
      - alert: SatcastGatewayWithoutShards
        expr: satcast_gateway_shards{RELEASE} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pod }} has no shard, so its streams with watches are waiting."
      - alert: SatcastMatchesSlow
        expr: histogram_quantile(0.99, sum by (namespace, job, le) (rate(satcast_gateway_match_latency_seconds_bucket{RELEASE}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One match in a hundred takes {{ $labels.job }} more than a second.
      - alert: SatcastTokenFileInvalid
        expr: satcast_auth_file_valid{RELEASE} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pod }} refused the new token file, so a revocation may not have applied."
      - alert: SatcastRedisDown
        expr: satcast_quota_redis_up{RELEASE} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} cannot use Redis, and applies quotas and rate limits alone."
