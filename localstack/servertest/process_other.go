//go:build !linux

package servertest

import "syscall"

// dieWithParent has no equivalent here: only the test's cleanup stops a server.
func dieWithParent() *syscall.SysProcAttr { return nil }
