module github.com/satcast/satcast/examples

go 1.26.0

replace github.com/satcast/satcast => ..

require (
	github.com/btcsuite/btcd/chainhash/v2 v2.0.0
	github.com/ncruces/go-sqlite3 v0.37.0
	github.com/satcast/satcast v0.0.0
	gitlab.com/yawning/secp256k1-voi v0.0.0-20230925100816-f2616030848b
)

require (
	github.com/cenkalti/backoff/v7 v7.1.4 // indirect
	github.com/ncruces/go-sqlite3-wasm/v6 v6.5.35401 // indirect
	github.com/ncruces/julianday v1.0.0 // indirect
	github.com/stretchr/testify v1.12.1 // indirect
	golang.org/x/net v0.62.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20261110000943-09e21b237f2c // indirect
	google.golang.org/grpc v1.85.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)
