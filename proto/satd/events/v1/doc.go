// Package eventsv1 holds the messages and the gRPC service of satd.events.v1,
// with satcast's additions, which are numbered from 1000.
//
// Txids and block hashes are in internal byte order, the reverse of what RPC
// and block explorers print. To regenerate the code, run proto/generate.sh.
package eventsv1
