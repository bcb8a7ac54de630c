package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// Plant is a fault to put into one event of a real recording.
type Plant struct {
	Name      string
	objection error
	fits      func(*pb.NodeEvent) bool
	edit      func(*pb.NodeEvent)
}

// Plants returns the faults that Audit must notice.
func Plants() []Plant {
	catchingUp := func(e *pb.NodeEvent) bool { return isCheckpoint(e) && !e.GetCheckpoint().Live }
	return append(AlarmPlants(), []Plant{
		{"a lost confirmed match", errMissing, confirmed, lose},
		{"a lost unconfirmed match", errMissing, unconfirmed, lose},
		{"a wrong amount", errMissing, confirmed, func(e *pb.NodeEvent) { e.GetScriptMatched().Amount++ }},
		{"a match in the wrong block", errMissing, confirmed, func(e *pb.NodeEvent) { e.Cursor.BlockHash[0]++ }},
		{"a match confirmed too soon", errFalse, unconfirmed, func(e *pb.NodeEvent) { e.GetScriptMatched().Confirmed = true }},
		{"a lost retraction", errOutdated, func(e *pb.NodeEvent) bool { return e.GetMatchRetracted() != nil }, lose},
		{"a rewind that stops short", errFalse, isRewound, func(e *pb.NodeEvent) { e.Cursor.Height++ }},
		{"a rewind that goes too far", errMissing, isRewound, func(e *pb.NodeEvent) { e.Cursor.Height-- }},
		{"a Checkpoint at the wrong height", errCursor, isCheckpoint, func(e *pb.NodeEvent) { e.Cursor.Height++ }},
		{"a stream that ends before it is live", errBehind, isCheckpoint, func(e *pb.NodeEvent) { e.GetCheckpoint().Live = false }},
		{"a Checkpoint that is live too soon", errVanished, catchingUp, func(e *pb.NodeEvent) { e.GetCheckpoint().Live = true }},
	}...)
}

// AlarmPlants returns one for each kind of false alarm.
func AlarmPlants() []Plant {
	return []Plant{
		{"a retraction without a cause", errRetracted, unconfirmed, func(e *pb.NodeEvent) {
			e.Body = &pb.NodeEvent_MatchRetracted{MatchRetracted: &pb.MatchRetracted{Txid: e.GetScriptMatched().Txid, Reason: "policy"}}
		}},
		{"a pending payment that a catch-up leaves out", errVanished, unconfirmed, lose},
		{"a rewind without a reorg", errRewound, isRewound, func(e *pb.NodeEvent) { e.Cursor.Height-- }},
	}
}

func confirmed(e *pb.NodeEvent) bool   { return e.GetScriptMatched().GetConfirmed() }
func unconfirmed(e *pb.NodeEvent) bool { return e.GetScriptMatched() != nil && !confirmed(e) }
func lose(e *pb.NodeEvent)             { e.Body = nil }

func isRewound(e *pb.NodeEvent) bool    { return e.GetRewound() != nil }
func isCheckpoint(e *pb.NodeEvent) bool { return e.GetCheckpoint() != nil }

// Catches fails unless Audit objects to a plant as it deserves. It tries one place after another,
// since at some the fault does no harm: the stream ends, or starts over, before it counts.
func (t *Truth) Catches(ctx context.Context, p Plant, recordings []Recording) error {
	places := 0
	for _, r := range recordings {
		r.Events = slices.Clone(r.Events)
		for i, e := range slices.Backward(r.Events) {
			if !p.fits(e) {
				continue
			}
			places++
			r.Events[i] = proto.CloneOf(e)
			if p.edit(r.Events[i]); errors.Is(t.Audit(ctx, r), p.objection) {
				return nil
			}
			r.Events[i] = e
		}
	}
	return fmt.Errorf("planted at each of %d places, it did not object that %w", places, p.objection)
}
