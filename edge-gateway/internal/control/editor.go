// Package control reads the messages with which a client changes its watches, holds them to the
// limits and the quota, and words the answers. It sends nothing, and knows nothing of the log.
package control

import (
	"context"
	"errors"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/schedule"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// ErrUnknown refuses a message that has no body.
var ErrUnknown = errors.New("the control message is empty, or of a kind that this release does not know")

// Rules are the same for all of a gateway's editors.
type Rules struct {
	MinPrefixBits, MaxPrefixBits uint8
	// Params returns the network's, for addresses and keys.
	Params func() *chaincfg.Params
	Curve  *bip352.Pool
}

// Cap limits the entries of one watch-set.
type Cap struct {
	// Entries is 0 for no cap.
	Entries uint64
	// Soft lets a set that is under the cap take any one add, as satd does on WebSocket.
	Soft bool
	// Reached explains a refusal.
	Reached *limit.Complaint
}

// Registrar must run a change to the set, and pass on the keys that it adds and removes.
type Registrar func(change func() watchset.Delta)

// Client is whose watches an editor changes.
type Client struct {
	Cap      Cap
	Session  *tenant.Session
	Memory   *limit.Account
	Register Registrar
	// CutSearch returns nil if the blocks from a height on can all be searched.
	CutSearch func(ctx context.Context, from uint32) (*watchset.Cut, error)
}

// Editor is the one way to change a client's watch-set. It is not safe for concurrent use.
//
// It checks what is cheap first, and takes units and memory before it changes or derives anything. Once a
// message is done, it gives back what the set does not need.
type Editor struct {
	rules  *Rules
	client Client
	set    *watchset.Set
	// bytes is what it has taken of client.Memory. Between messages that is peak: the set's greatest size
	// since it was replaced, as maps do not shrink.
	bytes, peak int64
	// turn is for a large message. It is ended before anything that may wait.
	turn schedule.Turn
}

// NewEditor returns the editor of an empty set, which the caller must wipe in the end.
func NewEditor(rules *Rules, client Client) *Editor {
	return &Editor{rules: rules, client: client, set: watchset.New(rules.MaxPrefixBits)}
}

// Set returns the watch-set.
func (e *Editor) Set() *watchset.Set { return e.set }

// Apply carries out a change to the watches. A refusal is an outcome; an error must end the stream.
func (e *Editor) Apply(ctx context.Context, c *eventsv1.SubscribeControl) (Outcome, error) {
	defer e.settle(ctx)
	p := e.parser(ctx)
	switch m := c.Msg.(type) {
	case *eventsv1.SubscribeControl_AddScripts:
		return e.add(ctx, p.scripts(m.AddScripts.GetScripthashes(), m.AddScripts.GetAddresses(), m.AddScripts.GetMinValues()), m.AddScripts.FromHeight)
	case *eventsv1.SubscribeControl_RemoveScripts:
		return e.remove(ctx, p.scripts(m.RemoveScripts.GetScripthashes(), m.RemoveScripts.GetAddresses(), nil)), nil
	case *eventsv1.SubscribeControl_AddOutpoints:
		return e.add(ctx, p.outpoints(m.AddOutpoints.GetOutpoints()), m.AddOutpoints.FromHeight)
	case *eventsv1.SubscribeControl_RemoveOutpoints:
		return e.remove(ctx, p.outpoints(m.RemoveOutpoints.GetOutpoints())), nil
	case *eventsv1.SubscribeControl_AddTransactions:
		t := m.AddTransactions
		return e.add(ctx, p.transactions(t.GetTxids(), t.GetMinDepths(), t.GetAutoCloseDepth()), t.FromHeight)
	case *eventsv1.SubscribeControl_RemoveTransactions:
		return e.remove(ctx, p.transactions(m.RemoveTransactions.GetTxids(), m.RemoveTransactions.GetMinDepths(), 0)), nil
	case *eventsv1.SubscribeControl_AddScriptPrefixes:
		return e.add(ctx, p.prefixes(m.AddScriptPrefixes.GetPrefixes()), m.AddScriptPrefixes.FromHeight)
	case *eventsv1.SubscribeControl_RemoveScriptPrefixes:
		return e.remove(ctx, p.prefixes(m.RemoveScriptPrefixes.GetPrefixes())), nil
	case *eventsv1.SubscribeControl_AddDescriptor:
		return e.addDescriptor(ctx, m.AddDescriptor)
	case *eventsv1.SubscribeControl_RemoveDescriptor:
		return e.removeDescriptor(ctx, m.RemoveDescriptor.GetDescriptor_()), nil
	case *eventsv1.SubscribeControl_AddSilentPayments:
		return e.addScanKeys(ctx, m.AddSilentPayments)
	case *eventsv1.SubscribeControl_RemoveSilentPayments:
		return e.removeScanKeys(ctx, m.RemoveSilentPayments.GetScanPubkeys()), nil
	case *eventsv1.SubscribeControl_SetWatchSet:
		return e.replace(ctx, m.SetWatchSet)
	}
	return Outcome{Refused: ErrUnknown}, nil
}

// Remove stops watching items.
func (e *Editor) Remove(ctx context.Context, items watchset.Items) {
	defer e.settle(ctx)
	e.change(ctx, items, e.set.Remove)
}

// What a step takes for each item, roughly. A large change is made in parts, between which others get a turn.
const (
	lookUpCost  = 100 * time.Nanosecond
	changeCost  = 400 * time.Nanosecond
	addressCost = time.Microsecond
	partItems   = 2048
)

// change adds or removes items.
func (e *Editor) change(ctx context.Context, items watchset.Items, apply func(watchset.Items) watchset.Delta) {
	for part := range items.Parts(partItems) {
		e.commit(ctx, part.Len(), func() watchset.Delta { return apply(part) })
	}
}

// commit makes a change to that many items, whose units and memory are held already.
func (e *Editor) commit(ctx context.Context, items int, change func() watchset.Delta) {
	e.turn.Spend(ctx, time.Duration(items)*changeCost)
	e.client.Register(change)
}

// settle leaves the client holding just what its set needs.
func (e *Editor) settle(ctx context.Context) {
	e.turn.End()
	_ = e.client.Session.Hold(ctx, e.set.Size().Units) // lowering fails only if the stream has ended
	e.peak = max(e.peak, e.set.Bytes())
	e.client.Memory.Free(e.bytes - e.peak)
	e.bytes = e.peak
}
