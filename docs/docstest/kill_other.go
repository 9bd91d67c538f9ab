//go:build !unix

package docstest

import (
	"os/exec"
	"time"
)

// killWithChildren cannot reach the children here, so it only stops waiting for their output.
func killWithChildren(cmd *exec.Cmd) { cmd.WaitDelay = time.Second }
