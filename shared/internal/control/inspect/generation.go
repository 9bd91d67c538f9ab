package inspect

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/keep"
)

// Generations returns those that are kept of a run, oldest first.
func (i *Inspector) Generations(ctx context.Context, name string) ([]api.Generation, error) {
	v, err := i.load(ctx, store.Want{Run: name})
	if err != nil {
		return nil, err
	}
	all, err := i.store.Generations(ctx, &v.Head)
	if err != nil {
		return nil, err
	}
	shown := lists.Map(all, v.Head.Show)
	if !slices.ContainsFunc(shown, func(g api.Generation) bool { return g.Time.IsZero() }) {
		return shown, nil
	}
	history, err := i.store.History(ctx, &v.Head)
	for n, g := range shown {
		if g.Time.IsZero() {
			shown[n].Time = v.Head.Created.Time()
			recall(&shown[n], history)
		}
	}
	return shown, err
}

// recall takes from a run's history when a generation began and who asked for it, for one that has no note.
func recall(g *api.Generation, history []api.Transition) {
	i := slices.IndexFunc(history, func(t api.Transition) bool {
		return t.Resource == "" && t.Generation == g.Generation && strings.HasPrefix(t.Cause, "cairn.")
	})
	if i >= 0 {
		_, g.Actor, _ = strings.Cut(history[i].Cause, " by ")
		g.Time, g.Sender, g.Redriven = history[i].Time, history[i].Sender, history[i].Redriven
	}
}

// sources is the documents of some generations, secrets and all.
type sources struct {
	numbers   []int64
	documents []*api.Run
	// known has those documents, the current one and the latest: to mark a value as sensitive hides it in the past too.
	known keep.Known
}

// sources takes zero for the current generation.
func (i *Inspector) sources(ctx context.Context, name string, numbers ...int64) (sources, error) {
	return readRun(ctx, i, store.Want{Run: name, Catalog: true}, func(v store.View) (found sources, err error) {
		all, err := i.store.Generations(ctx, &v.Head)
		if err != nil {
			return found, err
		}
		read := map[int64]*api.Run{}
		for _, number := range append(slices.Clip(numbers), 0, v.Head.Latest.Generation) {
			g, err := v.Head.Numbered(all, number)
			if err == nil && read[g.Generation] == nil {
				read[g.Generation], err = i.store.Source(ctx, &v.Head, g.StoredTarget)
			}
			if err != nil {
				return found, err
			}
			found.numbers, found.documents = append(found.numbers, g.Generation), append(found.documents, read[g.Generation])
		}
		resources, err := i.store.Resources(ctx, v.Head.ID)
		found.known = keep.Known{Generations: slices.Collect(maps.Values(read)), Outputs: v.Catalog.SensitiveOutputs(resources)}
		return found, err
	})
}

// Document returns a generation's document without its secrets, whose paths are in Keep. Zero means the current one.
func (i *Inspector) Document(ctx context.Context, name string, generation int64) (*api.Run, error) {
	found, err := i.sources(ctx, name, generation)
	if err != nil {
		return nil, err
	}
	return keep.Omit(found.documents[0], found.known)
}

// Diff compares the documents of two generations. Zero means the current one.
func (i *Inspector) Diff(ctx context.Context, name string, from, to int64) (api.Diff, error) {
	found, err := i.sources(ctx, name, from, to)
	if err != nil {
		return api.Diff{}, err
	}
	var sides [2]api.Object
	var secrets []expr.Path
	for n := range sides {
		sides[n], err = keep.ByName(found.documents[n])
		if err != nil {
			return api.Diff{}, err
		}
		secrets = append(secrets, keep.Secrets(found.documents[n], found.known)...)
	}
	return api.Diff{Name: name, From: found.numbers[0], To: found.numbers[1], Fields: run.DiffDocuments(sides[0], sides[1], secrets)}, nil
}

// Outputs returns a run's outputs, with the sensitive ones hidden unless they are to be revealed.
func (i *Inspector) Outputs(ctx context.Context, name string, reveal bool) (api.Outputs, error) {
	return readRun(ctx, i, store.Want{Run: name}, func(v store.View) (api.Outputs, error) {
		if !v.Head.Exists() {
			return api.Outputs{}, ErrNotFound
		}
		if reveal {
			v.Head.Hidden = run.Hidden{}
		}
		status, err := i.store.Summary(ctx, v.Head)
		outputs := api.Outputs{Values: status.Outputs}
		outputs.Hidden = lists.Filter(slices.Sorted(maps.Keys(status.Outputs)), v.Head.Hidden.Sensitive().Has)
		return outputs, err
	})
}
