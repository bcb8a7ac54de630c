package stream_test

import (
	"errors"
	"testing"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestABareAssureStartsWhereTheClientAskedToResume(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	g.mine(payment(script, 1))
	from := g.checkpoint()
	g.mine(payment(script, 2))

	moved := g.watcher("free")
	moved.ask(&eventsv1.SetCursor{Cursor: from}, "replay from 2")
	for _, c := range []*client{
		g.open("free", stream.Request{Categories: muted, From: from}),
		g.open("free", stream.Request{Categories: muted, From: &eventsv1.Cursor{Height: 1}}),
		moved,
	} {
		c.ask(addScripts(script))
		c.ask(assureFrom(nil), "replay from 2", "rewound to 1", "script 2", "through 2", "live at 2")
		c.ask(assureFrom(nil), "replay from 3", "rewound to 2", "live at 2")
	}

	c := g.open("free", stream.Request{Categories: muted, From: from})
	c.ask(addScripts(script))
	c.ask(assureFrom(g.checkpoint()), "replay from 3", "rewound to 2", "live at 2")
}

func TestAnAssureThatCannotSayWhereToStartIsRefused(t *testing.T) {
	g := newGateway(t, 100)
	c := g.open("free", stream.Request{Categories: muted, PartialFrom: true})
	c.ask(assureFrom(nil), "no replay EMPTY_CURSOR")
	must(t, c.sub.Submit(stream.Control{Msg: control(assureFrom(nil)), Garbled: errors.New("a key is not known")}))
	c.expect("no replay MALFORMED", "ack false")
	c.ask(assureFrom(g.checkpoint()), "replay from 1", "rewound to 0", "live at 0")
}

func TestAWebSocketIsToldOfSkippedItemsUnasked(t *testing.T) {
	g := newGateway(t, 100)
	bad := &eventsv1.AddScripts{Scripthashes: [][]byte{nil}}
	g.watcher("free").ask(bad)

	c := g.openOn(stream.WebSocket, "free", stream.Request{Categories: muted})
	c.ask(addScripts(newScript()))
	c.ask(&eventsv1.RemoveScripts{Scripthashes: bad.Scripthashes})
	if ack := c.ask(bad, "ack true")[0].GetAck(); ack.Skipped != 1 || ack.Error == "" {
		t.Errorf("got %v", ack)
	}
}
