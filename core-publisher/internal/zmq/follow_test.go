package zmq

import (
	"bytes"
	"context"
	"encoding/binary"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

func TestParseRemote(t *testing.T) {
	for _, c := range []struct{ address, nodeHost, want string }{
		{"tcp://0.0.0.0:28332", "core", "core:28332"},
		{"tcp://*:1", "::1", "[::1]:1"},
		{"tcp://[::]:1", "core", "core:1"},
		{"tcp://127.0.0.1:1", "core", "core:1"},
		{"tcp://127.0.0.2:1", "localhost", "127.0.0.2:1"},
		{"tcp://127.0.0.1:1", "", "127.0.0.1:1"},
		{"tcp://10.0.0.5:1", "core", "10.0.0.5:1"},
		{"unix:/run/core", "core", "/run/core"},
		{"ipc:///run/core", "", "/run/core"},
		{"core:1", "", ""}, {"tcp://core", "", ""}, {"tcp://:1", "", ""}, {"tcp://core:0", "", ""}, {"ipc://", "", ""},
	} {
		if r, err := ParseRemote(c.address, c.nodeHost); r.String() != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%+v: got %q, %v", c, r, err)
		}
	}
}

func TestFollowingOurOwnSequence(t *testing.T) {
	p := start(t, configure(t, coreFlags(anyPort)...))
	remote, err := ParseRemote("tcp://"+p.sockets[0].Addr().String(), "")
	check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	heard := make(chan Notice, 2)
	background(t, func() { _ = remote.FollowSequence(ctx, func() {}, func(n Notice) { heard <- n }) })
	await(t, func() bool { return p.core.stats.Subscriptions.Load() == 1 })

	tx := newTx(0)
	p.Step(source.Step{source.Entered{Tx: tx}, source.Left{Tx: tx, Reason: source.Expired}})
	for _, want := range []Notice{{Hash: tx.ID, Added: true, AfterGap: true}, {Hash: tx.ID, Removed: true}} {
		if got := <-heard; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func FuzzParseSequence(f *testing.F) {
	hash := chainhash.HashB(nil)
	for _, end := range []string{"", "C", "D", "A", "A12345678", "R12345678", "C12345678", "X"} {
		f.Add(append(hash[:32:32], end...), []byte{1, 0, 0, 0})
	}
	f.Add(append(hash[:32:32], 'C'), []byte{1})
	f.Fuzz(func(t *testing.T, body, counter []byte) {
		n, number, err := parseSequence([][]byte{[]byte(sequence), body, counter})
		if err == nil && (!bytes.Equal(displayOrder(n.Hash[:]), body[:32]) || !bytes.Equal(binary.LittleEndian.AppendUint32(nil, number), counter) ||
			n.Added != (body[32] == 'A') || n.Removed != (body[32] == 'R') || (n.Added || n.Removed) != (len(body) == 41)) {
			t.Errorf("got %+v, %d", n, number)
		}
	})
}
