package client

import (
	"context"
	"errors"
	"iter"
	"math"
	"sync/atomic"

	"github.com/satcast/satcast/client/internal/bitcoin"
)

// never is a height above every block's.
const never = math.MaxUint32

// maxHeight is where Bitcoin takes a number for a time instead.
const maxHeight = 500_000_000

// AssureOptions shape an [Assured]. The zero value starts now.
type AssureOptions struct {
	// From is the last checkpoint that you committed. Nil means from the first batch on, so commit
	// that one before you hand out an address. To start after a block, give a Cursor with only its
	// Height. Without the address index a gateway goes back at most 10,000 blocks; for more, see [Refusal.Head].
	From *Checkpoint
	// RawTx puts the whole transaction in script and silent-payment matches.
	RawTx bool
	// FindMined also gives the confirmed [TxMatched] of a [Transaction] that was mined before it was
	// watched, and again on each connection. An [Unplaced] names those that may be too old to find.
	FindMined bool
	// MaxLookback is how many blocks need to be searched when a [Wallet] grows. A payment to a new
	// index that is older may be missed. Zero means back to when the wallet was first watched, which
	// misses none, but takes longer as the wallet ages, and no batch comes meanwhile.
	MaxLookback uint32
	// Session names the stream, so that a restarted program has its quota at once, even if the old
	// process is frozen. The earlier stream of the same token, subject and name ends with [ErrReplaced].
	// A name is up to 128 printable ASCII characters, without spaces. Empty means a random one, which
	// does the same for this stream's own reconnects.
	Session string
}

// Checkpoint is all that an [Assured] needs to resume. Store it whole, for instance as JSON.
type Checkpoint struct {
	// Cursor's Height is that of the last block matched, so a match at height h has
	// Cursor.Height-h+1 confirmations.
	Cursor Cursor `json:"cursor"`
	// Ranges has that of each [Wallet], by its descriptor.
	Ranges map[string]Range `json:"ranges,omitempty"`
}

// Batch is a set of changes to the matches that you hold. Apply its events in order, and commit them
// in one transaction with its Checkpoint.
type Batch struct {
	// Events has [Rewound], [Retracted] and [Removed] events, and matches: [ScriptMatched],
	// [OutpointSpent], [TxMatched], [PrefixMatched] and [SilentPaymentMatched]. A confirmed match
	// replaces its unconfirmed twin, and one that you hold already changes nothing. Blocks may come
	// out of order, and a rescan for one item may bring another's matches from before it was added.
	// With [AssureOptions.FindMined] it may have an [Unplaced], which changes no match.
	// It is empty when only the checkpoint has moved.
	Events     []Event
	Checkpoint Checkpoint
	// Live says that the stream has caught up, so you hold the mempool's matches too.
	Live bool
}

// Rewound tells you to forget every unconfirmed match, and the confirmed ones above Height. Those
// that still hold are sent again, by the next batch that is Live. Each connection begins with one.
type Rewound struct {
	envelope
	Height uint32
}

// Retracted tells you to forget a transaction's unconfirmed matches.
type Retracted struct {
	envelope
	Txid       Hash
	Reason     string // "replaced", or as in [MempoolEvicted]
	ReplacedBy Hash   // zero unless it was replaced
}

// Removed follows [Assured.Remove]. It tells you to forget these items' unconfirmed matches, since
// nothing would confirm or retract them. Those that another item covers are sent again.
type Removed struct {
	envelope
	// Items has a [Wallet] as a [Descriptor], whose Count is the wallet's whole range.
	Items []Item
}

// Assured is a stream from which you can keep exact books. At each batch's checkpoint you
// hold no false match, and every match of each item since it was added, whatever failed meanwhile.
//
// Its methods are safe for concurrent use, and can be called from the loop over Batches. They do not
// wait for the gateway.
type Assured struct {
	client   *Client
	options  AssureOptions
	invalid  error // what is wrong with the options
	maxBatch int
	used     atomic.Bool
	from     *Cursor // of the last batch; only the reader uses it

	set *watchSet
	// The rest is under set.mu.

	wallets   map[string]*growing
	ranges    map[string]Range
	backfills []backfill // since the last batch
	// unseen is the first block that the stream has not been through, and uncommitted the first
	// that no batch has. Without a cursor, they are never until the server says where "now" is.
	unseen, uncommitted uint32
	// owed is the first block against which the edits since the last plan have to be matched.
	owed uint32
	// lookback is the first block that was to be rescanned since the last batch. Unlike the other
	// debts it outlives a connection, since resuming from the cursor does not pay it.
	lookback uint32
}

// Assure returns a stream that connects when it is read. Add every item before that: one that is
// added later misses the blocks since From that have been read by then.
func (c *Client) Assure(options AssureOptions) *Assured {
	a := &Assured{
		client: c, options: options, maxBatch: maxBatch, set: newWatchSet(),
		wallets: map[string]*growing{}, ranges: map[string]Range{}, unseen: never, uncommitted: never, owed: never, lookback: never,
	}
	if from := options.From; from != nil {
		a.from = new(from.Cursor)
		a.uncommitted = min(from.Cursor.Height, never-1) + 1
		a.unseen = a.uncommitted
		for descriptor, r := range from.Ranges {
			if !bitcoin.Ranged(descriptor) || max(r.Used, r.Watched) > maxIndexes {
				a.invalid = errors.New("the checkpoint has a range that no wallet can have")
			} else {
				a.ranges[descriptor] = r
			}
		}
	}
	return a
}

func assurable(item Item) error {
	switch item := item.(type) {
	case Descriptor:
		return errors.New("an assured watch takes a Wallet rather than a Descriptor")
	case DepthAlarm:
		return errors.New("an assured watch has no depth alarms: count confirmations from its checkpoints")
	case Transaction:
		if item.CloseAt != 0 {
			return errors.New("an assured watch closes no transaction: count confirmations from its checkpoints")
		}
	}
	return nil
}

// Add watches items. If one is invalid it returns the cause and adds none.
//
// The items are matched against the mempool and every block that is mined from now on, so you can
// hand out an address as soon as Add returns, provided that you would add it again after a restart.
// Called from the loop, it covers every block after the batch's. No batch passes a block until the
// gateway has matched it against them, and if it refuses them, the stream ends with a [*Refusal].
func (a *Assured) Add(items ...Item) error {
	entries, err := entriesOf(items, a.client.sendable(assurable))
	a.set.edit(func() { a.add(entries) })
	return err
}

// AddFrom is Add for items that have a history: they are also matched against every block from that
// height on, even if they are watched already. The next batch has all the matches, so if you stop before
// you have committed that, ask again. Each call costs a search of those blocks, so give the items together.
func (a *Assured) AddFrom(height uint32, items ...Item) error {
	if height >= maxHeight {
		return errors.New("the height is a time, and must be a block's")
	}
	entries, err := entriesOf(items, a.client.sendable(assurable))
	if err != nil {
		return err
	}
	a.set.edit(func() {
		a.add(entries)
		for _, e := range entries {
			if w, ok := e.item.(Wallet); ok {
				a.lowerSince(w.Descriptor, height)
			}
		}
		a.backfills = append(a.backfills, backfill{height, each(entries, func(e *entry) key { return e.key })})
	})
	return nil
}

func (a *Assured) add(entries []*entry) {
	for _, e := range entries {
		if w, ok := e.item.(Wallet); ok {
			a.addWallet(w)
		} else {
			a.put(e)
		}
	}
}

func (a *Assured) put(e *entry) {
	if a.set.put(e) {
		a.owed = min(a.owed, a.unseen)
	}
}

func (a *Assured) lookBack(from uint32) {
	a.owed, a.lookback = min(a.owed, from), min(a.lookback, from)
	a.set.signal()
}

// Remove stops watching items, and ignores those that are not watched. A wallet's [Range] is
// forgotten. If an item is invalid it returns the cause and removes none.
func (a *Assured) Remove(items ...Item) error {
	entries, err := entriesOf(items, assurable)
	a.set.edit(func() {
		for _, e := range entries {
			a.set.remove(e.key)
			if w, ok := e.item.(Wallet); ok {
				delete(a.wallets, w.Descriptor)
				delete(a.ranges, w.Descriptor)
			}
		}
	})
	return err
}

// Rescan matches the items added so far against every block from that height on, however many. For
// only some items, see [Assured.AddFrom]. The next batch has all the matches, so if you stop before you
// have committed that, ask again.
func (a *Assured) Rescan(from uint32) {
	a.set.locked(func() {
		a.cover(from)
		a.lookBack(from)
	})
}

// cover says that every wallet is matched from that height on.
func (a *Assured) cover(height uint32) {
	for descriptor := range a.ranges {
		a.lowerSince(descriptor, height)
	}
}

// Batches reads the stream, and can be ranged over once. There is a batch for each block and for
// each change that the mempool makes to the matches. Several are joined while the stream catches up,
// or waits for an add or a rescan.
//
// Asking for the next batch says that the last is committed, so leave the loop if it is not. An
// error is final, and is ctx's if that has ended. To go on, start anew from the committed checkpoint.
func (a *Assured) Batches(ctx context.Context) iter.Seq2[*Batch, error] {
	return once(&a.used, func(yield func(*Batch) error) error {
		if a.invalid != nil {
			return a.invalid
		}
		return a.client.persist(ctx, a.options.Session, func(l *link) error {
			r := &assuredRun{a: a, yield: yield, planned: never, acked: never, rescanSize: never, reached: map[*growing]reach{}}
			r.session = session{link: l, set: a.set, handle: r.receive}
			return r.follow()
		})
	})
}
