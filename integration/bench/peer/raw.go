package main

import (
	"bufio"
	"encoding/binary"
	"net"
	"net/http"

	"github.com/coder/websocket"
)

// rawTCP is the floor. After the handshake it reads nothing, and each client costs it one write of
// shared bytes for all that is published at once.
type rawTCP struct{ audience[[]byte] }

// hijacker keeps the connection that the library upgrades.
type hijacker struct {
	http.ResponseWriter
	conn net.Conn
}

func (h *hijacker) Hijack() (_ net.Conn, buffered *bufio.ReadWriter, err error) {
	h.conn, buffered, err = http.NewResponseController(h.ResponseWriter).Hijack()
	return h.conn, buffered, err
}

func (p *rawTCP) serve(l net.Listener) error {
	return http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		news, h := p.join(), &hijacker{ResponseWriter: w}
		ws, err := websocket.Accept(h, r, nil)
		if err != nil {
			return
		}
		defer ws.CloseNow() //nolint:errcheck // the client has gone
		for err == nil {
			_, err = h.conn.Write(<-news)
		}
	}))
}

func (p *rawTCP) publish(events [][]byte) error {
	const text, length16 = 0x81, 126 // every event has from 126 to 65,535 bytes
	var frames []byte
	for _, e := range events {
		frames = append(binary.BigEndian.AppendUint16(append(frames, text, length16), uint16(len(e))), e...)
	}
	p.tell(frames)
	return nil
}
