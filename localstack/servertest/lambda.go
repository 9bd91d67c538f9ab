package servertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Bootstrap builds a function with the target that `sam build` runs, and returns its path.
func Bootstrap(tb testing.TB, function, arch string) string {
	tb.Helper()
	dir, target := tb.TempDir(), "build-"+strings.ToUpper(function[:1])+function[1:]+"Function"
	output, err := exec.CommandContext(tb.Context(), "make", "-C", Root(tb), target,
		"ARTIFACTS_DIR="+dir, "LAMBDA_ARCH="+arch).CombinedOutput()
	require.NoError(tb, err, "%s", output)
	return filepath.Join(dir, "bootstrap")
}

// Function is a Lambda function under AWS's runtime emulator.
type Function struct {
	url, bootstrap string
	// mu keeps invocations apart, since overlapping ones crash the emulator.
	mu sync.Mutex
}

// Lambda runs a bootstrap binary as Lambda would, with env as its whole environment.
func Lambda(tb testing.TB, bootstrap string, env ...string) *Function {
	tb.Helper()
	address := freeAddress(tb)
	emulator := start(tb, env, Tool(tb, "lambda", "aws-lambda-rie"),
		"--runtime-interface-emulator-address", address,
		"--runtime-api-address", freeAddress(tb),
		bootstrap,
	)
	emulator.await(tb, listening(address))
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("the log of %s ends:\n%s", bootstrap, emulator.logTail())
		}
	})
	return &Function{url: "http://" + address + "/2015-03-31/functions/function/invocations", bootstrap: bootstrap}
}

// Invoke returns the function's reply to an event. A handler's error is a
// reply too: an object with errorMessage.
func (f *Function) Invoke(tb testing.TB, event []byte) []byte {
	tb.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	return post(tb, f.url, event)
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// PeakMemory returns the most bytes that the function's process has had resident.
// It needs Linux, and a function that has been invoked.
func (f *Function) PeakMemory(tb testing.TB) int {
	tb.Helper()
	programs, err := filepath.Glob("/proc/[0-9]*/exe")
	require.NoError(tb, err)
	for _, link := range programs {
		if program, _ := os.Readlink(link); program != f.bootstrap {
			continue
		}
		status, err := os.ReadFile(filepath.Join(filepath.Dir(link), "status"))
		require.NoError(tb, err)
		kilobytes, err := strconv.Atoi(string(highWaterMark.FindSubmatch(status)[1]))
		require.NoError(tb, err)
		return kilobytes << 10
	}
	tb.Fatalf("no process runs %s", f.bootstrap)
	return 0
}
