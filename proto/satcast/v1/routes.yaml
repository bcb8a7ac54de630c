# The JSON form's paths. They are not options in the .proto files, so that those import nothing of Google's.
type: google.api.Service
config_version: 3
http:
  rules:
    - selector: satcast.v1.Chain.Status
      get: /v1/status
    - selector: satcast.v1.Chain.Fees
      get: /v1/fees
    - selector: satcast.v1.Chain.Broadcast
      post: /v1/transactions
      body: "*"
    - selector: satcast.v1.Chain.GetTransaction
      get: /v1/transactions/{txid}
    - selector: satcast.v1.Chain.History
      post: /v1/history
      body: "*"
