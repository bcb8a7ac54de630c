package grpcserver

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
)

const (
	// batchBytes is how much of a stream's messages is gathered for one write.
	batchBytes = 32 << 10
	// headerBytes come before each message: a flag for compression, and its length.
	headerBytes = 5
)

// writer gives gRPC many messages at a time. HTTP/2 carries a stream of bytes, so any client reads them one by one
// as usual, but gRPC queues and frames them once. SendMsg cannot do that, so this calls what SendMsg does.
type writer struct {
	// write is func(header []byte, data mem.BufferSlice, options *T) error, where T is internal to gRPC.
	write  reflect.Value
	writes *stream.Writes
	unsent *unsent
	batch  *[]byte // nil between flushes
}

func newWriter(rpc grpc.ServerStream, writes *stream.Writes) *writer {
	write := reflect.ValueOf(grpc.ServerTransportStreamFromContext(rpc.Context())).MethodByName("Write")
	return &writer{write: write, writes: writes, unsent: newUnsent()}
}

// fits reports whether add would only gather the message.
func (w *writer) fits(message []byte) bool {
	return w.batch == nil && len(message) <= batchBytes/2 || w.batch != nil && len(*w.batch)+headerBytes+len(message) <= batchBytes
}

// add may hold a message back until flush, and may keep it.
func (w *writer) add(message []byte) error {
	if !w.fits(message) {
		if err := w.flush(); err != nil {
			return err
		}
		if !w.fits(message) {
			return w.put(appendHeader(nil, message), mem.SliceBuffer(message))
		}
	}
	if w.batch == nil {
		w.batch = batches.Get(batchBytes)
	}
	*w.batch = append(appendHeader(*w.batch, message), message...)
	return nil
}

func appendHeader(b, message []byte) []byte {
	return binary.BigEndian.AppendUint32(append(b, 0), uint32(len(message)))
}

// flush blocks while gRPC holds 64 KB of the stream's.
func (w *writer) flush() error {
	batch := w.batch
	if w.batch = nil; batch == nil {
		return nil
	}
	if len(*batch) < batchBytes/2 { // gRPC counts the bytes that it holds, and not the room behind them
		defer batches.Put(batch)
		return w.put(nil, mem.SliceBuffer(bytes.Clone(*batch)))
	}
	return w.put(nil, mem.NewBuffer(batch, batches))
}

func (w *writer) put(header []byte, data mem.Buffer) error {
	defer data.Free()
	w.writes.Begin()
	defer w.writes.End()
	options := reflect.Zero(w.write.Type().In(2))
	result := w.write.Call([]reflect.Value{reflect.ValueOf(header), reflect.ValueOf(mem.BufferSlice{data, w.unsent}), options})
	err, _ := reflect.TypeAssert[error](result[0])
	return err
}

// batchPool is a mem.BufferPool whose buffers are empty, and have room for batchBytes.
type batchPool struct{ pool sync.Pool }

var batches = &batchPool{sync.Pool{New: func() any { return new(make([]byte, 0, batchBytes)) }}}

func (p *batchPool) Get(int) *[]byte { return p.pool.Get().(*[]byte) }

func (p *batchPool) Put(b *[]byte) {
	*b = (*b)[:0]
	p.pool.Put(b)
}
