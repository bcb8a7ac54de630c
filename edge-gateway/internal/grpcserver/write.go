package grpcserver

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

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

// add may hold a message back until flush, and may keep it.
func (w *writer) add(message []byte) error {
	if err := w.makeRoom(len(message)); err != nil {
		return err
	}
	if w.batch == nil {
		return w.put(appendHeader(nil, len(message)), mem.SliceBuffer(message))
	}
	*w.batch = append(appendHeader(*w.batch, len(message)), message...)
	return nil
}

// encode is add for a message that no other stream gets. It goes straight into the batch, and leaves no garbage.
func (w *writer) encode(m proto.Message) error {
	size, sized := proto.Size(m), proto.MarshalOptions{UseCachedSize: true}
	if err := w.makeRoom(size); err != nil {
		return err
	}
	if w.batch == nil {
		message, err := sized.Marshal(m)
		if err != nil {
			return err
		}
		return w.add(message)
	}
	batch, err := sized.MarshalAppend(appendHeader(*w.batch, size), m)
	if err == nil {
		*w.batch = batch
	}
	return err
}

// makeRoom leaves a batch with room for a message of that size, or no batch if the message is to go alone.
func (w *writer) makeRoom(size int) error {
	if w.batch != nil && len(*w.batch)+headerBytes+size <= batchBytes {
		return nil
	}
	err := w.flush()
	if err == nil && size <= batchBytes/2 {
		w.batch = batches.Get(batchBytes)
	}
	return err
}

func appendHeader(b []byte, size int) []byte {
	return binary.BigEndian.AppendUint32(append(b, 0), uint32(size))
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
