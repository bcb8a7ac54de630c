//go:build !linux

package pgtest

import "syscall"

func attributes() *syscall.SysProcAttr { return nil }

func own(string) error { return nil }

// Pause needs Linux.
func (s *Server) Pause() { s.t.Skip("pausing PostgreSQL needs Linux") }

// Resume undoes Pause.
func (*Server) Resume() {}
