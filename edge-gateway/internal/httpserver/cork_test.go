package httpserver

import (
	"crypto/tls"
	"io"
	"net"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/satcast/satcast/internal/testkit/bustest"
)

// writeSizes notes the writes that reach a connection.
type writeSizes struct {
	net.Conn
	sizes []int
}

func (w *writeSizes) Write(p []byte) (int, error) {
	w.sizes = append(w.sizes, len(p))
	return w.Conn.Write(p)
}

func TestTLSRecordsAreJoinedUnlessTheEventIsHuge(t *testing.T) {
	web := httptest.NewTLSServer(nil) // for its certificate
	defer web.Close()
	near, far := net.Pipe()
	var client sync.WaitGroup
	defer client.Wait()
	defer near.Close()
	client.Go(func() { _, _ = io.Copy(io.Discard, tls.Client(far, &tls.Config{InsecureSkipVerify: true})) })
	below := &writeSizes{Conn: near}
	conn := tls.Server(&corkConn{Conn: below}, web.TLS)
	bustest.Check(t, conn.HandshakeContext(t.Context()))

	below.sizes = nil
	if bustest.Check(t, writeAtOnce(conn, make([]byte, gatherBytes))); len(below.sizes) != 1 {
		t.Errorf("a batch took writes of %v bytes", below.sizes)
	}
	below.sizes = nil
	if bustest.Check(t, writeAtOnce(conn, make([]byte, 1<<20))); slices.Max(below.sizes) > 2*tlsRecordBytes {
		t.Errorf("a huge event was held again, in %d bytes", slices.Max(below.sizes))
	}
}
