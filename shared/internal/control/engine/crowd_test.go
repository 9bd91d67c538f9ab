package engine_test

import (
	"context"
	"iter"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/internal/control/inspect"
	"github.com/cairn/cairn/shared/internal/control/router"
	"github.com/cairn/cairn/shared/internal/sys/metrics"
	"github.com/cairn/cairn/shared/internal/sys/table"
	"github.com/cairn/cairn/shared/internal/sys/table/tabletest"
	"github.com/cairn/cairn/shared/internal/testkit/enginetest"
)

// crowd runs several handlers at once, each in a process of its own, on the embedded
// emulator's table. They take turns at every call to it, in an order that a seed decides.
type crowd struct {
	h        *enginetest.Harness
	random   *rand.Rand
	handlers []handler
	// pause ends the turn of the handler that has it, if any does.
	pause func()
	wire  *wire
}

type handler struct {
	queue  string
	router *router.Router
	// resume, unless the handler is idle, gives it a turn and reports whether it needs another.
	resume func() (struct{}, bool)
}

// newCrowd moves the stack's items to the emulator, and restarts the handlers as so many for each queue.
func newCrowd(t *testing.T, h *enginetest.Harness, size int, seed uint64) *crowd {
	t.Helper()
	dynamo, w := onTheWire(t, h.Table.Items())
	c := &crowd{h: h, random: rand.New(rand.NewPCG(seed, 0)), wire: w}
	h.Inspect = inspect.New(dynamo, h.Env)
	h.Config.Table = tabletest.Intercept(dynamo, tabletest.Funcs{
		Get: func(ctx context.Context, next table.Table, keys ...table.Key) ([]table.Item, error) {
			c.giveWay()
			return next.Get(ctx, keys...)
		},
		Query: func(ctx context.Context, next table.Table, q table.Query) ([]table.Item, error) {
			c.giveWay()
			return next.Query(ctx, q)
		},
		Commit: func(ctx context.Context, next table.Table, writes ...table.Write) error {
			c.giveWay()
			return next.Commit(ctx, writes...)
		},
	})
	for _, queue := range enginetest.Stack.Queues() {
		for range size {
			c.handlers = append(c.handlers, handler{queue: queue, router: router.New(h.Config)})
		}
	}
	return c
}

func (c *crowd) giveWay() {
	if c.pause != nil {
		c.pause()
	}
}

// settle is Harness.Settle for a crowd.
func (c *crowd) settle() {
	for busy := true; busy; {
		busy = false
		for _, i := range c.random.Perm(len(c.handlers)) {
			busy = c.turn(&c.handlers[i]) || busy
		}
		for _, act := range c.h.Actors {
			busy = act() || busy
		}
	}
}

// turn lets a handler go on, or take a batch, and reports whether it had anything to do.
func (c *crowd) turn(next *handler) bool {
	defer func() { c.pause = nil }()
	if next.resume == nil {
		visible, ok := c.h.Queues.NextVisible(next.queue)
		if !ok || visible.After(c.h.Now()) {
			return false
		}
		c.h.Router = next.router
		next.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
			var pause func()
			pause = func() {
				yield(struct{}{})
				c.pause = pause
			}
			c.pause = pause
			c.h.Deliver(next.queue)
		})
	}
	if _, more := next.resume(); !more {
		next.resume = nil
	}
	return true
}

// costOf returns what it takes to settle after start, divided by per.
func (c *crowd) costOf(per int, start func()) cost {
	c.wire.take()
	start()
	c.settle()
	require.Zero(c.h.T, c.h.Metrics.Count(metrics.Errors), "a message failed, so some of the work is not counted")
	spent, n := c.wire.take(), float64(per)
	return cost{spent.calls / n, spent.read / n, spent.written / n}
}
