package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
)

// reader follows one page of the manual, taking the code blocks of each language in order.
type reader struct {
	t      *testing.T
	text   string
	blocks map[string][]string
	dir    string // where its commands run
	// actual has what this run gave in place of the page's hashes, ids and ports.
	actual map[string]string

	publisher *cluster.Publisher
	gateway   *cluster.Gateway
	ws        *websocket.Conn
}

func newReader(t *testing.T, text string) *reader {
	r := &reader{t: t, text: text, blocks: map[string][]string{}, dir: t.TempDir(), actual: map[string]string{}}
	for _, m := range fence.FindAllStringSubmatch(text, -1) {
		r.blocks[m[1]] = append(r.blocks[m[1]], m[2])
	}
	return r
}

func (r *reader) next(language string) string {
	r.t.Helper()
	left := r.blocks[language]
	if len(left) == 0 {
		r.t.Fatalf("the page has no more %s blocks", language)
	}
	r.blocks[language] = left[1:]
	return left[0]
}

// localise puts this run's values in place of the page's.
func (r *reader) localise(text string) string {
	var pairs []string
	for shown, actual := range r.actual {
		pairs = append(pairs, shown, actual)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// serve is `satcast run` on free ports.
func (r *reader) serve(options ...string) {
	r.publisher, r.gateway = cluster.Run(r.t, filepath.Join(r.dir, "data"), options...)
	r.actual["127.0.0.1:7352"] = r.publisher.Addr(r.t, "rpc")
	r.use(r.gateway)
}

func (r *reader) use(g *cluster.Gateway) {
	r.gateway, r.actual["127.0.0.1:7351"], r.actual["127.0.0.1:7353"] = g, g.HTTP, g.Addr(r.t, "metrics")
}

// runOptions returns the options of the page's next command, which must be `satcast run`.
func (r *reader) runOptions() []string {
	r.t.Helper()
	options, ok := strings.CutPrefix(r.next("sh"), "satcast run ")
	if !ok {
		r.t.Fatalf("the page does not start a server, but says: %s", options)
	}
	return strings.Fields(options)
}

// chain mines up to block 200, where the pages' examples begin.
func (r *reader) chain() *cluster.Chain {
	c := cluster.NewChain(r.t, r.publisher, 10)
	c.MineMany(r.t, 200-int(c.Tip(r.t).Height))
	return c
}

func (r *reader) shell(script string, env ...string) *cluster.Process {
	r.t.Helper()
	env = append(env, "DIR="+r.dir, "PATH="+filepath.Dir(cluster.Binary())+":"+os.Getenv("PATH"))
	if r.gateway != nil {
		env = append(env, "SATCAST_SERVER="+r.gateway.GRPC)
	}
	return cluster.StartOther(r.t, "sh", env, "-ec", `cd "$DIR"; `+r.localise(script))
}

// start runs a command that goes on until it is stopped.
func (r *reader) start(command string, env ...string) *cluster.Process {
	r.t.Helper()
	return r.shell("exec env "+command, env...)
}

// run returns the output of commands that must succeed.
func (r *reader) run(script string) string {
	r.t.Helper()
	if strings.Contains(script, "curl ") {
		cluster.Need(r.t, "curl")
	}
	p := r.shell(script, "no_proxy=*")
	if code := p.Wait(r.t); code != 0 {
		r.t.Fatalf("%s: exit code %d", script, code)
	}
	return p.Stdout()
}

// transcript returns the command and the output of the next console block.
func (r *reader) transcript() (command, output string) {
	r.t.Helper()
	command, output, _ = strings.Cut(strings.TrimPrefix(r.next("console"), "$ "), "\n")
	return command, output
}

// What varies in a transcript: dates, times, fees, and the words that it cuts short.
var variesInOutput = regexp.MustCompile(`\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|fee .*|\w+…`)

func (r *reader) expectOutput(shown, got string) {
	r.t.Helper()
	pattern := variesInOutput.ReplaceAllStringFunc(regexp.QuoteMeta(shown), func(part string) string {
		if strings.HasSuffix(part, "…") {
			return `\w+`
		}
		return regexp.MustCompile(`\d+`).ReplaceAllLiteralString(part, `\d+`)
	})
	if !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
		r.t.Fatalf("the page shows\n%sbut the command printed\n%s", shown, got)
	}
}

// dial opens a WebSocket at the first ws:// URL of the page, or with that query if it has none.
func (r *reader) dial(query, token string) {
	r.t.Helper()
	url := regexp.MustCompile("ws://[^`]+").FindString(r.text)
	if url == "" {
		url = "ws://127.0.0.1:7351/ws?" + query
	}
	options := &websocket.DialOptions{HTTPHeader: http.Header{}}
	if token != "" {
		options.HTTPHeader.Set("Authorization", "Bearer "+token)
	}
	ws, _, err := websocket.Dial(r.t.Context(), r.localise(url), options) //nolint:bodyclose // Dial closes it.
	check(r.t, err)
	r.t.Cleanup(func() { _ = ws.CloseNow() }) // It fails only if already closed.
	ws.SetReadLimit(-1)
	r.ws = ws
}

// send sends the next JSON block, and returns it.
func (r *reader) send() string {
	r.t.Helper()
	control := r.next("json")
	r.write(control)
	return control
}

func (r *reader) write(control string) {
	r.t.Helper()
	check(r.t, r.ws.Write(r.t.Context(), websocket.MessageText, []byte(r.localise(control))))
}

// jsonEvent is an event's text, and the parts of it by which a test steers.
type jsonEvent struct {
	text   string
	Cursor struct{ Height int }
	Body   struct {
		Category, Kind, Outcome  string
		Applied, Confirmed, Live bool
		Skipped                  int
	}
}

func (r *reader) decode(text string, into any) {
	r.t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil || !json.Valid([]byte(text)) {
		r.t.Fatalf("not one JSON value (%v): %s", err, text)
	}
}

// until skips to the next event of one of the categories.
func (r *reader) until(categories ...string) jsonEvent {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), probe.Patience)
	defer cancel()
	for {
		_, frame, err := r.ws.Read(ctx)
		if err != nil {
			r.t.Fatalf("waiting for %v: %v", categories, err)
		}
		e := jsonEvent{text: string(frame)}
		r.decode(e.text, &e)
		if slices.Contains(categories, e.Body.Category) {
			return e
		}
	}
}

func (r *reader) expectApplied() {
	r.t.Helper()
	if ack := r.until("ack"); !ack.Body.Applied || ack.Body.Skipped != 0 {
		r.t.Fatalf("the control was not applied: %s", ack.text)
	}
}

// expect compares the next JSON block with the next event of that category.
func (r *reader) expect(category string) {
	r.t.Helper()
	r.expectJSON(r.until(category).text)
}

func (r *reader) expectJSON(got string) {
	r.t.Helper()
	text := r.next("json")
	var shown, actual any
	r.decode(text, &shown)
	r.decode(got, &actual)
	if err := r.compare("", shown, actual); err != nil {
		r.t.Fatalf("%v: the page shows\n%sbut satcast sent\n%s", err, text, got)
	}
}

var (
	hashOrID     = regexp.MustCompile(`^(?:[0-9a-f]{32}|[0-9a-f]{64}|\d{8,20}|[A-Z2-7]{26})$`)
	variesInJSON = regexp.MustCompile(`^\.stamp\.(?:seq|\w+_ns)$|\.(?:mempool_seq|time|block_time|fee|fee_sat|vsize|fee_rate_sat_per_kvb)$`)
)

// compare requires the same keys and values. Clocks, counters, fees and the version may differ. So may a hash
// or an id, but one that the page repeats must stand for the same value each time.
func (r *reader) compare(path string, shown, actual any) error {
	switch shown := shown.(type) {
	case map[string]any:
		actual, _ := actual.(map[string]any)
		keys := slices.Sorted(maps.Keys(shown))
		if !slices.Equal(keys, slices.Sorted(maps.Keys(actual))) {
			return fmt.Errorf("the keys of %q differ", path)
		}
		for _, key := range keys {
			if err := r.compare(path+"."+key, shown[key], actual[key]); err != nil {
				return err
			}
		}
		return nil
	case []any:
		actual, ok := actual.([]any)
		if !ok || len(actual) != len(shown) {
			return fmt.Errorf("the list %s differs", path)
		}
		for i := range shown {
			if err := r.compare(path, shown[i], actual[i]); err != nil {
				return err
			}
		}
		return nil
	case json.Number:
		if actual, ok := actual.(json.Number); ok && variesInJSON.MatchString(path) {
			if strings.HasSuffix(path, ".mempool_seq") { // The page sends its last cursor back.
				r.actual[`"mempool_seq":`+shown.String()+","] = `"mempool_seq":` + actual.String() + ","
			}
			return nil
		}
	case string:
		if _, ok := actual.(string); ok && (strings.HasSuffix(path, ".fee_sat") || path == ".version") {
			return nil
		}
		if actual, ok := actual.(string); ok && strings.HasSuffix(path, ".mempool_seq") {
			r.actual[`"mempool_seq":"`+shown+`"`] = `"mempool_seq":"` + actual + `"`
			return nil
		}
		if actual, ok := actual.(string); ok && hashOrID.MatchString(shown) && hashOrID.MatchString(actual) {
			if earlier, seen := r.actual[shown]; seen && earlier != actual {
				return fmt.Errorf("the page repeats a value at %s, and satcast does not", path)
			}
			r.actual[shown] = actual
			return nil
		}
	}
	if shown != actual {
		return fmt.Errorf("%s differs", path)
	}
	return nil
}
