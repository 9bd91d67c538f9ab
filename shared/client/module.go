package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/parameter"
	"github.com/cairn/cairn/shared/internal/lang/validate"
)

// Module returns a registered module whole, or nil if there is none, as [ReadOptions.Modules] wants.
// To show one use [Client.Registration], which hides the defaults that are secrets.
func (c *Client) Module(ctx context.Context, name string) (*api.Module, error) {
	m, err := c.store.Registered(ctx)(name)
	return m, c.explain(named(api.KindModule, name), err)
}

// InputSchema returns the JSON Schema of a module's inputs, which is that of a file of values.
func InputSchema(m *api.Module) api.Object { return parameter.JSONSchema(m) }

// release is a registered module with those that it uses by name, and the version of each.
type release struct {
	modules  map[string]*api.Module
	versions map[string]string
}

// currentRelease is empty if no such module is registered.
func (c *Client) currentRelease(ctx context.Context, module string) (release, error) {
	linked, err := graph.WithModules(&api.Run{Module: module}, c.store.Registered(ctx))
	r := release{modules: linked.Modules, versions: lists.MapValues(linked.Modules, graph.Version)}
	return r, c.explain(named(api.KindModule, module), err)
}

func (r release) outdates(run api.RunStatus) bool {
	for name, version := range r.versions {
		if run.Modules[name] != version {
			return true
		}
	}
	return false
}

// Upgrade is the runs that are behind a registered module, as they were when it was prepared.
type Upgrade struct {
	Module string `json:"module"`
	// Plans has one for each outdated run, in name order. One that has Refusals will stop the upgrade.
	Plans []api.Plan `json:"plans"`

	steps []upgradeStep
}

type upgradeStep struct {
	before api.RunStatus
	doc    api.Document
	// refusal is why it cannot be applied.
	refusal error
}

// PrepareUpgrade plans each outdated run of a module that has the labels, with the
// run's own inputs and the module as it is registered now. It changes nothing.
func (c *Client) PrepareUpgrade(ctx context.Context, module string, labels map[string]string) (*Upgrade, error) {
	if _, err := c.Registration(ctx, api.KindModule, module); err != nil {
		return nil, err
	}
	current, err := c.currentRelease(ctx, module)
	if err != nil {
		return nil, err
	}
	u := &Upgrade{Module: module}
	for run, err := range c.List(ctx, Filter{Module: module, Labels: labels}) {
		if err != nil {
			return nil, err
		}
		if current.outdates(run) && !leaving(run) {
			u.steps = append(u.steps, upgradeStep{before: run})
		}
	}
	u.Plans = make([]api.Plan, len(u.steps))
	err = cmp.Or(c.env.Try(len(u.steps), func(i int) (err error) {
		u.Plans[i], err = c.planUpgrade(ctx, &u.steps[i], current)
		return err
	})...)
	if err != nil {
		return nil, err
	}
	return u, nil
}

// leaving reports whether a run was asked to go, which an apply would undo.
func leaving(run api.RunStatus) bool {
	return slices.Contains([]api.Phase{api.PhaseDeleting, api.PhaseDeleteFailed, api.PhaseDeleted}, run.Phase)
}

func (c *Client) planUpgrade(ctx context.Context, step *upgradeStep, current release) (api.Plan, error) {
	name := named(api.KindRun, step.before.Name)
	source, err := c.inspect.Source(ctx, step.before.Name)
	if err != nil {
		return api.Plan{}, c.explain(name, err)
	}
	if source.Modules == nil {
		return api.Plan{}, fmt.Errorf("%s has changed meanwhile: upgrade again", name)
	}
	maps.Copy(source.Modules, current.modules)
	step.doc.Run, _ = graph.WithModules(source, nil) // only a lookup can fail
	plan := api.Plan{Name: source.Name, Generation: step.before.Generation + 1, Changes: []api.Change{}}
	if _, err := validate.Run(step.doc.Run); err != nil {
		plan.Refusals = []string{err.Error()}
	} else {
		plans, err := c.Plan(ctx, []api.Document{step.doc})
		if err != nil {
			return api.Plan{}, err
		}
		plan = plans[0]
	}
	if len(plan.Refusals) > 0 {
		step.refusal = fmt.Errorf("%s would be rejected: %s", name, plan.Refusals[0])
	}
	return plan, nil
}

// Upgrade applies the runs of u in order, batch at a time, and waits for each batch
// whatever opts.NoWait says. It stops with an error unless all of a batch come to be
// READY, and before a run that someone has applied or deleted since u was prepared.
// Preparing it again then goes on from there.
func (c *Client) Upgrade(ctx context.Context, u *Upgrade, batch int, opts Options) ([]Outcome, error) {
	opts.NoWait = false
	var all []Outcome
	for steps := range slices.Chunk(u.steps, max(1, batch)) {
		outcomes, err := c.upgradeBatch(ctx, steps, opts)
		all = append(all, outcomes...)
		if err != nil {
			return all, fmt.Errorf("the upgrade stopped, with %d of %d runs not started: %w", len(u.steps)-len(all), len(u.steps), err)
		}
	}
	return all, nil
}

func (c *Client) upgradeBatch(ctx context.Context, steps []upgradeStep, opts Options) ([]Outcome, error) {
	commands := make([]api.ApplyCommand, len(steps))
	for i, step := range steps {
		if step.refusal != nil {
			return nil, step.refusal
		}
		now, err := c.Summary(ctx, step.before.Name)
		if err != nil {
			return nil, err
		}
		if now.ID != step.before.ID || now.Generation != step.before.Generation || leaving(now) {
			return nil, fmt.Errorf("%s has changed since it was planned", named(api.KindRun, now.Name))
		}
		commands[i] = api.ApplyCommand{Document: step.doc, IfGeneration: &step.before.Generation, IfRunID: step.before.ID}
	}
	outcomes, err := c.ApplyEach(ctx, commands, opts)
	errs := []error{err}
	for _, o := range outcomes {
		if o.Run != nil && o.Run.Phase.AtRest() && o.Run.Phase != api.PhaseReady {
			errs = append(errs, fmt.Errorf("run %s is %s: %s", o.Name, o.Run.Phase, o.Run.Message))
		}
	}
	return outcomes, errors.Join(errs...)
}
