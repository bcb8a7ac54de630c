package limit

import (
	"net"

	"golang.org/x/sys/unix"
)

// boundUnsent leaves what is on its way unbounded, so that a far client still gets its link's speed.
func boundUnsent(c *net.TCPConn) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, SocketBytes)
		})
	}
}
