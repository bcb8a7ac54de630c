package control_test

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcutil/v2/hdkeychain"
	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/edge-gateway/internal/control"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/token"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// These tests count what is allocated, so none is parallel.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type editor struct {
	*control.Editor
	t      *testing.T
	budget *limit.Budget
}

func newEditor(t *testing.T, quota uint64, memory int64) editor {
	secret, entry, err := token.New(token.Spec{ID: "t", Capabilities: []string{"stream:subscribe", "stream:watch"}, WatchQuota: &quota})
	path := filepath.Join(t.TempDir(), "tokens.toml")
	must(0, err)
	must(0, os.WriteFile(path, []byte("version = 1\n"+entry), 0o600))
	session := must(must(tenant.Open(tenant.Config{AuthFile: path})).Admit(t.Context(), secret, tenant.Name{}, func(error) {}))
	budget := limit.NewBudget(memory, limit.Reporter{Log: slog.New(slog.DiscardHandler)}.Complaint("--client-memory", ""))
	rules := &control.Rules{MinPrefixBits: 8, MaxPrefixBits: 32, Params: func() *chaincfg.Params { return &chaincfg.RegressionNetParams }}
	return editor{control.NewEditor(rules, control.Client{
		Session: session, Memory: budget.Open(session.Owner()), Register: func(change func() watchset.Delta) { change() },
	}), t, budget}
}

// apply returns the outcome, and how many bytes it took to get it.
func (e editor) apply(msg any) (control.Outcome, uint64) {
	c := &eventsv1.SubscribeControl{}
	switch m := msg.(type) {
	case *eventsv1.AddScripts:
		c.Msg = &eventsv1.SubscribeControl_AddScripts{AddScripts: m}
	case *eventsv1.AddDescriptor:
		c.Msg = &eventsv1.SubscribeControl_AddDescriptor{AddDescriptor: m}
	case *eventsv1.SetWatchSet:
		c.Msg = &eventsv1.SubscribeControl_SetWatchSet{SetWatchSet: m}
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	o := must(e.Apply(e.t.Context(), c))
	runtime.ReadMemStats(&after)
	return o, after.TotalAlloc - before.TotalAlloc
}

func (e editor) refuse(msg any, cause string) (allocated uint64) {
	e.t.Helper()
	held := e.budget.Used()
	o, allocated := e.apply(msg)
	if o.Refused == nil || !strings.Contains(o.Refused.Error(), cause) || e.budget.Used() != held {
		e.t.Fatalf("got %v, and %d bytes more are held; want %q", o.Refused, e.budget.Used()-held, cause)
	}
	return allocated
}

func (e editor) accept(msg any) (allocated uint64) {
	e.t.Helper()
	o, allocated := e.apply(msg)
	if o.Refused != nil || e.budget.Used() != e.Set().Bytes() {
		e.t.Fatalf("got %v, and %d bytes are held for a set of %d", o.Refused, e.budget.Used(), e.Set().Bytes())
	}
	return allocated
}

func multisig(gap uint32) *eventsv1.AddDescriptor {
	text := "wsh(multi(2"
	for range 20 {
		key := must(must(hdkeychain.NewMaster([]byte(rand.Text()), &chaincfg.RegressionNetParams)).Neuter())
		text += "," + key.String() + "/*"
	}
	return &eventsv1.AddDescriptor{Descriptor_: text + "))", GapLimit: gap}
}

func hashes(n int) *eventsv1.AddScripts {
	add := &eventsv1.AddScripts{}
	for range n {
		add.Scripthashes = append(add.Scripthashes, []byte(rand.Text()+"......"))
	}
	return add
}

func TestWindowsFarOverTheQuotaAreNotDerived(t *testing.T) {
	e := newEditor(t, 1500, 1<<30)
	thirtyIndexes := e.accept(multisig(30))
	set := &eventsv1.SetWatchSet{}
	for range 8 {
		set.Descriptors = append(set.Descriptors, multisig(1000))
	}
	if allocated := e.refuse(set, "8000 units do not fit"); allocated > 8*thirtyIndexes {
		t.Errorf("refusing 8,000 indexes took %d bytes, and deriving 30 took %d", allocated, thirtyIndexes)
	}
	if allocated := newEditor(t, 999, 1<<30).refuse(multisig(1000), "1000 units do not fit"); allocated > thirtyIndexes {
		t.Errorf("refusing 1,000 indexes took %d bytes, and deriving 30 took %d", allocated, thirtyIndexes)
	}
}

func TestCostlyWindowsThatJustFitAreTaken(t *testing.T) {
	e, window := newEditor(t, 30, 1<<30), multisig(20)
	respelt := &eventsv1.AddDescriptor{Descriptor_: strings.Replace(window.Descriptor_, ",t", ",[00000000]t", 1), GapLimit: 20}
	e.accept(window)
	e.accept(respelt)
	e.accept(&eventsv1.SetWatchSet{Descriptors: []*eventsv1.AddDescriptor{window, {Descriptor_: respelt.Descriptor_, GapLimit: 30}}})
	e.refuse(multisig(20), "20 units do not fit")
}

func TestAddressesFarOverTheQuotaAreNotDecoded(t *testing.T) {
	set := &eventsv1.SetWatchSet{}
	for i := range 3700 {
		set.Addresses = append(set.Addresses, fmt.Sprint("not even an address ", i))
	}
	newEditor(t, 1, 1<<30).refuse(set, "3700 units do not fit")

	address := regtest.NewAddress().String()
	for i := range set.Addresses {
		set.Addresses[i] = []string{address, strings.ToUpper(address)}[i%2]
	}
	newEditor(t, 1, 1<<30).accept(set)
}

func TestARefusedAddTakesLittleMoreThanItsMessage(t *testing.T) {
	const n = 200_000
	if allocated := newEditor(t, 10, 1<<30).refuse(hashes(n), "units do not fit"); allocated > 56*n {
		t.Errorf("it took %d bytes for each script", allocated/n)
	}
}

func TestSpellingsOfOneDescriptorAreCapped(t *testing.T) {
	e, script, set := newEditor(t, 1, 1<<30), strings.Repeat("a", 64_000), &eventsv1.SetWatchSet{}
	for i := range 17 {
		set.Descriptors = append(set.Descriptors, &eventsv1.AddDescriptor{Descriptor_: "raw(" + script[:i] + "A" + script[i+1:] + ")", GapLimit: 1})
	}
	for _, spelling := range set.Descriptors[:16] {
		e.accept(spelling)
	}
	e.refuse(set.Descriptors[16], "bytes of descriptors")
	e.refuse(set, "bytes of descriptors")
}

func TestWatchesAreRefusedBeyondTheClientsShareOfMemory(t *testing.T) {
	e, fits := newEditor(t, 1<<30, 1_000_000), hashes(7000)
	e.accept(fits)
	e.refuse(hashes(1000), "--client-memory")
	e.refuse(multisig(1000), "--client-memory")
	e.refuse(&eventsv1.SetWatchSet{Scripthashes: hashes(8000).Scripthashes}, "--client-memory")
	e.accept(&eventsv1.SetWatchSet{Scripthashes: fits.Scripthashes})
	e.accept(&eventsv1.SetWatchSet{})
}

func TestRemovedWatchesCountUntilTheSetIsReplaced(t *testing.T) {
	e, add := newEditor(t, 1<<30, 1_000_000), hashes(7000)
	e.accept(add)
	held := e.budget.Used()
	must(e.Apply(t.Context(), &eventsv1.SubscribeControl{Msg: &eventsv1.SubscribeControl_RemoveScripts{
		RemoveScripts: &eventsv1.RemoveScripts{Scripthashes: add.Scripthashes},
	}}))
	if e.budget.Used() != held {
		t.Errorf("%d of %d bytes still count", e.budget.Used(), held)
	}
	e.accept(hashes(7000)) // in the same room
	e.accept(&eventsv1.SetWatchSet{})
}

func TestASetsEstimateCoversItsHeap(t *testing.T) {
	const n = 20_000
	set := &eventsv1.SetWatchSet{}
	each := func(add func(hash []byte, i uint32)) func() {
		return func() {
			for i, hash := range hashes(n).Scripthashes {
				add(hash, uint32(i))
			}
		}
	}
	for name, fill := range map[string]func(){
		"scripts": each(func(h []byte, _ uint32) {
			set.Scripthashes, set.MinValues = append(set.Scripthashes, h), append(set.MinValues, 1)
		}),
		"outpoints": each(func(h []byte, _ uint32) { set.Outpoints = append(set.Outpoints, &eventsv1.Outpoint{Txid: h}) }),
		"alarms": each(func(h []byte, _ uint32) {
			set.DepthAlarms = append(set.DepthAlarms, &eventsv1.WatchDepthAlarm{Txid: h, Depth: 1})
		}),
		"prefixes": each(func(_ []byte, i uint32) {
			set.Prefixes = append(set.Prefixes, &eventsv1.ScriptPrefix{Prefix: binary.BigEndian.AppendUint32(nil, i), Bits: 32})
		}),
		"a window": func() {
			key := must(must(hdkeychain.NewMaster([]byte(rand.Text()), &chaincfg.RegressionNetParams)).Neuter())
			set.Descriptors = []*eventsv1.AddDescriptor{{Descriptor_: "combo(" + key.String() + "/*)", GapLimit: 1000}}
		},
	} {
		set.Reset()
		fill()
		e := newEditor(t, 1<<30, 1<<30)
		before := liveHeap()
		e.accept(set)
		if heap := liveHeap() - before; heap*3/2 > e.Set().Bytes() {
			t.Errorf("%s: the heap grew by %d bytes, and the estimate is %d", name, heap, e.Set().Bytes())
		}
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
