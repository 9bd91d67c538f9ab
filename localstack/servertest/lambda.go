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
	"time"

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
	// proc is the folder in which Linux describes the function's process, once it is known.
	proc string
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

// Usage returns the most bytes that the function's process has had resident, and
// the processor time that it has used. It needs Linux, and an earlier invocation.
func (f *Function) Usage(tb testing.TB) (peakMemory int, cpu time.Duration) {
	tb.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.proc == "" {
		f.proc = findProcess(tb, f.bootstrap)
	}
	numbers := func(file, pattern string) (sum int) {
		text, err := os.ReadFile(filepath.Join(f.proc, file))
		require.NoError(tb, err)
		for _, digits := range regexp.MustCompile(pattern).FindStringSubmatch(string(text))[1:] {
			n, err := strconv.Atoi(digits)
			require.NoError(tb, err)
			sum += n
		}
		return sum
	}
	const tick = 10 * time.Millisecond
	return numbers("status", `VmHWM:\s*(\d+) kB`) << 10, time.Duration(numbers("stat", `\)(?: \S+){11} (\d+) (\d+)`)) * tick
}

func findProcess(tb testing.TB, program string) (proc string) {
	tb.Helper()
	links, err := filepath.Glob("/proc/[0-9]*/exe")
	require.NoError(tb, err)
	for _, link := range links {
		if target, _ := os.Readlink(link); target == program {
			return filepath.Dir(link)
		}
	}
	tb.Fatalf("no process runs %s", program)
	return ""
}
