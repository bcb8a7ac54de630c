package probe

import (
	"bytes"
	"errors"

	"github.com/btcsuite/btcd/chainhash/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// rules checks what must hold of every stream in every test.
type rules struct {
	cursor *pb.Cursor // The last one, or nil where the next may be anywhere.
	block  *pb.Cursor // That of the last live BlockConnected, likewise.
	seq    uint64     // The last that was not 0, likewise.
	// rescan is the range of the one under way.
	rescan *pb.RescanAccepted
}

func (r *rules) check(e *pb.NodeEvent) error {
	switch {
	case e.SchemaVersion != 1:
		return errors.New("schema_version is not 1")
	case e.Body == nil:
		return errors.New("the body is of a kind that this client did not ask for")
	case (IsFirehose(e) || isTweak(e)) && (len(e.GetStamp().GetNodeId()) != 16 || e.Stamp.EdgeWallNs == 0):
		return errors.New("the stamp is incomplete")
	case isTweak(e) && e.Stamp.Seq != 0:
		return errors.New("a tweak has a seq")
	case e.GetLagged() != nil || e.GetSetCursorResult().GetAccepted() != nil:
		*r = rules{rescan: r.rescan}
		return nil
	case e.GetRewound() != nil:
		*r = rules{rescan: r.rescan}
	case e.GetRescanResult().GetAccepted() != nil, e.GetRescanComplete() != nil:
		r.rescan = e.GetRescanResult().GetAccepted()
	}
	if seq := e.GetStamp().GetSeq(); seq != 0 {
		if seq <= r.seq {
			return errors.New("stamp.seq does not rise")
		}
		r.seq = seq
		if e.GetChain().GetBlockConnected() != nil {
			r.block = e.Cursor
			if e.Cursor.GetMempoolSeq() != seq {
				return errors.New("a live block's cursor is not at its own seq")
			}
		}
	}
	return r.checkCursor(e)
}

func (r *rules) checkCursor(e *pb.NodeEvent) error {
	last, cursor := r.cursor, e.Cursor
	if cursor == nil {
		return nil
	}
	if cursor.InstanceId == 0 || len(cursor.BlockHash) != chainhash.HashSize {
		return errors.New("the cursor is incomplete")
	}
	if r.rescan != nil && cursor.Height <= r.rescan.ToHeight && !IsFirehose(e) && e.GetCheckpoint() == nil {
		return nil // A rescan's match is outside the stream's order.
	}
	r.cursor = cursor
	switch {
	case last == nil:
		return nil
	case cursor.InstanceId != last.InstanceId:
		return errors.New("instance_id changed without a Lagged")
	case cursor.MempoolSeq < last.MempoolSeq:
		return errors.New("the cursor's position went back")
	case IsFirehose(e) || e.GetCheckpoint() != nil || !bytes.Equal(cursor.BlockHash, r.block.GetBlockHash()):
		return nil
	case isTweak(e) && cursor.MempoolSeq != r.block.MempoolSeq:
		return errors.New("a block's tweaks are not at its position")
	case !isTweak(e) && !proto.Equal(cursor, r.block):
		return errors.New("a match does not share its block's cursor")
	}
	return nil
}

// foreseeable returns an event without the parts that a test cannot foresee. rules, and Group's
// comparison of streams with each other, cover those.
func foreseeable(e *pb.NodeEvent) *pb.NodeEvent {
	e = proto.CloneOf(e)
	e.SchemaVersion, e.Stamp = 0, nil
	for _, cursor := range []*pb.Cursor{e.Cursor, e.GetSetCursorResult().GetRejected().GetCurrentHead()} {
		if cursor != nil {
			cursor.MempoolSeq, cursor.InstanceId = 0, 0
		}
	}
	if enter := e.GetMempool().GetEnter(); enter != nil {
		enter.Time = 0
	}
	if match := matchIn(e); match != nil {
		match.Clear(match.Descriptor().Fields().ByName("block_time"))
		match.Clear(match.Descriptor().Fields().ByName("fee"))
	}
	return e
}

// matchIn returns the event's body if that is a match of any kind, or else nil.
func matchIn(e *pb.NodeEvent) protoreflect.Message {
	m := e.ProtoReflect()
	if arm := m.WhichOneof(m.Descriptor().Oneofs().ByName("body")); arm != nil && arm.Message().Fields().ByName("block_time") != nil {
		return m.Get(arm).Message()
	}
	return nil
}

// TimeAndFee returns those of a match of any kind, which Expect and Compare pass over. A missing fee is -1.
func TimeAndFee(e *pb.NodeEvent) (blockTime, fee int64) {
	match := matchIn(e)
	fields := match.Descriptor().Fields()
	if fee = -1; match.Has(fields.ByName("fee")) {
		fee = int64(match.Get(fields.ByName("fee")).Uint())
	}
	return int64(match.Get(fields.ByName("block_time")).Uint()), fee
}
