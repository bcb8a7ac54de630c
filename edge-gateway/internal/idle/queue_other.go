//go:build !linux

package idle

import (
	"errors"
	"syscall"
)

type queue struct{}

func openQueue(func(id uint64)) (*queue, error) { return &queue{}, nil }

func (*queue) watch(syscall.Conn, uint64, bool) error { return errors.ErrUnsupported }

func (*queue) close() {}
