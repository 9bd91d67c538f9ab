package rollout

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/lang/graph"
)

// Request is a command on a run, with the data that a rollout needs.
type Request struct {
	run.Command
	// Graph is an apply's document, and Resource what a retry or an abandon names.
	Graph    *graph.Graph
	Resource string
	// Digest is that of an apply's document as it was sent. Graph also has what the stack held then: Modules and kept values.
	Digest string
	// FencingToken is the one that a cut, an abort or a takeover presents, if any.
	FencingToken int64
	// Decision is the data of an approve or a reject.
	Decision api.ApprovalCommand
	// Guarded is set by Guard, if a Policy with an approval has a say in the run.
	Guarded bool
}

func (c *Request) decides() bool { return c.Type == api.EventApprove || c.Type == api.EventReject }

// Controls reports whether the command is a cut, an abort or a takeover.
func (c *Request) Controls() bool {
	return c.Type == api.EventRolloutCut || c.Type == api.EventRolloutAbort || c.Type == api.EventRolloutTakeover
}

// Certified reports whether the command is an apply that asks for a rollout.
func (c *Request) Certified() bool { return c.Graph != nil && c.Graph.Run.Rollout == api.Certified }

// payload fingerprints an apply's document.
func (c *Request) payload() string {
	if c.Digest == "" {
		return ""
	}
	// The id keeps equal documents, and so their sensitive inputs, from being told by their receipts.
	return run.Sum([]byte(c.SendOrder.ID + " " + c.Digest))
}

// Reuses reports whether the command has the id of one that submitted another document.
func (c *Request) Reuses(first api.Receipt) bool {
	return first.Payload != "" && c.Digest != "" && first.Payload != c.payload()
}

// MeetsRollout reports whether the command is for the Coordinator to decide. A
// delete is not: the teardown aborts the rollout before it fences.
func (c *Request) MeetsRollout(h *run.Head) bool {
	open := h.Rollout.Phase.Open()
	switch {
	case c.Controls(), c.decides():
		return h.Exists()
	case c.Graph != nil:
		return open || (c.Certified() && !h.Same(c.Graph))
	case c.Type == api.EventCancel:
		return open || h.NeverApplied()
	case c.Type == api.EventRetry && c.Resource == "":
		hasCandidate := open || h.Rollout.ShowAbort
		return h.NeverApplied() || (h.Phase == api.PhaseReady && hasCandidate)
	}
	return false
}

// decision is the result of a command, with the step that it takes if it takes one.
type decision struct {
	run.CommandResult
	step Step
	// submits says that the command's outcome is the rollout's.
	submits bool
}

func accepted(step Step, format string, args ...any) decision {
	return decision{CommandResult: run.CommandResult{Verdict: api.Accepted, Message: fmt.Sprintf(format, args...), Head: &step.Head}, step: step}
}

func rejected(format string, args ...any) decision {
	return decision{CommandResult: run.Reject(format, args...)}
}

// Decide decides a command that MeetsRollout. toChange turns the result into what is committed with its receipt.
func (co *Coordinator) Decide(ctx context.Context, c *Request, v store.View, toChange func(run.CommandResult) store.Change) error {
	return co.conclude(ctx, c, v, toChange, func(s *session) (decision, error) { return s.decide(ctx, c) })
}

// conclude commits what decide makes of a command.
func (co *Coordinator) conclude(
	ctx context.Context, c *Request, v store.View, toChange func(run.CommandResult) store.Change, decide func(*session) (decision, error),
) error {
	if !v.Head.Exists() {
		v.Head.Rollout = run.Rollout{} // the log of a deleted run ends with it
	}
	s, err := co.newSession(ctx, v, Brief)
	if err != nil {
		return err
	}
	decided, err := decide(s)
	if refusal, ok := errors.AsType[*RefusalError](err); ok {
		decided, err = rejected("%s", refusal), nil
	}
	if err != nil {
		return err
	}
	change := toChange(decided.CommandResult)
	if decided.Head == nil {
		return co.Store.Commit(ctx, change)
	}
	if r := &decided.Head.Rollout; decided.submits {
		change.Receipt.Rollout, change.Receipt.Generation, change.Receipt.Payload = r.ID, r.Target.Generation, c.payload()
		if change.Reply != nil {
			change.Reply.Rollout = r.ID
		}
	}
	return s.commit(ctx, decided.step, change)
}

// unchanged accepts a command that leaves the rollout as it is.
func (s *session) unchanged(format string) decision {
	return accepted(Step{Head: *s.Head}, format, s.Head.Rollout.Target.Generation)
}

func (s *session) decide(ctx context.Context, c *Request) (decision, error) {
	h, r := s.Head, &s.Head.Rollout
	switch {
	case c.decides():
		return s.decideApproval(ctx, c)
	case c.Controls() && r.ID == "":
		return rejected("run %s has had no certified rollout", h.Name), nil
	case c.Controls():
		return s.decideControl(ctx, c)
	case c.Type == api.EventCancel:
		return s.decideCancel(c), nil
	case r.Phase.Open() && (c.Graph == nil || r.Proposes(c.Graph)):
		joined := s.unchanged("generation %d is already being rolled out")
		joined.submits = true
		if c.Graph != nil {
			joined.Head.LastCommand = c.SendOrder
		}
		return joined, nil
	case c.Graph != nil:
		return s.admit(ctx, c, c.Graph)
	}
	aborted, err := s.abortedGraph(ctx, h)
	if err != nil {
		return decision{}, err
	}
	return s.admit(ctx, c, aborted)
}

// abortedGraph returns the candidate that a retry submits again.
func (co *Coordinator) abortedGraph(ctx context.Context, h *run.Head) (*graph.Graph, error) {
	aborted, err := co.Store.Target(ctx, h.ID, h.Rollout.Target)
	switch {
	case err != nil:
		return nil, err
	case h.Rollout.Note.RollbackTo != 0:
		return h.Rollout.Target.Again(aborted), nil
	}
	return aborted.Graph, nil
}

func (s *session) admit(ctx context.Context, c *Request, g *graph.Graph) (decision, error) {
	if err := s.MayAdmit(c.Command); err != nil {
		return decision{}, err
	}
	preview, err := s.Store.Preview(ctx, *s.Context, g)
	if err != nil {
		return decision{}, err
	}
	planner := NewPlanner(preview)
	plan, err := preview.Plan()
	if err != nil || len(plan.Refusals) > 0 {
		return decision{CommandResult: run.CommandResult{Verdict: api.Rejected, Message: strings.Join(plan.Refusals, "\n")}}, err
	}
	sub := submission{Command: c.Command, Document: &g.Run, Ops: planner.operations()}
	sub.Target, err = preview.Target.Store()
	if err != nil {
		return decision{}, err
	}
	sub.Leases, err = s.Ledger.leases(ctx, s.Catalog, sub.Ops)
	if err != nil {
		return decision{}, err
	}
	step, err := s.Admit(sub)
	admitted := accepted(step, "generation %d is a candidate, and its participants are being asked", sub.Target.Generation)
	if g.Run.Cut == api.CutManual {
		admitted.Message += fmt.Sprintf("; once they have certified it, `cairn rollout cut %s` applies it", g.Run.Name)
	}
	admitted.submits = true
	return admitted, err
}

// decideCancel aborts the open rollout, whoever leads it, and stops the live generation too if it is moving.
func (s *session) decideCancel(c *Request) decision {
	if !s.Head.Rollout.Phase.Open() {
		return rejected("run %s is %s, so there is nothing to cancel", s.Head.Name, s.Head.Phase)
	}
	step := s.Abort(Requested(c.Command), c.Cause())
	if after := *s.Context; !step.Head.Phase.AtRest() {
		after.Head = &step.Head
		step.Head = *after.Cancel(c.Command).Head
	}
	return accepted(step, "the rollout of generation %d is aborted", step.Head.Rollout.Target.Generation)
}

func (s *session) decideControl(ctx context.Context, c *Request) (decision, error) {
	r := &s.Head.Rollout
	if c.Type == api.EventRolloutTakeover {
		step, err := s.Takeover(c.Command, c.FencingToken)
		return accepted(step, "the fencing token is now %d", step.Head.Rollout.Fence), err
	}
	if c.Type == api.EventRolloutCut && r.Held() && !r.Approval.Cleared() {
		return rejected("%s: a cut approves nothing, and %s", api.ReasonConflict, s.Head.Waiting().Message), nil
	}
	if err := s.Authorize(c.Command, c.FencingToken); err != nil {
		return decision{}, err
	}
	switch cut := c.Type == api.EventRolloutCut; {
	case cut && r.Phase.Open():
		return s.decideCut(ctx, c)
	case cut && r.Phase == api.RolloutAborted:
		return rejected("%s: the rollout was aborted (%s): %s", api.ReasonFenced, r.Cause.Reason, r.Cause.Message), nil
	case cut:
		return s.unchanged("generation %d was already cut"), nil
	case r.Phase.Open():
		return accepted(s.Abort(Requested(c.Command), c.Cause()), "the rollout of generation %d is aborted", r.Target.Generation), nil
	case r.Phase == api.RolloutAborted:
		return s.unchanged("the rollout of generation %d was already aborted"), nil
	default:
		return rejected("%s: generation %d has been cut, and cannot be aborted: apply another, or cancel the run", api.ReasonConflict, r.Target.Generation), nil
	}
}

func (s *session) decideCut(ctx context.Context, c *Request) (decision, error) {
	if err := s.verify(ctx); err != nil {
		return decision{}, err
	}
	step, err := s.cut(ctx, c.Command)
	return accepted(step, "generation %d has started", s.Head.Rollout.Target.Generation), err
}
