package queue

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cairn/cairn/shared/internal/sys/batch"
)

// AckLinger is how long an acknowledgement waits for others to share its request, once any request under
// way is over. It is far below any visibility timeout, and only the next message of the same FIFO group waits with it.
const AckLinger = 25 * time.Millisecond

// Acks acknowledges the messages of one queue in the background.
type Acks struct {
	batcher batch.Batcher[[]Message, struct{}]
	pending sync.WaitGroup
}

// NewAcks returns Acks whose requests are shared within AckLinger or, without share, one for each call of Add.
// A request is given up after timeout.
func NewAcks(r Receiver, queue string, share bool, timeout time.Duration) *Acks {
	a := &Acks{}
	a.batcher.Max = 1
	if share {
		a.batcher.Max, a.batcher.Linger = MaxBatch, AckLinger
	}
	a.batcher.Flush = func(ctx context.Context, added ...[]Message) ([]struct{}, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return make([]struct{}, len(added)), r.Ack(ctx, queue, slices.Concat(added...)...)
	}
	return a
}

// Add has messages acknowledged, even if ctx ends, so that stopping does not have finished
// work done again. It calls failed if they may be delivered again after all.
func (a *Acks) Add(ctx context.Context, messages []Message, failed func(error)) {
	a.pending.Go(func() {
		if _, err := a.batcher.Do(context.WithoutCancel(ctx), messages); err != nil {
			failed(err)
		}
	})
}

// Wait returns once all that was added is acknowledged, or has failed.
func (a *Acks) Wait() { a.pending.Wait() }
