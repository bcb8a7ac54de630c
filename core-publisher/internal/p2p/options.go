// Package p2p connects the node to the Bitcoin network.
package p2p

// Options are the flags.
type Options struct{}
