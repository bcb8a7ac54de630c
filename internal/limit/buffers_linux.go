package limit

import (
	"net"

	"golang.org/x/sys/unix"
)

const canSeeUnsent = true

// boundUnsent leaves what is on its way unbounded, so that a far client still gets its link's speed.
func boundUnsent(c *net.TCPConn, bytes int) {
	control(c, func(fd int) { _ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, bytes) })
}

// unsent returns how much the kernel has yet to send, which is 0 once the connection is closed.
func unsent(c *net.TCPConn) (bytes int) {
	control(c, func(fd int) {
		n, _ := unix.IoctlGetUint32(fd, unix.SIOCOUTQNSD)
		bytes = int(n)
	})
	return bytes
}

func control(c *net.TCPConn, do func(fd int)) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { do(int(fd)) })
	}
}
