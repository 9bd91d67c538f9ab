// Package work has what all of a stack's handlers share: their dependencies, the answers
// to commands, and the outbox for the messages that Cairn sends itself.
//
// Each such message names a thing to look at and carries no state, so duplicates
// and reordering are harmless.
package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/ambient"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/metrics"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// EventLook has a run looked at. Its data is a Look.
const EventLook api.EventType = "cairn.work.look"

// Look names resources of a run to visit or, with none, the run as a whole.
type Look struct {
	Run  string   `json:"run"`
	Keys []string `json:"keys,omitempty"`
	// Joins are resources to visit only if they still wait at a join. An empty one is the run's completion.
	Joins []string `json:"joins,omitempty"`
	// Timer is the time that a delayed look was meant for.
	Timer time.Time `json:"timer,omitzero"`
}

// Base is what every handler works with.
type Base struct {
	Stack   api.Stack
	Store   *store.Store
	Sender  queue.Sender
	Env     ambient.Env
	Timing  run.Timing
	Log     *slog.Logger
	Metrics metrics.Counter
}

// RunContext returns the context of decisions under a head and a catalog that were just read.
func (b *Base) RunContext(ctx context.Context, v store.View) (run.Context, error) {
	f, err := b.Store.Context(ctx, v.Head, v.Catalog)
	f.Timing = b.Timing
	return f, err
}

// Outbox collects work messages, to send them in batches.
type Outbox struct {
	base     *Base
	messages []queue.Outgoing
	err      error
}

// Outbox returns an empty outbox.
func (b *Base) Outbox() *Outbox { return &Outbox{base: b} }

// Post adds one message for each of data.
func Post[T any](o *Outbox, typ api.EventType, delay time.Duration, data ...T) *Outbox {
	b := o.base
	for _, d := range data {
		body, err := message.Write(api.Event{ID: b.Env.ID(), Source: message.Source(b.Stack), Type: typ, Time: b.Env.Now()}, d)
		o.err = errors.Join(o.err, err)
		o.messages = append(o.messages, queue.Outgoing{Queue: b.Stack.Work(), Body: body, Delay: min(max(delay, 0), queue.MaxDelay)})
	}
	return o
}

// Look adds an EventLook message.
func (o *Outbox) Look(l Look, delay time.Duration) *Outbox { return Post(o, EventLook, delay, l) }

// Send sends all that was added, and empties the outbox.
func (o *Outbox) Send(ctx context.Context) error {
	messages, err := o.messages, o.err
	o.messages, o.err = nil, nil
	if err == nil && len(messages) > 0 {
		err = cmp.Or(o.base.Sender.Send(ctx, messages...)...)
	}
	if err != nil {
		return fmt.Errorf("send work: %w", err)
	}
	return nil
}
