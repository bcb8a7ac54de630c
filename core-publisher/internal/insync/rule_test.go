package insync

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

const patience = 2 * time.Minute

var start = time.Unix(1_800_000_000, 0)

type report struct {
	after time.Duration
	Facts
	want string // a part of the cause; empty is in sync
}

func TestVerdicts(t *testing.T) {
	whole := func(f Facts) Facts { f.MempoolWhole = true; return f }
	inSync := report{0, whole(Facts{}), ""}
	for name, c := range map[string]struct {
		mainnet bool
		reports []report
	}{
		"a mempool is waited for without a bound": {reports: []report{{0, Facts{}, "mempool"}, {time.Hour, Facts{}, "mempool"}}},
		"a new block has grace": {reports: []report{
			inSync, {0, whole(Facts{Lacking: 1}), ""}, {grace - 1, whole(Facts{Lacking: 1}), ""}, {1, whole(Facts{Lacking: 1}), "headers of 1"}, inSync,
		}},
		"but not at a start":       {reports: []report{{0, whole(Facts{Lacking: 1}), "headers of 1"}}},
		"nor do many":              {reports: []report{inSync, {0, whole(Facts{Lacking: fewBlocks + 1}), "headers of 3"}}},
		"nor does a lost mempool":  {reports: []report{inSync, {0, Facts{Lacking: 1}, "mempool"}}},
		"blocks must be published": {reports: []report{{0, whole(Facts{Unpublished: 1}), "yet to be published"}, {time.Hour, whole(Facts{Unpublished: 1}), "yet to be"}}},
		"withheld blocks are given up, and stay so while the network goes on": {reports: []report{
			{0, whole(Facts{Lacking: 100}), "headers of 100"}, {patience, whole(Facts{Height: 1, Lacking: 99}), ""},
			{patience, whole(Facts{Height: 3, Lacking: 97}), ""}, {patience, whole(Facts{Height: 5, Lacking: 95}), ""},
			{time.Second, whole(Facts{Height: 50, Lacking: 50}), "headers of 50"},
		}},
		"a long catch-up is not": {reports: []report{
			{0, whole(Facts{Lacking: 100}), "headers"}, {patience, whole(Facts{Height: 10, Lacking: 90}), "headers"},
			{patience, whole(Facts{Height: 20, Lacking: 80}), "headers"},
		}},
		"a first peer": {reports: []report{
			{0, whole(Facts{ExpectsPeers: true}), "no peer"}, {0, whole(Facts{ExpectsPeers: true, Heard: true}), ""},
		}},
		"or none": {reports: []report{{0, whole(Facts{ExpectsPeers: true}), "no peer"}, {patience, whole(Facts{ExpectsPeers: true}), ""}}},
		"however many blocks come meanwhile": {reports: []report{
			{0, whole(Facts{ExpectsPeers: true}), "no peer"}, {patience, whole(Facts{ExpectsPeers: true, Height: 10}), ""},
			{time.Second, whole(Facts{ExpectsPeers: true, Height: 20}), ""},
		}},
		"pruned peers": {reports: []report{
			{0, whole(Facts{Lacking: 400, Unserved: errors.New("pruned")}), "pruned"}, {time.Hour, whole(Facts{Lacking: 400, Unserved: errors.New("pruned")}), "pruned"},
		}},
		"regtest rests on an old tip": {reports: []report{{0, whole(Facts{Downloading: true, ExpectsPeers: true, Heard: true}), ""}}},
		"mainnet does not": {mainnet: true, reports: []report{
			{0, whole(Facts{Downloading: true, ExpectsPeers: true, Heard: true}), "initial"}, {time.Hour, whole(Facts{Downloading: true, ExpectsPeers: true}), "initial"},
		}},
		"unless it has been told to stay alone": {mainnet: true, reports: []report{{0, whole(Facts{Downloading: true}), ""}}},
	} {
		r, now := rule{regtest: !c.mainnet, patience: patience}, start
		for i, next := range c.reports {
			now = now.Add(next.after)
			if _, cause := r.judge(next.Facts, now); (cause == nil) != (next.want == "") || cause != nil && !strings.Contains(cause.Error(), next.want) {
				t.Errorf("%s: report %d gives %v, want %q", name, i, cause, next.want)
			}
		}
	}
}

func TestAnyHistoryIsSafeAndEndsInSync(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, now, height := rule{regtest: rapid.Bool().Draw(t, "regtest"), patience: patience}, start, uint32(0)
		var f Facts
		for range rapid.IntRange(1, 30).Draw(t, "reports") {
			now = now.Add(time.Duration(rapid.IntRange(0, 200).Draw(t, "seconds")) * time.Second)
			height += rapid.Uint32Range(0, 4).Draw(t, "blocks")
			f = Facts{
				Height: height, Lacking: rapid.Uint32Range(0, 4).Draw(t, "lacking"), MempoolWhole: rapid.Bool().Draw(t, "whole"),
				ExpectsPeers: true, Heard: rapid.Bool().Draw(t, "heard"),
			}
			restarted := rapid.Bool().Draw(t, "restarted")
			if restarted {
				r.fail()
			}
			complete, cause := r.judge(f, now)
			if cause == nil && (!f.MempoolWhole || !complete) || restarted && complete && (f.Lacking > 0 || !f.Heard) {
				t.Fatalf("%+v gives %v, and a complete chain is %t", f, cause, complete)
			}
		}
		f.MempoolWhole = true
		if _, cause := r.judge(f, now.Add(patience)); cause != nil {
			t.Fatalf("a chain that stands still is waited for past the bound: %v", cause)
		}
	})
}

func TestTheDownloadEndsForGoodWithARecentTipThatHasTheWork(t *testing.T) {
	enough := false
	d := NewDownload(0, time.Time{}, func() time.Time { return start }, func() bool { return enough })
	connect := func(height uint32, age time.Duration, wantInitial bool) {
		t.Helper()
		d.Step(source.Step{source.Connected{Block: &source.Block{Ref: chain.BlockRef{Height: height}, Header: wire.BlockHeader{Timestamp: start.Add(-age)}}}})
		if d.Initial() != wantInitial {
			t.Fatalf("at height %d, Initial is not %t", height, wantInitial)
		}
	}
	connect(1, 0, true)
	connect(2, maxTipAge+1, true)
	enough = true
	connect(3, maxTipAge+1, true)
	connect(4, maxTipAge, false)
	connect(5, maxTipAge+1, false)
	if d.OverBy(3) || !d.OverBy(4) {
		t.Error("it did not end at height 4")
	}
}
