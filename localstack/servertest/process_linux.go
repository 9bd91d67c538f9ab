package servertest

import "syscall"

// dieWithParent covers the test binary that times out or panics, and so runs no cleanups.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
