package zmq

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/zmq/zmtp"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bitcoindtest"
)

func TestTipsAfterAnInvalidation(t *testing.T) {
	t.Run("satcast", func(t *testing.T) {
		r := startReplay(t)
		expectTipsAfterInvalidations(t, r.rpc, r.subscriber)
	})
	t.Run("Core", func(t *testing.T) {
		path := socketPath(t)
		rpc := bitcoindtest.Start(t, 280000, "-zmqpubsequence=unix:"+path, "-zmqpubhashblock=unix:"+path, "-zmqpubrawblock=unix:"+path)
		conn, err := net.Dial("unix", path)
		check(t, err)
		defer conn.Close()
		check(t, conn.SetDeadline(time.Now().Add(patience)))
		in, err := zmtp.Handshake(conn, zmtp.SUB, 8<<20)
		check(t, err)
		_, err = conn.Write(zmtp.Subscribe.Encode(nil))
		check(t, err)
		for range 2 { // libzmq may answer the first before it passes the subscription on
			_, err = conn.Write(zmtp.Ping.Encode([]byte{0, 0}))
			check(t, err)
			_, err = in.Next()
			check(t, err)
		}
		expectTipsAfterInvalidations(t, rpc, &subscriber{t, conn, in})
	})
}

// A branch of four blocks has a rival, and loses its blocks from one of them on. In what is heard,
// D and C are the topic sequence, h is hashblock and r is rawblock.
func expectTipsAfterInvalidations(t *testing.T, rpc *regtest.Client, s *subscriber) {
	ctx, miner := t.Context(), regtest.NewAddress()
	// settle mines a block, and returns it with what was heard before it.
	settle := func() (tip chain.BlockRef, heard string) {
		_, err := rpc.Mine(ctx, 1, miner)
		check(t, err)
		tip, err = rpc.Tip(ctx)
		check(t, err)
		for last := false; ; {
			switch m := s.next(); {
			case m.Topic == sequence:
				heard += string(unhex(t, m.Body[64:66]))
			case m.Topic == hashBlock:
				heard, last = heard+"h", m.Body == tip.Hash.String()
			case m.Topic == rawBlock && last:
				return tip, strings.TrimSuffix(heard, "Ch")
			case m.Topic == rawBlock:
				heard += "r"
			}
		}
	}
	for _, c := range []struct {
		kept, rivals int
		want         string
	}{
		{2, 3, "DDDDCCChr"},
		{1, 3, "DDDDCChrChr"},
		{0, 3, "DDDDChrChrChr"},
		{3, 4, "DDDDCCCChr"},
		{3, 2, "D"},
	} {
		fork, _ := settle()
		branch, err := rpc.Extend(ctx, fork, 4, miner)
		check(t, err)
		_, err = rpc.Extend(ctx, fork, c.rivals, miner)
		check(t, err)
		settle()
		check(t, rpc.Invalidate(ctx, branch[c.kept].Hash))
		// The block that settled the last step goes first.
		if _, heard := settle(); heard != "D"+c.want {
			t.Errorf("with %d blocks kept and %d rivals: heard %s, want D%s", c.kept, c.rivals, heard, c.want)
		}
	}
}
