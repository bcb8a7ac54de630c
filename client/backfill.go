package client

import pb "github.com/satcast/satcast/proto/satd/events/v1"

// maxSearches is the most controls that one backfill may take. The server reads the past once for each,
// so beyond that a rescan is quicker.
const maxSearches = 4

// backfill asks for the past of some items, by adding them again with a height. It outlives a connection
// until a batch has its matches.
type backfill struct {
	from uint32
	keys []key
}

// sendBackfills sends those that this connection has yet to. They wait for Assure, since a server would
// otherwise search once before it and once after.
func (r *assuredRun) sendBackfills() error {
	for {
		var from uint32
		var chunks []chunk
		var ready bool
		r.set.locked(func() {
			if r.backfilled < len(r.a.backfills) {
				b := r.a.backfills[r.backfilled]
				chunks, ready = r.set.again(b.keys)
				from = b.from
			}
		})
		if !ready {
			return nil // whatever makes one ready signals
		}
		if err := r.backfill(from, chunks); err != nil {
			return err
		}
		r.backfilled++
	}
}

func (r *assuredRun) backfill(from uint32, chunks []chunk) error {
	if from == never {
		return nil // a wallet that has yet to see a block
	} else if len(chunks) > maxSearches {
		r.set.locked(func() { r.a.lookBack(from) })
		return nil
	}
	for _, c := range chunks {
		refusal, err := r.insist(r.client.cfg.MaxThrottled, func() *pb.SubscribeControl { return addControl(c.entries, &from) })
		switch {
		case err != nil:
			return err
		case refusal == nil:
			r.last = nil
		case refusal.Reason == ReasonTooOld:
			r.set.locked(func() { r.a.lookBack(from) }) // rescans have no limit but pruning
			return nil
		default:
			refusal.Items = each(c.entries, (*entry).public)
			return refusal
		}
	}
	return nil
}
