# The hub: two publishers with their own nodes, a region of gateways, and listeners for edge regions.
# To follow Bitcoin Core instead, add core.yaml.
#
#   helm install satcast helm/satcast -n satcast -f helm/satcast/examples/hub.yaml
#
# It generates no Secret, so it also suits `helm template`. Make these first:
#   satcast-bus          token
#   satcast-bus-tls      tls.crt, tls.key, ca.crt; for satcast-publisher.satcast.svc,
#                        satcast-publisher-1.satcast.svc, hub.example.com and hub-1.example.com
#   satcast-database     url; of a PostgreSQL in this region, for ledgers
#   satcast-rpc          password
#   satcast-redis        password
#   satcast-tokens       tokens.toml
#   satcast-ingress-tls  tls.crt, tls.key; for the two hosts below
region: eu

bus:
  existingSecret: satcast-bus
  tlsSecret: satcast-bus-tls

publisher:
  network: mainnet
  logSizeMB: 4096
  # For each node's copy of the chain.
  storage:
    size: 1500Gi
  addressIndex:
    enabled: true
  rpc:
    existingSecret: satcast-rpc
  leaf:
    enabled: true
    # Point hub.example.com at satcast-leaf, and hub-1.example.com at satcast-leaf-1.
    service:
      type: LoadBalancer
      # The addresses that the edge regions connect from.
      loadBalancerSourceRanges: [203.0.113.0/24]
  resources:
    requests: {cpu: 2, memory: 8Gi}

shard:
  replicas: 3
  resources:
    requests: {cpu: 500m, memory: 1Gi}

gateway:
  replicas: 3
  auth:
    existingSecret: satcast-tokens
  drain:
    delaySeconds: 15
    periodSeconds: 60
  resources:
    requests: {cpu: 2, memory: 4Gi}

database:
  existingSecret: satcast-database

keeper:
  resources:
    requests: {cpu: 1, memory: 2Gi}

redis:
  existingSecret: satcast-redis

# These annotations are ingress-nginx's. Any controller needs HTTP/2 to the gRPC port, no buffering,
# no bound on a request's size, and time-outs that let a client stay silent.
ingress:
  className: nginx
  grpc:
    host: grpc.eu.example.com
    tlsSecret: satcast-ingress-tls
    annotations:
      nginx.ingress.kubernetes.io/backend-protocol: GRPC
      nginx.ingress.kubernetes.io/proxy-body-size: "0"
      nginx.ingress.kubernetes.io/proxy-read-timeout: "86400"
      nginx.ingress.kubernetes.io/proxy-send-timeout: "86400"
  http:
    host: events.eu.example.com
    tlsSecret: satcast-ingress-tls
    annotations:
      nginx.ingress.kubernetes.io/proxy-buffering: "off"
      nginx.ingress.kubernetes.io/proxy-read-timeout: "120"

networkPolicy:
  clientsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: ingress-nginx}
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

monitoring:
  serviceMonitor:
    enabled: true
  prometheusRule:
    enabled: true
  dashboard:
    enabled: true
