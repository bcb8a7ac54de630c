package node_test

import (
	"bytes"
	"compress/bzip2"
	"context"
	"encoding/binary"
	"encoding/hex"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

func frame(raw []byte) []byte {
	le := binary.LittleEndian
	return append(le.AppendUint32(le.AppendUint32(nil, uint32(wire.TestNet)), uint32(len(raw))), raw...)
}

// framedChain returns the first n blocks of a new regtest chain.
func framedChain(t *testing.T, n int) (frames [][]byte) {
	tip, start := chain.BlockRef{Hash: *chaincfg.RegressionNetParams.GenesisHash}, time.Now()
	for i := range n {
		block, err := regtest.NewBlock(tip, start.Add(time.Duration(i)*time.Second), miner)
		check(t, err)
		var raw bytes.Buffer
		check(t, block.Serialize(&raw))
		frames, tip = append(frames, frame(raw.Bytes())), chain.BlockRef{Hash: block.BlockHash(), Height: tip.Height + 1}
	}
	return frames
}

func writeFile(t *testing.T, parts ...[]byte) string {
	path := filepath.Join(t.TempDir(), "blocks.dat")
	check(t, os.WriteFile(path, slices.Concat(parts...), 0o600))
	return path
}

// btcdFile returns the path of a file in btcd's module.
func btcdFile(t testing.TB, name string) string {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/btcsuite/btcd").Output()
	check(t, err)
	return filepath.Join(strings.TrimSpace(string(module)), name)
}

func BenchmarkImport(b *testing.B) {
	path := btcdFile(b, "blockchain/testdata/blk_0_to_14131.dat")
	for b.Loop() {
		cfg := nodetest.Config(b.TempDir())
		cfg.Params = &chaincfg.MainNetParams
		n, _ := nodetest.Open(b, cfg)
		check(b, n.Import(b.Context(), path))
		check(b, n.Close())
		if n.Tip().Height != 14131 {
			b.Fatalf("the tip is %s", n.Tip())
		}
	}
}

func TestImportMainnet(t *testing.T) {
	packed, err := os.ReadFile(btcdFile(t, "database/testdata/blocks1-256.bz2"))
	check(t, err)
	blocks, err := io.ReadAll(bzip2.NewReader(bytes.NewReader(packed)))
	check(t, err)

	var log bytes.Buffer
	cfg := nodetest.Config(t.TempDir())
	cfg.Params, cfg.Log = &chaincfg.MainNetParams, slog.New(slog.NewTextHandler(&log, nil))
	n, sink := nodetest.Open(t, cfg)
	path := writeFile(t, blocks)
	check(t, n.Import(t.Context(), path))
	steps := sink.Take()
	if len(steps) != 255 || !strings.Contains(log.String(), `"import finished" file=`+path+" blocks=255 height=255") {
		t.Fatalf("%d steps, and the log is:\n%s", len(steps), &log)
	}
	payment := steps[169][0].(source.Connected).Block.Txs[1]
	if payment.ID.String() != "f4184fc596403b9d638783cf57adfe4c75c605f6356fbc91338530e9831e9e16" || payment.Prevouts[0].Value != 50e8 {
		t.Errorf("block 170 holds %s, which spends %v", payment.ID, payment.Prevouts)
	}

	check(t, n.Import(t.Context(), path))
	if again := sink.Take(); len(again) > 0 {
		t.Errorf("a second import made %d steps", len(again))
	}
}

func TestImportKeepsWhatPrecedesAFault(t *testing.T) {
	blocks := framedChain(t, 3)
	first, second, zeros := blocks[0], blocks[1], make([]byte, 13)
	tampered := slices.Clone(second)
	tampered[len(tampered)-1]++
	for name, c := range map[string]struct {
		parts  [][]byte
		height uint32
		cause  string
	}{
		"padded and repeated": {[][]byte{first, zeros, first, second, zeros}, 2, ""},
		"empty":               {nil, 0, "holds no blocks"},
		"cut in a block":      {[][]byte{first, second[:50]}, 1, "ends in the middle of a block"},
		"cut in a frame":      {[][]byte{first, second[:4]}, 1, "ends in the middle of a block"},
		"out of order":        {[][]byte{first, blocks[2], second}, 1, "prev-blk-not-found"},
		"invalid":             {[][]byte{first, tampered, second}, 1, "bad-txnmrklroot"},
		"mainnet":             {[][]byte{{0xf9, 0xbe, 0xb4, 0xd9}, first[4:]}, 0, "network mainnet, not regtest"},
		"gzip":                {[][]byte{{0x1f, 0x8b, 8, 0}}, 0, "compressed with gzip"},
		"hex":                 {[][]byte{hex.AppendEncode(nil, first)}, 0, "a block file is binary"},
		"huge":                {[][]byte{first, second[:4], {0xff, 0xff, 0xff, 0xff}}, 1, "over the limit"},
		"short frame":         {[][]byte{first, frame(second[8:100])}, 1, "runs past its frame"},
		"long frame":          {[][]byte{first, frame(slices.Concat(second[8:], zeros))}, 1, "13 bytes before its frame"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, t.TempDir())
			err := r.Import(t.Context(), writeFile(t, c.parts...))
			if (err == nil) != (c.cause == "") || err != nil && !strings.Contains(err.Error(), c.cause) {
				t.Errorf("got %v, want %q", err, c.cause)
			}
			if told, _ := r.sink.State(); told.Height != c.height || r.Ready() != nil {
				t.Errorf("the tip is at %d, want %d; Ready gives %v", told.Height, c.height, r.Ready())
			}
		})
	}
}

// gatedSink reports each Pace, and holds it until it is let through.
type gatedSink struct {
	*nodetest.Recorder
	waiting, pass chan struct{}
}

func (s gatedSink) Pace(context.Context) error {
	s.waiting <- struct{}{}
	<-s.pass
	return nil
}

func TestImportWaitsForTheSinkAndHoldsNoLock(t *testing.T) {
	r := newRig(t, t.TempDir())
	sink := gatedSink{r.sink, make(chan struct{}), make(chan struct{})}
	r.Attach(sink)
	const total = 300
	path, done := writeFile(t, framedChain(t, total)...), make(chan error)
	go func() { done <- r.Import(t.Context(), path) }()

	pausedMidway := false
	for {
		select {
		case <-sink.waiting:
			height := r.Attach(sink).Tip.Height // takes the writer lock
			pausedMidway = pausedMidway || height > 0 && height < total
			sink.pass <- struct{}{}
		case err := <-done:
			if err != nil || !pausedMidway || r.Tip().Height != total {
				t.Fatalf("got %v at height %d; paused midway: %t", err, r.Tip().Height, pausedMidway)
			}
			return
		}
	}
}
