package console

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAStatesSessionIsItsAlone(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	nameIn := func(dir string) string {
		name, err := sessionOf(filepath.Join(dir, "state"))
		must(err)
		return name
	}
	dir, copied := t.TempDir(), t.TempDir()
	name := nameIn(dir)
	t.Chdir(dir)
	if again := nameIn("."); again != name {
		t.Errorf("a restart is named %s, not %s", again, name)
	}
	must(os.CopyFS(copied, os.DirFS(dir)))
	if nameIn(copied) == name {
		t.Error("a copy has the same name")
	}
	must(os.Remove("state.session"))
	if nameIn(dir) == name {
		t.Error("another machine's state at the same path has the same name")
	}
}
