package client

import (
	"context"
	"crypto/tls"
	"errors"
	"strings"
	"testing"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// None of these clients is read, so none connects.
func TestWhereAScanSecretMayGo(t *testing.T) {
	const local, remote = "127.0.0.1:7350", "192.0.2.1:7350"
	for _, c := range []struct {
		cfg     Config
		refused bool
	}{
		{Config{Servers: []string{local, "127.8.0.1:1", "[::1]:1", "localhost:1"}}, false},
		{Config{Servers: []string{remote}, TLS: &tls.Config{}}, false},
		{Config{Servers: []string{remote}, AllowPlaintextToken: true}, false},
		{Config{Servers: []string{remote}}, true},
		{Config{Servers: []string{local, remote}}, true},
		{Config{Servers: []string{"localhost.example:7350"}}, true},
		{Config{Servers: []string{"127.0.0.1.example:7350"}}, true},
		{Config{Servers: []string{"dns://127.0.0.1:53/gateway.example:7350"}}, true},
	} {
		client, err := New(c.cfg)
		check(t, err)
		watch, assured := client.Watch(WatchOptions{}), client.Assure(AssureOptions{})
		for _, err := range []error{watch.Add(script(1), scanKey()), assured.Add(script(1), new(scanKey()))} {
			if errors.Is(err, errPlaintextSecret) != c.refused || !c.refused && err != nil {
				t.Errorf("%+v: %v", c.cfg, err)
			}
		}
		if held := len(watch.set.want) + len(assured.set.want); (held == 0) != c.refused {
			t.Errorf("%+v: %d items are to be sent", c.cfg, held)
		}
		check(t, errors.Join(watch.Add(script(1)), watch.Remove(scanKey()), assured.Remove(scanKey())))
	}
}

func TestALoaderCannotSendAScanSecretInPlaintext(t *testing.T) {
	g, loads := startGateway(t), make(chan []Item, 1)
	// The test's own gateway, in a form that does not show it to be on loopback.
	c := g.client(t, func(c *Config) { c.Servers = []string{"passthrough:///" + g.addr} })
	w := c.Watch(WatchOptions{Load: func(context.Context) ([]Item, error) { return take(t, loads), nil }})
	loads <- []Item{script(1)}
	events := read(t, w.Events)
	call := g.accept(t)
	call.apply(addScript(1))
	expect(events, &Synced{})

	loads <- []Item{script(2), scanKey()}
	check(t, w.Reload())
	if reloaded := events.next().(*Reloaded); !errors.Is(reloaded.Err, errPlaintextSecret) {
		t.Fatalf("the reload gave %v", reloaded.Err)
	}
	check(t, w.Remove(script(1)))
	call.apply(&pb.RemoveScripts{Scripthashes: [][]byte{raw(1)}}) // and nothing came before it
	expect(events, &Synced{})

	loads <- []Item{scanKey()}
	call.end <- nil
	if err := events.failure(); !errors.Is(err, errPlaintextSecret) {
		t.Fatalf("the next connection gave %v", err)
	}
}

func TestAScanSecretIsNotSentAsADescriptor(t *testing.T) {
	c, err := New(Config{Servers: []string{"127.0.0.1:1"}})
	check(t, err)
	for _, text := range []string{"sp(spscan1qhush)", "sp([00000000/352h]tspspend1qhush)", "SPSCAN1QHUSH", " sp(hush,02ab)"} {
		for _, err := range []error{c.Watch(WatchOptions{}).Add(Descriptor{Text: text}), c.Assure(AssureOptions{}).Add(Wallet{Descriptor: text})} {
			if err == nil || strings.Contains(strings.ToLower(err.Error()), "hush") {
				t.Errorf("%s: %v", text, err)
			}
		}
	}
}
