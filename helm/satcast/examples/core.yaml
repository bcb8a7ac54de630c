# Makes the hub follow two Bitcoin Cores, one for each publisher, and run no node. Put it after hub.yaml:
#
#   helm install satcast helm/satcast -n satcast -f helm/satcast/examples/hub.yaml -f helm/satcast/examples/core.yaml
#
# Make these Secrets too:
#   core-a, core-b  cookie; USER:PASSWORD, which that Core has in -rpcauth
publisher:
  # Core has the chain, so this holds only the log and the journal. The address index adds its own room.
  storage:
    size: 30Gi
  cores:
    - url: http://core-a.bitcoin.svc:8332
      zmq: tcp://core-a.bitcoin.svc:28332
      existingSecret: core-a
    - url: http://core-b.bitcoin.svc:8332
      zmq: tcp://core-b.bitcoin.svc:28332
      existingSecret: core-b

networkPolicy:
  coreTo:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: bitcoin}
