// Package zmtp speaks ZMTP 3.1, ZeroMQ's wire protocol, with the NULL mechanism. Reader, Message
// and Handshake suit either end of a connection; Pub and Sub are sockets built on them.
package zmtp

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

// The bits of a frame's first byte. The rest are reserved.
const (
	flagMore    byte = 1
	flagLong    byte = 2
	flagCommand byte = 4

	maxHeader = 1 + 8
)

// ErrProtocol means that a peer broke the protocol or a limit. Its connection cannot continue.
var ErrProtocol = errors.New("bad ZMTP peer")

func violation(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrProtocol, fmt.Sprintf(format, args...))
}

// Command is the name of a command.
type Command string

// The commands of the NULL mechanism and of publish-subscribe.
const (
	Ready     Command = "READY"
	Subscribe Command = "SUBSCRIBE"
	Cancel    Command = "CANCEL"
	Ping      Command = "PING"
	Pong      Command = "PONG"
)

// Encode returns the command's frame.
func (c Command) Encode(data []byte) []byte {
	frame := appendHeader(nil, flagCommand, 1+len(c)+len(data))
	return append(appendName(frame, string(c)), data...)
}

// Frame is a command, or one part of a message.
type Frame struct {
	Command Command // empty in a message
	More    bool    // another part of the message follows
	Body    []byte  // without the command's name
}

// Message is a whole message, encoded once for every peer that gets it. It never changes.
type Message struct {
	first []byte // the part that subscriptions match
	wire  []byte
}

// NewMessage encodes a copy of the parts.
func NewMessage(first []byte, rest ...[]byte) *Message {
	size := maxHeader + len(first)
	for _, part := range rest {
		size += maxHeader + len(part)
	}
	m := &Message{wire: make([]byte, 0, size)}
	m.add(first, len(rest) > 0)
	m.first = m.wire[len(m.wire)-len(first):]
	for i, part := range rest {
		m.add(part, i < len(rest)-1)
	}
	return m
}

func (m *Message) add(part []byte, more bool) {
	var flags byte
	if more {
		flags = flagMore
	}
	m.wire = append(appendHeader(m.wire, flags, len(part)), part...)
}

// Bytes returns the message's frames, which the caller must not change.
func (m *Message) Bytes() []byte { return m.wire }

func appendHeader(dst []byte, flags byte, size int) []byte {
	if size > math.MaxUint8 {
		return binary.BigEndian.AppendUint64(append(dst, flags|flagLong), uint64(size))
	}
	return append(dst, flags, byte(size))
}

func appendName(dst []byte, name string) []byte {
	return append(append(dst, byte(len(name))), name...)
}

// cutName splits off a name, which is not empty and follows one byte of length.
func cutName(b []byte) (name string, rest []byte, ok bool) {
	if len(b) == 0 || b[0] == 0 || int(b[0]) >= len(b) {
		return "", nil, false
	}
	end := 1 + int(b[0])
	return string(b[1:end]), b[end:], true
}

// Reader reads the frames that follow a greeting.
type Reader struct {
	in       *bufio.Reader
	maxFrame uint32
}

// NewReader returns a reader that refuses any frame over maxFrame bytes, before allocating for it.
func NewReader(in io.Reader, maxFrame uint32) *Reader {
	return &Reader{bufio.NewReader(in), maxFrame}
}

// Next returns the next frame, which the caller may keep. The error is io.EOF only between frames.
func (r *Reader) Next() (Frame, error) {
	flags, err := r.in.ReadByte()
	if err != nil {
		return Frame{}, err
	}
	if flags&^(flagMore|flagLong|flagCommand) != 0 || flags&^flagLong == flagCommand|flagMore {
		return Frame{}, violation("frame flags %#02x", flags)
	}
	var length [8]byte
	field := length[7:]
	if flags&flagLong != 0 {
		field = length[:]
	}
	if err := r.fill(field); err != nil {
		return Frame{}, err
	}
	size := binary.BigEndian.Uint64(length[:])
	if size > uint64(r.maxFrame) {
		return Frame{}, violation("a frame of %d bytes is over the limit of %d", size, r.maxFrame)
	}
	body := make([]byte, size)
	if err := r.fill(body); err != nil {
		return Frame{}, err
	}
	if flags&flagCommand == 0 {
		return Frame{More: flags&flagMore != 0, Body: body}, nil
	}
	name, data, ok := cutName(body)
	if !ok {
		return Frame{}, violation("a command has no name")
	}
	return Frame{Command: Command(name), Body: data}, nil
}

func (r *Reader) fill(b []byte) error {
	_, err := io.ReadFull(r.in, b)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
