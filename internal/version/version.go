// Package version names this build and the protocol that it speaks.
package version

import (
	"runtime/debug"
	"strings"
)

// Satcast is this build's version. A release sets it with the linker's -X, and any other build takes Go's.
var Satcast string

const (
	// Satd is the satd release whose protocol we serve. Its SDKs compare it with their own.
	Satd = "0.6.1"
	// Schema is NodeEvent.schema_version.
	Schema = 1
)

// -X has no effect on a variable that a call initialises.
func init() {
	if Satcast == "" {
		info, _ := debug.ReadBuildInfo()
		Satcast = ofBuild(info)
	}
}

// ofBuild gives the module's version, which is a tag or names a commit, as a release would write it.
func ofBuild(info *debug.BuildInfo) string {
	if info == nil || !strings.HasPrefix(info.Main.Version, "v") {
		return "devel" // Go saw no repository.
	}
	return info.Main.Version[1:]
}
