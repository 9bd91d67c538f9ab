package sim

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/router"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/metrics/metricstest"
	"github.com/cairn/cairn/shared/internal/sys/queue"
	"github.com/cairn/cairn/shared/internal/sys/queue/queuetest"
)

const (
	stack      = api.DefaultStack
	visibility = 30 * time.Second
	// lambdaTimeout is the longest that a handler lives.
	lambdaTimeout = visibility / 6
	sweepInterval = time.Minute
)

// poll hands c a batch, which need not be the oldest, and perhaps the same again later.
func (s *sim) poll(c *consumer) {
	messages, err := s.queues.ReceiveIf(s.ctx, c.queue, queue.Poll{Max: pick(s.dice, 1, 1, 3, queue.MaxBatch)},
		func(queuetest.Held) bool { return !s.happens(reordered) })
	if s.must(err); len(messages) == 0 {
		return
	}
	c.consume(messages)
	if !queue.IsFIFO(c.queue) && s.happens(duplicated) {
		again := pick(s.dice, messages...)
		again.Handle = ""
		s.after(s.upTo(pick(s.dice, 5*time.Millisecond, 200*time.Millisecond, time.Minute)), func() {
			c.consume([]queue.Message{again})
		})
	}
}

func (s *sim) ack(name string, messages ...queue.Message) {
	s.must(s.queues.Ack(s.ctx, name, messages...))
}

// function is a Lambda function. Each of its instances has caches of its own,
// and takes one invocation at a time.
type function struct {
	name string
	warm []*router.Router
}

// deploy connects the handlers to the stack's queues.
func (s *sim) deploy() {
	s.queues.CreateStack(stack, visibility)
	for _, name := range stack.Queues() {
		f := &function{name: strings.TrimPrefix(name, string(stack)+"-")}
		s.consumers[name] = &consumer{queue: name, consume: func(batch []queue.Message) {
			s.invoke(f, func(r *router.Router) { s.handle(r, name, batch) })
		}}
	}
	if s.sweeps() {
		s.startSweeper()
	}
}

func (s *sim) startSweeper() {
	f := &function{name: "sweeper"}
	s.every(sweepInterval, func() {
		s.invoke(f, func(r *router.Router) {
			if err := r.Sweep(s.ctx); err != nil && s.alive() {
				s.complained(err.Error())
			}
		})
	})
}

func (s *sim) invoke(f *function, handler func(*router.Router)) {
	s.result.Invocations++
	p := &process{name: fmt.Sprint(f.name, "-", s.result.Invocations), sluggish: s.chance(.08)}
	var instance *router.Router
	var start time.Duration
	if n := len(f.warm); n > 0 && !s.chance(.03) {
		i := s.IntN(n)
		instance, f.warm[i], f.warm = f.warm[i], f.warm[n-1], f.warm[:n-1]
	} else {
		start = s.upTo(50 * time.Millisecond)
		instance = router.New(router.Config{
			Stack: stack, Table: s.faulty, Sender: faultySender{s}, Outside: policyService{s},
			Env: s.env(s.skew(functionSkew)), Visibility: visibility, Log: slog.New(logWatch{s}), Metrics: &metricstest.Counter{},
		})
	}
	p.deadline = s.now + start + lambdaTimeout
	s.spawn(p, start, func() {
		if handler(instance); s.alive() {
			f.warm = append(f.warm, instance)
		}
		for _, u := range s.userList {
			u.standstill()
		}
	})
}

// handle acknowledges the messages that the handler was done with, if it lives to say so.
func (s *sim) handle(r *router.Router, name string, batch []queue.Message) {
	s.traceBatch(batch)
	if name == stack.Commands() {
		s.nameSenders(batch)
	}
	errs := r.Handle(s.ctx, name, batch)
	if !s.alive() || s.happens(killed) {
		s.current.dead = true
		s.tracef("is dead")
		return
	}
	for i, err := range errs {
		if err == nil {
			s.ack(name, batch[i])
		}
	}
	s.tracef("returns %v", errs)
}

// redrive sends dead letters back, and reports whether there were any.
func (s *sim) redrive() (found bool) {
	for _, name := range stack.Queues() {
		dlq := api.DeadLetterQueue(name)
		messages, err := s.queues.Receive(s.ctx, dlq, queue.Poll{})
		s.must(err)
		for _, m := range messages {
			if cause := m.Attributes[api.ErrorAttribute]; cause != "" {
				s.violate(Outcomes, "a message was not understood: %s", cause)
			}
			s.must(s.post(message.Redrive(name, m)))
			s.ack(dlq, m)
			s.result.Redriven++
			found = true
		}
	}
	return found
}

// complained judges an error that a handler has reported.
func (s *sim) complained(text string) {
	if !strings.Contains(text, errInjected.Error()) {
		s.violate(Outcomes, "an error that no fault explains: %s", text)
	}
}

// logWatch is the handlers' log.
type logWatch struct{ *sim }

func (w logWatch) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelError || w.trace != nil && level >= slog.LevelInfo
}

func (w logWatch) Handle(_ context.Context, r slog.Record) error {
	text := r.Message
	r.Attrs(func(a slog.Attr) bool {
		text += " " + a.String()
		return true
	})
	switch {
	case strings.Contains(text, "panic: "):
		w.violate(NoPanic, "%s", text)
	case strings.Contains(text, canary):
		w.violate(NoSecrets, "it was logged: %s", text)
	case w.alive():
		w.tracef("logs %s %s", r.Level, text)
		if r.Level >= slog.LevelError {
			w.complained(text)
		}
	}
	return nil
}

func (w logWatch) WithAttrs([]slog.Attr) slog.Handler { return w }
func (w logWatch) WithGroup(string) slog.Handler      { return w }
