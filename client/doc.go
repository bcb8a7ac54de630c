// Package client reads Bitcoin events from satcast gateways.
//
// A [Client] opens three kinds of stream. Each is read with a range loop, reconnects by itself,
// moves on to the next gateway when one fails or goes silent, and ends only with an error or when
// the loop is left.
//
//   - [Client.Assure] follows addresses, wallets, outpoints and transactions without missing a
//     payment or keeping a false one. Use it for anything that credits money.
//   - [Client.Subscribe] is the firehose: blocks, the mempool, silent-payment tweaks and the
//     node's health.
//   - [Client.Watch] is the protocol's plain watch. It has depth alarms and the firehose beside its
//     matches, but does not repeat a match that was made while it was disconnected.
//
// It also asks questions: [Client.History], [Client.Fees], [Client.GetTransaction] and [Client.Status].
// [Client.Broadcast] sends a transaction.
//
// A [Ledger] is watched by the cluster while nobody is connected, and its feed says what to credit.
//
// Amounts are satoshis. An error that a gateway ended a stream with keeps its gRPC status, for
// [google.golang.org/grpc/status.Code].
package client
