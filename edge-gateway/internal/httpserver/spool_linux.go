package httpserver

import (
	"errors"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// spoolFiles is enough for the runs of a few blocks.
const spoolFiles = 64

// spool sends the same bytes to many sockets without copying them for each, which is most of what a large write costs.
// It puts them in a file in memory, whose pages the sockets then share. It is safe for concurrent use.
type spool struct {
	mu    sync.Mutex
	files [spoolFiles]spooled // a further one takes the oldest one's place
	next  int
}

type spooled struct {
	of   *byte // the first of the bytes
	file *os.File
}

// send is for bytes that never change. It returns how many it has sent, and leaves the rest, and any error, to a plain write.
func (s *spool) send(conn net.Conn, b []byte) (sent int) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return 0
	}
	socket, err1 := tcp.SyscallConn()
	file, err2 := s.fileOf(b)
	if err1 != nil || err2 != nil {
		return 0
	}
	var offset int64
	_ = socket.Write(func(to uintptr) (done bool) {
		var n int
		var err error
		sendMore := func(from uintptr) { n, err = unix.Sendfile(int(to), int(from), &offset, len(b)-int(offset)) }
		for more := true; more; {
			more = file.Control(sendMore) == nil && n > 0 && offset < int64(len(b))
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	return int(offset)
}

func (s *spool) fileOf(b []byte) (syscall.RawConn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		if f.of == &b[0] {
			return f.file.SyscallConn()
		}
	}
	fd, err := unix.MemfdCreate("satcast", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "spool")
	if _, err := file.Write(b); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	_ = s.files[s.next].file.Close() // there may be none. Sockets keep the pages that they still need
	s.files[s.next], s.next = spooled{&b[0], file}, (s.next+1)%spoolFiles
	return file.SyscallConn()
}

func (s *spool) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		_ = f.file.Close() // as above
	}
}
