// Package version names this build and the protocol that it speaks.
package version

const (
	// Satcast is this release.
	Satcast = "0.1.0"
	// Satd is the satd release whose protocol we serve. Its SDKs compare it with their own.
	Satd = "0.6.1"
	// Schema is NodeEvent.schema_version.
	Schema = 1
)
