package node

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

const (
	frameSize  = 8 // the network's magic and the block's length, both little-endian
	fileBuffer = 1 << 20
)

var (
	networkNames = map[wire.BitcoinNet]string{
		wire.MainNet: "mainnet", wire.TestNet4: "testnet4", wire.TestNet3: "testnet3", wire.SigNet: "signet", wire.TestNet: "regtest",
	}
	compressors = map[string]string{"\x1f\x8b": "gzip", "BZh": "bzip2", "\x28\xb5\x2f\xfd": "zstd", "\xfd7zX": "xz", "PK\x03\x04": "zip"}

	errCutShort = errors.New("the file ends in the middle of a block")
)

// blockFile reads framed blocks. It never seeks, and never waits for more than the block asked for.
type blockFile struct {
	r      *bufio.Reader
	net    wire.BitcoinNet
	offset int64
}

func newBlockFile(r io.Reader, net wire.BitcoinNet) *blockFile {
	return &blockFile{r: bufio.NewReaderSize(r, fileBuffer), net: net}
}

// next returns a block, or io.EOF after the last.
func (f *blockFile) next() (*btcutil.Block, error) {
	// Nodes grow their block files in zeroed chunks. No network's magic starts with a zero.
	for ; ; f.offset++ {
		b, err := f.r.ReadByte()
		if err != nil {
			return nil, err
		}
		if b != 0 {
			_ = f.r.UnreadByte() // it follows a read
			break
		}
	}
	block, size, err := f.readFrame()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutShort
	}
	if err != nil {
		return nil, fmt.Errorf("at byte %d: %w", f.offset, err)
	}
	f.offset += frameSize + int64(size)
	return block, nil
}

func (f *blockFile) readFrame() (block *btcutil.Block, size uint32, err error) {
	var magic [4]byte
	if _, err := io.ReadFull(f.r, magic[:]); err != nil {
		return nil, 0, err
	}
	if err := f.checkMagic(magic[:]); err != nil {
		return nil, 0, err
	}
	if err := binary.Read(f.r, binary.LittleEndian, &size); err != nil {
		return nil, 0, err
	}
	if size > wire.MaxBlockPayload {
		return nil, 0, fmt.Errorf("a block of %d bytes is over the limit of %d", size, wire.MaxBlockPayload)
	}
	raw := make([]byte, size)
	if _, err := io.ReadFull(f.r, raw); err != nil {
		return nil, 0, err
	}
	var msg wire.MsgBlock
	r := bytes.NewReader(raw)
	switch err := msg.Deserialize(r); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, 0, fmt.Errorf("malformed block: it runs past its frame of %d bytes", size)
	case err != nil:
		return nil, 0, fmt.Errorf("malformed block: %w", err)
	case r.Len() > 0:
		return nil, 0, fmt.Errorf("malformed block: it ends %d bytes before its frame", r.Len())
	}
	return btcutil.NewBlock(&msg), size, nil
}

func (f *blockFile) checkMagic(magic []byte) error {
	net := wire.BitcoinNet(binary.LittleEndian.Uint32(magic))
	if net == f.net {
		return nil
	}
	if name, ok := networkNames[net]; ok {
		return fmt.Errorf("the block belongs to the network %s, not %s", name, f.name())
	}
	for start, name := range compressors {
		if f.offset == 0 && bytes.HasPrefix(magic, []byte(start)) {
			return fmt.Errorf("the file is compressed with %s: unpack it first", name)
		}
	}
	return fmt.Errorf("%x is not the magic of %s: a block file is binary, frames each block with the magic and a length, "+
		"and is not obfuscated (Bitcoin Core's -blocksxor)", magic, f.name())
}

func (f *blockFile) name() string { return cmp.Or(networkNames[f.net], "this custom signet") }

// hasNext reports whether next would return without reading.
func (f *blockFile) hasNext() bool {
	buffered, _ := f.r.Peek(f.r.Buffered()) // they are there
	return len(buffered) >= frameSize && buffered[0] != 0 &&
		int64(binary.LittleEndian.Uint32(buffered[4:])) <= int64(len(buffered)-frameSize)
}

// batch returns up to limit blocks: the next, and those that are already in memory. So a pipe's
// blocks are not held back for ones that have yet to come. With an error, it returns the blocks
// before the cause.
func (f *blockFile) batch(limit int) (blocks []*btcutil.Block, err error) {
	for len(blocks) == 0 || len(blocks) < limit && f.hasNext() {
		block, err := f.next()
		if err != nil {
			return blocks, err
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}
