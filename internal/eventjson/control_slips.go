package eventjson

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/satcast/satcast/internal/spelling"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// satd ignores unknown keys, and its clients may keep notes in them. So in its controls a key is
// refused only if it asks for matches that would not come. A slip that can only give more of them,
// such as min_value, is ignored like any other key.

// slip is a kind of unknown key that is refused.
type slip struct {
	// keys are ours, so a misspelling of one counts too. guesses count only as they are, in any style.
	keys, guesses []string
	// asks tells a request from a note of the same name, by its value.
	asks   func(value []byte) bool
	advice string
}

var (
	pastSlip = slip{
		keys: []string{"from_height", "from_cursor", "cursor"},
		guesses: []string{
			"from", "since", "after", "height", "resume", "rescan", "replay", "birthday", "birth_height", "block_height", "from_block",
			"start_height", "start_block", "since_height", "since_block", "after_height", "last_height", "resume_from",
			"resume_cursor", "last_cursor", "start_cursor",
		},
		asks: isFigure, advice: "for the past, give an add from_height, or send assure with a cursor",
	}
	heightSlip = pastSlip.with(isFigure, "for the past, write from_height, or send assure with a cursor")
	startSlip  = slip{
		keys: []string{"start"}, guesses: []string{"start_index", "from_index", "first_index", "index", "offset", "range_start"},
		asks: isFigure, advice: "write start",
	}
	windowSlip = slip{
		guesses: []string{"range", "end", "end_index", "range_end"},
		asks:    isFigure, advice: "the window is gap_limit indexes from start",
	}
	gapLimitSlip = slip{keys: []string{"gap_limit"}, asks: isFigure, advice: "write gap_limit"}
	extendSlip   = slip{
		keys: []string{"extend", "extend_from"}, guesses: []string{"auto_extend", "grow", "lookahead"},
		asks: isFigure, advice: "write extend, or extend_from",
	}
	depthsSlip = slip{
		keys: []string{"min_depths"}, guesses: []string{"depth", "depths", "min_confirmations", "min_conf"},
		asks: isFigure, advice: "write min_depths",
	}
	alarmSlip     = depthsSlip.with(isFigure, "alarms go in depth_alarms")
	autoCloseSlip = slip{
		keys: []string{"auto_close_depth"}, guesses: []string{"auto_close", "close_depth"}, asks: isFigure, advice: "write auto_close_depth",
	}
	labelsSlip = slip{keys: []string{"labels"}, asks: isFigure, advice: "write labels"}

	// scriptsSlip is one of add_scripts's two lists, which passes unseen if the other is right.
	scriptsSlip = slip{
		keys: []string{"scripthashes", "addresses", "address"}, guesses: []string{"addr"},
		asks: anything, advice: "write scripthashes or addresses, with an array",
	}
	// itemsSlip is a list of things to watch, under a name that its control does not have.
	itemsSlip = slip{
		keys: []string{
			"scripthashes", "addresses", "address", "outpoints", "descriptors", "txids", "prefixes", "targets", "lifecycles", "depth_alarms", "silent_payments",
		},
		guesses: []string{"scripts", "addrs", "prefix", "transactions", "script_prefixes", "alarms", "xpub", "xpubs", "utxos"},
		asks:    func(value []byte) bool { return value[0] == '[' },
		advice:  "its items would not be watched",
	}
)

// AsksForPast reports whether an unknown query parameter seems to say where to resume.
func AsksForPast(name, value string) bool {
	folded := spelling.Fold(name)
	return strings.HasSuffix(folded, "blockhash") || (folded == "start" || pastSlip.names(name)) && isFigure([]byte(value))
}

// NamesItems reports whether an unknown query parameter seems to name things to watch.
func NamesItems(name string) bool {
	return itemsSlip.names(name) && !slices.Contains([]string{"prefix", "target"}, name) // which proxies route by
}

// with returns the same names, for another place.
func (s slip) with(asks func([]byte) bool, advice string) slip {
	return slip{s.keys, s.guesses, asks, advice}
}

func (s slip) names(key string) bool {
	folded := spelling.Fold(key)
	return spelling.Nearest(key, s.keys...) != "" || slices.ContainsFunc(s.guesses, func(g string) bool { return spelling.Fold(g) == folded })
}

// figure is an object, true, a number or a cursor's text, or a list that starts with one. Words are not.
var figure = regexp.MustCompile(`^[\[\s"]*(\{|(true|\d+)([\s",:\]]|$))`)

func isFigure(value []byte) bool { return figure.Match(value) }

func isEmpty(value []byte) bool {
	return isNull(value) || string(value) == "false" || len(bytes.Trim(value, "[]{}\" \t\r\n")) == 0
}

// checkUnknown judges the keys that a control's message has left unread.
func (o object) checkUnknown(c *eventsv1.SubscribeControl) {
	switch m := c.Msg.(type) {
	case *eventsv1.SubscribeControl_Assure:
		o.refuseUnknown("cursor, find_mined and request_id")
	case *eventsv1.SubscribeControl_AddScripts:
		o.refuseSlips(scriptsSlip, itemsSlip, heightSlip)
	case *eventsv1.SubscribeControl_AddTransactions:
		o.refuseSlips(depthsSlip, autoCloseSlip, itemsSlip, heightSlip)
	case *eventsv1.SubscribeControl_RemoveTransactions:
		o.refuseSlips(depthsSlip) // without its depths, it removes the lifecycle
	case *eventsv1.SubscribeControl_AddSilentPayments:
		o.refuseSlips(labelsSlip.with(isFigure, "labels go in each target"), itemsSlip, heightSlip)
	case *eventsv1.SubscribeControl_SetWatchSet:
		o.refuseSlips(itemsSlip.with(anything, itemsSlip.advice), pastSlip, extendSlip.with(isFigure, "extend goes in each descriptor"))
		if watchesNothing(m.SetWatchSet) {
			o.refuseWhere(func(_ string, value []byte) bool { return value[0] == '[' || value[0] == '{' }, "every watch would be removed")
		}
	case *eventsv1.SubscribeControl_AddOutpoints, *eventsv1.SubscribeControl_AddDescriptor, *eventsv1.SubscribeControl_AddScriptPrefixes:
		o.refuseSlips(itemsSlip, heightSlip)
	case *eventsv1.SubscribeControl_SetCategories, *eventsv1.SubscribeControl_SetWatchOptions:
		o.refuseSlips(itemsSlip, pastSlip)
	case *eventsv1.SubscribeControl_SetCursor:
		o.refuseSlips(pastSlip.with(isFigure, "write cursor"))
	case *eventsv1.SubscribeControl_RescanBlocks:
		o.refuseSlips(itemsSlip.with(anything, "a rescan matches what is watched, so add the items first"))
	}
}

func anything([]byte) bool { return true }

func watchesNothing(m *eventsv1.SetWatchSet) bool {
	return len(m.Scripthashes)+len(m.Addresses)+len(m.Outpoints)+len(m.Descriptors)+len(m.Prefixes)+
		len(m.Lifecycles)+len(m.DepthAlarms)+len(m.SilentPayments) == 0
}

// refuseSlips is due once the known keys have been read.
func (o object) refuseSlips(slips ...slip) {
	for _, s := range slips {
		o.refuseWhere(func(key string, value []byte) bool { return s.asks(value) && s.names(key) }, s.advice)
	}
}

// refuseWhere passes over empty values, which ask for nothing.
func (o object) refuseWhere(lossy func(key string, value []byte) bool, advice string) {
	var found []string
	for key, value := range o.keys {
		if value == nil { // It is there twice and has no value kept, so it gets one that every slip refuses.
			value = []byte("[0]")
		}
		if !isEmpty(value) && lossy(key, value) {
			found = append(found, key)
		}
	}
	if len(found) > 0 {
		o.failUnknown(slices.Min(found), advice)
	}
}

// refuseUnknown allows no other key, for what satd does not have or never adds to.
func (o object) refuseUnknown(known string) {
	if len(o.keys) > 0 {
		o.failUnknown(slices.Min(slices.Collect(maps.Keys(o.keys))), "the keys are "+known)
	}
}

func (o object) failUnknown(key, advice string) {
	if !spelling.IsWord(key) {
		key = spelling.Quote(key)
	}
	value{path: o.prefix + key, problem: o.problem}.fail("is not a known key: " + advice)
}
