package grpcserver

import (
	"encoding/binary"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
)

const (
	maxControlBytes = 64 << 20
	// maxRequestBytes is for every other message, which may need no token.
	maxRequestBytes = 16 << 10
	// readBytes is how much of a message the client may send ahead of its being copied.
	readBytes = 1 << 20
)

// wireReader is what grpc-go's own RecvMsg reads from. That has one limit for a whole server, and buffers
// a message before it tells its size, so we read the framing ourselves.
type wireReader interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
}

// readMessage returns the next message, or io.EOF. It passes the size to admit before it reads the rest.
func readMessage(rpc grpc.ServerStream, maxSize int, admit func(size int) error) ([]byte, error) {
	wire := grpc.ServerTransportStreamFromContext(rpc.Context()).(wireReader)
	var header [headerBytes]byte
	if err := wire.ReadMessageHeader(header[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[1:]))
	if header[0] != 0 {
		return nil, status.Error(codes.Unimplemented, "messages cannot be compressed")
	}
	if size > int64(maxSize) {
		return nil, status.Errorf(codes.ResourceExhausted, "the message has %d bytes, and the limit is %d", size, maxSize)
	}
	if err := admit(int(size)); err != nil {
		return nil, err
	}
	raw := make([]byte, size)
	for rest := raw; len(rest) > 0; {
		part, err := wire.Read(min(len(rest), readBytes))
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = status.Error(codes.InvalidArgument, "the stream ended within a message")
		}
		if err != nil {
			clear(raw) // it may hold a scan secret
			return nil, err
		}
		rest = rest[part.CopyTo(rest):]
		part.Free()
	}
	return raw, nil
}
