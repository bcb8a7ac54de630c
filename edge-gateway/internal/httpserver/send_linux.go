package httpserver

import (
	"net"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxSendNow keeps a call short, since Go can neither preempt nor collect during it.
const maxSendNow = 4 << 10

// sendNow gives the kernel what it will take of a small write without waiting. It returns how much that was, and
// leaves the rest, and any error, to a plain write. The caller keeps other writers out until then.
//
// A plain write tells Go's scheduler that it may block. In a fan-out the scheduler then keeps moving processors to
// other threads, which adds several percent.
func sendNow(conn net.Conn, b []byte) (sent int) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok || len(b) == 0 || len(b) > maxSendNow {
		return 0
	}
	socket, err := tcp.SyscallConn()
	if err != nil {
		return 0
	}
	_ = socket.Control(func(fd uintptr) {
		n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
		if errno == 0 {
			sent = int(n)
		}
	})
	return sent
}
