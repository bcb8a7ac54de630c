// Package vectortest reads the test data that is kept outside the repository.
package vectortest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// folder is SATCAST_VECTORS, or else shared/vectors beside the checkout. Without either, the test
// is skipped.
func folder(t testing.TB) string {
	t.Helper()
	if dir := os.Getenv("SATCAST_VECTORS"); dir != "" {
		return dir
	}
	_, source, _, _ := runtime.Caller(0)
	dir := filepath.Join(filepath.Dir(source), "..", "..", "..", "..", "shared", "vectors")
	if _, err := os.Stat(dir); err != nil {
		t.Skip("set SATCAST_VECTORS to the folder of test vectors")
	}
	return dir
}

// Read returns a file of the vectors, unpacked if its name ends in .zst.
func Read(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(folder(t), name))
	if err == nil && filepath.Ext(name) == ".zst" {
		data, err = zstd.DecodeTo(nil, data)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// ReadJSON decodes a file of the vectors.
func ReadJSON(t testing.TB, name string, into any) {
	t.Helper()
	if err := json.Unmarshal(Read(t, name), into); err != nil {
		t.Fatal(err)
	}
}
