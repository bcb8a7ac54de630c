package want

import (
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/chain"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// Tweaks is a block's BlockTweaks, from which no entry was dropped.
func Tweaks(block chain.BlockRef, entries ...*pb.TweakEntry) *pb.NodeEvent {
	e := at(block, &pb.BlockTweaks{BlockHash: block.Hash[:], Height: block.Height, Entries: entries})
	e.Cursor.TxIndex = math.MaxUint32
	return e
}

// FilteredTweaks is a block's BlockTweaks, from which all other entries were dropped.
func FilteredTweaks(block chain.BlockRef, entries ...*pb.TweakEntry) *pb.NodeEvent {
	e := Tweaks(block, entries...)
	e.GetBlockTweaks().Filtered = true
	return e
}

// SilentIn is the confirmed twins of silent-payment matches, as a live block or a rescan brings them.
func SilentIn(block chain.BlockRef, matches ...*pb.SilentPaymentMatched) (events []proto.Message) {
	for _, m := range matches {
		m = proto.CloneOf(m)
		m.Confirmed, m.Height = true, block.Height
		events = append(events, at(block, m))
	}
	return events
}
