package zmtp

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"
)

func TestSubAnswersPingsAndBoundsMessages(t *testing.T) {
	var sent bytes.Buffer
	script := slices.Concat(
		greeting(), Ready.Encode([]byte("\x0bSocket-Type\x00\x00\x00\x03PUB")), Ping.Encode([]byte("\x00\x00hi")),
		NewMessage([]byte("a"), []byte("b")).Bytes(), NewMessage(nil, make([][]byte, maxParts)...).Bytes(),
	)
	sub, err := NewSub(struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(script), &sent}, "a", 100)
	if err != nil {
		t.Fatal(err)
	}
	if parts, err := sub.Next(); err != nil || !reflect.DeepEqual(parts, [][]byte{[]byte("a"), []byte("b")}) {
		t.Errorf("got %q, %v", parts, err)
	}
	if want := slices.Concat([]byte("\x00\x02\x01a"), Pong.Encode([]byte("hi"))); !bytes.HasSuffix(sent.Bytes(), want) {
		t.Errorf("sent %q", &sent)
	}
	if parts, err := sub.Next(); !errors.Is(err, ErrProtocol) {
		t.Errorf("too many parts gave %q, %v", parts, err)
	}
}
