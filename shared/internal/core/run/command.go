package run

import (
	"fmt"
	"slices"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/graph"
)

// Command is what all commands have in common.
type Command struct {
	Type      api.EventType
	SendOrder SendOrder
	// Depth counts the triggers that led to it.
	Depth int
	// Actor, Sender and Redriven are as in api.Receipt.
	Actor, Sender string
	Redriven      bool
	// Message and RollbackTo are as in the Note of a generation that it begins.
	Message    string
	RollbackTo int64
}

// Cause names the command in history.
func (c Command) Cause() string {
	cause := fmt.Sprintf("%s %s", c.Type, c.SendOrder.ID)
	if c.Actor != "" {
		cause += " by " + c.Actor
	}
	return clip(cause)
}

// CommandResult is the decision on a command. What it changes is stored together with
// the command's receipt.
type CommandResult struct {
	Verdict api.Verdict
	Message string
	// Reason is as in api.Receipt.
	Reason api.Reason
	// Head and Resource are set if they are to be stored.
	Head     *Head
	Resource *Resource
}

// Reject refuses a command.
func Reject(format string, args ...any) CommandResult {
	return CommandResult{Verdict: api.Rejected, Message: clip(fmt.Sprintf(format, args...))}
}

// Supersede passes over a command because of a later one.
func Supersede(by SendOrder) CommandResult {
	return CommandResult{Verdict: api.Superseded, Message: "command " + by.ID + " was sent later and came first"}
}

func accept(h Head, format string, args ...any) CommandResult {
	return CommandResult{Verdict: api.Accepted, Message: fmt.Sprintf(format, args...), Head: &h}
}

// startPass sets the run on a new pass because of a command.
func (f *Context) startPass(h *Head, c Command, stage Stage) {
	h.Pass++
	h.Rollout.ShowAbort = false
	h.CommandPass, h.Cause, h.Finished, h.Depth = h.Pass, Cause{}, "", c.Depth
	h.Due = earliest(h.Due, f.Now.Add(f.Timing.CheckInterval()))
	h.begin(stage)
	if h.Phase == h.working().To && h.Reason == "" {
		h.log(f.Now, h.Phase, Cause{}, c.Cause())
	}
	h.setPhase(f.Now, h.working(), Cause{}, c.Cause())
}

// Same reports whether an apply of g takes up the run's latest generation. One
// that replaces never does, and no plain apply repeats a replacement that was rolled back.
func (h *Head) Same(g *graph.Graph) bool {
	undone := h.Latest.Replaces && h.RollingBack
	return h.Exists() && g.Replace == nil && !undone && h.Latest.Digest == fingerprint(g.Digest)
}

// InTeardown reports whether the run is being deleted, which rules out an apply.
func (h *Head) InTeardown() bool { return h.Exists() && h.Deleting && h.Stage == Teardown }

// Steady reports whether the run has its latest document, or is on its way there,
// and has no drift to repair and no suspension.
func (h *Head) Steady() bool {
	progressing := h.Phase == api.PhaseProgressing && h.Stage != Drain
	return (h.Phase == api.PhaseReady || progressing) && len(h.Drifted) == 0 && !h.Suspended()
}

// unchangedBy reports whether an apply that comes to a generation leaves the run as it is.
func (h *Head) unchangedBy(generation int64) bool {
	return h.Exists() && generation == h.Latest.Generation && h.Steady()
}

// Apply decides on an apply of doc, once nothing in its Preview stands against it.
// target is doc's stored form, which is the head's Latest if they are the same.
func (f *Context) Apply(c Command, doc *api.Run, target StoredTarget) CommandResult {
	h := *f.Head
	unchanged := h.unchangedBy(target.Generation)
	if !h.Exists() {
		h = Head{Name: h.Name, Rev: h.Rev, ID: f.NewID(), Created: f.Now}
	}
	overdue := h.Expiry.Reached(f.Now)
	h.LastCommand, h.Labels, h.Expiry = c.SendOrder, doc.Labels, f.expiry(doc)
	h.Due = earliest(h.Due, h.Expiry)
	if unchanged {
		h.FollowUpPending, h.Rollout.ShowAbort = h.FollowUpPending || overdue, false
		return accept(h, "generation %d is unchanged", target.Generation)
	}
	h.Latest, h.RollingBack, h.Deleting = target, false, false
	f.startPass(&h, c, Converge)
	if !f.Head.Exists() || target.Generation != f.Head.Latest.Generation {
		h.Outgoing, h.Note = f.Head.outgoing(), f.note(c, doc)
	}
	if h.Epoch == 1 {
		// There is no earlier epoch to fence out.
		h.Fencing, h.Active = false, target
	}
	return accept(h, "generation %d has started", target.Generation)
}

// expiry returns when doc's ttl runs out, if it has one.
func (f *Context) expiry(doc *api.Run) Time {
	if doc.TTL == 0 {
		return 0
	}
	return f.Now.Add(doc.TTL.Or(0))
}

// DeleteAbsent decides on a delete of a run that does not exist. It stores the
// command's time, so that an apply that was sent before it stays without effect.
func (f *Context) DeleteAbsent(c Command) CommandResult {
	h := *f.Head
	h.LastCommand = c.SendOrder
	if h.ID == "" {
		h.Since = f.Now
		return accept(h, "there is no run named %s", h.Name)
	}
	return accept(h, "run %s was already deleted", h.Name)
}

// Delete decides on a delete.
func (s *Inventory) Delete(c Command) CommandResult {
	h := *s.Head
	if protected := s.Protected(everything); len(protected) > 0 && !h.InTeardown() {
		return Reject("%s; apply the run with another deletionPolicy first", protects(protected))
	}
	h.LastCommand = c.SendOrder
	if h.InTeardown() && !h.Phase.AtRest() {
		return accept(h, "the teardown is already under way")
	}
	h.Deleting = true
	s.startPass(&h, c, Teardown)
	return accept(h, "the teardown has started")
}

// Retry decides on a retry. stuck, with its blobs filled in, is the resource whose
// delete the patch corrects, or nil.
func (s *Inventory) Retry(c Command, stuck *Resource, patch api.Object) CommandResult {
	h := *s.Head
	if stuck != nil {
		switch {
		case !h.Stage.removes() || !stuck.MayExist || stuck.Driver == "" || stuck.Retained:
			return Reject("%s has no delete to correct: to change a resource, apply the run", stuck.Name)
		case stuck.inFlight():
			return Reject("%s has an operation in flight until %s, whose spec cannot change", stuck.Name, stuck.Op.Deadline.Time())
		}
		patched := *stuck
		patched.setSpec(encode(stuck.Spec.Object().Merge(patch)))
		if patched.Spec.Len() > api.MaxSpecBytes {
			return Reject("the patched spec is over the limit of %d KiB", api.MaxSpecBytes>>10)
		}
		patched.Succeeded, stuck = false, &patched
		stuck.History = append(slices.Clip(stuck.History), Event{
			At: s.Now, Generation: h.Latest.Generation, From: string(stuck.State), To: string(stuck.State),
			Message: "its spec was patched", Cause: c.Cause(),
		})
	} else if h.Phase == api.PhaseReady && h.Steady() && !slices.ContainsFunc(s.Resources, s.missing) {
		return accept(h, "the run is READY, so there is nothing to retry")
	}
	s.resume(&h, c, stuck != nil)
	h.RetryPass = h.Pass
	result := accept(h, "generation %d is being tried again", h.Target().Generation)
	if h.Deleting {
		result.Message = "the teardown is being tried again"
	}
	result.Resource = stuck
	return result
}

// missing reports whether r was abandoned and is still wanted.
func (s *Inventory) missing(r *Resource) bool { return r.LostReason != "" && s.wanted(r) }

// resume takes up what the run was last asked for. With removal it takes up
// what the run was doing, even if that was a rollback.
func (f *Context) resume(h *Head, c Command, removal bool) {
	cause, stage := h.Cause, Converge
	h.RollingBack = h.RollingBack && (removal || h.Deleting)
	undoesFirst := h.RollingBack && h.LastGood.IsZero()
	if h.Deleting || undoesFirst {
		stage = Teardown
	}
	f.startPass(h, c, stage)
	if h.RollingBack && !h.Deleting {
		h.Cause = cause
	}
}

// Cancel decides on a cancel.
func (f *Context) Cancel(c Command) CommandResult {
	h := *f.Head
	switch {
	case h.Stage == Drain && h.Cause.Reason == api.ReasonCancelled:
		return accept(h, "the run was already cancelled")
	case h.Phase == api.PhaseReady || h.Phase == api.PhaseRolledBack:
		return Reject("run %s is %s, so there is nothing to cancel", h.Name, h.Phase)
	}
	h.begin(Drain)
	h.Cause, h.Finished = Cause{api.ReasonCancelled, "cancelled; a retry or an apply takes it up again"}, ""
	h.Due = earliest(h.Due, f.Now.Add(f.Timing.CheckInterval()))
	h.setPhase(f.Now, h.working(), h.Cause, c.Cause())
	return accept(h, "nothing more will be started")
}

// Abandon decides on an abandon of r, whose blobs are filled in.
func (f *Context) Abandon(c Command, r Resource) CommandResult {
	h := *f.Head
	if !r.MayExist || r.Retained {
		return Reject("%s holds nothing to abandon", r.Name)
	}
	if r.IsEach() {
		return Reject("%s is a forEach: abandon its instances, such as %s[key], one by one", r.Name, r.Name)
	}
	s := f.start(r, c.Cause())
	s.r.ForgetReason, s.r.Failure = api.ReasonAbandoned, 0
	s.setState(abandoned, api.ReasonAbandoned, "forgotten on request; it may still exist")
	switch {
	case h.Stage.removes() && h.Phase.AtRest():
		f.resume(&h, c, true)
		h.CommandPass = f.Head.CommandPass // this is no request to make it again
	case h.Phase.AtRest() && h.Stage == Converge:
		h.setPhase(f.Now, h.working(), h.Cause, c.Cause())
		h.FailedKey, h.Due = "", earliest(h.Due, f.Now.Add(f.Timing.CheckInterval()))
	}
	result := accept(h, "%s is abandoned", r.Name)
	result.Resource = s.r
	return result
}

// Named returns the resource that users know by name. Where a replaced one
// shares it, that is the one that is stuck, if one is.
func (s *Inventory) Named(name string) *Resource {
	var best *Resource
	rank := func(r *Resource) int {
		switch {
		case r.NeedsTeardown() && r.Failure != 0:
			return 3
		case r.NeedsTeardown() && s.Order.Has(r.Key):
			return 2
		case r.NeedsTeardown():
			return 1
		}
		return 0
	}
	for _, r := range s.Resources {
		if r.Name == name && (best == nil || rank(r) > rank(best)) {
			best = r
		}
	}
	return best
}
