package tofu

import (
	"context"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/provider"
)

// Apply plans, and applies that plan if the request allows all that it does.
func (r *Runner) Apply(ctx context.Context, req provider.Request) (provider.Result, error) {
	return r.handle(ctx, req, (*job).apply)
}

func (j *job) apply(ctx context.Context) (provider.Result, error) {
	// The record comes first: an earlier delivery of this request may have made
	// something, on a runner that allowed more than this one does.
	s, refusal := j.checkSpec(j.req.Spec)
	if err := j.open(ctx, s); err != nil {
		return provider.Result{}, err
	}
	if err := j.admit(s, time.Now()); err != nil {
		return provider.Result{State: j.stateToReport()}, err
	}
	if refusal != nil {
		return j.refuse(refusal)
	}
	if err := j.checkImport(s); err != nil {
		return j.refuse(err)
	}
	if err := j.loadState(ctx); err != nil {
		return j.refuse(err)
	}
	if j.holds() && j.record.Applied == j.req.Sequence {
		// A repeat must not plan again: some modules have a change every time.
		return j.result(s), nil
	}

	p, err := j.prepare(ctx, s)
	if err != nil {
		return j.refuse(err)
	}
	if err := j.addMarker(ctx); err != nil {
		return j.refuse(err)
	}
	next := j.nextRecord()
	next.Ending = false
	next.Borrowed = j.borrows(s)
	next.Imported = next.Borrowed || (next.Imported && j.state.manages())
	next.Shape, next.Providers, next.Module, next.Outputs = s.shape(), providersDigest(s), p.files, p.outputs
	next.OwnProviders, next.Queue = p.ownProviders, j.queue
	creating := lists.Map(lists.Filter(p.steps, step.creates), func(s step) string { return s.Resource.Addr })
	next.Unfinished = &unfinished{Sequence: j.req.Sequence, Creating: creating}
	if err := j.carryOut(ctx, p, next); err != nil {
		// Even a create that failed and left no state may have made something.
		return provider.Result{State: j.stateToReport()}, err
	}
	return j.result(s), nil
}

// prepare returns a plan that may be applied. Without one it leaves no new workspace behind.
func (j *job) prepare(ctx context.Context, s spec) (*plan, error) {
	isNew := !j.backend.has(j.workspace)
	if isNew {
		if err := j.readState(ctx); err != nil {
			return nil, err
		}
	}
	p, err := j.planApply(ctx, s)
	if err == nil {
		err = j.judge(p)
	}
	if err != nil && isNew && ctx.Err() == nil {
		_ = j.backend.remove(ctx, j.workspace, false) // an empty workspace does no harm, and err says more
	}
	return p, err
}

// refuse answers an apply that has changed nothing. A delete that follows
// carries this spec, and must know not to use it.
func (j *job) refuse(err error) (provider.Result, error) {
	state := j.stateToReport()
	if begun := j.holds() && j.record.Sequence == j.req.Sequence; !begun {
		state.Refused = digest(j.req.Spec)
	}
	if state.Identity == "" {
		err = provider.NothingMade(err)
	}
	return provider.Result{State: state}, err
}
