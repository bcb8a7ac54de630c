package client

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// An application that takes the SDK takes its imports too, and those of the schema's package.
func TestImports(t *testing.T) {
	allowed := []string{
		"google.golang.org/grpc", "google.golang.org/protobuf", "github.com/cenkalti/backoff/v7", "gitlab.com/yawning/secp256k1-voi",
		"github.com/satcast/satcast/proto/satd", "github.com/satcast/satcast/client", "github.com/satcast/satcast/internal/atomicfile",
		"github.com/satcast/satcast/proto/satcast/v1",
	}
	var seen []string
	for _, root := range []string{".", "../proto/satd/events/v1", "../proto/satcast/v1", "../internal/atomicfile"} {
		check(t, filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				return err
			}
			if modules, _ := filepath.Glob(filepath.Join(dir, "go.mod")); len(modules) > 0 {
				return fs.SkipDir
			}
			pkg, _ := build.ImportDir(dir, 0) // a folder without Go files has no imports
			for _, path := range pkg.Imports {
				host, _, _ := strings.Cut(path, "/")
				under := func(module string) bool { return strings.HasPrefix(path+"/", module+"/") }
				if seen = append(seen, path); strings.Contains(host, ".") && !slices.ContainsFunc(allowed, under) {
					t.Errorf("%s imports %s", dir, path)
				}
			}
			return nil
		}))
	}
	if !slices.Contains(seen, "math/big") || !slices.Contains(seen, "google.golang.org/grpc") {
		t.Errorf("the walk missed a package: it saw only %q", seen)
	}
}
