package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/check"
	"github.com/cairn/cairn/shared/internal/lang/document"
)

// Plan returns what [Client.Apply] would do to each Run among docs, as if the
// other documents were already registered. It changes nothing.
//
// Providers that support plan are asked what they would really do, which takes
// the right to send commands. A change about which one could not be asked, or
// stayed silent for [api.MaxSilence], says so in its NotChecked.
func (c *Client) Plan(ctx context.Context, docs []api.Document) ([]api.Plan, error) {
	return c.plan(ctx, docs, ReviewOptions{})
}

// PlanOffline is [Client.Plan] that asks no provider, and only reads the table.
func (c *Client) PlanOffline(ctx context.Context, docs []api.Document) ([]api.Plan, error) {
	return c.plan(ctx, docs, ReviewOptions{Offline: true})
}

// PlanReplace returns what [Client.Replace] would do. It writes nothing.
func (c *Client) PlanReplace(ctx context.Context, cmd api.ReplaceCommand) (api.Plan, error) {
	plan, err := c.inspect.PlanReplace(ctx, cmd)
	return plan, c.explain("plan "+named(api.KindRun, cmd.Name), err)
}

func (c *Client) plan(ctx context.Context, docs []api.Document, opts ReviewOptions) ([]api.Plan, error) {
	if err := c.validate(docs); err != nil {
		return nil, err
	}
	registrations, runs := split(docs, isRun)
	plans, _, err := c.planRuns(ctx, runs, registrations, opts)
	return plans, err
}

// planRuns returns the plan of each run, and its basis.
func (c *Client) planRuns(ctx context.Context, runs, registrations []api.Document, opts ReviewOptions) ([]api.Plan, []api.PlanBasis, error) {
	plans, bases := make([]api.Plan, len(runs)), make([]api.PlanBasis, len(runs))
	err := cmp.Or(c.env.Try(len(runs), func(i int) error {
		draft, err := c.inspect.Draft(ctx, runs[i].Run, registrations...)
		if problems, ok := errors.AsType[document.Problems](err); ok {
			return fmt.Errorf("%s: %w", named(api.KindRun, runs[i].Name()), invalid(problems))
		}
		if err != nil {
			return c.explain("plan "+named(api.KindRun, runs[i].Name()), err)
		}
		if opts.Offline {
			plans[i] = check.NewDraft(draft).Unchecked("the plan is offline")
		} else {
			plans[i] = c.askProviders(ctx, check.NewDraft(draft), api.PlanCommand{Documents: append(slices.Clip(registrations), runs[i])})
		}
		bases[i] = draft.Basis
		bases[i].Shown = *plans[i].Destruction()
		return ctx.Err()
	})...)
	if err != nil {
		return nil, nil, err
	}
	return plans, bases, nil
}

func (c *Client) askProviders(ctx context.Context, draft check.Draft, planned api.PlanCommand) api.Plan {
	if !draft.Askable() {
		return draft.Unchecked("")
	}
	cmd, err := c.documentCommand(ctx, api.Event{Type: api.EventPlan}, api.KindRun, draft.Plan.Name, planned)
	var answers *check.Check
	if err == nil {
		answers, err = c.check(ctx, cmd)
	}
	switch {
	case errors.Is(err, ErrNoPermission):
		return draft.Unchecked("asking its provider takes the right to send commands")
	case err != nil:
		return draft.Unchecked("its provider could not be asked: " + err.Error())
	}
	return draft.Checked(answers)
}

// Drift has each resource of a run compared with its spec now, and waits for
// the answers. What is found is dealt with as the resource's onDrift says.
func (c *Client) Drift(ctx context.Context, cmd api.DriftCommand) (api.Drift, error) {
	if _, err := c.Summary(ctx, cmd.Name); err != nil {
		return api.Drift{}, err
	}
	command, err := newCommand(c, api.Event{Type: api.EventDrift}, api.KindRun, cmd.Name, cmd)
	if err != nil {
		return api.Drift{}, err
	}
	answers, err := c.check(ctx, command)
	if err != nil {
		return api.Drift{}, err
	}
	return answers.Drift(), nil
}

// check sends a command that asks providers, and waits for as long as any answer may come.
func (c *Client) check(ctx context.Context, cmd command) (*check.Check, error) {
	handled, cancel := context.WithTimeout(ctx, api.MaxSilence)
	defer cancel()
	_, err := c.submit(handled, []command{cmd}, Options{})
	if err != nil && handled.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("the stack has not handled command %s in %s", cmd.CommandID, api.Duration(api.MaxSilence))
	}
	// The time is counted here, since this machine's clock may not be the stack's.
	for start, failures := c.env.Now(), 0; err == nil; {
		asked := c.env.Now()
		answers, readErr := check.Read(ctx, c.table, cmd.CommandID)
		if readErr == nil && answers.Waiting(asked.Sub(start)) == 0 {
			return answers, nil
		}
		failures++
		if readErr == nil {
			failures = 0
		}
		if failures == maxFailedReads {
			return nil, c.explain(named(cmd.Kind, cmd.Name), readErr)
		}
		err = c.pause(ctx, start, asked)
	}
	return nil, err
}
