package bitcoindtest

import "syscall"

// dieWithParent covers a panic or timeout of the test binary, which runs no clean-up.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
