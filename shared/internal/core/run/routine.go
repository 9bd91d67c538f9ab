package run

import (
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// A handler that has written reads again what another may have changed meanwhile, so that
// one of the two sees the other. Here are the two cases in which it need not.

// Premise fingerprints the revisions of a resource's parents. An apply is sealed with it,
// and a visit that finds the resource busy on another premise clears it. So an outcome that
// still meets the premise has kept no visit from its work, and the parents as they were
// read with the report are as good as read after it.
func Premise(parents []*Resource) string {
	if len(parents) == 0 {
		return ""
	}
	return fingerprint(lists.Map(parents, func(r *Resource) string { return r.Rev })...)
}

// checkPremise leaves word for the outcome that a busy resource's parents have changed.
func (s *step) checkPremise() {
	if s.Head.Stage == Converge && s.r.Handled && s.r.Op.Premise != s.deps.Premise {
		s.r.Op.Premise = ""
	}
}

// Routine reports whether a step is ordinary progress, of which the head need not hear
// whatever has become of it since it was read:
//
//   - The stage cannot have ended, for the resource was unsettled.
//   - If the head is of a later epoch, that one's fence has seen the write.
//   - If the run is still moving, or has failed as it stands, it is due for a look before the operation's deadline.
//
// Whether the stage ends with this step is another question, which is asked all the same.
func (f *Context) Routine(before *Resource, step *StepResult) bool {
	h, r := f.Head, &step.Resource
	if !f.routineStage(r.Key) || step.Swapped != nil || step.Late {
		return false
	}
	if h.Settled(before) || h.failure(before) != 0 || before.drifted() || r.Failure != 0 || r.drifted() || f.Wake(r) != 0 {
		return false
	}
	if r.Op.Open {
		// The second interval allows for an inventory that is slow, and for another's clock.
		return r.Op.Deadline >= f.Now.Add(2*f.Timing.CheckInterval())
	}
	return h.Settled(r) && !r.Skipped && !r.Blocked
}

// routineStage reports whether the resource at key is a member of a stage that is simply under
// way. A prune never is, since the epoch that follows it has no fence.
func (f *Context) routineStage(key string) bool {
	h := f.Head
	switch {
	case h.Phase.AtRest() || h.Fencing || h.FollowUpPending || h.Suspended() || !h.Unrest.IsZero():
		return false
	case h.Stage == Teardown:
		return f.Order.Has(key)
	}
	n := f.Target.Declares(key)
	return h.Stage == Converge && h.Phase == api.PhaseProgressing && n != nil && !n.Each
}

// goesOn reports whether the rest of a run that has failed as it stands may yet take a
// Routine step, whose handler would not learn that the run has come to rest.
func (s *Inventory) goesOn(h *Head) bool {
	if h.Phase != api.PhaseFailed || h.Stage != Converge || h.RollingBack || h.NeverApplied() {
		return false
	}
	unsettled := func(node int) bool { return !h.Settled(s.Get(s.Target.Slots[node])) }
	for i, n := range s.Target.Nodes {
		failed := h.failure(s.Get(s.Target.Slots[i])) != 0
		if !n.Each && !failed && unsettled(i) && !slices.ContainsFunc(n.Parents, unsettled) {
			return true
		}
	}
	return false
}
