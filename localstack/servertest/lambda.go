package servertest

import (
	"sync"
	"testing"
)

// Function is a Lambda function under AWS's runtime emulator.
type Function struct {
	url string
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
	return &Function{url: "http://" + address + "/2015-03-31/functions/function/invocations"}
}

// Invoke returns the function's reply to an event. A handler's error is a
// reply too: an object with errorMessage.
func (f *Function) Invoke(tb testing.TB, event []byte) []byte {
	tb.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	return post(tb, f.url, event)
}
