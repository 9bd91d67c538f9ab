// Package ambient holds what handlers take from their surroundings: the clock,
// randomness and concurrency.
//
// Nothing that runs in a handler reaches for these directly, so a simulation
// can supply all three and replay any history from a seed.
package ambient

import (
	"context"
	"crypto/rand"
	"encoding/base32"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	smithytime "github.com/aws/smithy-go/time"
)

// Env is a handler's surroundings.
type Env struct {
	Now func() time.Time
	// Random fills p with random bytes.
	Random func(p []byte)
	// Sleep returns after d, or early with the context's error.
	Sleep func(ctx context.Context, d time.Duration) error
	// Each calls fn for 0 to n-1, in any order and perhaps at once, and waits for all.
	Each func(n int, fn func(i int))
}

// Real returns the wall clock, the system's randomness and goroutines.
func Real() Env {
	return Env{
		Now:    time.Now,
		Random: func(p []byte) { _, _ = rand.Read(p) }, // documented never to fail
		Sleep:  smithytime.SleepWithContext,
		Each:   each,
	}
}

var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// ID returns 80 random bits as 16 lower-case letters and digits.
func (e Env) ID() string {
	var p [10]byte
	e.Random(p[:])
	return idEncoding.EncodeToString(p[:])
}

// Try is Each for work that can fail. It returns each call's error, in order.
func (e Env) Try(n int, fn func(i int) error) []error {
	errs := make([]error, n)
	e.Each(n, func(i int) { errs[i] = fn(i) })
	return errs
}

// width bounds the calls that one Each has under way.
const width = 16

func each(n int, fn func(i int)) {
	var next atomic.Int64
	var panicked atomic.Pointer[string]
	work := func() {
		defer func() {
			if cause := recover(); cause != nil {
				panicked.Store(new(fmt.Sprintf("%v\n%s", cause, debug.Stack())))
			}
		}()
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			fn(i)
		}
	}
	var wg sync.WaitGroup
	for range min(n, width) - 1 {
		wg.Go(work)
	}
	work()
	wg.Wait()
	if cause := panicked.Load(); cause != nil {
		panic(*cause) // on the caller's goroutine, where it can be contained
	}
}
