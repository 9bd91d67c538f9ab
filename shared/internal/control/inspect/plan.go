package inspect

import (
	"context"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/rollout"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/lang/graph"
)

// Plan returns what applying doc would do, after the Providers and Policies in with.
func (i *Inspector) Plan(ctx context.Context, doc *api.Run, with ...api.Document) (api.Plan, error) {
	draft, err := i.Draft(ctx, doc, with...)
	return draft.Plan, err
}

// Draft is a plan that no provider has been asked about.
type Draft struct {
	Plan api.Plan
	// Basis has no Shown yet.
	Basis     api.PlanBasis
	Inquiries []run.Inquiry
	// Holders, if set, gives the plan's HeldBy once it has the providers' answers.
	Holders func(api.Plan) []string
}

// Draft is Plan, with what it rests on and what there is to ask of the providers that support plan.
func (i *Inspector) Draft(ctx context.Context, doc *api.Run, with ...api.Document) (Draft, error) {
	g, err := i.compile(ctx, doc, with)
	if err != nil {
		return Draft{}, err
	}
	return i.draft(ctx, g, with)
}

// DraftRollback is Draft for a rollback. The plan has only what its Command needs.
func (i *Inspector) DraftRollback(ctx context.Context, cmd api.RollbackCommand) (plan api.RollbackPlan, draft Draft, err error) {
	g, err := readRun(ctx, i, store.Want{Run: cmd.Name}, func(v store.View) (g *graph.Graph, err error) {
		plan.Name, plan.RunID, plan.From = cmd.Name, v.Head.ID, v.Head.Latest.Generation
		g, plan.To, err = i.store.RollingBack(ctx, &v.Head, cmd.To)
		return g, err
	})
	if err != nil {
		return plan, draft, err
	}
	draft, err = i.draft(ctx, g, nil)
	if rejection, unmet := run.Unmet(cmd.Conditions(), api.KindRun, cmd.Name, draft.Basis); unmet {
		draft.Plan.Refusals, draft.Inquiries = append([]string{rejection.Message}, draft.Plan.Refusals...), nil
	}
	return plan, draft, err
}

func (i *Inspector) draft(ctx context.Context, g *graph.Graph, with []api.Document) (Draft, error) {
	return consistently(ctx, func() (Draft, error) {
		v, err := i.store.Load(ctx, store.Want{Run: g.Run.Name, Catalog: true})
		if err != nil {
			return Draft{}, err
		}
		preview, err := i.preview(ctx, v, g, with)
		if err != nil {
			return Draft{}, err
		}
		rollout.PlanIfCertified(preview)
		asked, holders := &run.Inquiries{}, preview.Holders()
		if !v.Head.Same(g) || !v.Head.Steady() {
			asked = preview.Inquire(v.Catalog.Catalog)
		}
		plan, basis, err := preview.Examine()
		if r := &v.Head.Rollout; r.Phase.Open() && !r.Held() && !r.Proposes(g) {
			plan.Refusals = append(plan.Refusals, rollout.Busy(&v.Head).Error())
		}
		if len(plan.Refusals) > 0 {
			asked.Withhold("the apply would be rejected")
		}
		plan.HeldBy, plan.Supersedes = holders(plan), v.Head.SupersededRollout(g)
		draft := Draft{Plan: plan, Basis: basis, Inquiries: asked.List}
		if preview.Catalog.HasApprovals() {
			draft.Holders = holders
		}
		return draft, err
	})
}

// Standing returns where what doc names stands. Unless that is a Run, it is the whole basis of a plan for doc.
func (i *Inspector) Standing(ctx context.Context, doc api.Document) (api.PlanBasis, error) {
	if doc.Run != nil {
		head, err := i.store.Head(ctx, doc.Name())
		return head.Basis(), err
	}
	entry, err := i.entry(ctx, doc)
	return entry.Basis(doc), err
}

// entry returns what is kept under the name of a Provider, a Policy, a Trigger or a Module.
func (i *Inspector) entry(ctx context.Context, doc api.Document) (run.Entry, error) {
	if doc.Module != nil {
		m, err := i.store.Module(ctx, doc.Name())
		return m.Entry, err
	}
	catalog, err := i.store.Catalog(ctx)
	if err != nil {
		return run.Entry{}, err
	}
	return catalog.Entry(doc.Kind(), doc.Name()), nil
}

// PlanReplace returns what a replace command would do.
func (i *Inspector) PlanReplace(ctx context.Context, cmd api.ReplaceCommand) (api.Plan, error) {
	return readRun(ctx, i, store.Want{Run: cmd.Name, Catalog: true}, func(v store.View) (api.Plan, error) {
		g, err := i.store.Replacing(ctx, &v.Head, cmd.Resources)
		if err != nil || g == nil {
			return api.Plan{Name: cmd.Name, Refusals: []string{"it has nothing to replace"}}, err
		}
		preview, err := i.preview(ctx, v, g, nil)
		if err != nil {
			return api.Plan{}, err
		}
		holders := preview.Holders()
		plan, err := preview.Plan()
		plan.HeldBy, plan.Supersedes = holders(plan), v.Head.SupersededRollout(g)
		return plan, err
	})
}

func (i *Inspector) preview(ctx context.Context, v store.View, g *graph.Graph, with []api.Document) (*run.Preview, error) {
	rc, err := i.store.Context(ctx, v.Head, v.Catalog)
	if err != nil {
		return nil, err
	}
	for _, d := range with {
		if d.Run != nil || d.Module != nil {
			continue
		}
		entry := rc.Catalog.Entry(d.Kind(), d.Name()).Applied(rc.Now, run.SendOrder{}, d)
		rc.Catalog, err = rc.Catalog.With(rc.Now, entry)
		if err != nil {
			return nil, err
		}
	}
	preview, err := i.store.Preview(ctx, rc, g)
	if err != nil {
		return nil, err
	}
	preview.Diffs = true
	return preview, nil
}

// Reads returns what there is to ask of drivers to find a run's drift.
func (i *Inspector) Reads(ctx context.Context, name string) ([]run.Inquiry, error) {
	return readExisting(ctx, i, store.Want{Run: name, Catalog: true}, func(v store.View) ([]run.Inquiry, error) {
		inventory, err := i.inventory(ctx, v)
		if err != nil {
			return nil, err
		}
		return inventory.Reads(func(blobs ...*run.Blob) error { return i.store.Fill(ctx, v.Head.ID, blobs...) })
	})
}
