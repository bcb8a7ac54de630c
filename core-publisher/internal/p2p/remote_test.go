package p2p

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// remote is a peer that does only what its test says.
type remote struct {
	t      *testing.T
	conn   net.Conn
	addr   netip.AddrPort
	magic  wire.BitcoinNet
	unread []wire.Message // received, and not yet expected
}

func greeting() *wire.MsgVersion {
	return &wire.MsgVersion{ProtocolVersion: int32(wire.ProtocolVersion), Services: Services, Timestamp: time.Now(), Nonce: 1, UserAgent: "/test/"}
}

// greet returns once the node counts it as a peer.
func (p *remote) greet(changes ...func(*wire.MsgVersion)) *remote {
	p.t.Helper()
	version := greeting()
	for _, change := range changes {
		change(version)
	}
	p.send(version, wire.NewMsgSendAddrV2(), wire.NewMsgVerAck())
	p.settle()
	return p
}

func (p *remote) frame(msg wire.Message) []byte {
	var frame bytes.Buffer
	_, err := wire.WriteMessageWithEncodingN(&frame, msg, wire.ProtocolVersion, p.magic, wire.WitnessEncoding)
	check(p.t, err)
	return frame.Bytes()
}

func (p *remote) send(msgs ...wire.Message) {
	for _, msg := range msgs {
		_, _ = p.conn.Write(p.frame(msg)) // if it has been dropped, the next read says so
	}
}

func expect[M wire.Message](p *remote) M {
	p.t.Helper()
	for seen := 0; ; seen++ {
		if seen == len(p.unread) {
			check(p.t, p.conn.SetReadDeadline(time.Now().Add(patience)))
			_, msg, _, err := wire.ReadMessageWithEncodingN(p.conn, wire.ProtocolVersion, p.magic, wire.WitnessEncoding)
			if err != nil {
				p.t.Fatalf("%s waited for a %T: %v", p.addr, *new(M), err)
			}
			p.unread = append(p.unread, msg)
		}
		if msg, ok := p.unread[seen].(M); ok {
			p.unread = slices.Delete(p.unread, seen, seen+1)
			return msg
		}
	}
}

// settle returns once the node has handled all that was sent, apart from connecting blocks.
func (p *remote) settle() {
	p.t.Helper()
	p.send(wire.NewMsgPing(1))
	expect[*wire.MsgPong](p)
}

// all returns the messages of a type that the node has sent by now.
func all[M wire.Message](p *remote) (list []M) {
	p.t.Helper()
	p.settle()
	p.unread = slices.DeleteFunc(p.unread, func(msg wire.Message) bool {
		m, ok := msg.(M)
		if ok {
			list = append(list, m)
		}
		return ok
	})
	return list
}

// requested returns what the node has asked it for by now.
func (p *remote) requested() (hashes []chainhash.Hash) {
	p.t.Helper()
	for _, msg := range all[*wire.MsgGetData](p) {
		hashes = append(hashes, hashesOf(msg.InvList)...)
	}
	return hashes
}

func (p *remote) expectRequest(want ...chainhash.Hash) {
	p.t.Helper()
	if got := hashesOf(expect[*wire.MsgGetData](p).InvList); !slices.Equal(got, want) {
		p.t.Fatalf("%s was asked for %v, want %v", p.addr, got, want)
	}
}

func (p *remote) expectNoRequest() {
	p.t.Helper()
	if got := p.requested(); len(got) > 0 {
		p.t.Fatalf("%s was asked for %v", p.addr, got)
	}
}

// expectTxInv skips announcements of blocks. It takes any order, which depends on where batches end.
func (p *remote) expectTxInv(want ...chainhash.Hash) {
	p.t.Helper()
	var got []chainhash.Hash
	for len(got) < len(want) {
		got = append(got, txidsOf(expect[*wire.MsgInv](p).InvList)...)
	}
	if len(got) != len(want) || slices.ContainsFunc(want, func(txid chainhash.Hash) bool { return !slices.Contains(got, txid) }) {
		p.t.Fatalf("%s was told of %v, want %v", p.addr, got, want)
	}
}

func (p *remote) expectDrop() {
	p.t.Helper()
	check(p.t, p.conn.SetReadDeadline(time.Now().Add(patience)))
	if _, err := io.Copy(io.Discard, p.conn); errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatalf("%s was not dropped", p.addr)
	}
}

func (p *remote) announce(blocks ...*wire.MsgBlock) {
	for run := range slices.Chunk(blocks, wire.MaxBlockHeadersPerMsg) {
		msg := wire.NewMsgHeaders()
		for _, block := range run {
			msg.Headers = append(msg.Headers, &block.Header)
		}
		p.send(msg)
	}
}

func (p *remote) announceTx(txids ...chainhash.Hash) {
	p.send(&wire.MsgInv{InvList: inventory(wire.InvTypeTx, txids...)})
}

// serve answers requests until it has sent each of the blocks.
func (p *remote) serve(blocks ...*wire.MsgBlock) {
	p.t.Helper()
	left := byHash(blocks)
	for len(left) > 0 {
		for _, hash := range hashesOf(expect[*wire.MsgGetData](p).InvList) {
			if block := left[hash]; block != nil {
				p.send(block)
				delete(left, hash)
			}
		}
	}
}

func (p *remote) supply(blocks ...*wire.MsgBlock) {
	p.t.Helper()
	p.announce(blocks...)
	p.serve(blocks...)
}

func byHash(blocks []*wire.MsgBlock) map[chainhash.Hash]*wire.MsgBlock {
	index := map[chainhash.Hash]*wire.MsgBlock{}
	for _, block := range blocks {
		index[block.BlockHash()] = block
	}
	return index
}

func meetsTarget(header *wire.BlockHeader) bool {
	return blockchain.HashToBig(new(header.BlockHash())).Cmp(blockchain.CompactToBig(header.Bits)) <= 0
}

// remine gives a changed block a true merkle root and proof of work.
func remine(block *wire.MsgBlock) *wire.MsgBlock {
	block.Header.MerkleRoot = blockchain.CalcMerkleRoot(btcutil.NewBlock(block).Transactions(), false)
	for !meetsTarget(&block.Header) {
		block.Header.Nonce++
	}
	return block
}
