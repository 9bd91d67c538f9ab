package run_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
	"github.com/cairn/cairn/shared/internal/sys/queue/queuetest"
	"github.com/cairn/cairn/shared/internal/sys/table"
	"github.com/cairn/cairn/shared/internal/sys/table/tabletest"
	"github.com/cairn/cairn/shared/internal/testkit/enginetest"
)

// faults is what a scenario has arranged to go wrong.
type faults struct {
	sent int
	// held has the messages that were kept back, and last the latest that was not.
	held []queue.Outgoing
	last queue.Outgoing
	// trouble is the argument of the last fault command.
	trouble string
	slow    *slowHandler
}

// slowHandler is a handler that stops at a point of its work while others go on.
type slowHandler struct {
	point string
	// stop is called by the handler, and proceed by the scenario: only one of them runs at a time.
	stop             func(struct{}) bool
	proceed          func() (struct{}, bool)
	running, crashed bool
}

var errCrashed = errors.New("the handler has crashed")

// send sends a message, dated now, and returns its id. With hold it is kept back
// instead, and with pause= its handler stops at that point.
func (s *scenario) send(c step, to string, typ api.EventType, data any) string {
	s.Jump(time.Millisecond)
	s.sent++
	id := "m" + strconv.Itoa(s.sent)
	event := api.Event{ID: id, Source: "test", Type: typ, Time: s.Now()}
	if typ == api.EventPlan || typ == api.EventDrift {
		event.ReplyTo = replyQueue
	}
	body, err := message.Write(event, data)
	require.NoError(c.t, err)
	if c.HasArg("hold") {
		s.held = append(s.held, queue.Outgoing{Queue: to, Body: body})
		s.printf("held as %d", len(s.held))
		return id
	}
	s.last = queue.Outgoing{Queue: to, Body: body}
	s.SendBody(to, body)
	if point := c.option("pause", ""); point != "" {
		s.pause(c, to, point)
	}
	s.Settle()
	return id
}

// deliver sends held messages, by their numbers, as one batch. With pause= the handler of the callbacks stops at that point.
func (s *scenario) deliver(c step) {
	for _, arg := range c.CmdArgs {
		if arg.Key == "pause" {
			s.pause(c, enginetest.Stack.Callbacks(), c.option("pause", ""))
			continue
		}
		n, err := strconv.Atoi(arg.Key)
		require.NoError(c.t, err)
		s.SendBody(s.held[n-1].Queue, s.held[n-1].Body)
	}
}

func (s *scenario) duplicate(step) { s.SendBody(s.last.Queue, s.last.Body) }

func (s *scenario) advance(c step) {
	d, err := time.ParseDuration(c.word(0))
	require.NoError(c.t, err)
	// Long waits are crossed in strides, which costs a scenario nothing but precision.
	for end := s.Now().Add(d); s.Now().Before(end); s.Settle() {
		stride := min(max(d/100, time.Second), end.Sub(s.Now()))
		s.Jump(stride)
		s.Sweep()
	}
}

func (s *scenario) fault(c step) {
	s.trouble = c.word(0)
	require.Contains(c.t, []string{"none", "send-fails", "send-refused", "send-unconfirmed", "desires-unwritable"}, s.trouble)
}

func (s *scenario) pause(c step, from, point string) {
	require.Nil(c.t, s.slow, "%s: a handler is paused already", c.Pos)
	h := &slowHandler{point: point}
	var end func()
	h.proceed, end = iter.Pull(func(stop func(struct{}) bool) {
		h.stop = stop
		s.Deliver(from)
	})
	s.t.Cleanup(end)
	s.slow = h
	require.True(c.t, h.run(), "%s: the handler never came to %s", c.Pos, point)
	s.printf("paused at %s", point)
}

// run lets the handler go on, and reports whether it has stopped before its end.
func (h *slowHandler) run() bool {
	h.running = true
	_, stopped := h.proceed()
	h.running = false
	return stopped
}

func (s *scenario) resume(c step) {
	require.NotNil(c.t, s.slow, "%s: no handler is paused", c.Pos)
	s.slow.run()
	s.slow = nil
}

// crash ends the paused handler: nothing more that it writes or sends has any effect.
func (s *scenario) crash(c step) {
	require.NotNil(c.t, s.slow, "%s: no handler is paused", c.Pos)
	s.slow.crashed = true
	s.resume(c)
}

func (s *scenario) crashing() bool { return s.slow != nil && s.slow.running && s.slow.crashed }

// reach is called by every handler at each point where one can pause.
func (s *scenario) reach(point string) error {
	if h := s.slow; h != nil && h.running && h.point == point {
		h.point = ""
		h.stop(struct{}{})
	}
	if s.crashing() {
		return errCrashed
	}
	return nil
}

func (s *scenario) intercept() {
	s.InterceptTable(tabletest.Funcs{Commit: func(ctx context.Context, next table.Table, writes ...table.Write) error {
		for _, w := range writes {
			if s.trouble == "desires-unwritable" && strings.HasPrefix(w.Item.PK, "desire#") {
				return errors.New("the table is down")
			}
			if err := s.reach("write:" + strings.TrimPrefix(w.Item.SK, "r#")); err != nil {
				return err
			}
		}
		return next.Commit(ctx, writes...)
	}})
	s.InterceptQueues(queuetest.Funcs{Send: func(ctx context.Context, next queue.Queues, messages ...queue.Outgoing) []error {
		errs := make([]error, len(messages))
		for i, m := range messages {
			errs[i] = s.forward(ctx, next, m)
		}
		return errs
	}})
}

// forward takes one message from a handler to its queue.
func (s *scenario) forward(ctx context.Context, next queue.Queues, m queue.Outgoing) error {
	provider, isRequest := strings.CutPrefix(m.Queue, providerQueue)
	if s.crashing() {
		return errCrashed
	}
	if m.Queue == replyQueue {
		s.printReply(m.Body)
		return nil
	}
	if !isRequest || queue.IsFIFO(m.Queue) {
		return next.Send(ctx, m)[0]
	}
	if err := s.reach("send"); err != nil {
		return err
	}
	switch s.trouble {
	case "send-fails":
		return errors.New("the queue is down")
	case "send-refused":
		return fmt.Errorf("access denied: %w", queue.ErrRefused)
	}
	if err := next.Send(ctx, m)[0]; err != nil {
		return err
	}
	s.receive(provider, m.Body)
	if s.trouble == "send-unconfirmed" {
		return errors.New("the connection was lost")
	}
	return s.reach("sent")
}
