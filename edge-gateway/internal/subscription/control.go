package subscription

import (
	"cmp"
	"errors"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

var errUnknownControl = errors.New("the control message is empty, or of a kind that this release does not know")

// outcome is what a control came to, for its Ack.
type outcome struct {
	refused error // nil if the control was applied
	skips
	revision *revision // nil if the watches are as they were
	// txids are the transactions that it has had watched, and unplaced is those that could not be looked up.
	txids    []chainhash.Hash
	unplaced *eventsv1.Unplaced
}

// apply carries out a control. A refusal is answered in the stream; an error ends it.
func (s *Subscription) apply(c *queued) error {
	if c.Garbled != nil {
		s.refuseGarbled(c.Control)
		return nil
	}
	if c.Msg.GetSetCursor() != nil || c.Msg.GetAssure() != nil {
		return s.startReanchor(c)
	}
	o, err := s.carryOut(c.Msg)
	if err == nil {
		o.unplaced, err = s.placeNamed(o.txids)
	}
	if err != nil {
		return err
	}
	if c.Msg.RequestId != 0 || s.dropsUnseen(c.Msg, o) {
		s.emit(ack(c.Msg.RequestId, o))
	}
	s.sendStanding()
	if err := s.revise(o.revision); err != nil || len(o.txids) == 0 {
		return err
	}
	s.tellPlaced()
	return nil
}

func (s *Subscription) carryOut(c *eventsv1.SubscribeControl) (o outcome, _ error) {
	switch m := c.Msg.(type) {
	case *eventsv1.SubscribeControl_SetCategories:
		s.setCategories(m.SetCategories.GetCategories())
	case *eventsv1.SubscribeControl_SetWatchOptions:
		s.rawTx = m.SetWatchOptions.GetIncludeRawTx()
	case *eventsv1.SubscribeControl_AddScripts:
		return s.add(s.parser().scripts(m.AddScripts.GetScripthashes(), m.AddScripts.GetAddresses(), m.AddScripts.GetMinValues()))
	case *eventsv1.SubscribeControl_RemoveScripts:
		return s.remove(s.parser().scripts(m.RemoveScripts.GetScripthashes(), m.RemoveScripts.GetAddresses(), nil)), nil
	case *eventsv1.SubscribeControl_AddOutpoints:
		return s.add(s.parser().outpoints(m.AddOutpoints.GetOutpoints()))
	case *eventsv1.SubscribeControl_RemoveOutpoints:
		return s.remove(s.parser().outpoints(m.RemoveOutpoints.GetOutpoints())), nil
	case *eventsv1.SubscribeControl_AddTransactions:
		t := m.AddTransactions
		return s.add(s.parser().transactions(t.GetTxids(), t.GetMinDepths(), t.GetAutoCloseDepth()))
	case *eventsv1.SubscribeControl_RemoveTransactions:
		return s.remove(s.parser().transactions(m.RemoveTransactions.GetTxids(), m.RemoveTransactions.GetMinDepths(), 0)), nil
	case *eventsv1.SubscribeControl_AddScriptPrefixes:
		return s.add(s.parser().prefixes(m.AddScriptPrefixes.GetPrefixes()))
	case *eventsv1.SubscribeControl_RemoveScriptPrefixes:
		return s.remove(s.parser().prefixes(m.RemoveScriptPrefixes.GetPrefixes())), nil
	case *eventsv1.SubscribeControl_AddDescriptor:
		return s.addDescriptor(m.AddDescriptor)
	case *eventsv1.SubscribeControl_RemoveDescriptor:
		return s.removeDescriptor(m.RemoveDescriptor.GetDescriptor_()), nil
	case *eventsv1.SubscribeControl_SetWatchSet:
		return s.replace(m.SetWatchSet)
	case *eventsv1.SubscribeControl_RescanBlocks:
		return s.startRescan(m.RescanBlocks)
	case *eventsv1.SubscribeControl_AddSilentPayments:
		return s.addScanKeys(m.AddSilentPayments)
	case *eventsv1.SubscribeControl_RemoveSilentPayments:
		return s.removeScanKeys(m.RemoveSilentPayments.GetScanPubkeys()), nil
	default:
		o.refused = errUnknownControl
	}
	return o, nil
}

// addKind returns the kind of refusal that a control gets, if it is an add.
func addKind(c *eventsv1.SubscribeControl) eventsv1.WatchAddRejected_Kind {
	switch c.Msg.(type) {
	case *eventsv1.SubscribeControl_AddScripts:
		return eventsv1.WatchAddRejected_SCRIPTS
	case *eventsv1.SubscribeControl_AddOutpoints:
		return eventsv1.WatchAddRejected_OUTPOINTS
	case *eventsv1.SubscribeControl_AddTransactions:
		return eventsv1.WatchAddRejected_TRANSACTIONS
	case *eventsv1.SubscribeControl_AddDescriptor:
		return eventsv1.WatchAddRejected_DESCRIPTOR
	case *eventsv1.SubscribeControl_AddScriptPrefixes:
		return eventsv1.WatchAddRejected_SCRIPT_PREFIXES
	case *eventsv1.SubscribeControl_AddSilentPayments:
		return eventsv1.WatchAddRejected_SILENT_PAYMENTS
	}
	return eventsv1.WatchAddRejected_KIND_UNSPECIFIED
}

// refuseGarbled always sends an Ack. A client that knows no Ack takes silence after an add for
// success, so it also gets the refusal that it knows. One that sent Assure is waiting for its result.
func (s *Subscription) refuseGarbled(c Control) {
	switch kind := addKind(c.Msg); {
	case kind != eventsv1.WatchAddRejected_KIND_UNSPECIFIED:
		_ = s.rejectAdd(kind, malformed(c.Garbled), watchset.Items{})
	case c.Msg.GetSetWatchSet() != nil:
		_ = s.rejectReplace(malformed(c.Garbled))
	case c.Msg.GetAssure() != nil:
		s.emit(cursorRejected(eventsv1.CursorRejected_MALFORMED, s.place.Cursor()))
	}
	s.emit(ack(c.Msg.RequestId, outcome{refused: c.Garbled}))
}

// dropsUnseen reports whether an add has left out items, which its client would take to be watched.
// Only a WebSocket is told unasked: JSON is where items are typed by hand.
func (s *Subscription) dropsUnseen(c *eventsv1.SubscribeControl, o outcome) bool {
	return s.transport == WebSocket && o.skipped > 0 && addKind(c) != eventsv1.WatchAddRejected_KIND_UNSPECIFIED
}

func (s *Subscription) acknowledge(requestID uint64, o outcome) {
	if requestID != 0 {
		s.emit(ack(requestID, o))
	}
}

func ack(requestID uint64, o outcome) *eventsv1.NodeEvent {
	a := &eventsv1.Ack{RequestId: requestID, Applied: o.refused == nil, Skipped: o.skipped, Unplaced: o.unplaced}
	if problem := cmp.Or(o.refused, o.firstSkip); problem != nil {
		a.Error = problem.Error()
	}
	return &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Ack{Ack: a}}
}

// watches returns the watch-set, which a stream that never watches does without.
func (s *Subscription) watches() *watchset.Set {
	if s.set == nil {
		s.set = watchset.New(s.hub.cfg.MaxPrefixBits)
		s.watcher = s.hub.router.Watch(s.set.Keys())
	}
	return s.set
}

// edit is the one way to change the watch-set. It tells the shards, and returns spare units.
// The units for what is added must be held already.
func (s *Subscription) edit(change func() watchset.Delta) {
	set := s.watches()
	s.watcher.Edit(s.place, func() (added, removed []record.Fingerprint) {
		d := change()
		return d.Added, d.Removed
	})
	size := set.Size()
	_ = s.session.Hold(s.ctx, size.Units) // lowering fails only if the stream has ended
	s.hub.metrics.watches.Add(float64(size.Entries) - float64(s.entries.Swap(size.Entries)))
}
