// Package inspect reads a stack's state as users see it. It never writes.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/rollout"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/ambient"
	"github.com/cairn/cairn/shared/internal/sys/retry"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// ErrNotFound says that there is no such run or receipt.
var ErrNotFound = errors.New("not found")

// Inspector reads one stack's table.
type Inspector struct {
	store    *store.Store
	rollouts *rollout.Ledger
	env      ambient.Env
}

// New returns an inspector of t.
func New(t table.Table, env ambient.Env) *Inspector {
	t = table.ReadOnly{Table: t}
	runs := store.New(t, env)
	return &Inspector{store: runs, rollouts: rollout.NewLedger(t, runs, env), env: env}
}

// ReadInBulk is [store.Store.ReadInBulk].
func (i *Inspector) ReadInBulk() { i.store.ReadInBulk() }

// consistently calls read until nothing has been replaced under it.
func consistently[T any](ctx context.Context, read func() (T, error)) (T, error) {
	return retry.AtOnce(ctx, 10, retry.Is(store.ErrMoved), read)
}

func (i *Inspector) load(ctx context.Context, want store.Want) (store.View, error) {
	if want.Run == "" {
		return store.View{}, fmt.Errorf("a run without a name: %w", ErrNotFound)
	}
	v, err := i.store.Load(ctx, want)
	if err == nil && v.Head.ID == "" {
		err = fmt.Errorf("run %s: %w", want.Run, ErrNotFound)
	}
	return v, err
}

// readRun consistently loads a run, which may be a deleted one, and passes it to read.
func readRun[T any](ctx context.Context, i *Inspector, want store.Want, read func(store.View) (T, error)) (T, error) {
	return consistently(ctx, func() (none T, err error) {
		v, err := i.load(ctx, want)
		if err != nil {
			return none, err
		}
		return read(v)
	})
}

// readExisting is readRun for which a deleted run is not found.
func readExisting[T any](ctx context.Context, i *Inspector, want store.Want, read func(store.View) (T, error)) (T, error) {
	return readRun(ctx, i, want, func(v store.View) (none T, err error) {
		if !v.Head.Exists() {
			return none, fmt.Errorf("run %s: %w", want.Run, ErrNotFound)
		}
		return read(v)
	})
}

func (i *Inspector) inventory(ctx context.Context, v store.View) (*run.Inventory, error) {
	f, err := i.store.Context(ctx, v.Head, v.Catalog)
	if err != nil {
		return nil, err
	}
	return i.store.Inventory(ctx, &f)
}

// Run returns a run with its resources.
func (i *Inspector) Run(ctx context.Context, name string) (api.RunStatus, error) {
	return readRun(ctx, i, store.Want{Run: name, Catalog: true}, func(v store.View) (api.RunStatus, error) {
		inventory, err := i.inventory(ctx, v)
		if err != nil {
			return api.RunStatus{}, err
		}
		status, err := i.store.Status(ctx, inventory)
		if err == nil {
			err = i.explainRollout(ctx, inventory.Context, &status)
		}
		return status, err
	})
}

// Summary returns a run without its resources, for the price of one read.
func (i *Inspector) Summary(ctx context.Context, name string) (api.RunStatus, error) {
	return readRun(ctx, i, store.Want{Run: name}, func(v store.View) (api.RunStatus, error) {
		return i.store.Summary(ctx, v.Head)
	})
}

// Runs returns the summary of every run, deleted ones included, by name. It
// ends after an error.
func (i *Inspector) Runs(ctx context.Context) iter.Seq2[api.RunStatus, error] {
	return i.runs(ctx, i.store.Summary)
}

// RunsWithoutOutputs is Runs for the price of the heads alone.
func (i *Inspector) RunsWithoutOutputs(ctx context.Context) iter.Seq2[api.RunStatus, error] {
	return i.runs(ctx, func(_ context.Context, head run.Head) (api.RunStatus, error) {
		head.Outputs = run.Blob{}
		return head.Summary(), nil
	})
}

func (i *Inspector) runs(ctx context.Context, summarize func(context.Context, run.Head) (api.RunStatus, error)) iter.Seq2[api.RunStatus, error] {
	return func(yield func(api.RunStatus, error) bool) {
		for head, err := range i.store.Heads(ctx) {
			if err == nil && head.ID == "" {
				continue
			}
			var status api.RunStatus
			if err == nil {
				status, err = summarize(ctx, head)
			}
			if errors.Is(err, store.ErrMoved) {
				status, err = i.Summary(ctx, head.Name)
			}
			if !yield(status, err) || err != nil {
				return
			}
		}
	}
}

// History returns every transition of a run and its resources, oldest first.
func (i *Inspector) History(ctx context.Context, name string) ([]api.Transition, error) {
	v, err := i.load(ctx, store.Want{Run: name})
	if err != nil {
		return nil, err
	}
	return i.store.History(ctx, &v.Head)
}

// Receipt returns a command's receipt. Once there is one, the run shows the command's effect.
func (i *Inspector) Receipt(ctx context.Context, id string) (api.Receipt, error) {
	receipt, found, err := i.store.Receipt(ctx, id)
	if err == nil && !found {
		err = fmt.Errorf("receipt %s: %w", id, ErrNotFound)
	}
	return receipt, err
}

// Registrations returns the Providers, the Policies, the Triggers or the Modules, by name.
func (i *Inspector) Registrations(ctx context.Context, kind api.Kind) ([]api.Registration, error) {
	if kind == api.KindModule {
		return i.modules(ctx)
	}
	catalog, err := i.store.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	return lists.Map(catalog.Of(kind), registration), nil
}
