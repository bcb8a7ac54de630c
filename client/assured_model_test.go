package client

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"

	"pgregory.net/rapid"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

const modelGap = 400

// payment goes to a script, or to an index of the wallet.
type payment struct {
	id, payee uint32
	wallet    bool
	early     bool // before its script was added
}

type block struct {
	id, height uint32
	parent     *block
	payments   []payment
}

func (b *block) cursor() *Cursor { return &Cursor{Height: b.height, BlockHash: hash(b.id)} }

func (b *block) ancestor(height uint32) *block {
	for b.height > height {
		b = b.parent
	}
	return b
}

// world is a chain, and a caller that hands out addresses. mu guards it all.
type world struct {
	mu     sync.Mutex
	random *rand.Rand
	moves  int // left to make
	blocks map[Hash]*block
	tip    *block
	ids    uint32

	assured *Assured
	scripts []Item
	// late says that the next script has been paid already, so it is to be added from a height.
	late     bool
	farthest uint32 // index of the wallet that was paid
}

func (w *world) id() uint32 { w.ids++; return w.ids }

func (w *world) mine(parent *block) {
	b := &block{id: w.id(), height: parent.height + 1, parent: parent}
	if n := len(w.scripts); n > 0 {
		b.payments = append(b.payments, payment{w.id(), uint32(n - 1), false, false}, payment{w.id(), w.random.Uint32N(uint32(n)), false, false})
	}
	if w.random.IntN(3) == 0 {
		b.payments, w.late = append(b.payments, payment{w.id(), uint32(len(w.scripts)), false, true}), true
	}
	// Some lie beyond the gap, and are due only once a later payment has brought them into range.
	index := w.farthest/2 + w.random.Uint32N(3*modelGap)
	b.payments, w.farthest = append(b.payments, payment{w.id(), index, true, false}), max(w.farthest, index)
	w.blocks[hash(b.id)], w.tip = b, b
}

// watched is a server's watch-set.
type watched struct {
	scripts map[Hash]bool
	indexes uint32 // of the wallet
}

// modelStream serves assured delivery as the protocol has it, and lets the world move between any
// two steps of that.
type modelStream struct {
	*world
	*call
	watched
	sent *block // nil until Assure
	// used and since are the wallet's. announced is the range that the client has been told.
	used, since, announced uint32
	cut                    bool // the connection is about to end, and sends no more checkpoints
}

func (s *modelStream) match(b *block, set watched) {
	for _, p := range b.payments {
		m := &pb.ScriptMatched{Scripthash: raw(p.payee), Txid: raw(p.id), Confirmed: true}
		if p.wallet && p.payee < set.indexes {
			m.DescriptorMatches, s.used = []*pb.DescriptorMatch{{Descriptor_: account, DerivationIndex: p.payee}}, max(s.used, p.payee+1)
		}
		if m.DescriptorMatches != nil || !p.wallet && set.scripts[hash(p.payee)] {
			s.sendAt(b.cursor(), m)
		}
	}
}

func (s *modelStream) recall(from uint32, set watched) {
	for b := s.sent; b != nil && b.height >= from; b = b.parent {
		s.match(b, set)
	}
}

// commit first grows the wallet, but sometimes cannot search all of its past.
func (s *modelStream) commit() {
	if s.sent == nil {
		return
	}
	for s.indexes = max(s.indexes, s.used+modelGap); s.announced != s.indexes; s.indexes = max(s.indexes, s.used+modelGap) {
		from := s.since + s.random.Uint32N(2)*s.sent.height
		s.send(rangeOf(s.indexes, from))
		if s.announced = s.indexes; s.moves > 0 && s.random.IntN(10) == 0 {
			s.cut = true
			return
		}
		s.recall(from, watched{indexes: s.indexes})
	}
	if !s.cut {
		s.sendAt(s.sent.cursor(), &pb.Checkpoint{Live: s.sent == s.tip})
	}
}

func (s *modelStream) catchUp(rewind bool) {
	if s.sent == nil {
		return
	}
	for ; s.tip.ancestor(s.sent.height) != s.sent; rewind = true {
		s.sent = s.sent.parent
	}
	if rewind {
		s.sendAt(s.sent.cursor(), &pb.Rewound{})
	}
	for s.sent != s.tip {
		s.sent = s.tip.ancestor(s.sent.height + 1)
		if s.match(s.sent, s.watched); s.sent != s.tip {
			s.commit()
		}
	}
	s.commit()
}

// move makes up to that many of the world's moves.
func (s *modelStream) move(most int) {
	for n := s.random.IntN(most + 1); n > 0 && s.moves > 0; n-- {
		s.moves--
		switch move := s.random.IntN(10); {
		case move < 3:
			item := script(uint32(len(s.world.scripts)))
			if s.late {
				_ = s.assured.AddFrom(1, item) // a Script is always valid
			} else {
				_ = s.assured.Add(item)
			}
			s.late = false
			s.world.scripts = append(s.world.scripts, item)
		case move < 5 && s.tip.height > 2:
			s.mine(s.tip.ancestor(s.tip.height - 1 - s.random.Uint32N(2)))
		default:
			s.mine(s.tip)
		}
		s.catchUp(false)
	}
}

func (s *modelStream) answer(control *pb.SubscribeControl) {
	id, busy := control.RequestId, s.moves > 0 && s.random.IntN(4) == 0
	switch m := control.Msg.(type) {
	case *pb.SubscribeControl_Assure:
		s.ack(id, &pb.CursorAccepted{})
		s.sent = s.blocks[Hash(m.Assure.Cursor.BlockHash)]
		s.catchUp(true)
	case *pb.SubscribeControl_RescanBlocks:
		s.scan(id, m.RescanBlocks, busy)
	case *pb.SubscribeControl_AddScripts, *pb.SubscribeControl_AddDescriptor:
		if busy {
			s.refuse(id, throttled)
			return
		}
		named := watched{scripts: map[Hash]bool{}}
		for _, h := range control.GetAddScripts().GetScripthashes() {
			s.watched.scripts[Hash(h)], named.scripts[Hash(h)] = true, true
		}
		if add := control.GetAddDescriptor(); add != nil {
			s.indexes, s.since = add.GapLimit, add.GetExtendFrom()
		}
		s.ack(id)
		if add := control.GetAddScripts(); add != nil && add.FromHeight != nil {
			s.recall(*add.FromHeight, named)
		}
		s.commit()
	}
}

func (s *modelStream) scan(id uint64, blocks *pb.RescanBlocks, busy bool) {
	switch {
	case busy:
		s.refuse(id, &pb.RescanRejected{Reason: pb.RescanRejected_RATE_LIMITED})
		return
	case blocks.FromHeight > s.tip.height:
		s.refuse(id, &pb.RescanRejected{Reason: pb.RescanRejected_INVALID_RANGE})
		return
	}
	s.ack(id, &pb.RescanAccepted{})
	for b := s.tip.ancestor(blocks.ToHeight); b != nil && b.height >= blocks.FromHeight; b = b.parent {
		if s.move(s.random.IntN(2)); s.tip.ancestor(b.height) == b {
			s.match(b, s.watched)
		}
	}
	s.send(&pb.RescanComplete{})
	s.commit()
}

// serve acts on each control, and whenever the caller has had a batch.
func (w *world) serve(t tester, c *call, batches <-chan struct{}) {
	c.greet(t)
	s := &modelStream{world: w, call: c, watched: watched{scripts: map[Hash]bool{}}}
	for !s.cut {
		var control *pb.SubscribeControl
		select {
		case control = <-c.controls:
		case <-batches:
		case <-c.Context().Done():
			return
		}
		w.mu.Lock()
		if s.move(2); control != nil {
			s.answer(control)
		} else {
			s.catchUp(false)
		}
		s.cut = s.cut || w.moves > 0 && w.random.IntN(15) == 0
		w.mu.Unlock()
	}
	c.end <- nil
}

// due returns the height of each payment that a caller must have at a checkpoint. An early one may be
// missing if its script was added after the batch was asked for.
func (w *world) due(at Checkpoint, asked int, held map[Hash]uint32) map[Hash]uint32 {
	due := map[Hash]uint32{}
	for b := w.blocks[at.Cursor.BlockHash]; b != nil; b = b.parent {
		for _, p := range b.payments {
			if p.early && int(p.payee) >= asked && held[hash(p.id)] == 0 {
				continue
			}
			if !p.wallet || p.payee < at.Ranges[account].Watched {
				due[hash(p.id)] = b.height
			}
		}
	}
	return due
}

// keepMatches holds every batch to the promise, while adds are late or throttled, blocks are
// replaced, connections end and the caller crashes.
func keepMatches(t tester, seed uint64) {
	genesis := &block{}
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), moves: 40, blocks: map[Hash]*block{hash(0): genesis}, tip: genesis}
	g, batches := startGateway(t), make(chan struct{}, 1)
	c := g.client(t, func(c *Config) { c.MaxThrottled = never >> 1 })
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer cancel()
	serving.Go(func() {
		for ctx.Err() == nil {
			select {
			case call := <-g.calls:
				w.serve(t, call, batches)
			case <-ctx.Done():
			}
		}
	})

	held, saved := map[Hash]uint32{}, Checkpoint{Cursor: *genesis.cursor()}
	for done, filled := false, 0; !done; {
		w.mu.Lock()
		w.assured = c.Assure(AssureOptions{From: &saved})
		err := errors.Join(w.assured.Add(append([]Item{Wallet{Descriptor: account, Gap: modelGap}}, w.scripts...)...), w.assured.AddFrom(1, w.scripts[filled:]...))
		asked := len(w.scripts) // before the next batch was
		w.mu.Unlock()
		check(t, err)

		for batch, err := range w.assured.Batches(ctx) {
			check(t, err)
			w.mu.Lock()
			crash := w.moves > 0 && w.random.IntN(12) == 0
			done = w.moves == 0 && batch.Live && batch.Checkpoint.Cursor == *w.tip.cursor()
			w.mu.Unlock()
			if crash {
				break
			}
			saved = batch.Checkpoint
			for _, event := range batch.Events {
				switch e := event.(type) {
				case *Rewound:
					maps.DeleteFunc(held, func(_ Hash, height uint32) bool { return height > e.Height })
				case *ScriptMatched:
					held[e.Txid] = e.Height
					for _, d := range e.Derivations {
						same(t, d.Index+modelGap < saved.Ranges[d.Descriptor].Watched, true)
					}
				}
			}
			w.mu.Lock()
			due := w.due(batch.Checkpoint, asked, held)
			filled, asked = asked, len(w.scripts)
			w.mu.Unlock()
			if same(t, held, due); done {
				break
			}
			select {
			case batches <- struct{}{}:
			default:
			}
		}
	}
}

func TestTheMatchesAreExactAtEveryBatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { keepMatches(t, rapid.Uint64().Draw(t, "seed")) })
}

func FuzzAssured(f *testing.F) {
	f.Add(uint64(1))
	f.Fuzz(func(t *testing.T, seed uint64) { keepMatches(t, seed) })
}
