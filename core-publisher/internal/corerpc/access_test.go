package corerpc

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheListedMethodsAreThoseCalledAndDocumented(t *testing.T) {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	listed := slices.Concat(FollowingMethods(), SendingMethods())
	if line := "rpcwhitelist=satcast:" + strings.Join(listed, ",") + "\n"; !strings.Contains(read("../../../docs/core.md"), line) {
		t.Errorf("the manual lacks %s", line)
	}
	var called []string
	files, _ := filepath.Glob("*.go") // the pattern is valid
	for _, file := range files {
		for _, call := range regexp.MustCompile(`\bask\([^"\n]+, "(\w+)"`).FindAllStringSubmatch(read(file), -1) {
			called = append(called, call[1])
		}
	}
	slices.Sort(called)
	if slices.Sort(listed); !slices.Equal(slices.Compact(called), listed) {
		t.Errorf("the client calls %q, and the lists have %q", called, listed)
	}
}
