//go:build !linux

package httpserver

import "net"

// sendNow is for Linux alone.
func sendNow(net.Conn, []byte) (sent int) { return 0 }
