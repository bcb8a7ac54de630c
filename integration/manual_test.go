package integration

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
)

// manualRoot is the folder from which the manual's paths start.
const manualRoot = ".."

var (
	fence        = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	codeSpan     = regexp.MustCompile("`[^`]+`")
	markdownLink = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN _-]`)
	longOption   = regexp.MustCompile(`(?:^|[^\w-])(--[a-z][a-z-]*)(<?)`)
	pastedLine   = regexp.MustCompile(`(?m)^(?:\$ |\w+=\S+ )?(?:satcast|go run \./cmd/satcast) ((?:.*\\\n)*.*)$`)
	shellWord    = regexp.MustCompile(`'[^']*'|"[^"]*"|[^\s\\]+`)
)

// manualPages returns the text of every Markdown file, by its path from manualRoot.
func manualPages(t *testing.T) map[string]string {
	t.Helper()
	pages, root := map[string]string{}, os.DirFS(manualRoot)
	check(t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (path != "." && strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		case strings.HasSuffix(path, ".md"):
			text, err := fs.ReadFile(root, path)
			pages[path] = string(text)
			return err
		}
		return nil
	}))
	if pages["README.md"] == "" {
		t.Fatal("the manual was not found")
	}
	return pages
}

// anchors returns the fragments that GitHub makes of a page's headings.
func anchors(page string) (list []string) {
	for _, m := range heading.FindAllStringSubmatch(fence.ReplaceAllString(page, ""), -1) {
		list = append(list, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return list
}

func TestManualLinksResolve(t *testing.T) {
	t.Parallel()
	pages, linked := manualPages(t), map[string]bool{"README.md": true}
	for path, text := range pages {
		prose := codeSpan.ReplaceAllString(fence.ReplaceAllString(text, ""), "")
		for _, m := range markdownLink.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(m[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(m[1], "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
				linked[target], linked[filepath.Join(target, "README.md")] = true, true
			}
			if _, err := os.Stat(filepath.Join(manualRoot, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", path, m[1])
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s links to %s, which has no such heading", path, m[1])
			}
		}
	}
	for path := range pages {
		if !linked[path] {
			t.Errorf("no page links to %s", path)
		}
	}
}

// TestManualCommandsParse adds --help to each command, so that none of them starts or dials anything.
func TestManualCommandsParse(t *testing.T) {
	t.Parallel()
	for path, text := range manualPages(t) {
		for _, block := range fence.FindAllStringSubmatch(text, -1) {
			for _, m := range pastedLine.FindAllStringSubmatch(block[2], -1) {
				args := shellWord.FindAllString(m[1], -1)
				if end := slices.IndexFunc(args, func(word string) bool { return word == "#" || word == ">" }); end >= 0 {
					args = args[:end]
				}
				if out, err := askForHelp(args...); err != nil {
					t.Errorf("%s: satcast %s: %s", path, m[1], out)
				}
			}
		}
	}
}

func TestManualNamesRealOptions(t *testing.T) {
	t.Parallel()
	known := map[string]bool{
		"--no-hooks": true, "--wait": true, "--experimental-websocket": true, // Helm's and Node's
		"--only": true, "--rounds": true, "--scale": true, "--profiles": true, "--chart": true, // the benchmark's
	}
	for _, command := range []string{"run", "relay", "gateway", "watch", "history", "tail", "token new", "ledger create", "ledger import", "ledger show", "ledger follow", "admin streams"} {
		help, err := askForHelp(strings.Fields(command)...)
		check(t, err)
		// Help writes an option that has a negative form as --[no-]name.
		for _, m := range longOption.FindAllStringSubmatch(strings.ReplaceAll(help, "[no-]", "")+strings.ReplaceAll(help, "[no-]", "no-"), -1) {
			known[m[1]] = true
		}
	}
	for path, text := range manualPages(t) {
		for _, span := range codeSpan.FindAllString(fence.ReplaceAllString(text, ""), -1) {
			for _, m := range longOption.FindAllStringSubmatch(span, -1) {
				if isPattern := m[2] != "" || strings.HasSuffix(m[1], "-"); !isPattern && !known[m[1]] {
					t.Errorf("%s names %s, which no command has", path, m[1])
				}
			}
		}
	}
}

func askForHelp(args ...string) (string, error) {
	cmd := exec.Command(cluster.Binary(), append(args, "--help")...)
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	out, err := cmd.CombinedOutput()
	return string(out), err
}
