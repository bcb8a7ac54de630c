package zmtp

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const (
	readySUB  = "\x04\x19\x05READY\x0bSocket-Type\x00\x00\x00\x03SUB"
	hugeFrame = "\x02\x7f\xff\xff\xff\xff\xff\xff\xff"
)

func greet(major, minor byte, mechanism string) string {
	g := make([]byte, greetingSize)
	copy(g, "\xff\x00\x00\x00\x00\x00\x00\x00\x00\x7f"+string([]byte{major, minor})+mechanism)
	return string(g)
}

// script is a peer that says its piece and hears nothing.
func script(says []byte) io.ReadWriter {
	return struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(says), io.Discard}
}

func TestMessagesReadBackAroundTheLongForm(t *testing.T) {
	for size, header := range map[int]int{0: 2, 255: 2, 256: 9, 70_000: 9} {
		body := bytes.Repeat([]byte{7}, size)
		wire := NewMessage([]byte("a"), body).Bytes()
		if len(wire) != 3+header+size {
			t.Errorf("a body of %d bytes makes a message of %d", size, len(wire))
		}
		r := NewReader(bytes.NewReader(wire), uint32(max(size, 1)))
		for _, want := range []Frame{{More: true, Body: []byte("a")}, {Body: body}} {
			if got, err := r.Next(); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("size %d: read %.20v, %v", size, got, err)
			}
		}
		if _, err := r.Next(); !errors.Is(err, io.EOF) {
			t.Errorf("size %d: the end is %v", size, err)
		}
	}
}

var badFrames = map[string]struct {
	wire string
	want error
}{
	"a reserved flag":       {"\x08\x00", ErrProtocol},
	"a command with more":   {"\x05\x05\x04PING", ErrProtocol},
	"one byte too long":     {"\x00\x41", ErrProtocol},
	"huge":                  {hugeFrame, ErrProtocol},
	"huge in its top bytes": {"\x02\x00\x00\x00\x01\x00\x00\x00\x00", ErrProtocol},
	"an empty command":      {"\x04\x00", ErrProtocol},
	"an empty name":         {"\x04\x02\x00\x01", ErrProtocol},
	"a name cut off":        {"\x04\x04\x04PIN", ErrProtocol},
	"no length":             {"\x02", io.ErrUnexpectedEOF},
	"no body":               {"\x00\x01", io.ErrUnexpectedEOF},
}

func TestReaderRefusesBadFrames(t *testing.T) {
	for name, c := range badFrames {
		if _, err := NewReader(strings.NewReader(c.wire), 64).Next(); !errors.Is(err, c.want) {
			t.Errorf("%s: %v, want %v", name, err, c.want)
		}
	}
}

func TestHandshake(t *testing.T) {
	v31 := greet(3, 1, "NULL")
	ready := func(properties string) string { return v31 + string(Ready.Encode([]byte(properties))) }
	for name, c := range map[string]struct {
		says string
		want error
	}{
		"3.0":                  {greet(3, 0, "NULL") + readySUB, nil},
		"a later version":      {greet(4, 0, "NULL") + readySUB, nil},
		"a proxy":              {ready("\x08Identity\x00\x00\x00\x00\x0bsocket-type\x00\x00\x00\x04XSUB"), nil},
		"2.0, which is short":  {greet(1, 2, "")[:14], ErrProtocol},
		"HTTP":                 {"GET / HTTP/1.1\r\n\r\n", ErrProtocol},
		"CURVE":                {greet(3, 1, "CURVE") + readySUB, ErrProtocol},
		"no READY":             {v31 + strings.Replace(readySUB, "READY", "HELLO", 1), ErrProtocol},
		"another PUB":          {ready("\x0bSocket-Type\x00\x00\x00\x03PUB"), ErrProtocol},
		"no type":              {ready(""), ErrProtocol},
		"a length cut off":     {ready("\x0bSocket-Type\x00"), ErrProtocol},
		"a value cut off":      {ready("\x0bSocket-Type\xff\xff\xff\xffSUB"), ErrProtocol},
		"a huge frame":         {v31 + hugeFrame, ErrProtocol},
		"half of the greeting": {v31[:32], io.ErrUnexpectedEOF},
	} {
		if _, err := Handshake(script([]byte(c.says)), PUB, 256); !errors.Is(err, c.want) {
			t.Errorf("%s: %v, want %v", name, err, c.want)
		}
	}
}

// FuzzReader gives the bytes that follow a greeting to the handshake, and to the frame reader alone.
// A frame that is accepted keeps to the limit, and survives being encoded again.
func FuzzReader(f *testing.F) {
	const limit = 300
	for _, c := range badFrames {
		f.Add([]byte(c.wire))
	}
	f.Add(slices.Concat([]byte(readySUB), Subscribe.Encode([]byte("raw")), Ping.Encode([]byte("\x00\x01x")),
		NewMessage([]byte("\x01a"), make([]byte, limit)).Bytes()))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = Handshake(script(data), PUB, limit)
		_, _ = Handshake(script(append(greeting(), data...)), PUB, limit)
		for r := NewReader(bytes.NewReader(data), limit); ; {
			frame, err := r.Next()
			if err != nil {
				return
			}
			wire := NewMessage(frame.Body).Bytes()
			if frame.Command != "" {
				wire = frame.Command.Encode(frame.Body)
			} else if frame.More {
				wire = NewMessage(frame.Body, nil).Bytes()
			}
			again, err := NewReader(bytes.NewReader(wire), limit).Next()
			if err != nil || !reflect.DeepEqual(again, frame) {
				t.Fatalf("%+v came back as %+v, %v", frame, again, err)
			}
		}
	})
}
