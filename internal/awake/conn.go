package awake

import (
	"errors"
	"net"
	"os"
	"time"
)

// Conn returns a connection whose reads and writes fail once no byte has moved for limit. They take no
// notice of other deadlines. It goes beneath TLS, which cannot go on after a write has timed out.
//
// It waits in steps, and looks at the socket again after each. However long the process is held
// up, that uses one step.
func Conn(conn net.Conn, limit time.Duration) net.Conn {
	return patientConn{conn, int(limit / TickInterval)}
}

type patientConn struct {
	net.Conn
	steps int
}

func (c patientConn) Read(b []byte) (n int, err error) {
	for range c.steps {
		if err := c.Conn.SetReadDeadline(time.Now().Add(TickInterval)); err != nil {
			return 0, err
		}
		if n, err = c.Conn.Read(b); !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return n, err
}

func (c patientConn) Write(b []byte) (written int, err error) {
	for idle := 0; idle < c.steps; {
		if err := c.Conn.SetWriteDeadline(time.Now().Add(TickInterval)); err != nil {
			return written, err
		}
		var n int
		n, err = c.Conn.Write(b[written:])
		if written += n; !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if idle++; n > 0 {
			idle = 0
		}
	}
	return written, err
}

// SetDeadline does nothing, and nor do the two below.
func (patientConn) SetDeadline(time.Time) error      { return nil }
func (patientConn) SetReadDeadline(time.Time) error  { return nil }
func (patientConn) SetWriteDeadline(time.Time) error { return nil }
