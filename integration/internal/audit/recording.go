// Package audit checks what clients recorded against what really happened. Its checkers are pure
// functions, and share no code with the product.
package audit

import (
	"fmt"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
)

// Kind says what an Event is, and which of its fields are set.
type Kind string

// The firehose. Only a replayed chain event has no Seq.
const (
	Heartbeat    Kind = "heartbeat" // Number is the uptime.
	Alert        Kind = "status"
	Entered      Kind = "enter"              // ID is the transaction, and Number its fee.
	Mined        Kind = "leave_confirmed"    // ID is the transaction, and Other the block at Height.
	Replaced     Kind = "leave_replaced"     // ID is the transaction, and Other its rival.
	Evicted      Kind = "leave_evicted"      // ID is the transaction, and Number the reason.
	Reorg        Kind = "reorg"              // From ID at Height to Other at To.
	Connected    Kind = "block_connected"    // ID is the block at Height.
	Disconnected Kind = "block_disconnected" // Likewise.
)

// What a gateway says to one stream.
const (
	Matched    Kind = "script_matched"  // Match, and Confirmed. Only a live, confirmed one has a Cursor.
	Lagged     Kind = "lagged"          // Cursor is where to resume.
	Reanchored Kind = "cursor accepted" // A replay from Cursor follows.
	Acked      Kind = "watches added"
	Rescanning Kind = "rescan accepted" // From Height to To.
	Rescanned  Kind = "rescan_complete" // Number counts the matches.
	Declined   Kind = "control refused" // Text says why.
	Unknown    Kind = "unknown"         // Text is the event.
)

// The boundaries of connections. An attempt that fails has only its end.
const (
	Opened Kind = "opened" // Text is the gateway's region, and Cursor is where the client resumes.
	Left   Kind = "left"   // The client hung up. Text says why.
	Ended  Kind = "ended"  // With a sign to retry. Text is the error.
	Failed Kind = "failed" // Without one. Text is the error.
)

// Cursor is the four numbers that every client keeps. The zero value is no cursor.
type Cursor struct {
	Height, TxIndex uint32
	Seq, Run        uint64
}

// Match is a payment to a script, or a spend from it.
type Match struct {
	Script [32]byte
	Tx     chainhash.Hash
	Output bool
	Index  uint32
	Amount uint64
}

func (m Match) String() string {
	return fmt.Sprintf("{tx %.8s, output %t, index %d}", m.Tx, m.Output, m.Index)
}

// Event is one thing that a client saw, without what differs by gateway or transport.
type Event struct {
	Kind       Kind
	Seq        uint64
	Cursor     Cursor
	ID, Other  chainhash.Hash
	Height, To uint32
	Number     uint64
	Match      Match
	Confirmed  bool
	Text       string
}

func (e Event) ofMempool() bool {
	return e.Kind == Entered || e.Kind == Mined || e.Kind == Replaced || e.Kind == Evicted
}

func (e Event) ofChain() bool {
	return e.Kind == Reorg || e.Kind == Connected || e.Kind == Disconnected
}

func (e Event) ofFirehose() bool {
	return e.ofMempool() || e.ofChain() || e.Kind == Heartbeat || e.Kind == Alert
}

// breaks reports whether what follows need not continue what came before.
func (e Event) breaks() bool { return e.Kind == Opened || e.Kind == Lagged || e.Kind == Reanchored }

func (e Event) fromRescan() bool { return e.Kind == Matched && e.Confirmed && e.Cursor == Cursor{} }

func (e Event) liveMatch() bool { return e.Kind == Matched && !e.fromRescan() }

func (e Event) String() string {
	text := string(e.Kind)
	add := func(set bool, format string, args ...any) {
		if set {
			text += fmt.Sprintf(format, args...)
		}
	}
	add(e.Seq != 0, " seq=%d", e.Seq)
	add(e.ID != chainhash.Hash{}, " %.8s", e.ID)
	add(e.Other != chainhash.Hash{}, " %.8s", e.Other)
	add(e.Height != 0, " height=%d", e.Height)
	add(e.To != 0, " to=%d", e.To)
	add(e.Kind == Matched, " %s confirmed=%t", e.Match, e.Confirmed)
	add(e.Cursor != Cursor{}, " cursor=%v", e.Cursor)
	add(e.Text != "", ": %s", e.Text)
	return text
}

// Recording is all that one client saw, over all its connections.
type Recording struct {
	Client string
	// OpensLive is for Watch, whose replay must be asked for on the open stream.
	OpensLive bool
	// NoMempool says that the client takes only the chain's events and heartbeats.
	NoMempool bool
	// FourNumbers says that the client's cursors have no block hash.
	FourNumbers bool
	Watched     [][32]byte
	Events      []Event
}

// state is what a stream's past says about one of its events.
type state struct {
	// run is the publisher's instance. It is 0 in a stretch that has no cursor to tell it by.
	run uint64
	// live says that the replay is certainly over. A replayed mempool event looks like a live one.
	live bool
	// watching says that the watches are in force.
	watching bool
	// anchored says that the stream continues the client's chain: no replay is outstanding.
	anchored bool
}

// states returns the state after each event.
func (r Recording) states() []state {
	states := make([]state, len(r.Events))
	var s state
	stretch := 0
	for i, e := range r.Events {
		if e.breaks() {
			stretch, s.run = i, 0
		}
		switch {
		case e.Kind == Opened:
			s = state{live: r.OpensLive, anchored: !r.OpensLive}
		case e.Kind == Lagged:
			s.anchored = false
		case e.Kind == Reanchored:
			s.anchored, s.live = true, false
		case e.Kind == Acked:
			s.watching, s.live = true, true
		case e.Seq != 0 && !e.ofMempool():
			s.live = true
		}
		if e.ofChain() && e.Cursor.Run != 0 && s.run == 0 {
			s.run = e.Cursor.Run
			for j := stretch; j < i; j++ {
				states[j].run = s.run
			}
		}
		states[i] = s
	}
	return states
}

// objection blames event i, and shows what led up to it.
func (r Recording) objection(i int, rule error, format string, args ...any) error {
	const shown = 12
	var story string
	for j := max(0, i-shown); j <= i; j++ {
		story += fmt.Sprintf("\n\t%6d %s", j, r.Events[j])
	}
	return fmt.Errorf("%s: %w: %s%s", r.Client, rule, fmt.Sprintf(format, args...), story)
}

func (r Recording) watches(m Match) bool { return slices.Contains(r.Watched, m.Script) }
