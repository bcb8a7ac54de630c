package bus

import (
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

var (
	// ErrNoHistory is wrapped by the error of every call that gets no reply.
	ErrNoHistory = errors.New("history is unavailable")
	// ErrNotFound is the publisher's answer about a block that it does not have.
	ErrNotFound = errors.New("the publisher does not have the block")
)

const (
	requestTimeout = 15 * time.Second
	// A reply's first part is sent unasked, and is all of most replies. The caller fetches the others,
	// at a pace that leaves room on its link.
	firstPartSize = 32 << 10
	partSize      = 128 << 10
)

// All of a caller's messages go to the method's subject, which keeps them in order, and name the call by its inbox.
const (
	// deadlineHeader is the time that a request has left, since two machines' clocks may differ.
	deadlineHeader = "Satcast-Deadline"
	// sizeHeader comes with a reply's first part, and gives the size of the whole.
	sizeHeader = "Satcast-Size"
	// partHeader is the offset of a later part, both where it is asked for and where it is sent.
	partHeader = "Satcast-Part"
	// endHeader says that the caller has stopped waiting.
	endHeader = "Satcast-End"

	errorHeader    = "Satcast-Error"
	notFoundHeader = "Satcast-Not-Found"
	damagedHeader  = "Satcast-Damaged"
)

// Method is a question that the publisher answers. Replies may be of any size.
type Method[Request, Reply proto.Message] struct{ name string }

// The publisher's methods.
var (
	Head     = Method[*clusterv1.HeadRequest, *clusterv1.HeadReply]{"head"}
	Hashes   = Method[*clusterv1.HashesRequest, *clusterv1.HashesReply]{"hashes"}
	Branch   = Method[*clusterv1.BranchRequest, *clusterv1.BranchReply]{"branch"}
	Block    = Method[*clusterv1.BlockRequest, *clusterv1.BlockReply]{"block"}
	TxBlocks = Method[*clusterv1.TxBlocksRequest, *clusterv1.TxBlocksReply]{"txblocks"}
	Journal  = Method[*clusterv1.JournalRequest, *clusterv1.JournalReply]{"journal"}
	Tweaks   = Method[*clusterv1.TweaksRequest, *clusterv1.TweaksReply]{"tweaks"}
	Unspent  = Method[*clusterv1.UnspentRequest, *clusterv1.UnspentReply]{"unspent"}
	Mempool  = Method[*clusterv1.MempoolRequest, *clusterv1.MempoolReply]{"mempool"}
	Search   = Method[*clusterv1.SearchRequest, *clusterv1.SearchReply]{"search"}

	PeerBlock = Method[*clusterv1.PeerBlockRequest, *clusterv1.PeerBlockReply]{"peerblock"}
	// PeerReorgs gives every reorg in the copies of peers' journals.
	PeerReorgs = Method[*clusterv1.JournalRequest, *clusterv1.JournalReply]{"peerreorgs"}
	// AwaitsCopy gives ErrNotFound, unless the position may be a peer publisher's that is yet to be copied.
	AwaitsCopy = Method[*clusterv1.Position, *clusterv1.Position]{"awaitscopy"}
)

// The most that one request may ask about.
const (
	MaxHashes    = 20_000
	MaxTxids     = 1_000
	MaxOutpoints = 10_000
	MaxScripts   = 1 << 16
)

func (m Method[_, _]) String() string { return m.name }

func (m Method[_, _]) subject() string { return methodRoot + m.name }

func decode[M proto.Message](data []byte) (M, error) {
	var m M
	m = m.ProtoReflect().New().Interface().(M)
	return m, proto.Unmarshal(data, m)
}

// unsubscribe can fail only on a closed connection, which has no subscriptions left.
func unsubscribe(sub *nats.Subscription) { _ = sub.Unsubscribe() }
