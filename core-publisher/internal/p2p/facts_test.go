package p2p

import (
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
)

func connecting(r *rig) { r.options.Connect = []string{"11.0.0.1:1"} }

func TestAPeerIsHeardOnceItHasShownItsChain(t *testing.T) {
	r := newRig(t, connecting)
	r.guest().settle()
	p := r.called().greet(func(v *wire.MsgVersion) { v.LastBlock = 3 })
	if p.settle(); !r.Facts().ExpectsPeers || r.Facts().Heard {
		t.Fatalf("before any headers: %+v", r.Facts())
	}
	blocks := r.grow(r.node.Tip(), 3)
	p.announce(blocks...)
	r.await("its headers", func() bool { return r.Facts().Heard })
	if r.Facts().Lacking != 3 {
		t.Fatalf("heard before its headers count: %+v", r.Facts())
	}
	p.serve(blocks...)
	r.await("its blocks", func() bool { f := r.Facts(); return f.Height == 3 && f.Lacking == 0 && f.Heard })
}

func TestAPeerThatTakesItsChainAwayHasNotBeenHeard(t *testing.T) {
	for name, leave := range map[string]func(*rig, *remote, []*wire.MsgBlock){
		"before its blocks": func(r *rig, p *remote, blocks []*wire.MsgBlock) {
			p.announce(blocks...)
			r.await("its headers", func() bool { return r.Facts().Lacking == 3 })
			check(r.t, p.conn.Close())
			r.await("its chain to go", func() bool { return r.Facts().Lacking == 0 })
		},
		"dropped for its headers": func(r *rig, p *remote, blocks []*wire.MsgBlock) {
			p.announce(blocks[0], blocks[2])
			p.expectDrop()
			r.await("it to leave", func() bool { return len(r.peers()) == 1 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, connecting)
			r.guest().settle()
			leave(r, r.called().greet(func(v *wire.MsgVersion) { v.LastBlock = 3 }), r.grow(r.node.Tip(), 3))
			if r.Facts().Heard {
				t.Errorf("the node would be in sync without the blocks: %+v", r.Facts())
			}
		})
	}
}

func TestAPrunedPeerThatIsTooFarAheadIsNamed(t *testing.T) {
	r := newRig(t, connecting)
	p := r.called().greet(func(v *wire.MsgVersion) { v.Services = wire.SFNodeWitness | wire.SFNodeNetworkLimited })
	blocks := r.grow(r.node.Tip(), prunedDepth+1)
	p.announce(blocks...)
	r.await("the cause", func() bool {
		err := r.Facts().Unserved
		return err != nil && strings.Contains(err.Error(), "block 1, since each is pruned")
	})
	r.submit(blocks[0])
	r.await("its end", func() bool { return r.Facts().Unserved == nil })
}
