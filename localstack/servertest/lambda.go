package servertest

import (
	"sync"
	"testing"
)

// Function is a Lambda function under AWS's runtime emulator.
type Function struct {
	url      string
	emulator *process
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
	return &Function{url: "http://" + address + "/2015-03-31/functions/function/invocations", emulator: emulator}
}

// Invoke returns the function's reply to an event. A handler's error is a
// reply too: an object with errorMessage.
func (f *Function) Invoke(tb testing.TB, event []byte) []byte {
	tb.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	return post(tb, f.url, event)
}

// Log returns the end of what the function and the emulator have written.
func (f *Function) Log() string { return f.emulator.logTail() }
