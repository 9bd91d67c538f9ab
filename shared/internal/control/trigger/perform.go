package trigger

import (
	"context"
	"errors"
	"fmt"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// perform carries out an action. Every try sends under the firing's id, so a
// command takes effect once however often it leaves.
func (a *attempt) perform(ctx context.Context, act *action) outcome {
	switch {
	case act.Apply != nil:
		return a.commandSent(a.apply(ctx, act.Apply), "applied run "+act.Apply.Name)
	case act.Delete != nil:
		err := command(ctx, a, a.commandEvent(api.EventDelete), api.DeleteCommand{Name: act.Delete.Name})
		return a.commandSent(err, "deleted run "+act.Delete.Name)
	}
	event := a.occasion.Event
	event.ID, event.Source = a.firing.id(), message.Source(a.Stack)
	body, err := message.Write(event, a.occasion.data)
	switch {
	case err != nil:
		return final(api.ReasonRenderFailed, "did nothing for %s: %v", a.occasion, err)
	case act.Webhook != nil:
		return a.call(ctx, *act.Webhook, body)
	}
	err = a.Sender.Send(ctx, queue.Outgoing{Queue: act.Queue, Body: body, Group: event.Subject, DedupID: event.ID})[0]
	return a.sent(err, "sent to queue "+queue.Name(act.Queue))
}

// sent keeps trying a queue that refuses: someone may yet create it.
func (a *attempt) sent(err error, what string) outcome {
	switch {
	case err == nil:
		return final(api.ReasonDispatched, "%s for %s", what, a.occasion)
	case errors.Is(err, queue.ErrRefused):
		return retryable(api.ReasonDispatchRefused, "%v", err)
	default:
		return retryable(api.ReasonRetrying, "%v", err)
	}
}

func (a *attempt) commandSent(err error, what string) outcome {
	o := a.sent(err, what)
	if err == nil {
		o.Command = a.firing.id()
	}
	return o
}

// commandEvent dates a command at its occasion, so that one which is retried
// does not undo what was asked for since.
func (a *attempt) commandEvent(typ api.EventType) api.Event {
	return api.Event{
		ID: a.firing.id(), Source: message.Source(a.Stack), Type: typ, Time: a.occasion.Time,
		Depth: a.occasion.Depth + 1, Actor: "trigger " + a.entry.Name,
	}
}

// maxInline leaves a message room for its envelope, and for escapes.
const maxInline = queue.MaxMessageBytes / 4

func (a *attempt) apply(ctx context.Context, child *api.Run) error {
	if name := a.receipt.Replaces; name != "" && name != child.Name {
		// That run's apply may still be on its way, so this must be dated after it.
		e := a.commandEvent(api.EventDelete)
		e.ID, e.Time = e.ID+"-replace", a.receipt.Began.Time()
		if err := command(ctx, a, e, api.DeleteCommand{Name: name}); err != nil {
			return err
		}
	}
	doc := api.Document{Run: child}
	data, err := doc.MarshalJSON()
	if err != nil {
		return fmt.Errorf("encode run %s: %w", child.Name, err)
	}
	if len(data) <= maxInline {
		return command(ctx, a, a.commandEvent(api.EventApply), doc)
	}
	staged, err := a.Store.Stage(ctx, data)
	if err != nil {
		return err
	}
	return command(ctx, a, a.commandEvent(api.EventApply), staged)
}

func command[T any](ctx context.Context, a *attempt, e api.Event, data T) error {
	return message.Send(ctx, a.Sender, queue.Outgoing{Queue: a.Stack.Commands()}, e, data)
}
