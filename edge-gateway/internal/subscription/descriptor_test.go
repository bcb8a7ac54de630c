package subscription

import (
	"runtime"
	"testing"

	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestDescriptorThatWaitsForThePoolStallsNobodyAndMissesNothing(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	waiting, other := g.watcher("free"), g.watcher("free")
	var taken int64
	for g.hub.expanders.TryAcquire(1) {
		taken++
	}
	if taken > int64(runtime.GOMAXPROCS(0)) {
		t.Fatalf("the pool has %d places", taken)
	}

	waiting.send(control(rawDescriptor(script)))
	other.ask(addScripts(script))
	g.mine(payment(script, 1))
	// Not expect, whose own control would wake the stream.
	other.until(func(e *eventsv1.NodeEvent) bool { return e.GetScriptMatched() != nil })
	waiting.sub.mu.Lock()
	queued := waiting.sub.controls.first() != nil
	waiting.sub.mu.Unlock()
	if !queued {
		t.Error("the descriptor was expanded outside the pool")
	}

	g.hub.expanders.Release(taken)
	waiting.expect("script 1")
}
