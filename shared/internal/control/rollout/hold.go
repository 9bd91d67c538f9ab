package rollout

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/lang/graph"
)

// This file puts commands, and the end of a ttl, to the Policies that have an
// approval, and begins a rollout for what they hold. approve.go takes it from there.

// proposal is something that the policies may hold, as it would go now.
type proposal struct {
	*run.Case
	action   api.HeldAction
	resource string
	// target is the generation that an apply or a retry would work towards.
	target *run.Target
	// planner is set if that is to be certified as well.
	planner *Planner
}

// action returns what the policies are to take the command for, or nothing if they have no say in it.
func (c *Request) action(h *run.Head) api.HeldAction {
	r := &h.Rollout
	// An approval covers every try of its generation until that has been READY.
	ofLatest := r.Target.Generation == h.Latest.Generation && (r.Applies() || r.Approval.Action == api.HeldRetry)
	approved := r.Approval.Given() && r.Phase == api.RolloutCommitted && ofLatest
	switch {
	case h.InTeardown():
	case c.Graph != nil:
		return api.HeldApply
	case !h.Exists() || h.NeverApplied():
	case c.Type == api.EventDelete, c.Type == api.EventRetry && h.Deleting:
		return api.HeldDelete // a retry takes up one that was cancelled
	case c.Type == api.EventAbandon:
		return api.HeldAbandon
	case c.Type == api.EventRetry && c.Resource == "" && !h.Steady() && !approved:
		return api.HeldRetry
	}
	return ""
}

// resubmits reports whether the command is a retry that stands for the apply of an aborted candidate.
func (c *Request) resubmits(h *run.Head) bool {
	return c.Type == api.EventRetry && c.Resource == "" && c.MeetsRollout(h) && !h.Rollout.Phase.Open()
}

// Guard puts a command to the policies, and reports whether that has decided it. If not, it is
// decided as ever, but for what Guard has changed in it. toChange is as for Decide.
func (co *Coordinator) Guard(ctx context.Context, c *Request, v store.View, toChange func(run.CommandResult) store.Change) (decided bool, err error) {
	h := &v.Head
	held := h.Exists() && h.Rollout.Held()
	if c.resubmits(h) && (h.Rollout.Approval.Action != "" || v.Catalog.HasApprovals()) {
		c.Graph, err = co.abortedGraph(ctx, h)
		if err != nil {
			return false, err
		}
	}
	action := c.action(h)
	certifying := h.Exists() && h.Rollout.Phase.Open() && !held
	if action == "" || (!held && !v.Catalog.HasApprovals()) || (certifying && action == api.HeldApply) {
		return false, nil
	}
	f, err := co.RunContext(ctx, v)
	if err != nil {
		return false, err
	}
	p, err := co.propose(ctx, &f, c, action, held)
	if err != nil || p == nil {
		return false, err
	}
	var saved *api.Destruction
	if c.Graph != nil {
		saved = c.Graph.Shown
	}
	noop := action == api.HeldApply && h.Same(c.Graph) && h.Steady()
	asks := !noop && p.WorthAsking(saved != nil)
	holds := asks || (!noop && p.Ruling().Holds())
	displaces := held && action == api.HeldApply
	if !holds && !displaces && len(p.Plan.Refusals) == 0 {
		if c.Graph != nil && !noop {
			c.Graph = c.Graph.Limited(p.Limit(saved))
		}
		return false, nil
	}
	return true, co.conclude(ctx, c, v, toChange, func(s *session) (decision, error) { return s.hold(ctx, c, p, saved, asks) })
}

// propose works out what a command would do. Unless anyway is set, it returns nil if no policy has a say in that.
func (co *Coordinator) propose(ctx context.Context, f *run.Context, c *Request, action api.HeldAction, anyway bool) (*proposal, error) {
	var next *api.Run
	generation := f.Head.Latest.Generation
	var target *run.Target
	var err error
	switch action {
	case api.HeldApply:
		target, err = co.Store.Propose(ctx, *f, c.Graph)
	case api.HeldRetry:
		target, err = co.Store.Target(ctx, f.Head.ID, f.Head.Latest)
	}
	if err != nil {
		return nil, err
	}
	if target != nil {
		next, generation = &target.Run, target.Generation
	}
	c.Guarded = f.Gate(next, generation) != nil
	if !c.Guarded && !anyway {
		return nil, nil //nolint:nilnil // there is nothing to judge
	}
	return co.examine(ctx, f, action, c.Resource, target)
}

// examine makes the case for an action. target is that of an apply or a retry.
func (co *Coordinator) examine(ctx context.Context, f *run.Context, action api.HeldAction, resource string, target *run.Target) (*proposal, error) {
	p := &proposal{action: action, resource: resource, target: target}
	gate := f.Gate(nil, f.Head.Latest.Generation)
	switch action {
	case api.HeldApply, api.HeldRetry:
		gate = f.Gate(&target.Run, target.Generation)
	case api.HeldAbandon:
		target = f.Target
	default:
		target = run.NewTarget(graph.Empty(f.Head.Name), f.Head.Latest.Generation+1)
	}
	preview, err := co.Store.PreviewTarget(ctx, *f, target)
	if err != nil {
		return nil, err
	}
	switch action {
	case api.HeldApply, api.HeldRetry:
		if action == api.HeldApply && target.Run.Rollout == api.Certified && !f.Head.Same(target.Graph) {
			p.planner = NewPlanner(preview)
		}
		p.Case, err = preview.Case(gate)
	case api.HeldAbandon:
		p.Case, err = preview.AbandonCase(gate, resource)
	default:
		p.Case, err = preview.DeleteCase(gate)
	}
	return p, err
}

// hold decides a command that does not simply go ahead.
func (s *session) hold(ctx context.Context, c *Request, p *proposal, saved *api.Destruction, asks bool) (decision, error) {
	r := &s.Head.Rollout
	if len(p.Plan.Refusals) > 0 {
		// What is refused leaves whatever waits alone.
		return decision{CommandResult: run.CommandResult{Verdict: api.Rejected, Message: strings.Join(p.Plan.Refusals, "\n")}}, nil
	}
	if r.Phase.Open() {
		return s.meet(ctx, c, p, saved)
	}
	if err := s.MayAdmit(c.Command); err != nil {
		return decision{}, err
	}
	step, err := s.admitHeld(ctx, c.Command, p, asks)
	if err != nil {
		return decision{}, err
	}
	admitted := accepted(step, "%s", step.Head.Waiting().Message)
	admitted.submits = true
	return admitted, nil
}

// meet decides a command that finds a rollout open: it joins one that it repeats, and otherwise takes its place.
func (s *session) meet(ctx context.Context, c *Request, p *proposal, saved *api.Destruction) (decision, error) {
	if err := s.reread(ctx, Thorough); err != nil {
		return decision{}, err
	}
	r, a := &s.Head.Rollout, &s.Head.Rollout.Approval
	repeats := a.Action == p.action && a.Resource == p.resource && saved == nil && (p.action != api.HeldApply || r.Proposes(c.Graph))
	sound := len(s.Damage) == 0 && !a.Anonymous() && (a.Asking || len(p.Moved(s.basis)) == 0)
	switch {
	case repeats && sound:
		joined := accepted(Step{Head: *s.Head}, "%s", s.Head.RolloutSummary().Message)
		joined.submits = true
		if p.action == api.HeldApply || p.action == api.HeldDelete {
			joined.Head.LastCommand = c.SendOrder
		}
		return joined, nil
	case repeats, p.action == api.HeldApply, p.action == api.HeldDelete:
		// The command is decided again, and finds the way clear.
		why := run.Cause{Reason: api.ReasonSuperseded, Message: fmt.Sprintf("command %s from %s takes its place", c.SendOrder.ID, who(c.Actor))}
		return decision{}, cmp.Or(s.commit(ctx, s.Abort(why, c.Cause()), store.Change{}), errHeadChanged)
	default:
		return decision{}, Busy(s.Head)
	}
}

// admitHeld begins the rollout of a proposal. Unless providers are to be asked first, the policies rule at once.
func (s *session) admitHeld(ctx context.Context, c run.Command, p *proposal, asks bool) (step Step, err error) {
	sub := submission{
		Command: c, Document: &api.Run{}, Target: s.Head.Latest,
		Approval: run.Approval{Action: p.action, Resource: p.resource, Asking: true},
	}
	if p.action == api.HeldApply {
		sub.Document = &p.target.Run
		sub.Target, err = s.Head.Next(p.target)
	}
	if err == nil && p.planner != nil {
		sub.Ops = p.planner.operations()
		sub.Leases, err = s.Ledger.leases(ctx, s.Catalog, sub.Ops)
	}
	if err != nil {
		return Step{}, err
	}
	step, err = s.Admit(sub)
	if err != nil || asks {
		return step, err
	}
	ruled := s.after(step).Rule(p.Case, c.Cause())
	ruled.Records = append(step.Records, ruled.Records...)
	return ruled, nil
}

// Expire puts the end of a run's ttl to the policies, and reports whether that has changed the
// head. What needs approval stays as it is for as long as another rollout is open.
func (co *Coordinator) Expire(ctx context.Context, v store.View) (moved bool, err error) {
	s, err := co.newSession(ctx, v, Brief)
	if err != nil {
		return false, err
	}
	p, err := co.examine(ctx, s.Context, api.HeldExpiry, "", nil)
	switch r := &s.Head.Rollout; {
	case err != nil:
		return false, err
	case !p.Ruling().Holds():
		return true, s.commit(ctx, Step{Head: s.Expired()}, store.Change{})
	case r.Phase.Open():
		return false, nil
	}
	step, err := s.admitHeld(ctx, run.Command{Type: "ttl", SendOrder: run.SendOrder{ID: "expiry"}}, p, false)
	if err != nil {
		return false, fmt.Errorf("hold the end of the ttl: %w", err)
	}
	return true, s.commit(ctx, step, store.Change{})
}
