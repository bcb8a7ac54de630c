//go:build !linux

package bitcoindtest

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
