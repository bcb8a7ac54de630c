groups:
  - name: satcast
    rules:
      - alert: SatcastNoGatewayReady
        expr: absent(satcast_ready{RELEASE, container="gateway"} == 1)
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
        expr: satcast_in_sync{RELEASE} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pod }} is not in sync, so no Checkpoint is live. Its /readyz says why."
      - alert: SatcastLogSilent
        expr: min by (namespace, job) (satcast_log_silence_seconds{RELEASE, role="gateway"}) > 15
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No gateway of {{ $labels.job }} is getting records. Look at the publisher and the way to it.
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
          summary: "{{ $labels.pod }} keeps losing its place in the log. The publisher is restarting, or the log is too small."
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
