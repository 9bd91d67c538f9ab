package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/validate"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// eventSource tells this client's commands from those of its first release,
// which could not send an empty list of resources.
const eventSource = "cairn/client/v2"

// Options says how to wait for a command.
type Options struct {
	// NoWait returns without waiting for the run. It still gives the stack two
	// seconds to leave a receipt, so that a rejection is heard of and the next
	// look finds the command's effect.
	NoWait bool
	// Progress, if set, is called as an outcome fills: when the command is sent,
	// when its receipt comes, and each time its run is read. Calls never overlap.
	Progress func(Outcome)
	// CommandID, if set, is the command's id in place of a random one. The stack acts once
	// on an id, so the same call can be repeated safely. Apply adds each document's kind and name to it.
	CommandID string
	// IfGeneration has Apply rejected with [ErrStale] unless each Run, or each document if there
	// is no Run, is at this generation. Zero says that it must not exist.
	IfGeneration *int64
	// Message is kept with the generation that an apply, a replace or a rollback begins.
	Message string
}

// commandID returns the id of the command for one of several documents, or "" for a random one.
func (o Options) commandID(doc api.Document) string {
	if o.CommandID == "" {
		return ""
	}
	return fmt.Sprintf("%s-%s-%s", o.CommandID, doc.Kind(), doc.Name())
}

// Outcome is how far a command has got. A run that failed is an outcome and not
// an error: look at its phase.
type Outcome struct {
	Kind      api.Kind `json:"kind"`
	Name      string   `json:"name"`
	CommandID string   `json:"commandId,omitempty"`
	// Receipt is nil until the stack has handled the command.
	Receipt *api.Receipt `json:"receipt,omitempty"`
	// Run is the run when it was last read. It is nil for the other kinds.
	Run *api.RunStatus `json:"run,omitempty"`
}

// Apply sends documents and waits until their runs are at rest, or ctx ends,
// which stops the waiting and not the runs.
//
// Nothing is sent unless all are valid, and no Run until every other document
// has been accepted, so that none escapes a Policy that comes with it. There is
// an outcome for each command sent, also beside an error: [*InvalidError],
// [*RejectedError], [*AbortedError] or [ErrSuperseded], joined if there are several.
func (c *Client) Apply(ctx context.Context, docs []api.Document, opts Options) ([]Outcome, error) {
	anyRun := slices.ContainsFunc(docs, isRun)
	commands := make([]api.ApplyCommand, len(docs))
	for i, doc := range docs {
		commands[i].Document = doc
		if doc.Run != nil || !anyRun {
			commands[i].IfGeneration = opts.IfGeneration
		}
	}
	return c.ApplyEach(ctx, commands, opts)
}

// ApplyEach is [Client.Apply] with each document's own conditions in place of opts.IfGeneration.
func (c *Client) ApplyEach(ctx context.Context, commands []api.ApplyCommand, opts Options) ([]Outcome, error) {
	if err := c.validate(documents(commands)); err != nil {
		return nil, err
	}
	registrations, runs := split(commands, func(cmd api.ApplyCommand) bool { return isRun(cmd.Document) })
	if len(registrations) > 0 {
		if err := c.checkGenerations(ctx, runs); err != nil {
			return nil, err
		}
	}
	first := opts
	first.NoWait = opts.NoWait && len(runs) == 0
	outcomes, err := c.applyAll(ctx, registrations, first)
	if err != nil {
		return outcomes, err
	}
	more, err := c.applyAll(ctx, runs, opts)
	return append(outcomes, more...), err
}

func (c *Client) validate(docs []api.Document) error {
	for _, doc := range docs {
		if _, err := validate.Document(doc, c.stack); err != nil {
			return fmt.Errorf("%s: %w", named(doc.Kind(), doc.Name()), invalid(err))
		}
	}
	return nil
}

func isRun(doc api.Document) bool { return doc.Run != nil }

// split parts documents, or the commands that carry them.
func split[T any](all []T, isRun func(T) bool) (registrations, runs []T) {
	return slices.DeleteFunc(slices.Clone(all), isRun), lists.Filter(all, isRun)
}

func (c *Client) applyAll(ctx context.Context, applies []api.ApplyCommand, opts Options) ([]Outcome, error) {
	commands := make([]command, len(applies))
	for i, apply := range applies {
		doc := apply.Document
		var data any = doc // which every release of the stack reads
		if apply.Conditional() {
			data = apply
		}
		cmd, err := c.documentCommand(ctx, api.Event{ID: opts.commandID(doc), Type: api.EventApply, Message: opts.Message}, doc.Kind(), doc.Name(), data)
		if err != nil {
			return nil, err
		}
		commands[i] = cmd
	}
	return c.submit(ctx, commands, opts)
}

// documentCommand carries documents, or stages them in the table if they do not fit.
func (c *Client) documentCommand(ctx context.Context, event api.Event, kind api.Kind, name string, documents any) (command, error) {
	cmd, err := newCommand(c, event, kind, name, documents)
	// Half of SQS's limit leaves a dead letter room for its cause.
	if err != nil || len(cmd.body) <= queue.MaxMessageBytes/2 {
		return cmd, err
	}
	data, err := api.Marshal(documents)
	if err != nil {
		return command{}, fmt.Errorf("encode %s: %w", named(kind, name), err)
	}
	staged, err := c.store.Stage(ctx, data)
	if err != nil {
		return command{}, c.explain("stage "+named(kind, name), err)
	}
	return newCommand(c, event, kind, name, staged)
}

// Delete tears a run down and waits as [Client.Apply] does, or removes a registration.
func (c *Client) Delete(ctx context.Context, cmd api.DeleteCommand, opts Options) (Outcome, error) {
	return act(ctx, c, api.EventDelete, cmp.Or(cmd.Kind, api.KindRun), cmd.Name, cmd, opts)
}

// Retry resumes a failed or cancelled run, or a failed delete, and waits as [Client.Apply] does.
func (c *Client) Retry(ctx context.Context, cmd api.RetryCommand, opts Options) (Outcome, error) {
	return act(ctx, c, api.EventRetry, api.KindRun, cmd.Name, cmd, opts)
}

// Cancel starts nothing more in a run, and waits for what is in flight to end.
func (c *Client) Cancel(ctx context.Context, cmd api.CancelCommand, opts Options) (Outcome, error) {
	return act(ctx, c, api.EventCancel, api.KindRun, cmd.Name, cmd, opts)
}

// Abandon forgets one resource without deleting it, and waits as [Client.Apply] does.
func (c *Client) Abandon(ctx context.Context, cmd api.AbandonCommand, opts Options) (Outcome, error) {
	return act(ctx, c, api.EventAbandon, api.KindRun, cmd.Name, cmd, opts)
}

// Replace makes resources anew as a new generation, and waits as [Client.Apply] does.
func (c *Client) Replace(ctx context.Context, cmd api.ReplaceCommand, opts Options) (Outcome, error) {
	return act(ctx, c, api.EventReplace, api.KindRun, cmd.Name, cmd, opts)
}

// command is one that is ready to send.
type command struct {
	Outcome
	body string
}

// newCommand encodes a command. event has its type, and may have its id and its message.
func newCommand[T any](c *Client, event api.Event, kind api.Kind, name string, data T) (command, error) {
	if err := validate.Note(event.Message); err != nil {
		return command{}, invalid(err)
	}
	event.ID, event.Source, event.Subject, event.Actor = cmp.Or(event.ID, c.env.ID()), eventSource, name, c.actor
	// The stack orders commands by this time, so it keeps its nanoseconds.
	event.Time = c.env.Now().UTC()
	body, err := message.Write(event, data)
	if err != nil {
		return command{}, fmt.Errorf("encode %s of %s: %w", event.Type, named(kind, name), err)
	}
	return command{Outcome: Outcome{Kind: kind, Name: name, CommandID: event.ID}, body: body}, nil
}

// act sends one command and waits for it.
func act[T any](ctx context.Context, c *Client, typ api.EventType, kind api.Kind, name string, data T, opts Options) (Outcome, error) {
	cmd, err := newCommand(c, api.Event{ID: opts.CommandID, Type: typ, Message: opts.Message}, kind, name, data)
	if err != nil {
		return Outcome{}, err
	}
	outcomes, err := c.submit(ctx, []command{cmd}, opts)
	if len(outcomes) == 0 {
		return Outcome{}, err
	}
	return outcomes[0], err
}

// submit sends commands, and follows those that left even if others did not.
func (c *Client) submit(ctx context.Context, commands []command, opts Options) ([]Outcome, error) {
	if len(commands) == 0 {
		return nil, nil
	}
	messages := lists.Map(commands, func(cmd command) queue.Outgoing { return queue.Outgoing{Queue: c.stack.Commands(), Body: cmd.body} })
	var sent []Outcome
	var errs []error
	for i, err := range c.queues.Send(ctx, messages...) {
		if err == nil {
			sent = append(sent, commands[i].Outcome)
		}
		errs = append(errs, c.explain("send the command for "+named(commands[i].Kind, commands[i].Name), err))
	}
	outcomes, err := c.follow(ctx, sent, opts)
	return outcomes, joinDistinct(append(errs, err))
}

// joinDistinct joins errors, saying once what many of them say.
func joinDistinct(errs []error) error {
	return errors.Join(lists.UniqueBy(errs, func(err error) string { return fmt.Sprint(err) })...)
}
