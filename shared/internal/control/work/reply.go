package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// AnswerAll answers waiting commands with a run's status, and forgets them.
func (b *Base) AnswerAll(ctx context.Context, replies []store.Reply, status api.RunStatus, verdict api.Verdict) error {
	return cmp.Or(b.Env.Try(len(replies), func(i int) error {
		r, status := replies[i], status
		answer := api.CommandFinished{CommandID: r.CommandID, Run: &status, Receipt: verdict, Message: r.Message}
		if err := b.Reply(ctx, r.Queue, answer); err != nil {
			return err
		}
		return b.Store.RemoveReply(ctx, r)
	})...)
}

// Reply sends a command's answer. One that the queue will never take is logged and dropped.
func (b *Base) Reply(ctx context.Context, to string, answer api.CommandFinished) error {
	id := "finished-" + run.Sum([]byte(answer.CommandID))
	event := api.Event{ID: id, Source: message.Source(b.Stack), Type: api.EventCommandFinished, Time: b.Env.Now()}
	body, err := message.Write(event, answer)
	if len(body) > queue.MaxMessageBytes {
		shorten(&answer)
		body, err = message.Write(event, answer)
	}
	if err == nil {
		err = b.Sender.Send(ctx, queue.Outgoing{Queue: to, Body: body, Group: id, DedupID: id})[0]
	}
	if errors.Is(err, queue.ErrRefused) {
		b.Log.WarnContext(ctx, "a command's replyto refused its answer", "messageId", answer.CommandID, "cause", err.Error())
		return nil
	}
	if err != nil {
		return fmt.Errorf("answer command %s: %w", answer.CommandID, err)
	}
	return nil
}

// shorten leaves out of an answer that does not fit in a message all that grows with the run.
func shorten(answer *api.CommandFinished) {
	if answer.Run != nil {
		answer.Run.Resources = nil
		return
	}
	answer.Plan, answer.Basis, answer.Drift = nil, nil, nil
	answer.Message = "the answer is too large for a message: use the command line or the Go client"
}

// NewFinish returns the record of the run's coming to rest, or nil if there is no trigger to hear
// of it. One that is created later would ignore it anyway. It reads the catalog unless it is given one.
func (b *Base) NewFinish(ctx context.Context, h *run.Head, catalog *store.Catalog) (_ *store.Finish, err error) {
	now := run.At(b.Env.Now())
	if catalog == nil {
		catalog, err = b.Store.Catalog(ctx)
	}
	if err != nil || len(catalog.Of(api.KindTrigger)) == 0 {
		return nil, err
	}
	live := *h
	if live.Rollout.Phase.Open() {
		live.Rollout = run.Rollout{} // it would show as PREPARING, which no trigger listens for
	}
	status, err := b.Store.Summary(ctx, live)
	if err != nil {
		return nil, err
	}
	finish := &store.Finish{ID: b.Env.ID(), Time: now, Depth: h.Depth, Run: status, Due: now.Add(b.Timing.CheckInterval())}
	h.Finishes = append(slices.Clip(h.Finishes), finish.ID)
	return finish, nil
}
