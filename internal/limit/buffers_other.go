//go:build !linux

package limit

import "net"

const canSeeUnsent = false

func boundUnsent(c *net.TCPConn, bytes int) { _ = c.SetWriteBuffer(2 * bytes) }

func unsent(*net.TCPConn) int { return 0 }
