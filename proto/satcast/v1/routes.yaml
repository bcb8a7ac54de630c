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
    - selector: satcast.v1.Ledgers.PutLedger
      put: /v1/ledgers/{name}
      body: "*"
    - selector: satcast.v1.Ledgers.GetLedger
      get: /v1/ledgers/{name}
    - selector: satcast.v1.Ledgers.ListLedgers
      get: /v1/ledgers
    - selector: satcast.v1.Ledgers.DeleteLedger
      delete: /v1/ledgers/{name}
    - selector: satcast.v1.Ledgers.AddItems
      post: /v1/ledgers/{name}/items
      body: "*"
    - selector: satcast.v1.Ledgers.ListItems
      get: /v1/ledgers/{name}/items
    - selector: satcast.v1.Ledgers.RemoveItems
      post: /v1/ledgers/{name}/items/remove
      body: "*"
    - selector: satcast.v1.Ledgers.HandOutAddress
      post: /v1/ledgers/{name}/addresses
      body: "*"
    - selector: satcast.v1.Ledgers.GetBalance
      get: /v1/ledgers/{name}/balance
    - selector: satcast.v1.Ledgers.ListUtxos
      get: /v1/ledgers/{name}/utxos
    - selector: satcast.v1.Ledgers.ListPayments
      get: /v1/ledgers/{name}/payments
    - selector: satcast.v1.Ledgers.Events
      get: /v1/ledgers/{name}/events
    - selector: satcast.v1.Ledgers.TenantEvents
      get: /v1/events
    - selector: satcast.v1.Webhooks.PutWebhook
      put: /v1/webhooks/{name}
      body: "*"
    - selector: satcast.v1.Webhooks.GetWebhook
      get: /v1/webhooks/{name}
    - selector: satcast.v1.Webhooks.ListWebhooks
      get: /v1/webhooks
    - selector: satcast.v1.Webhooks.DeleteWebhook
      delete: /v1/webhooks/{name}
    - selector: satcast.v1.Webhooks.RotateWebhookSecret
      post: /v1/webhooks/{name}/rotate
      body: "*"
    - selector: satcast.v1.Admin.ClusterStatus
      get: /v1/admin/status
    - selector: satcast.v1.Admin.ListStreams
      get: /v1/admin/streams
    - selector: satcast.v1.Admin.EndStream
      delete: /v1/admin/streams/{id}
    - selector: satcast.v1.Admin.ListTenants
      get: /v1/admin/tenants
    - selector: satcast.v1.Admin.RevokeSubject
      put: /v1/admin/revoked/{tenant}/{subject}
    - selector: satcast.v1.Admin.RestoreSubject
      delete: /v1/admin/revoked/{tenant}/{subject}
    - selector: satcast.v1.Admin.ListRevoked
      get: /v1/admin/revoked
