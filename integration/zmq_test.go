package integration

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

const anyZMQPort = "tcp://" + cluster.AnyPort

var (
	coreTopics   = []string{"hashblock", "hashtx", "rawblock", "rawtx", "sequence"}
	nativeTopics = []string{"nodeevent", "hashtx", "hashblock", "mpconfirm", "mpevict", "mpreplace"}
)

// pester leaves a socket with a peer that says nothing, and one that claims a huge frame.
func pester(t *testing.T, network, addr string) {
	greeting := make([]byte, 64)
	copy(greeting, "\xff\x00\x00\x00\x00\x00\x00\x00\x00\x7f\x03\x01NULL")
	for _, says := range [][]byte{nil, append(greeting, "\x06\x7f\xff\xff\xff\xff\xff\xff\xff"...)} {
		conn, err := net.Dial(network, addr)
		check(t, err)
		t.Cleanup(func() { conn.Close() })
		_, err = conn.Write(says)
		check(t, err)
	}
}

func TestZMQServesRealClientsBesideBadOnes(t *testing.T) {
	t.Parallel()
	// A Unix socket has a small buffer to fill. Of the marks on a shared socket, only hashblock's counts.
	path := filepath.Join(t.TempDir(), "zmq")
	p := cluster.StartPublisher(t, t.TempDir(), append(zmqFlags(coreTopics, "unix:"+path), "--eventszmqbind", anyZMQPort,
		"--zmqpubhashblockhwm=20", "--zmqpubsequencehwm=0")...)
	chain := cluster.NewChain(t, p, 4)
	coreAddr, nativeAddr := "ipc://"+path, "tcp://"+p.Addr(t, "eventszmqbind")
	var notifications []struct{ Address string }
	check(t, p.RPC.Call(t.Context(), &notifications, "getzmqnotifications"))
	if len(notifications) != 5 || notifications[4].Address != coreAddr {
		t.Errorf("getzmqnotifications gave %v", notifications)
	}

	pester(t, "unix", path)
	pester(t, "tcp", p.Addr(t, "eventszmqbind"))
	stalled, core, native := dialLND(t, coreAddr, ""), dialLND(t, coreAddr, coreTopics...), dialLND(t, nativeAddr, nativeTopics...)
	dialLND(t, nativeAddr, "")
	coreLib, nativeLib := startLibzmq(t, coreAddr), startLibzmq(t, nativeAddr)
	awaitSubscriptions(t, p, "core", 1+len(coreTopics), coreLib)
	awaitSubscriptions(t, p, "native", 1+len(nativeTopics), nativeLib)

	// What came while the subscriptions were taking effect is not the same for all.
	start := chain.Mine(t).Hash.String()
	for _, c := range []*lndClient{core, native} {
		for hex.EncodeToString(c.until(t, "hashblock").body) != start {
			continue
		}
		c.got = nil
	}
	core.until(t, "rawblock")

	expect := func(c *lndClient, topic, part string) {
		t.Helper()
		body := c.until(t, topic).body
		if !strings.Contains(string(body), part) && hex.EncodeToString(body) != part {
			t.Fatalf("%s is %.200q, want %.200s", topic, body, part)
		}
	}
	first := chain.Pay(t, regtest.NewAddress().Output(1000))
	second := chain.Send(t, first.Rival())
	bulky := chain.Pay(t, wire.NewTxOut(0, append([]byte{txscript.OP_RETURN}, make([]byte, 90_000)...)))
	tip := chain.MineOnly(t, second.Rival(), bulky)
	expect(core, "hashtx", first.ID().String())
	expect(core, "rawtx", hex.EncodeToString(first.Bytes()))
	expect(core, "sequence", first.ID().String()+"410100000000000000")
	expect(core, "hashblock", tip.Hash.String())
	expect(core, "rawblock", string(bulky.Bytes()))
	expect(native, "hashtx", first.ID().String())
	expect(native, "mpreplace", fmt.Sprintf(`{"kind":"leave_replaced","txid":"%s","replacing_txid":"%s"}`, first.ID(), second.ID()))
	expect(native, "mpconfirm", bulky.ID().String())
	expect(native, "mpevict", second.ID().String())
	expect(native, "nodeevent", `"kind":"block_connected"`)
	expect(native, "hashblock", tip.Hash.String())

	// Each round sends the bulky transaction four times. Together they overfill the kernel's buffers.
	for range 4 {
		check(t, p.RPC.Invalidate(t.Context(), tip.Hash))
		check(t, p.RPC.Reconsider(t.Context(), tip.Hash))
		core.until(t, "rawblock")
		native.until(t, "hashblock")
	}
	// Core's socket is now idle for longer than libzmq waits for a PONG.
	for beats := 0; beats < 4; {
		beats += bytes.Count(native.until(t, "nodeevent").body, []byte(`"heartbeat"`))
	}
	p.Await(t, "a drop", func() bool { return p.Metric(t, `satcast_zmq_dropped_total{family="core"}`) > 0 })
	chain.Mine(t)
	last := core.until(t, "rawblock")
	if missed := core.missed() + native.missed(); missed > 0 {
		t.Errorf("subscribers that were reading missed %d messages", missed)
	}
	expectFromLibzmq(t, coreLib, core.got)
	expectFromLibzmq(t, nativeLib, native.got)

	for stalled.until(t, "rawblock").counter != last.counter {
		continue
	}
	p.AwaitMetric(t, `satcast_zmq_dropped_total{family="core"}`, float64(stalled.missed()))
}

func TestZMQSwitchesInEveryForm(t *testing.T) {
	t.Parallel()
	for off, c := range map[string]struct {
		flag, env, config string
	}{
		"0":     {"--eventszmqhashtx=0", "SATCAST_EVENTSZMQHASHBLOCK=0", "eventszmqmpconfirm = 0"},
		"false": {"--eventszmqhashtx=false", "SATCAST_EVENTSZMQHASHBLOCK=false", "eventszmqmpconfirm = false"},
	} {
		t.Run(off, func(t *testing.T) {
			t.Parallel()
			config := fmt.Sprintf("eventszmqbind = %q\nzmqpubrawtx = %[1]q\nzmqpubhashtx = [%[1]q]\n%s", anyZMQPort, c.config)
			dir := t.TempDir()
			args := cluster.Args("publisher", "--datadir", dir, "--config", tempFile(t, "satcast.toml", config), c.flag)
			p := &cluster.Publisher{Process: cluster.StartWithEnv(t, []string{c.env}, args...)}
			p.AwaitReady(t)
			var err error
			p.RPC, err = regtest.NewCookieClient(p.Addr(t, "rpc"), filepath.Join(dir, "regtest", ".cookie"))
			check(t, err)
			if p.Addr(t, "zmqpubrawtx") != p.Addr(t, "zmqpubhashtx") {
				t.Error("topics at one address do not share a socket")
			}
			chain, client := cluster.NewChain(t, p, 2), dialLND(t, "tcp://"+p.Addr(t, "eventszmqbind"), "")
			awaitSubscriptions(t, p, "native", 1, nil)

			chain.Pay(t)
			chain.Mine(t)
			chain.Send(t, chain.Pay(t).Rival())
			client.until(t, "mpreplace")
			if others := slices.DeleteFunc(client.got, func(m zmqMessage) bool { return m.topic == "nodeevent" }); len(others) != 1 {
				t.Errorf("got %v, want mpreplace alone", others)
			}
		})
	}
}

func TestZMQBadAddressStopsStartUp(t *testing.T) {
	t.Parallel()
	busy, err := net.Listen("tcp", cluster.AnyPort)
	check(t, err)
	defer busy.Close()
	for option, address := range map[string]string{"--zmqpubrawblock": "tcp://" + busy.Addr().String(), "--eventszmqbind": cluster.AnyPort} {
		failsWith(t, option+" "+address, cluster.Args("publisher", "--datadir", t.TempDir(), option, address)...)
	}
}
