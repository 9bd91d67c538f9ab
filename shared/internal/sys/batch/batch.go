// Package batch joins concurrent calls into batches. Unless it is told to linger it
// delays none: a lone item leaves at once, and those that arrive meanwhile leave
// together. It knows nothing of what the items are.
package batch

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"time"
)

// timeout bounds a flush, which outlives its callers' contexts.
const timeout = 30 * time.Second

// Batcher is safe for concurrent use, and needs no closing.
type Batcher[In, Out any] struct {
	// Flush returns one result for each item, in order, or the error of them all.
	Flush func(ctx context.Context, items ...In) ([]Out, error)
	// Max, if set, bounds a batch, and a full one leaves without waiting for those
	// under way. Otherwise one batch is under way at a time.
	Max int
	// Linger, with Max, is how long a batch that is not full waits for more.
	Linger time.Duration

	mu       sync.Mutex
	items    []In
	results  []chan result[Out]
	flushers int
}

type result[Out any] struct {
	value Out
	err   error
}

// Do returns once item has been flushed, or ctx has ended.
func (b *Batcher[In, Out]) Do(ctx context.Context, item In) (none Out, err error) {
	flushed := make(chan result[Out], 1)
	b.mu.Lock()
	b.items, b.results = append(b.items, item), append(b.results, flushed)
	if b.flushers == 0 || (b.Max > 0 && len(b.items)%b.Max == 0) {
		b.flushers++
		// A batch carries others' items too, so no one caller may cancel it.
		go b.drain(context.WithoutCancel(ctx))
	}
	b.mu.Unlock()

	select {
	case r := <-flushed:
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (b *Batcher[In, Out]) drain(ctx context.Context) {
	for {
		b.awaitMore()
		items, results := b.take()
		if len(items) == 0 {
			return
		}
		callCtx, cancel := context.WithTimeout(ctx, timeout)
		values, err := b.Flush(callCtx, items...)
		if err != nil {
			values = make([]Out, len(items))
		}
		for i, value := range values {
			results[i] <- result[Out]{value, err}
		}
		cancel()
	}
}

// awaitMore lets other callers join the next batch: at least those that are ready.
func (b *Batcher[In, Out]) awaitMore() {
	b.mu.Lock()
	partial := len(b.items) > 0 && len(b.items) < b.Max
	b.mu.Unlock()
	if partial {
		time.Sleep(b.Linger)
	}
	runtime.Gosched()
}

// take returns the next batch. A flusher that gets an empty one is retired.
func (b *Batcher[In, Out]) take() ([]In, []chan result[Out]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := min(len(b.items), cmp.Or(b.Max, len(b.items)))
	if n == 0 {
		b.flushers--
	}
	items, results := b.items[:n:n], b.results[:n:n]
	b.items, b.results = b.items[n:], b.results[n:]
	return items, results
}
