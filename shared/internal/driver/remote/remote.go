// Package remote is the queue driver: it sends each operation to its provider's
// queue and leaves the answer to a callback.
package remote

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// Driver sends requests for one stack.
type Driver struct {
	stack  api.Stack
	sender queue.Sender
}

// New returns the driver.
func New(stack api.Stack, sender queue.Sender) *Driver { return &Driver{stack, sender} }

// Dispatch implements driver.Driver.
func (d *Driver) Dispatch(ctx context.Context, requests []driver.Request) []driver.Result {
	results := make([]driver.Result, len(requests))
	replyTo, err := d.sender.URL(ctx, d.stack.Callbacks())
	var messages []queue.Outgoing
	var positions []int
	for i, request := range requests {
		if err != nil {
			results[i].Err = fmt.Errorf("find the callback queue: %w", err)
			continue
		}
		request.ReplyTo = replyTo
		m, err := d.outgoing(request)
		if err != nil {
			results[i].Err = &driver.RefusalError{Reason: api.ReasonDispatchRefused, Err: err}
			continue
		}
		messages, positions = append(messages, m), append(positions, i)
	}
	for j, err := range d.sender.Send(ctx, messages...) {
		if err == nil {
			continue
		}
		i := positions[j]
		err = fmt.Errorf("send to provider %s: %w", requests[i].Provider.Name, err)
		if errors.Is(err, queue.ErrRefused) {
			err = &driver.RefusalError{Reason: api.ReasonDispatchRefused, Err: err}
		}
		results[i].Err = err
	}
	for i, request := range requests {
		// A release is only a courtesy: no answer is awaited, and a refusal changes nothing.
		_, refused := errors.AsType[*driver.RefusalError](results[i].Err)
		if request.Verb == driver.Release && (results[i].Err == nil || refused) {
			results[i] = driver.Result{Answer: driver.Answer{Status: driver.Deleted}}
		}
	}
	return results
}

var eventTypes = map[driver.Verb]api.EventType{
	driver.Apply: api.EventResourceApply, driver.Delete: api.EventResourceDelete,
	driver.Release: api.EventResourceRead, driver.Read: api.EventResourceRead, driver.Plan: api.EventResourcePlan,
}

// write returns the body of a request, less what must go for it to fit. The
// previous spec goes first, so that it never costs a provider its outputs.
func write(event api.Event, whole api.Request) (body string, err error) {
	for _, omit := range []struct{ previous, outputs bool }{{false, false}, {true, false}, {false, true}, {true, true}} {
		r := whole
		if omit.previous && r.PreviousSpec != nil {
			r.PreviousSpec, r.PreviousSpecOmitted = nil, true
		}
		if omit.outputs && r.Outputs != nil {
			r.Outputs, r.OutputsOmitted = nil, true
		}
		body, err = message.Write(event, r)
		if len(body) <= queue.MaxMessageBytes {
			break
		}
	}
	return body, err
}

// outgoing returns a request as its provider receives it.
func (d *Driver) outgoing(r driver.Request) (queue.Outgoing, error) {
	event := api.Event{ID: r.ID, Source: message.Source(d.stack), Type: eventTypes[r.Verb], Subject: r.Run + "/" + r.Name, Time: r.Time}
	if r.Rollout != nil {
		event.Type = api.EventResourcePrepare // it is no operation, and has no verb
	}
	body, err := write(event, r.Request)
	if err != nil {
		return queue.Outgoing{}, fmt.Errorf("write the request: %w", err)
	}
	return queue.Outgoing{
		Queue: d.stack.ProviderQueue(r.Provider), Body: body,
		// A resend is dropped as a duplicate. One that the provider asked for is not.
		Group: r.ResourceID, DedupID: r.ID + "-" + strconv.Itoa(r.Round),
	}, nil
}
