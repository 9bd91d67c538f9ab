package inspect

import (
	"context"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/lang/graph"
)

// PlanDelete returns what a delete would do.
func (i *Inspector) PlanDelete(ctx context.Context, name string) (api.Plan, error) {
	return readExisting(ctx, i, store.Want{Run: name, Catalog: true}, func(v store.View) (api.Plan, error) { return i.planTeardown(ctx, v) })
}

// PlanRetry returns what a retry would do: go on with a delete, or else with the latest generation.
func (i *Inspector) PlanRetry(ctx context.Context, name string) (api.Plan, error) {
	return readExisting(ctx, i, store.Want{Run: name, Catalog: true}, func(v store.View) (api.Plan, error) {
		if v.Head.Deleting {
			return i.planTeardown(ctx, v)
		}
		target, err := i.store.Target(ctx, v.Head.ID, v.Head.Latest)
		if err != nil || target == nil {
			return api.Plan{Name: name, Changes: []api.Change{}}, err
		}
		preview, err := i.preview(ctx, v, target.Graph, nil)
		if err != nil {
			return api.Plan{}, err
		}
		plan, err := preview.Plan()
		plan.Generation, plan.Refusals = target.Generation, nil // those are an apply's
		return plan, err
	})
}

func (i *Inspector) planTeardown(ctx context.Context, v store.View) (api.Plan, error) {
	preview, err := i.preview(ctx, v, graph.Empty(v.Head.Name), nil)
	if err != nil {
		return api.Plan{}, err
	}
	return preview.Teardown()
}
