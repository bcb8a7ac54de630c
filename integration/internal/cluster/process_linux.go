package cluster

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// dieWithParent covers a panic or timeout of the test binary, which runs no clean-up.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// awaitStop leaves the process's status for its Wait.
func awaitStop(pid int) error {
	for {
		if err := unix.Waitid(unix.P_PID, pid, &unix.Siginfo{}, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
