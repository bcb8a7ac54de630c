// Package integration tests the satcast binary from outside, through its sockets, signals and files.
//
// internal/cluster starts the processes and drives their chain. internal/probe is the client: it
// shows every transport as the same protobuf events, so one expectation serves them all.
// internal/want builds those expectations.
package integration
