package client

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/inspect"
)

// Get returns a run with its resources. A deleted run stays readable for 30 days.
func (c *Client) Get(ctx context.Context, name string) (api.RunStatus, error) {
	run, err := c.inspect.Run(ctx, name)
	return run, c.explain(named(api.KindRun, name), err)
}

// Summary is [Client.Get] without the resources. It is one read, however large the run.
func (c *Client) Summary(ctx context.Context, name string) (api.RunStatus, error) {
	run, err := c.inspect.Summary(ctx, name)
	return run, c.explain(named(api.KindRun, name), err)
}

// Resource returns the spec and the drift of one of the resources that [Client.Get] lists. It reads as much as that does.
func (c *Client) Resource(ctx context.Context, run string, r api.ResourceStatus) (api.ResourceDetail, error) {
	detail, err := c.inspect.Resource(ctx, run, r)
	return detail, c.explain(fmt.Sprintf("resource %q of %s", r.Name, named(api.KindRun, run)), err)
}

// Filter selects runs. The zero Filter selects all that are not deleted.
type Filter struct {
	// Phases, if any, are the only phases wanted.
	Phases []api.Phase
	// Labels must all be on the run, with these values.
	Labels map[string]string
	// Deleted keeps deleted runs in, as naming their phase does.
	Deleted bool
	// Module keeps the runs that use the module of that name, each with Outdated set.
	Module string
	// NoOutputs leaves the runs' outputs out, which saves a request for each run whose outputs are large.
	NoOutputs bool
}

func (f Filter) matches(run api.RunStatus) bool {
	labelled := api.RunSelector{Labels: f.Labels}
	if !labelled.Picks(run.Name, run.Labels) || (f.Module != "" && run.Modules[f.Module] == "") {
		return false
	}
	if len(f.Phases) > 0 {
		return slices.Contains(f.Phases, run.Phase)
	}
	return f.Deleted || run.Phase != api.PhaseDeleted
}

// List yields runs by name, without their resources, reading a page at a time.
// It ends after the first error.
func (c *Client) List(ctx context.Context, filter Filter) iter.Seq2[api.RunStatus, error] {
	return func(yield func(api.RunStatus, error) bool) {
		current, err := c.currentRelease(ctx, filter.Module)
		if err != nil {
			yield(api.RunStatus{}, err)
			return
		}
		list := c.inspect.Runs
		if filter.NoOutputs {
			list = c.inspect.RunsWithoutOutputs
		}
		for run, err := range list(ctx) {
			if err != nil {
				yield(api.RunStatus{}, c.explain("list runs", err))
				return
			}
			if filter.Module != "" {
				run.Outdated = new(current.outdates(run))
			}
			if filter.matches(run) && !yield(run, nil) {
				return
			}
		}
	}
}

// History returns the transitions of a run and its resources, oldest first.
func (c *Client) History(ctx context.Context, name string) ([]api.Transition, error) {
	history, err := c.inspect.History(ctx, name)
	return history, c.explain(named(api.KindRun, name), err)
}

// Readers returns the names of the runs that read a run's outputs with run.read.
// Once that run is deleted they wait for it, and fail at their timeout.
func (c *Client) Readers(ctx context.Context, name string) ([]string, error) {
	readers, err := c.inspect.Readers(ctx, name)
	return readers, c.explain("readers of "+named(api.KindRun, name), err)
}

// Receipt returns what became of a command. One that is not handled yet is [ErrNotFound].
func (c *Client) Receipt(ctx context.Context, commandID string) (api.Receipt, error) {
	receipt, err := c.inspect.Receipt(ctx, commandID)
	return receipt, c.explain(fmt.Sprintf("receipt %q", commandID), err)
}

// Registrations returns the stack's Providers, Policies, Triggers or Modules, by name.
// A Trigger comes with its status.
func (c *Client) Registrations(ctx context.Context, kind api.Kind) ([]api.Registration, error) {
	all, err := c.inspect.Registrations(ctx, kind)
	if err == nil {
		err = c.triggers.Describe(ctx, all)
	}
	return all, c.explain(fmt.Sprintf("list kind %s", kind), err)
}

// Registration returns one Provider, Policy, Trigger or Module.
func (c *Client) Registration(ctx context.Context, kind api.Kind, name string) (api.Registration, error) {
	if kind == api.KindModule {
		module, err := c.inspect.Module(ctx, name)
		return module, c.explain(named(kind, name), err)
	}
	all, err := c.Registrations(ctx, kind)
	if err != nil {
		return api.Registration{}, err
	}
	if i := slices.IndexFunc(all, func(r api.Registration) bool { return r.Name == name }); i >= 0 {
		return all[i], nil
	}
	return api.Registration{}, c.explain(named(kind, name), inspect.ErrNotFound)
}
