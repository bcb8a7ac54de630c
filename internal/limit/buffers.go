package limit

import "net"

// SocketBytes is about what the kernel holds for a gated connection in either direction, if the other end
// stops. Left to itself it would hold several megabytes.
const SocketBytes = 128 << 10

// boundBuffers ignores errors, which are those of a connection that has closed.
func boundBuffers(c net.Conn) {
	if tcp, ok := c.(*net.TCPConn); ok {
		_ = tcp.SetReadBuffer(SocketBytes)
		boundUnsent(tcp, SocketBytes)
	}
}
