# One release is one region. These defaults make a regtest hub: two publishers, two shards, two gateways
# and a Redis, with authentication on. examples/ has a hub, Bitcoin Core and an edge region for real use.
#
# No secret is ever a value. Where an `existingSecret` is empty, the chart makes a Secret if the
# cluster has none, and upgrades and rollbacks leave it alone. `helm template`, and so Argo CD, cannot
# see the cluster and would make a new one each time: there, give every `existingSecret`.

# The start of every object's name. Empty is RELEASE-satcast, or RELEASE if it contains "satcast".
fullnameOverride: ""

image:
  # Build it with the repository's release/image, and push it where your nodes can pull it.
  repository: satcast
  # Empty is the chart's appVersion. TAG@sha256:DIGEST pins it.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets, for this image and for Redis's.
  pullSecrets: []

# Stamped on every event that this region's gateways send. Up to 8 ASCII characters.
region: ""

log:
  # debug, info, warn or error.
  level: info
  # json or text.
  format: json

# For every pod. Mounted Secrets and the publishers' volumes are readable through fsGroup. On a
# platform that assigns ids itself, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  # Otherwise each start would walk the whole chain's files.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

# The bus joins the roles of a region, and the regions to the hub.
bus:
  # A Secret with the key `token`. The hub and all its edge regions need the same token, which
  # also gives the bus its TLS. While the token is being changed, the key `second-token` has the new one.
  existingSecret: ""
  # A Secret with tls.crt, tls.key and ca.crt, as cert-manager writes it, if the bus's servers
  # should show a certificate of yours. Shards and gateways get only ca.crt. It must name:
  #   in a hub    FULLNAME-publisher.NAMESPACE.svc, FULLNAME-publisher-1.NAMESPACE.svc and so on for each
  #               publisher, and the hosts in its edges' relay.upstream
  #   in an edge  *.FULLNAME-relay.NAMESPACE.svc, and ca.crt must also vouch for the hub
  tlsSecret: ""

# The node and the log's writer. Only the hub has publishers. One is in use, and another stands by.
publisher:
  enabled: true
  # Each has its own volume, and its own Kubernetes node unless only one will take them. Empty is 2, or
  # the length of `cores`, but a release that runs a single publisher keeps to that until you set this.
  # Changing the number restarts every role. The first has the Service FULLNAME-publisher, the next
  # FULLNAME-publisher-1, and so on.
  replicas: ""
  # mainnet, testnet4, testnet3, signet or regtest.
  network: regtest
  # Disk for the log's newest records. It comes out of `storage`.
  logSizeMB: 512
  # These count only when the release is installed. To grow the volume later, edit its claim.
  storage:
    # For each publisher. Under 100Gi, disk_low is raised when a tenth is left, and not at 10Gi.
    size: 10Gi
    # Empty is the cluster's default class. Kubernetes refuses to change it in an upgrade.
    className: ""
  # The index behind /v1/history, and behind rescans and catch-ups of any length.
  addressIndex:
    enabled: false
    # What it adds to storage.size. Empty is 150Gi on mainnet, 1Gi on regtest, and 30Gi on the others.
    size: ""
  # JSON-RPC is on port 7352 of each publisher's Service. FULLNAME-rpc leads to any that is in sync.
  rpc:
    user: satcast
    # A Secret with the key `password`.
    existingSecret: ""
  # Follow a Bitcoin Core of the same network, and run no node. All publishers share it, so they
  # all stop without it: `cores` gives each its own.
  core:
    # Core's RPC server, as http://HOST:PORT or https://HOST:PORT. Empty runs the embedded node.
    url: ""
    # A Secret with the keys `user` and `password`, which Core has in -rpcauth.
    existingSecret: ""
    # Core's -zmqpubsequence, as tcp://HOST:PORT. Empty asks Core, and "0" only polls.
    zmq: ""
  # In place of `core`, a Core for each publisher, in order. `url` and `zmq` are as above, and the
  # Secret has the key `cookie`, with USER:PASSWORD. It rules out the option `config`.
  #   - {url: "http://core-a:8332", zmq: "tcp://core-a:28332", existingSecret: core-a}
  #   - {url: "http://core-b:8332", zmq: "tcp://core-b:28332", existingSecret: core-b}
  cores: []
  # The listener for other regions' relays, on port 7355 of a Service for each publisher: FULLNAME-leaf,
  # FULLNAME-leaf-1 and so on. No host name may lead to more than one.
  leaf:
    enabled: false
    service:
      # ClusterIP, NodePort or LoadBalancer.
      type: ClusterIP
      annotations: {}
      loadBalancerSourceRanges: []
    # More annotations for each of those Services, in order, such as its host name or fixed address.
    #   - {external-dns.alpha.kubernetes.io/hostname: hub.example.com}
    #   - {external-dns.alpha.kubernetes.io/hostname: hub-1.example.com}
    annotationsOfEach: []
  # ZMQ as Bitcoin Core serves it, on each publisher's Service, and on FULLNAME-zmq, which leads to any
  # that is in sync. It has no credentials, so nobody reaches it until networkPolicy.zmqFrom says who may.
  zmq:
    # A port for each topic that you want: hashblock, hashtx, rawblock, rawtx and sequence, which may
    # share ports, and `native` for satd's topics. Empty turns ZMQ off.
    #   {rawblock: 28332, rawtx: 28333}
    ports: {}
    # As leaf.service.
    service:
      type: ClusterIP
      annotations: {}
      loadBalancerSourceRanges: []
  # Let Bitcoin peers connect to the embedded nodes, at the network's usual port of the Service
  # FULLNAME-peers. To advertise its public address, set the option externalip.
  peers:
    enabled: false
    # As leaf.service.
    service:
      type: ClusterIP
      annotations: {}
      loadBalancerSourceRanges: []
  # A publisher hands over for up to 5 seconds, and its node then flushes its chain. If it is killed
  # first, the next start redoes that work.
  terminationGracePeriodSeconds: 600
  resources:
    requests: {cpu: 250m, memory: 512Mi}

  # The keys from here to the end of this section also work under relay, shard, gateway and keeper,
  # and those from podAnnotations on under redis.

  # More options, by their names in `satcast publisher --help`. A list repeats its option. Anyone
  # who can see the pod can read them, so secrets belong in `env`.
  #   txindex: true
  #   loadblock: [/blocks/first.dat, /blocks/second.dat]
  options: {}
  # More environment. A value is text, which is not expanded, or what Kubernetes takes as valueFrom.
  #   GOMEMLIMIT: 3GiB
  #   NAME: {secretKeyRef: {name: mine, key: name}}
  env: {}
  # For files that options name. These and the rest are as in a pod's spec.
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# An edge region runs relays in place of a publisher. Each copies the log from the hub.
relay:
  enabled: false
  # A list of the hub's leaf Services, one for each publisher, or a single URL. Each is nats://HOST:7355,
  # or tls://HOST:7355 if the hub has a bus.tlsSecret.
  upstream: ""
  # The whole region uses the first relay that works, so more of them are spares, not capacity.
  # Changing their number restarts the shards and gateways.
  replicas: 2
  # Space on the node's disk for the copy.
  logSizeMB: 512
  resources:
    requests: {cpu: 100m, memory: 128Mi}

# The watch indexes. Gateways spread their watches over however many shards are running.
shard:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}

# What clients connect to: gRPC on port 7350 of the Service FULLNAME-gateway, /ws, /sse and /v1 on 7351.
gateway:
  # With autoscaling, this is the least.
  replicas: 2
  # It needs the cluster's metrics API. Without that, the number stays at `replicas`. To turn it
  # off in a running release, Helm 4 needs --force-conflicts.
  autoscaling:
    enabled: true
    maxReplicas: 10
    # The average use to aim for, as a share of resources.requests.cpu.
    targetCPUPercent: 70
  auth:
    # If false, anyone who can reach a gateway may do everything, without limit.
    enabled: true
    # A Secret with the token file under the key `tokens.toml`. Changes apply without a restart.
    # Empty makes a file with one unlimited token, for trying things out.
    existingSecret: ""
  # A Secret with tls.crt and tls.key. It turns TLS on for both listeners. Leave it empty if an
  # Ingress or a load balancer ends TLS.
  tlsSecret: ""
  # A gateway that is told to stop serves on for delaySeconds, while load balancers notice, and then
  # ends its streams over periodSeconds. Its pod's grace period follows from the two.
  drain:
    delaySeconds: 5
    periodSeconds: 10
  service:
    # ClusterIP, NodePort or LoadBalancer.
    type: ClusterIP
    annotations: {}
    loadBalancerSourceRanges: []
  # Clients may take half of the container's memory limit, or of the node's memory if it has none.
  # Set client-memory, in megabytes, to change that.
  options: {}
  # On mainnet, ask for 1Gi or more: each gateway holds the mempool and recent blocks.
  resources:
    requests: {cpu: 500m, memory: 256Mi}

# The PostgreSQL that holds ledgers and webhooks. The chart does not install one. All regions use the same primary.
database:
  # A Secret with the key `url`: postgres://USER:PASSWORD@HOST:PORT/DATABASE. Empty turns ledgers off.
  existingSecret: ""
  # The port of the database's pods or host, for the network policy, which cannot read the Secret.
  port: 5432

# What keeps the ledgers up to date, and delivers their webhooks. It runs only with a database.
keeper:
  # Leave it on only in the region that is nearest to the database.
  enabled: true
  # One leads, so more of them are spares, not capacity.
  replicas: 2
  # Such as event-retention, in days, and webhook-allow-private.
  options: {}
  # On mainnet, ask for 1Gi or more: each keeper holds the mempool and recent blocks.
  resources:
    requests: {cpu: 250m, memory: 256Mi}

# Where gateways share quotas and rate limits. Streams go on while it is down.
redis:
  # bundled   one pod, which stores nothing on disk
  # external  a Redis of your own
  # none      each gateway applies the full limits alone
  mode: bundled
  # For bundled, a Secret with the key `password`. It goes into a URL, so keep to letters and digits.
  # For external, a Secret with the key `url`, which is one of these, with rediss for TLS:
  #   redis://[USER:PASSWORD@]HOST:PORT[/DB]
  #   redis+sentinel://[USER:PASSWORD@]HOST:PORT,HOST:PORT/MASTER[/DB]
  #   redis+cluster://[USER:PASSWORD@]HOST:PORT,HOST:PORT
  existingSecret: ""
  # For external with TLS: a Secret with the key `ca.crt`, if Redis's authority is private, and
  # one with `tls.crt` and `tls.key`, if Redis asks its clients for a certificate.
  caSecret: ""
  clientCertSecret: ""
  image: redis:7.2-alpine
  resources:
    requests: {cpu: 50m, memory: 64Mi}

# Each of grpc and http gets an Ingress once it has a host. They are apart because controllers take
# the backend's protocol from annotations: see examples/hub.yaml.
ingress:
  # Empty is the cluster's default class.
  className: ""
  grpc:
    host: ""
    # A Secret with the host's certificate.
    tlsSecret: ""
    annotations: {}
  # /ws, /sse, /v1 and /openapi.json, and the live page at / unless gRPC has the same host.
  http:
    host: ""
    tlsSecret: ""
    annotations: {}

# Lets the roles reach only what they need, and says who else may reach them. Each `…From` or `…To`
# is the word `anywhere` or a list of NetworkPolicy peers, and an empty list admits nobody.
networkPolicy:
  enabled: true
  # The gateways' two listeners.
  clientsFrom: anywhere
  # The publishers' leaf listeners, if they are enabled.
  relaysFrom: anywhere
  # The publishers' JSON-RPC. `kubectl port-forward` needs no entry.
  rpcFrom: []
  # The ports in publisher.zmq.
  zmqFrom: []
  # The embedded nodes, with publisher.peers.enabled.
  peersFrom: anywhere
  # Where publishers may reach Bitcoin Core: on its ports, or on any while a `zmq` is empty.
  coreTo: anywhere
  # Where gateways and keepers may reach database.port.
  databaseTo: anywhere
  # Where keepers may deliver webhooks, on any port. They refuse private addresses by themselves,
  # unless keeper.options has webhook-allow-private.
  webhooksTo: anywhere
  # /metrics, on port 7353 of every role. This default is any pod in the cluster.
  metricsFrom:
    - namespaceSelector: {}

monitoring:
  # These two need the Prometheus Operator. `labels` are those by which your Prometheus selects them.
  serviceMonitor:
    enabled: false
    interval: 15s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap with a Grafana dashboard, labelled for Grafana's sidecar to find.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
