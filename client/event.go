package client

import (
	"time"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// Event is a pointer to one of this package's event types. Use a type switch, and ignore the types
// that you do not know: more may be added.
type Event interface {
	// Cursor returns the place in the chain that the event marks, if it marks one.
	Cursor() (Cursor, bool)
	// Proto returns the message as it came, with its stamp. It is nil for an event that this
	// package made. It shares memory with the event.
	Proto() *pb.NodeEvent

	wrap(*pb.NodeEvent)
}

type envelope struct{ msg *pb.NodeEvent }

// Cursor returns the place in the chain that the event marks, if it marks one.
func (e *envelope) Cursor() (Cursor, bool) {
	return cursorOf(e.msg.GetCursor()), e.msg.GetCursor() != nil
}

// Proto returns the message as it came, or nil for an event that this package made.
func (e *envelope) Proto() *pb.NodeEvent { return e.msg }

func (e *envelope) wrap(msg *pb.NodeEvent) { e.msg = msg }

// Categories selects parts of the firehose. Join them with |.
type Categories uint32

// The categories, with the events of each.
const (
	CategoryMempool   Categories = 1 << iota // [MempoolEntered], [MempoolConfirmed], [MempoolEvicted], [MempoolReplaced]
	CategoryChain                            // [BlockConnected], [BlockDisconnected], [Reorg]
	CategoryHeartbeat                        // [Heartbeat]
	CategoryTweaks                           // [BlockTweaks], [MempoolTweak]; only for a [Subscription]
	CategoryStatus                           // [Status]; the token needs rpc:read
)

// MempoolEntered is an admission to the mempool, or a return to it after a reorg.
type MempoolEntered struct {
	envelope
	Txid    Hash
	Fee     uint64
	VSize   uint64
	FeeRate uint64 // satoshis for 1,000 virtual bytes
	Time    time.Time
}

// MempoolConfirmed is a mempool transaction that was mined.
type MempoolConfirmed struct {
	envelope
	Txid      Hash
	BlockHash Hash
	Height    uint32
}

// MempoolEvicted is a transaction that was dropped without being mined or replaced.
type MempoolEvicted struct {
	envelope
	Txid   Hash
	Reason string // "full_pool", "expiry", "block_conflict", "policy" or "reorg"
}

// MempoolReplaced is a transaction that was outbid, or whose ancestor was.
type MempoolReplaced struct {
	envelope
	Txid, ReplacedBy Hash
}

// BlockConnected is a block that has joined the active chain.
type BlockConnected struct {
	envelope
	Hash   Hash
	Height uint32
}

// BlockDisconnected is a block that has left the active chain. Ignore one that you do not hold.
type BlockDisconnected struct {
	envelope
	Hash   Hash
	Height uint32
}

// Reorg comes before the disconnects and connects of a reorganisation.
type Reorg struct {
	envelope
	OldTip, NewTip       Hash
	OldHeight, NewHeight uint32
}

// Heartbeat comes from the cluster's publisher every second.
type Heartbeat struct {
	envelope
	Uptime time.Duration
}

// Status is a change in the node's health. A new connection repeats the conditions that stand.
type Status struct {
	envelope
	Kind     string // such as "tip_stall" or "disk_low"
	State    string // "raised", "cleared", or "edge" for what happens once
	Severity Severity
	Message  string
	Details  map[string]string
}

// Severity ranks conditions. A higher one is worse.
type Severity int32

// The severities.
const (
	SeverityInfo Severity = iota + 1
	SeverityWarning
	SeverityCritical
)

// String returns the severity's name in lower case.
func (s Severity) String() string { return enumName(pb.StatusSeverity(s), "STATUS_SEVERITY_") }

// BlockTweaks has what a wallet needs to scan one block for silent payments. When a height comes
// again, forget what you had at and above it.
type BlockTweaks struct {
	envelope
	BlockHash Hash
	Height    uint32
	Tweaks    []Tweak
	Filtered  bool // the [TweakOptions] dropped some
}

// MempoolTweak is the tweak of a transaction that has entered the mempool.
type MempoolTweak struct {
	envelope
	Tweak
}

// Tweak describes a transaction that could hold a silent payment.
type Tweak struct {
	Point     PublicKey // BIP 352's input_hash·A
	Txid      Hash      // zero with [TweakOptions.Compact]
	MaxAmount uint64    // of its taproot outputs
	Outputs   []TaprootOutput
}

// TaprootOutput is an output that could be a silent payment.
type TaprootOutput struct {
	Vout   uint32
	Key    [32]byte // x-only
	Amount uint64
}

// Lagged says that events or matches after From were dropped. The stream goes on.
type Lagged struct {
	envelope
	Dropped uint64
	From    Cursor
}

// Gap says that the blocks From to To, both included, will not be reported. A gateway replays
// only the newest 10,000.
type Gap struct {
	envelope
	From, To uint32
}

// Unknown is an event of a kind that this version of the package cannot decode.
type Unknown struct{ envelope }
