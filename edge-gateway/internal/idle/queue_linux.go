package idle

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// queue is an epoll instance. Go's own poller waits for it, so it takes no thread.
type queue struct {
	file   *os.File
	raw    syscall.RawConn
	reader sync.WaitGroup
}

func openQueue(ready func(id uint64)) (*queue, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	err = unix.SetNonblock(fd, true)
	q := &queue{file: os.NewFile(uintptr(fd), "epoll")}
	if err == nil {
		q.raw, err = q.file.SyscallConn()
	}
	if err != nil {
		return nil, errors.Join(err, q.file.Close())
	}
	q.reader.Go(func() {
		_ = q.raw.Read(func(fd uintptr) bool { drain(int(fd), ready); return false }) // until the file is closed
	})
	return q, nil
}

func drain(fd int, ready func(id uint64)) {
	var events [128]unix.EpollEvent
	for {
		n, err := unix.EpollWait(fd, events[:], 0)
		if n <= 0 && !errors.Is(err, unix.EINTR) {
			return
		}
		for _, e := range events[:max(n, 0)] {
			ready(uint64(uint32(e.Pad))<<32 | uint64(uint32(e.Fd)))
		}
	}
}

// watch asks for one report that a file can be read. The kernel forgets a file when it is closed.
func (q *queue) watch(file syscall.Conn, id uint64, known bool) error {
	op := unix.EPOLL_CTL_ADD
	if known {
		op = unix.EPOLL_CTL_MOD
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLRDHUP | unix.EPOLLONESHOT, Fd: int32(id), Pad: int32(id >> 32)}
	var fileErr, epollErr error
	err = q.raw.Control(func(epoll uintptr) {
		fileErr = raw.Control(func(fd uintptr) { epollErr = unix.EpollCtl(int(epoll), op, int(fd), &event) })
	})
	return errors.Join(err, fileErr, epollErr)
}

func (q *queue) close() {
	_ = q.file.Close() // nothing was written
	q.reader.Wait()
}
