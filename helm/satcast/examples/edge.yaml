# An edge region: relays that copy the hub's log, shards, and gateways that end TLS themselves
# behind a TCP load balancer.
#
#   helm install satcast helm/satcast -n satcast -f helm/satcast/examples/edge.yaml
#
# It generates no Secret, so it also suits `helm template`. Make these first:
#   satcast-bus          token; the same as the hub's
#   satcast-bus-tls      tls.crt, tls.key, ca.crt; for *.satcast-relay.satcast.svc, from the hub's authority
#   satcast-database     url; of the same primary as the hub's
#   satcast-redis        password
#   satcast-tokens       tokens.toml; the same as the hub's, so that clients can use either region
#   satcast-gateway-tls  tls.crt, tls.key; for the name that clients use
region: us

bus:
  existingSecret: satcast-bus
  tlsSecret: satcast-bus-tls

publisher:
  enabled: false

relay:
  enabled: true
  upstream:
    - tls://hub.example.com:7355
    - tls://hub-1.example.com:7355
  logSizeMB: 4096
  resources:
    requests: {cpu: 500m, memory: 1Gi}

shard:
  resources:
    requests: {cpu: 500m, memory: 1Gi}

gateway:
  auth:
    existingSecret: satcast-tokens
  tlsSecret: satcast-gateway-tls
  drain:
    delaySeconds: 15
    periodSeconds: 60
  service:
    type: LoadBalancer
  resources:
    requests: {cpu: 2, memory: 4Gi}

# Gateways here serve the same ledgers. The keepers stay in the hub, beside the database.
database:
  existingSecret: satcast-database

keeper:
  enabled: false

# A Redis of the region's own, so quotas count for each region apart.
redis:
  existingSecret: satcast-redis

monitoring:
  serviceMonitor:
    enabled: true
  prometheusRule:
    enabled: true
