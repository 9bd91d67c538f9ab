package sim

import (
	"slices"

	"github.com/cairn/cairn/shared/api"
)

// savedPlan is a plan that is kept to be applied later.
type savedPlan struct {
	api.Plan
	basis api.PlanBasis
}

// plan returns a command that applies doc only as its plan shows now.
func (u *user) plan(doc *document) *command {
	u.declare(doc)
	draft, err := u.inspect.Draft(u.ctx, doc.run())
	u.must(err)
	u.checkHidden("a plan", draft.Plan)
	u.tracePlan(draft.Plan)
	draft.Basis.Shown = *draft.Plan.Destruction()
	return &command{typ: api.EventApply, user: u, document: doc, plan: &savedPlan{draft.Plan, draft.Basis}}
}

// applyPlans plans one or two edits from the run as it is, and applies them a while later.
func (u *user) applyPlans(last *document) {
	planned := []*command{u.plan(u.edited(last))}
	if u.chance(.3) {
		planned = append(planned, u.plan(u.edited(last)))
	}
	u.dawdle()
	for _, c := range planned {
		u.submitApply(c)
	}
}

// checkPlanHeld checks the receipt of a saved plan that was accepted.
func (u *user) checkPlanHeld(c *command, receipt api.Receipt) {
	if receipt.Generation != c.plan.Generation || c.plan.basis.RunID != "" && c.plan.basis.RunID != receipt.RunID {
		u.violate(AsPlanned, "%s was planned as generation %d, and accepted as %d", c.id, c.plan.Generation, receipt.Generation)
	}
}

// checkShown checks that a delete is in the saved plan that the run is carrying out, if there is one.
func (u *user) checkShown(op *operation) {
	var c *command
	for _, sent := range u.commands {
		if sent.user == u {
			c = sent
		}
	}
	if c == nil || c.plan == nil || c.document.certified || op.sealed == 0 || u.mayHaveExpired() {
		return
	}
	receipt, err := u.inspect.Receipt(u.ctx, c.id)
	if err != nil || receipt.Status != api.Accepted || op.sealed < receipt.Time.Sub(epoch)+lambdaTimeout || op.thing.made > c.sent {
		return
	}
	if status, _ := u.summary(); receipt.Rollout != "" && !slices.Contains(u.cuts(status), receipt.Rollout) {
		return // a policy holds it, and the run is still carrying out what came before
	}
	over := slices.ContainsFunc(u.history(), func(e api.Transition) bool {
		return e.Resource == "" && e.Generation == receipt.Generation && (e.To == string(api.PhaseReady) || e.To == string(api.PhaseRollingBack))
	})
	destroys := func(change api.Change) bool {
		return change.DestroysWhole() && change.ResourceID == op.thing.id
	}
	if !over && !slices.ContainsFunc(c.plan.Changes, destroys) {
		u.violate(AsPlanned, "%s was sent %s, which the plan of %s did not show", op.thing, op, c.id)
	}
}
