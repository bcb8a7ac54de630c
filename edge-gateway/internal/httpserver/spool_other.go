//go:build !linux

package httpserver

import "net"

// spool is for Linux alone.
type spool struct{}

func (*spool) send(net.Conn, []byte) (sent int) { return 0 }

func (*spool) close() {}
