package webhook

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/satcast/satcast/internal/spelling"
	"github.com/satcast/satcast/internal/tomlfile"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// maxHooks bounds the file, since each hook has a queue and a goroutine.
const maxHooks = 256

// category is a class of events that a hook can ask for.
type category string

const (
	statusEvents    category = "status"
	chainEvents     category = "chain"
	mempoolEvents   category = "mempool"
	heartbeatEvents category = "heartbeat"
)

var (
	categories = []category{statusEvents, chainEvents, mempoolEvents, heartbeatEvents}
	idPattern  = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
)

// entry is one [[webhook]], in satd's format.
type entry struct {
	ID                string     `toml:"id"`
	URL               string     `toml:"url"`
	Secret            string     `toml:"secret"`
	Categories        []category `toml:"categories"`
	Kinds             []string   `toml:"kinds"`
	MinSeverity       string     `toml:"min_severity"`
	HeartbeatSeconds  uint32     `toml:"heartbeat_interval_secs"`
	AllowInsecureHTTP bool       `toml:"allow_insecure_http"`
}

// parse validates a hook file. No error quotes a secret or a URL, which may hold one.
func parse(data []byte) ([]*entry, error) {
	var file struct {
		Version int      `toml:"version"`
		Hooks   []*entry `toml:"webhook"`
	}
	if _, err := tomlfile.Decode(data, &file); err != nil {
		return nil, err
	}
	switch {
	case file.Version != 1:
		return nil, errors.New("the file must have the line `version = 1`, above the first [[webhook]]")
	case len(file.Hooks) > maxHooks:
		return nil, fmt.Errorf("the file has over %d hooks", maxHooks)
	}
	for i, e := range file.Hooks {
		err := e.check()
		if slices.ContainsFunc(file.Hooks[:i], func(other *entry) bool { return other.ID == e.ID }) {
			err = errors.New("an earlier hook has the same id")
		}
		if err != nil {
			return nil, fmt.Errorf("webhook %d (id %.64q): %w", i+1, e.ID, err)
		}
	}
	return file.Hooks, nil
}

func (e *entry) check() error {
	u, err := url.Parse(e.URL)
	switch {
	case !idPattern.MatchString(e.ID) || e.ID == "reorg-legacy": // which is taken in satd
		return errors.New("id must be 1 to 64 letters, digits, - and _, and not reorg-legacy")
	case err != nil || u.Hostname() == "" || (u.Scheme != "https" && u.Scheme != "http"):
		return errors.New("url must start with https:// or http://, and name a host")
	case u.Scheme == "http" && !e.AllowInsecureHTTP && !private(u.Hostname()):
		return errors.New("url is plain HTTP to a host that may be public: use https, or set allow_insecure_http = true")
	case e.Secret == "":
		return errors.New("secret is missing")
	case len(e.Categories) == 0 || slices.ContainsFunc(e.Categories, func(c category) bool { return !slices.Contains(categories, c) }):
		return fmt.Errorf("categories must list some of %q", categories)
	case e.MinSeverity != "" && severity(e.MinSeverity) == 0:
		return errors.New("min_severity must be info, warning or critical")
	}
	for _, name := range e.Kinds {
		if kind(name) == 0 {
			return fmt.Errorf("kinds has %s, which is no kind of status", spelling.Quote(name))
		}
	}
	return nil
}

// private goes by the text alone, since what a name resolves to can change.
func private(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && (ip.IsLoopback() || ip.IsPrivate()))
}

func kind(name string) eventsv1.StatusKind {
	return eventsv1.StatusKind(eventsv1.StatusKind_value["STATUS_KIND_"+strings.ToUpper(name)])
}

func severity(name string) eventsv1.StatusSeverity {
	return eventsv1.StatusSeverity(eventsv1.StatusSeverity_value["STATUS_SEVERITY_"+strings.ToUpper(name)])
}

// wants reports whether an event passes the hook's filters. Heartbeats are spaced out elsewhere.
func (e *entry) wants(msg *eventsv1.NodeEvent) bool {
	switch body := msg.Body.(type) {
	case *eventsv1.NodeEvent_Mempool:
		return slices.Contains(e.Categories, mempoolEvents)
	case *eventsv1.NodeEvent_Chain:
		return slices.Contains(e.Categories, chainEvents)
	case *eventsv1.NodeEvent_Heartbeat:
		return slices.Contains(e.Categories, heartbeatEvents) && e.heartbeat() > 0
	case *eventsv1.NodeEvent_Status:
		listed := slices.ContainsFunc(e.Kinds, func(name string) bool { return kind(name) == body.Status.Kind })
		return slices.Contains(e.Categories, statusEvents) && (listed || len(e.Kinds) == 0) && body.Status.Severity >= severity(e.MinSeverity)
	}
	return false
}

func (e *entry) heartbeat() time.Duration { return time.Duration(e.HeartbeatSeconds) * time.Second }
