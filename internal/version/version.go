// Package version names this build and the protocol that it speaks.
package version

// Satcast is this release. It is a variable only so that the linker's -X can set it.
var Satcast = "0.1.0"

const (
	// Satd is the satd release whose protocol we serve. Its SDKs compare it with their own.
	Satd = "0.6.1"
	// Schema is NodeEvent.schema_version.
	Schema = 1
)
