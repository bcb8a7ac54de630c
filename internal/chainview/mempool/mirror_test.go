package mempool

import (
	"crypto/rand"
	"flag"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/vectortest"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, can choose another
	os.Exit(m.Run())
}

// feed gives a mirror one event a record.
type feed struct {
	*Mirror
	head record.Place
	tail record.Seq
}

func newFeed() *feed {
	f := &feed{Mirror: New(), head: record.Place{Era: 1}}
	f.Begin(f.head)
	return f
}

func (f *feed) send(m *eventsv1.MempoolEvent, txs ...record.Tx) {
	f.head.Seq++
	msg := &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Mempool{Mempool: m}}
	r := &record.Record{End: f.head.Point, Events: []record.Event{{Msg: msg, TxCount: uint32(len(txs))}}, Txs: record.Lazy(txs...)}
	f.Apply(r, f.tail)
}

func (f *feed) admit(tx record.Tx) {
	f.send(&eventsv1.MempoolEvent{Body: &eventsv1.MempoolEvent_Enter{Enter: &eventsv1.MempoolEnter{}}}, tx)
}

func (f *feed) mine(txid chainhash.Hash) {
	f.send(&eventsv1.MempoolEvent{Body: &eventsv1.MempoolEvent_LeaveConfirmed{LeaveConfirmed: &eventsv1.MempoolLeaveConfirmed{Txid: txid[:]}}})
}

func paying(script byte) (tx record.Tx) {
	_, _ = rand.Read(tx.ID[:])
	tx.Outputs = []record.Coin{{ScriptHash: chain.HashScript([]byte{script})}}
	return tx
}

type visit struct {
	tx            record.Tx
	entered, left record.Seq
}

func TestASearchFindsTheMempoolOfItsPlaceWhateverHappensMeanwhile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, stays := newFeed(), []*visit{}
		change := func() {
			for i := range rapid.IntRange(0, segmentTxs).Draw(t, "admitted") {
				s := &visit{tx: paying(byte(i % 8)), entered: f.head.Seq + 1}
				f.admit(s.tx)
				stays = append(stays, s)
			}
			every := rapid.IntRange(1, 9).Draw(t, "mine every")
			for i := rapid.IntRange(0, len(stays)).Draw(t, "mine from"); i < len(stays); i += every {
				if s := stays[i]; s.left == 0 {
					f.mine(s.tx.ID)
					s.left = f.head.Seq
				}
			}
		}
		for range rapid.IntRange(1, 6).Draw(t, "rounds") {
			f.tail = record.Seq(rapid.Uint64Range(uint64(f.tail), uint64(f.head.Seq)).Draw(t, "tail"))
			change()
		}

		at, key := f.head, record.ScriptFingerprint(paying(3).Outputs[0].ScriptHash)
		at.Seq = record.Seq(rapid.Uint64Range(uint64(f.tail), uint64(f.head.Seq)).Draw(t, "place"))
		paid, search := digest.Filter([]record.Fingerprint{key}), Search{At: at.Offset(), Query: digest.NewQuery(slices.Values([]record.Fingerprint{key}))}
		var got, want []chainhash.Hash
		for f.tail = at.Seq; !search.Done(); change() {
			txs, ok := f.Next(&search)
			if !ok {
				t.Fatalf("seq %d is not held, under a tail at %d", at.Seq, f.tail)
			}
			for _, tx := range txs {
				if paid(&tx.Tx) {
					got = append(got, tx.ID)
				}
			}
		}
		for _, s := range stays {
			if paid(&s.tx) && s.entered <= at.Seq && (s.left == 0 || s.left > at.Seq) {
				want = append(want, s.tx.ID)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("found %d transactions, want %d", len(got), len(want))
		}
	})
}

func TestWhatTheTailHasPassedIsLetGo(t *testing.T) {
	f, txids := newFeed(), []chainhash.Hash{}
	for i := range 100 * segmentTxs {
		tx := paying(0)
		if f.admit(tx); i%50 != 0 { // the rest stay for ever
			txids = append(txids, tx.ID)
		}
		if len(txids) > segmentTxs {
			f.mine(txids[0])
			txids = txids[1:]
		}
		f.tail = f.head.Seq - min(f.head.Seq, 100)
	}
	kept := 0
	for _, s := range f.sealed {
		kept += len(s.txs)
	}
	if kept > 2*f.Len() || len(f.sealed) > 8 {
		t.Errorf("%d segments keep %d transactions, for a mempool of %d", len(f.sealed), kept, f.Len())
	}
	if _, ok := f.Next(&Search{At: record.Offset{Era: 1}}); ok {
		t.Error("a place that the tail has passed is searched")
	}
}

// BenchmarkFullMempool fills a mirror with a mainnet block's transactions, over and over under new
// ids, until the node would count 300 MB.
func BenchmarkFullMempool(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	block := vectortest.MainnetTxs(b)[1:]
	before, f := heap(), newFeed()
	for i, usage := 0, 0; usage < 300e6; i++ {
		txs, err := record.DecodeTxs(record.EncodeTxs(block[i%len(block):][:1])) // so that it takes the memory that one from the log does
		if err != nil {
			b.Fatal(err)
		}
		tx := txs[0]
		tx.ID = paying(0).ID
		f.admit(tx)
		usage += 400 + len(tx.Raw) + 300*len(tx.Prevouts) + 50*len(tx.Outputs)
	}
	held := heap() - before
	runtime.KeepAlive(block)

	var wallet []record.Fingerprint
	for i := range 200 {
		wallet = append(wallet, record.ScriptFingerprint(paying(byte(i)).Outputs[0].ScriptHash))
	}
	for b.Loop() {
		for search := (Search{At: f.head.Offset(), Query: digest.NewQuery(slices.Values(wallet))}); !search.Done(); {
			f.Next(&search)
		}
	}
	b.ReportMetric(held, "heap-MB")
	b.ReportMetric(float64(f.Len()), "txs")
}
