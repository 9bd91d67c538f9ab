package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/core/run"
)

// ReviewOptions says how a plan is made.
type ReviewOptions struct {
	// Offline asks no provider, as in [Client.PlanOffline].
	Offline bool
}

// Review is [Client.Plan] with the edits of the documents that are not Runs, and with what
// [Client.ApplyPlan] needs to apply exactly that. The result can be stored as JSON. Only its
// Plans are free of secrets.
func (c *Client) Review(ctx context.Context, docs []api.Document, opts ReviewOptions) (api.SavedPlan, error) {
	saved, err := c.review(ctx, docs, opts)
	if err != nil {
		return api.SavedPlan{}, err
	}
	// They are read after their bases, so an entry that changes in between makes the plan stale.
	docs = documents(saved.Commands)
	edits, err := c.inspect.Edits(ctx, docs)
	if err != nil {
		return api.SavedPlan{}, c.explain("plan the edits", err)
	}
	refused, err := c.inspect.RefusedEdits(ctx, docs...)
	if err != nil || len(edits)+len(refused) == 0 {
		return saved, c.explain("plan the edits", err)
	}
	if len(saved.Plans) == 0 {
		saved.Plans = []api.Plan{{Changes: []api.Change{}}}
	}
	first := &saved.Plans[0]
	first.Edits, first.Refusals = edits, append(refused, first.Refusals...)
	return saved, nil
}

func (c *Client) review(ctx context.Context, docs []api.Document, opts ReviewOptions) (api.SavedPlan, error) {
	docs, err := c.asReceived(docs)
	if err != nil {
		return api.SavedPlan{}, err
	}
	registrations, runs := split(docs, isRun)
	saved := api.SavedPlan{Version: api.SavedPlanVersion, Stack: c.stack}
	for _, doc := range registrations {
		basis, err := c.inspect.Standing(ctx, doc)
		if err != nil {
			return api.SavedPlan{}, c.explain("plan "+named(doc.Kind(), doc.Name()), err)
		}
		saved.Commands = append(saved.Commands, api.ApplyCommand{Document: doc, Plan: &basis})
	}
	plans, bases, err := c.planRuns(ctx, runs, registrations, opts)
	if err != nil {
		return api.SavedPlan{}, err
	}
	for i, doc := range runs {
		saved.Commands = append(saved.Commands, api.ApplyCommand{Document: doc, Plan: &bases[i]})
	}
	saved.Plans = plans
	return saved, nil
}

// ApplyPlan applies a plan as [Client.Apply] does, or fails with [ErrStale] and what has moved.
// Nothing is deleted or replaced that the plan does not show.
//
// It plans once more, asking providers unless opts.NoWait is set, and sends nothing unless
// all of the plan holds. The stack then checks each document in the write that applies it.
func (c *Client) ApplyPlan(ctx context.Context, saved api.SavedPlan, opts Options) ([]Outcome, error) {
	switch {
	case saved.Version != api.SavedPlanVersion:
		return nil, fmt.Errorf("the plan has version %d, and this release applies version %d: plan again", saved.Version, api.SavedPlanVersion)
	case saved.Stack != c.stack:
		return nil, fmt.Errorf("the plan was made for stack %s, and this is stack %s", saved.Stack, c.stack)
	case slices.ContainsFunc(saved.Commands, func(cmd api.ApplyCommand) bool { return cmd.Plan == nil }):
		return nil, errors.New("the plan is damaged: it has a document that was not planned")
	}
	for _, plan := range saved.Plans {
		if len(plan.Refusals) > 0 {
			return nil, fmt.Errorf("the plan says that its apply would be rejected: %s", plan.Refusals[0])
		}
	}
	now, err := c.review(ctx, documents(saved.Commands), ReviewOptions{Offline: opts.NoWait})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(lists.Map(saved.Commands, func(then api.ApplyCommand) error { return c.stale(ctx, then, now) })...); err != nil {
		return nil, err
	}
	return c.ApplyEach(ctx, saved.Commands, opts)
}

// stale returns an error unless a new plan bears out one command of a saved one.
func (c *Client) stale(ctx context.Context, then api.ApplyCommand, now api.SavedPlan) error {
	doc := then.Document
	i := slices.IndexFunc(now.Commands, func(cmd api.ApplyCommand) bool {
		return cmd.Document.Kind() == doc.Kind() && cmd.Document.Name() == doc.Name()
	})
	refused, err := c.inspect.RefusedEdits(ctx, doc)
	if err != nil {
		return c.explain("plan "+named(doc.Kind(), doc.Name()), err)
	}
	moved := slices.Concat(refused, run.Moved(*then.Plan, *now.Commands[i].Plan))
	for _, plan := range now.Plans {
		if doc.Run == nil || plan.Name != doc.Name() {
			continue
		}
		if len(moved) == 0 {
			moved = run.Unshown(then.Plan.Shown, plan)
		}
		moved = slices.Concat(plan.Refusals, moved)
	}
	if result, isStale := run.Stale(strings.ToLower(string(doc.Kind()))+" "+doc.Name(), moved); isStale {
		return foreseen(doc, result)
	}
	return nil
}

// foreseen is the rejection of an apply that is therefore not sent. Its receipt has no command id.
func foreseen(doc api.Document, result run.CommandResult) error {
	return &RejectedError{Receipt: api.Receipt{
		Type: api.EventApply, Kind: doc.Kind(), Name: doc.Name(), Status: result.Verdict, Reason: result.Reason, Message: result.Message,
	}}
}

// checkGenerations spares the catalog an edit that was meant to go with a run that has moved on.
func (c *Client) checkGenerations(ctx context.Context, runs []api.ApplyCommand) error {
	for _, cmd := range runs {
		cmd.Plan = nil
		if !cmd.Conditional() {
			continue
		}
		now, err := c.inspect.Standing(ctx, cmd.Document)
		if err != nil {
			return c.explain(named(api.KindRun, cmd.Document.Name()), err)
		}
		if result, unmet := run.Unmet(cmd, api.KindRun, cmd.Document.Name(), now); unmet {
			return foreseen(cmd.Document, result)
		}
	}
	return nil
}

func documents(commands []api.ApplyCommand) []api.Document {
	return lists.Map(commands, func(cmd api.ApplyCommand) api.Document { return cmd.Document })
}

// asReceived checks documents, and returns them as the stack will read them, so that both take the same digests.
func (c *Client) asReceived(docs []api.Document) ([]api.Document, error) {
	if err := c.validate(docs); err != nil {
		return nil, err
	}
	received := make([]api.Document, len(docs))
	for i, doc := range docs {
		data, err := doc.MarshalJSON()
		if err == nil {
			err = received[i].UnmarshalJSON(data)
		}
		if err != nil {
			return nil, fmt.Errorf("encode %s: %w", named(doc.Kind(), doc.Name()), err)
		}
	}
	return received, nil
}
