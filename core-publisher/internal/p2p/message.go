package p2p

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/btcsuite/btcd/wire/v2"
)

// maxGreeting bounds a message before the handshake is done.
const maxGreeting = 1024

var errRubbish = errors.New("not a Bitcoin message")

// understood lists the commands that are decoded. Others are skipped, as the protocol asks.
var understood = map[string]bool{
	wire.CmdVersion: true, wire.CmdVerAck: true, wire.CmdPing: true, wire.CmdPong: true,
	wire.CmdSendHeaders: true, wire.CmdFeeFilter: true, wire.CmdGetAddr: true, wire.CmdAddr: true,
	wire.CmdInv: true, wire.CmdGetData: true, wire.CmdNotFound: true, wire.CmdMemPool: true, wire.CmdTx: true,
	wire.CmdGetHeaders: true, wire.CmdHeaders: true, wire.CmdGetBlocks: true, wire.CmdBlock: true,
}

// read returns the next message and its size. The message is nil if it is not understood.
func (p *peer) read(limit uint32) (wire.Message, int, error) {
	header, err := p.in.Peek(wire.MessageHeaderSize)
	if err != nil {
		return nil, 0, err
	}
	magic, length := wire.BitcoinNet(binary.LittleEndian.Uint32(header)), binary.LittleEndian.Uint32(header[16:])
	command := string(bytes.TrimRight(header[4:16], "\x00"))
	switch {
	case magic != p.net.node.Params().Net:
		return nil, 0, fmt.Errorf("%w of this network: it starts with %x", errRubbish, header[:4])
	case length > limit:
		return nil, 0, fmt.Errorf("%w: %q claims %d bytes", errRubbish, command, length)
	}
	// The whole frame is read first, so that a cut connection is never taken for bad content.
	// It grows as bytes arrive: a claim alone costs nothing.
	var frame bytes.Buffer
	size := wire.MessageHeaderSize + int(length)
	if _, err := io.CopyN(&frame, p.in, int64(size)); err != nil {
		return nil, 0, err
	}
	p.received.Add(int64(size))
	p.lastRecv.Store(time.Now().Unix())
	p.net.metrics.received.Add(float64(size))
	if !understood[command] {
		return nil, size, nil
	}
	_, msg, _, err := wire.ReadMessageWithEncodingN(&frame, wire.ProtocolVersion, magic, wire.WitnessEncoding)
	if err != nil {
		return nil, 0, fmt.Errorf("%w: %s: %w", errRubbish, command, err)
	}
	return msg, size, nil
}

// write is for the handshake, and after it for the peer's writer alone.
func (p *peer) write(msg wire.Message) error { return p.writeAs(msg, wire.WitnessEncoding) }

func (p *peer) writeAs(msg wire.Message, encoding wire.MessageEncoding) error {
	var frame bytes.Buffer
	if _, err := wire.WriteMessageWithEncodingN(&frame, msg, wire.ProtocolVersion, p.net.node.Params().Net, encoding); err != nil {
		return err
	}
	if err := p.conn.SetWriteDeadline(time.Now().Add(p.net.timing.silence)); err != nil {
		return err
	}
	size, err := p.conn.Write(frame.Bytes())
	p.sent.Add(int64(size))
	p.lastSend.Store(time.Now().Unix())
	p.net.metrics.sent.Add(float64(size))
	return err
}
