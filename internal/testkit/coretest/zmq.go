package coretest

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"
)

// The handshake, byte for byte, so that it owes nothing to the code that it tests.
var (
	greeting  = "\xff\x00\x00\x00\x00\x00\x00\x00\x01\x7f\x03\x01NULL" + string(make([]byte, 48))
	ready     = "\x04\x19\x05READY\x0bSocket-Type\x00\x00\x00\x03"
	subscribe = "\x00\x09\x01sequence"
)

// pub is a PUB socket for subscribers to the topic sequence.
type pub struct {
	listener net.Listener

	mu    sync.Mutex
	conns []net.Conn
}

func startPub(t T) *pub {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("%v", err)
	}
	p := &pub{listener: listener}
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			p.greet(conn)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		accepting.Wait()
		p.disconnect()
	})
	return p
}

func (p *pub) greet(conn net.Conn) {
	want := []byte(greeting + ready + "SUB" + subscribe)
	got := make([]byte, len(want))
	_, _ = io.WriteString(conn, greeting+ready+"PUB") // reading fails too
	if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(got, want) {
		conn.Close()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = append(p.conns, conn)
}

func (p *pub) disconnect() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.conns = nil
}

// ZMQAddress returns where the topic sequence is published, whether or not Settings.ZMQ reports it.
func (c *Core) ZMQAddress() string { return "tcp://" + c.pub.listener.Addr().String() }

// Subscribed reports whether anyone has subscribed since the last start.
func (c *Core) Subscribed() bool {
	c.pub.mu.Lock()
	defer c.pub.mu.Unlock()
	return len(c.pub.conns) > 0
}

// Send publishes a message of the topic sequence.
func (c *Core) Send(body []byte, counter uint32) {
	message := slices.Concat([]byte("\x01\x08sequence\x01"), []byte{byte(len(body))}, body, []byte{0, 4})
	message = binary.LittleEndian.AppendUint32(message, counter)
	c.pub.mu.Lock()
	defer c.pub.mu.Unlock()
	for _, conn := range c.pub.conns {
		_, _ = conn.Write(message) // the subscriber may have left
	}
}

func (c *Core) publish(hash chainhash.Hash, label byte, sequence uint64) {
	slices.Reverse(hash[:])
	body := append(hash[:], label)
	if sequence > 0 {
		body = binary.LittleEndian.AppendUint64(body, sequence)
	}
	if !c.settings.Mute {
		c.Send(body, c.counter)
	}
	c.counter++
}
