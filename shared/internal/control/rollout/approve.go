package rollout

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
)

// Asker puts a plan to the providers that can say what it would really do.
type Asker interface {
	// Answers asks, unless that has been done for this rollout, and returns the plan with the
	// answers once no more can come. The run is looked at when that time has come.
	Answers(ctx context.Context, rollout string, plan api.Plan, inquiries []run.Inquiry) (checked api.Plan, done bool, err error)
}

// Rule records what the policies say of a held rollout. cause is what brought that about.
func (s *State) Rule(c *run.Case, cause string) Step {
	head := s.Ruled(c, cause)
	if !head.Rollout.Waits() {
		return Step{Head: head}
	}
	return s.step(head, api.RolloutRecord{Kind: api.RecordHold, Message: strings.Join(head.Rollout.Approval.Policies, ", ")})
}

// after returns the state as a step would leave it, for another that is to be stored with it.
func (s *State) after(step Step) *State {
	f := *s.Context
	f.Head = &step.Head
	return &State{Context: &f, last: step.Head.Rollout.Last, tip: step.Head.Rollout.Tip}
}

// reexamine makes the case for the open rollout again, as the run is now.
func (s *session) reexamine(ctx context.Context) (*proposal, error) {
	r := &s.Head.Rollout
	target, err := s.Store.Target(ctx, s.Head.ID, r.Target)
	if err != nil {
		return nil, err
	}
	return s.examine(ctx, s.Context, cmp.Or(r.Approval.Action, api.HeldApply), r.Approval.Resource, target)
}

// hearProviders has the policies rule on a rollout once its providers have answered, and reports whether they have.
func (s *session) hearProviders(ctx context.Context) (bool, error) {
	p, err := s.reexamine(ctx)
	if err != nil {
		return false, err
	}
	if len(p.Plan.Refusals) == 0 && p.WorthAsking(true) {
		var done bool
		p.Plan, done, err = s.Asker.Answers(ctx, s.Head.Rollout.ID, p.Plan, p.Inquiries)
		if err != nil || !done {
			return false, err
		}
	}
	if len(p.Plan.Refusals) > 0 {
		return true, s.abort(ctx, run.Cause{Reason: api.ReasonRefused, Message: strings.Join(p.Plan.Refusals, "; ")})
	}
	return true, s.commit(ctx, s.Rule(p.Case, causeRollout), store.Change{})
}

// confirm reports whether what the policies have made of a rollout still stands. If not it has changed the
// head: what people were shown is aborted, and the rest is judged again. It needs a thorough reading.
func (s *session) confirm(ctx context.Context) (bool, error) {
	a := &s.Head.Rollout.Approval
	if a.Action == "" && !s.Catalog.HasApprovals() {
		return true, nil
	}
	p, err := s.reexamine(ctx)
	if err != nil {
		return false, err
	}
	switch moved := p.Moved(s.basis); {
	case a.Action == "" && !p.Ruling().Holds():
		return true, nil // it is only certified, and no Policy that has come since objects
	case len(moved) == 0:
		return true, nil
	case len(a.Policies) == 0:
		return false, s.commit(ctx, Step{Head: s.AskingAgain()}, store.Change{})
	default:
		return false, s.abort(ctx, run.Outdated(moved))
	}
}

// release returns the step that cuts a held rollout which has been confirmed, limited to what its plan showed.
func (s *session) release(ctx context.Context, c run.Command, target *run.Target) (Step, error) {
	r := &s.Head.Rollout
	var saved *api.Destruction
	if r.Applies() {
		saved = target.Shown
	}
	stored, err := target.Limited(run.Narrowed(s.basis.Shown, saved)).Store()
	if err != nil {
		return Step{}, err
	}
	latest := r.Target
	latest.Body, latest.Limited = stored.Body, true
	if r.Applies() {
		head := s.Cut(c, &target.Run)
		head.Latest = latest
		return s.Commit(c, head, s.catalog), nil
	}
	inventory, err := s.Store.Inventory(ctx, s.Context)
	if err != nil {
		return Step{}, err
	}
	abandoned := inventory.Named(r.Approval.Resource)
	if abandoned != nil {
		if err := s.Store.Fill(ctx, s.Head.ID, abandoned.Blobs()...); err != nil {
			return Step{}, err
		}
	}
	result := inventory.CarryOut(c, latest, abandoned)
	if result.Head == nil {
		return s.Abort(run.Cause{Reason: api.ReasonRefused, Message: result.Message}, causeRollout), nil
	}
	step := s.Commit(c, *result.Head, s.catalog)
	step.Resource = result.Resource
	return step, nil
}

// decideApproval decides an approve or a reject.
func (s *session) decideApproval(ctx context.Context, c *Request) (decision, error) {
	r, approves := &s.Head.Rollout, c.Type == api.EventApprove
	named := c.Decision.Rollout
	switch {
	case named == "" && c.SendOrder.Before(s.Head.LastCommand):
		return decision{CommandResult: run.Supersede(s.Head.LastCommand)}, nil
	case named != "" && named != r.ID:
		return rejected("%s: rollout %.80q is not the latest of run %s, so its plan is not what waits: look again", api.ReasonConflict, named, s.Head.Name), nil
	case r.Phase == api.RolloutAborted && r.Cause.Reason == api.ReasonRejected && !approves:
		return accepted(Step{Head: *s.Head}, "%s was already rejected", r.Subject()), nil
	case r.Phase == api.RolloutAborted && named != "":
		dropped := rejected("%s: %s was dropped: %s", r.Cause.Reason, r.Subject(), r.Cause.Message)
		dropped.Reason = r.Cause.Reason
		return dropped, nil
	case r.Approval.Given() && approves:
		again := accepted(Step{Head: *s.Head}, "%s was already approved by %s", r.Subject(), r.Approval.Approved)
		again.submits = true
		return again, nil
	case r.Held() && r.Approval.Asking && approves:
		return rejected("%s: there is no plan to approve yet: Cairn is %s", api.ReasonWaitingForPlans, s.Head.Waiting().Message), nil
	case !r.Held() || r.Approval.Cleared():
		return rejected("nothing waits for approval in run %s", s.Head.Name), nil
	}
	candidate, err := s.Store.Target(ctx, s.Head.ID, r.Target)
	if err != nil {
		return decision{}, err
	}
	signed := c.Command
	signed.Message = cmp.Or(c.Decision.Message, c.Message)
	by := s.Signed(signed, &candidate.Run)
	if approves {
		return s.approve(ctx, c, by)
	}
	why := run.Cause{Reason: api.ReasonRejected, Message: strings.TrimSuffix(fmt.Sprintf("rejected by %s: %s", by, by.Message), ": ")}
	return accepted(s.Abort(why, c.Cause()), "%s is rejected", r.Subject()), nil
}

// approve records the approval of a rollout that waits. The cut follows as it does a last certificate.
func (s *session) approve(ctx context.Context, c *Request, by run.Signature) (decision, error) {
	r := &s.Head.Rollout
	if refusal := r.Approval.Refusal(by); refusal != "" {
		return rejected("%s", refusal), nil
	}
	if err := s.verify(ctx); err != nil {
		return decision{}, err
	}
	step := s.step(s.Approved(c.Command, by), api.RolloutRecord{Kind: api.RecordApprove, Message: "by " + by.String()})
	approved := accepted(step, "%s is approved", r.Subject())
	if r.Manual {
		approved.Message += fmt.Sprintf("; `cairn rollout cut %s` applies it", s.Head.Name)
	}
	approved.submits = true
	return approved, nil
}

// verify reads the open rollout thoroughly. If it cannot go on as it is, verify changes
// the head and returns errHeadChanged: the command is decided again, and finds out why.
func (s *session) verify(ctx context.Context) error {
	if err := s.reread(ctx, Thorough); err != nil {
		return err
	}
	if why := s.Obstacle(); why.Reason != "" {
		return cmp.Or(s.abort(ctx, why), errHeadChanged)
	}
	if stands, err := s.confirm(ctx); err != nil || !stands {
		return cmp.Or(err, errHeadChanged)
	}
	return nil
}

// announceWait returns the record by which triggers hear that h's rollout has begun to wait for approval, or nil.
func (s *session) announceWait(ctx context.Context, h *run.Head) (*store.Finish, error) {
	finish, err := s.NewFinish(ctx, h, nil)
	if err != nil || finish == nil {
		return nil, err
	}
	waiting, status := h.RolloutSummary(), &finish.Run
	status.Phase, status.Reason, status.Message, status.Since, status.Rollout = api.PhasePreparing, waiting.Reason, waiting.Message, waiting.Since, &waiting
	finish.Depth, h.FollowUpPending = h.Rollout.Depth, true
	return finish, nil
}
