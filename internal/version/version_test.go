package version

import (
	"runtime/debug"
	"testing"
)

func TestABuildIsNamedByItsTagOrItsCommit(t *testing.T) {
	for module, want := range map[string]string{
		"v0.2.0": "0.2.0",
		"v0.0.0-20261201101112-0123456789ab+dirty": "0.0.0-20261201101112-0123456789ab+dirty",
		"(devel)": "devel",
		"":        "devel",
	} {
		if got := ofBuild(&debug.BuildInfo{Main: debug.Module{Version: module}}); got != want {
			t.Errorf("%q gave %q, want %q", module, got, want)
		}
	}
}
