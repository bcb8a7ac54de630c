package zmtp

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
)

// SocketType is a socket's part in a messaging pattern.
type SocketType string

// The socket types of publish-subscribe.
const (
	PUB SocketType = "PUB"
	SUB SocketType = "SUB"
)

// suits says whether a peer is of the opposite type, or of its raw form, as proxies are.
func (t SocketType) suits(peer SocketType) bool {
	opposite := PUB
	if t == PUB {
		opposite = SUB
	}
	return peer == opposite || peer == "X"+opposite
}

const socketTypeProperty = "Socket-Type"

// Offsets in a greeting.
const (
	signatureEnd = 9
	majorVersion = 10
	minorVersion = 11
	mechanism    = 12
	asServer     = 32
	greetingSize = 64
)

// greeting is libzmq's, down to the 1 in the signature's padding.
func greeting() []byte {
	g := [greetingSize]byte{0: 0xff, signatureEnd - 1: 1, signatureEnd: 0x7f, majorVersion: 3, minorVersion: 1}
	copy(g[mechanism:], "NULL")
	return g[:]
}

// Handshake exchanges greetings and READY with a peer of version 3.0 or later, and returns the
// reader of its frames. The caller sets the deadline.
func Handshake(conn io.ReadWriter, self SocketType, maxFrame uint32) (*Reader, error) {
	if _, err := conn.Write(greeting()); err != nil {
		return nil, err
	}
	r := NewReader(conn, maxFrame)
	if err := r.readGreeting(); err != nil {
		return nil, err
	}
	property := binary.BigEndian.AppendUint32(appendName(nil, socketTypeProperty), uint32(len(self)))
	if _, err := conn.Write(Ready.Encode(append(property, self...))); err != nil {
		return nil, err
	}
	peer, err := r.readReady()
	if err != nil {
		return nil, err
	}
	if !self.suits(peer) {
		return nil, violation("a socket of type %.20q cannot talk to a %s", peer, self)
	}
	return r, nil
}

func (r *Reader) readGreeting() error {
	// Older versions have shorter greetings, so waiting for a whole one would only time out.
	var g [greetingSize]byte
	if err := r.fill(g[:minorVersion]); err != nil {
		return err
	}
	if g[0] != 0xff || g[signatureEnd] != 0x7f || g[majorVersion] < 3 {
		return violation("the greeting is not that of version 3")
	}
	if err := r.fill(g[minorVersion:]); err != nil {
		return err
	}
	if name := bytes.TrimRight(g[mechanism:asServer], "\x00"); string(name) != "NULL" {
		return violation("the mechanism is %q, not NULL", name)
	}
	return nil
}

func (r *Reader) readReady() (peer SocketType, err error) {
	frame, err := r.Next()
	if err != nil {
		return "", err
	}
	if frame.Command != Ready {
		return "", violation("the first frame is not READY")
	}
	for properties := frame.Body; len(properties) > 0; {
		name, rest, ok := cutName(properties)
		if !ok || len(rest) < 4 || uint64(binary.BigEndian.Uint32(rest)) > uint64(len(rest)-4) {
			return "", violation("a property of READY is cut off")
		}
		end := 4 + binary.BigEndian.Uint32(rest)
		if strings.EqualFold(name, socketTypeProperty) {
			peer = SocketType(rest[4:end])
		}
		properties = rest[end:]
	}
	return peer, nil
}
