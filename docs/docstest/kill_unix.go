//go:build unix

package docstest

import (
	"os/exec"
	"syscall"
)

// killWithChildren gives cmd a process group of its own, which its context's end kills.
func killWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
