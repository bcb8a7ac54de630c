package integration

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// TestImageContextHasTheSources guards .dockerignore, which lists what to let in.
func TestImageContextHasTheSources(t *testing.T) {
	t.Parallel()
	ignore, err := os.ReadFile("../.dockerignore")
	check(t, err)
	list := exec.Command("go", "list", "-deps", "./cmd/satcast")
	list.Dir = ".."
	packages, err := list.Output()
	check(t, err)
	for _, path := range strings.Fields(string(packages)) {
		if own, ok := strings.CutPrefix(path, "github.com/satcast/satcast/"); ok {
			if folder, _, _ := strings.Cut(own, "/"); !slices.Contains(strings.Fields(string(ignore)), "!"+folder) {
				t.Errorf(".dockerignore keeps %s out of the image's build", own)
			}
		}
	}
}
