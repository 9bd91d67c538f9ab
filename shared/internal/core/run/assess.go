package run

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/expr"
)

// Assessment is a decision about a run as a whole.
type Assessment struct {
	Head    Head
	Changed bool
	// Finished says that the run has come to rest in a way that triggers hear of.
	Finished bool
}

// Assess decides where the run stands. good is the target of Head.LastGood, or nil.
// Any change needs a follow-up.
func (s *Inventory) Assess(good *Target) Assessment {
	h := *s.Head
	h.Unrest = Unrest{}
	switch {
	case h.Suspended():
	case s.expired(&h):
		h.expire(s.Now)
	case h.NeverApplied():
	case h.Stage == Converge:
		s.assessConverge(&h, good)
	case h.Stage == Drain:
		s.assessDrain(&h)
	default:
		s.assessRemoval(&h)
	}
	h.activate(s.Now)
	h.Drifted, h.Guarded = s.driftedNames(), h.Exists() && s.guarded()
	a := Assessment{Finished: h.Phase.AtRest() && h.Phase != h.Finished}
	if a.Finished {
		h.Finished = h.Phase
	}
	if h.Phase.AtRest() && !h.Suspended() {
		s.releaseProviders(&h)
	}
	if h.Epoch != s.Head.Epoch {
		h.Unstarted = true
	}
	due := s.due(&h)
	sooner := due < h.Due && !s.timerReached()
	if h.Due.Reached(s.Now) || (due != 0 && (h.Due == 0 || sooner)) {
		h.Due = due
	}
	a.Changed = !reflect.DeepEqual(&h, s.Head)
	if a.Changed {
		h.FollowUpPending, h.Due = true, earliest(h.Due, s.Now.Add(s.Timing.CheckInterval()))
	}
	a.Head = h
	return a
}

// expired reports whether the run's ttl is to delete it now, with no Policy to hear first.
func (s *Inventory) expired(h *Head) bool { return s.outlived(h) && !s.gated() }

// outlived reports whether the run's ttl has run out, and nothing in it is protected.
func (s *Inventory) outlived(h *Head) bool {
	return h.Expiry.Reached(s.Now) && !h.Deleting && len(s.Protected(everything)) == 0
}

func (h *Head) expire(now Time) {
	h.Pass++
	h.Deleting, h.Cause, h.Finished = true, Cause{api.ReasonExpired, "its ttl has run out"}, ""
	h.begin(Teardown)
	h.setPhase(now, tearingDown, h.Cause, "ttl")
}

// FollowedUp returns the head once its last change has been checked and told.
func (s *Inventory) FollowedUp() Head {
	h := *s.Head
	h.FollowUpPending, h.Unstarted, h.Finishes, h.Due = false, false, nil, s.due(&h)
	h.Awaited = h.Awaited && !h.Resting()
	if h.Phase.AtRest() {
		h.Unrest = Unrest{}
	}
	return h
}

func (s *Inventory) timerReached() bool {
	return slices.ContainsFunc(s.Resources, func(r *Resource) bool { return s.timer(r).Reached(s.Now) })
}

// due returns when the run next needs a look, or zero if it is at rest for good.
func (s *Inventory) due(h *Head) Time {
	standsStill := h.Suspended() && !h.Fencing && !h.Rollout.CleanupPending
	if h.Phase == api.PhaseDeleted || standsStill {
		return 0
	}
	due := earliest(h.Unrest.Due, h.Rollout.due(s.Now, s.Timing))
	if !h.Phase.AtRest() || h.Fencing || s.goesOn(h) {
		due = earliest(due, s.Now.Add(s.Timing.CheckInterval()))
	}
	for _, t := range []Time{h.OutputsDeadline, h.Expiry} {
		if t > s.Now {
			due = earliest(due, t)
		}
	}
	if h.Fencing {
		return due
	}
	for _, r := range s.Resources {
		t := s.timer(r)
		if t.Reached(s.Now) {
			// It is being seen to, or is about to be. This is the check that it was.
			t = s.Now.Add(s.Timing.Backoff(1))
		}
		due = earliest(due, t)
	}
	return due
}

func causeOf(r *Resource) Cause { return Cause{r.Reason, r.Name + ": " + r.Message} }

func (s *Inventory) assessConverge(h *Head, good *Target) {
	t := s.tally()
	switch {
	case t.blocked:
		s.failRun(h, good, t.failed.Failure, t.failed.Key, causeOf(t.failed))
	case t.count > api.MaxResources:
		s.failRun(h, good, Definite, "", Cause{api.ReasonLimitExceeded, tooMany(t.count)})
	case t.unsettled != nil, t.failed == nil && !s.detached(t.leftovers):
		h.FailedKey, h.OutputsDeadline = "", 0
		h.setPhase(s.Now, h.working(), h.Cause, causeResources)
	case t.failed != nil:
		s.conclude(h, good, t)
	default:
		if rendered := s.renderOutputs(h); rendered {
			s.conclude(h, good, t)
		}
	}
}

// conclude ends a pass in which all that is declared has settled.
func (s *Inventory) conclude(h *Head, good *Target, t tally) {
	switch {
	case len(s.prunable(t)) > 0:
		h.LastGood = h.Target()
		h.begin(Prune)
		why := h.Cause
		if !h.RollingBack {
			why = Cause{api.ReasonPruning, "deleting what is no longer declared"}
		}
		h.setPhase(s.Now, h.working(), why, causeResources)
	case t.failed != nil:
		s.failRun(h, good, t.failed.Failure, t.failed.Key, causeOf(t.failed))
	case h.RollingBack:
		h.FailedKey = ""
		h.setPhase(s.Now, rolledBack, h.Cause, causeResources)
	default:
		h.LastGood, h.FailedKey = h.Latest, ""
		h.setPhase(s.Now, converged, s.overdue(h), causeResources)
	}
}

// overdue says why a run outlives its ttl, if it does.
func (s *Inventory) overdue(h *Head) Cause {
	if !h.Expiry.Reached(s.Now) || s.outlived(h) {
		return Cause{}
	}
	return Cause{api.ReasonProtected, "its ttl has run out, but " + protects(s.Protected(everything))}
}

func protects(names []string) string {
	return "deletionPolicy Protect forbids deleting or replacing " + strings.Join(lists.Abridge(names, 10, "%d more"), ", ")
}

// renderOutputs stores the run's outputs, and reports whether it could. If not,
// the run fails as it stands: its resources are sound, and a rollback would destroy them.
func (s *Inventory) renderOutputs(h *Head) bool {
	inputs := s.inputs(s.Target.OutputReads)
	if err := inputs.check(); err != nil {
		s.failRun(h, nil, Indeterminate, "", Cause{api.ReasonLimitExceeded, "outputs: " + err.Error()})
		return false
	}
	rendered, err := s.Target.RenderOutputs(inputs.scope(s.Target.Generation, s.Catalog))
	switch {
	case errors.As(err, new(*expr.MissingError)):
		if h.OutputsDeadline == 0 {
			h.OutputsDeadline = s.Now
			for _, input := range inputs {
				if !s.Target.constant([]int{input.Node.Index}) {
					h.OutputsDeadline = max(h.OutputsDeadline, s.Now.Add(input.Resource.timeout()))
				}
			}
		}
		why := Cause{api.ReasonMissingReference, err.Error()}
		if h.OutputsDeadline.Reached(s.Now) {
			s.failRun(h, nil, Indeterminate, "", why)
		} else {
			h.setPhase(s.Now, h.working(), why, causeResources)
		}
	case err != nil:
		s.failRun(h, nil, Indeterminate, "", Cause{api.ReasonRenderFailed, err.Error()})
	default:
		h.Outputs.set(encode(rendered.Spec))
		if len(rendered.Spec) == 0 {
			h.Outputs = Blob{}
		}
		h.Hidden, h.OutputsDeadline = Hidden{}.with(secrets{Paths: rendered.SecretPaths}.fields()), 0
	}
	return err == nil
}

// failRun carries out the run's onFailure, or fails it as it stands.
func (s *Inventory) failRun(h *Head, good *Target, how Failure, failedKey string, why Cause) {
	if how == Indeterminate || h.pastRollback() {
		h.FailedKey = failedKey
		h.setPhase(s.Now, runFailed, h.withRollback(why), causeResources)
		return
	}
	protected := s.Protected(func(r *Resource) bool { return undoes(good, r) })
	if s.Target.Run.OnFailure == api.Halt || len(protected) > 0 {
		if s.Target.Run.OnFailure != api.Halt {
			why.Message += "; not rolled back, because " + protects(protected)
		}
		h.begin(Drain)
		h.Cause, h.FailedKey = why, failedKey
		h.setPhase(s.Now, h.working(), why, causeResources)
		return
	}
	h.Pass++
	h.RollingBack, h.Cause = true, why
	if good == nil {
		h.begin(Teardown)
	} else {
		h.begin(Converge)
	}
	h.setPhase(s.Now, rollingBack, why, causeResources)
}

// undoes reports whether a rollback to good would delete or replace r.
func undoes(good *Target, r *Resource) bool {
	return good == nil || good.Declares(r.Key) == nil || r.CreatedIn > good.Generation
}

// withRollback adds the cause of a rollback to the cause of its failure.
func (h *Head) withRollback(why Cause) Cause {
	if !h.RollingBack || h.Deleting {
		return why
	}
	return Cause{api.ReasonRollbackFailed, fmt.Sprintf("the rollback failed (%s: %s) after generation %d had failed (%s: %s)",
		why.Reason, why.Message, h.Latest.Generation, h.Cause.Reason, h.Cause.Message)}
}

func (s *Inventory) assessDrain(h *Head) {
	switch failed := s.Get(h.FailedKey); {
	case h.FailedKey != "" && failed.Succeeded && h.failure(failed) == 0:
		// Its provider has taken the failure back.
		h.Pass++
		h.Cause, h.Finished = Cause{}, ""
		h.begin(Converge)
		h.setPhase(s.Now, h.working(), Cause{}, causeReport)
	case slices.ContainsFunc(s.Order.Keys, func(key string) bool { return !h.Settled(s.Get(key)) }):
	case h.Cause.Reason == api.ReasonCancelled:
		h.setPhase(s.Now, cancelled, h.Cause, causeResources)
	default:
		h.setPhase(s.Now, runFailed, h.Cause, causeResources)
	}
}

func (s *Inventory) assessRemoval(h *Head) {
	var failed *Resource
	unsettled, remaining := false, false
	for _, key := range s.Order.Keys {
		if r := s.Get(key); r.NeedsTeardown() {
			remaining, unsettled = true, unsettled || !h.Settled(r)
			failed = s.worseFailure(failed, r)
		}
	}
	h.FailedKey = ""
	switch {
	case s.OrderOutdated():
		h.begin(h.Stage)
		h.setPhase(s.Now, h.working(), h.Cause, causeResources)
	case unsettled, remaining && failed == nil:
		if h.Phase.AtRest() {
			h.setPhase(s.Now, h.working(), h.Cause, causeResources)
		}
	case failed != nil && h.Deleting:
		h.FailedKey = failed.Key
		h.setPhase(s.Now, teardownFailed, causeOf(failed), causeResources)
	case failed != nil:
		h.FailedKey = failed.Key
		h.setPhase(s.Now, runFailed, h.withRollback(causeOf(failed)), causeResources)
	case h.Stage == Prune:
		// Reports were only recorded meanwhile, so a new pass catches up with them.
		// No fence is needed: the prune's own handlers lose to any write of it.
		h.Pass++
		h.begin(Converge)
		h.Fencing = false
		h.setPhase(s.Now, h.working(), h.Cause, causeResources)
	case h.Deleting:
		h.Latest.Body, h.LastGood, h.Active, h.Order, h.Outputs, h.Expiry = Blob{}, StoredTarget{}, StoredTarget{}, Blob{}, Blob{}, 0
		h.setPhase(s.Now, tornDown, s.leftBehind(h.Cause), causeResources)
	default:
		h.setPhase(s.Now, rolledBack, h.Cause, causeResources)
	}
}

// leftBehind says what a teardown did not delete, or else why it began.
func (s *Inventory) leftBehind(why Cause) Cause {
	var names []string
	for _, r := range s.Resources {
		if r.leftBehind() && !r.IsEach() {
			why.Reason = r.Reason
			names = append(names, fmt.Sprintf("%s (%s)", r.Name, r.Reason))
		}
	}
	if names != nil {
		why.Message = "left behind: " + strings.Join(names, ", ")
	}
	return why
}

func (r *Resource) leftBehind() bool {
	return r.State == api.Deleted && r.Reason != "" && r.Reason != api.ReasonVanished && r.Reason != api.ReasonSameThing
}
