//go:build !linux

package limit

import "net"

func boundUnsent(c *net.TCPConn) { _ = c.SetWriteBuffer(2 * SocketBytes) }
