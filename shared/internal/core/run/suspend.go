package run

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// A suspended run stands still. Reports are recorded, and nothing follows from them:
// no request is sent, no timer runs and the phase does not change.
//
// A suspend and a resume each begin an epoch, or a slow handler could still claim. They
// keep the stage and the pass, so the run goes on with what it was doing: a rollback
// stays a rollback, a failure a failure, and what was abandoned is not asked for again.

// Suspension says who has suspended a run, and why.
type Suspension struct {
	Since   Time   `cbor:"1,keyasint,omitempty"`
	Actor   string `cbor:"2,keyasint,omitempty"`
	Sender  string `cbor:"3,keyasint,omitempty"`
	Message string `cbor:"4,keyasint,omitempty"`
}

// whoAndWhy continues a sentence that says that the run is suspended.
func (s Suspension) whoAndWhy() string {
	text := "by " + cmp.Or(s.Actor, s.Sender, "an unnamed sender")
	if s.Message != "" {
		text += ": " + s.Message
	}
	return text
}

// Suspended reports whether the run is to stand still.
func (h *Head) Suspended() bool { return h.Suspension != Suspension{} }

// clockStopped reports whether deadlines are to be disregarded. A resume's fence sets them anew.
func (h *Head) clockStopped() bool { return h.Suspended() || h.SuspensionPending }

// startsNothing lists the commands that a suspended run takes. It rejects any other.
var startsNothing = []api.EventType{
	api.EventSuspend, api.EventResume, api.EventCancel, api.EventRolloutAbort, api.EventRolloutTakeover, api.EventReject,
}

// Suspends reports whether a suspension stands against c.
func (h *Head) Suspends(c Command) bool {
	return h.Suspended() && !slices.Contains(startsNothing, c.Type)
}

// SuspendedRefusal is what a command or a plan is told of the suspension.
func (h *Head) SuspendedRefusal() string {
	return fmt.Sprintf("%s: run %s was suspended %s; `cairn resume %[2]s` lets it change again", api.ReasonSuspended, h.Name, h.Suspension.whoAndWhy())
}

// RejectSuspended refuses a command because of the suspension.
func (h *Head) RejectSuspended() CommandResult {
	return CommandResult{Verdict: api.Rejected, Reason: api.ReasonSuspended, Message: h.SuspendedRefusal()}
}

// Suspend decides on a suspend. A second one may give another reason.
func (f *Context) Suspend(c Command, message string) CommandResult {
	h := *f.Head
	if h.Suspended() && message == "" {
		return accept(h, "the run was already suspended %s", h.Suspension.whoAndWhy())
	}
	if !h.Suspended() {
		f.fenceInPlace(&h)
	}
	h.Suspension = Suspension{Since: cmp.Or(h.Suspension.Since, f.Now), Actor: clip(c.Actor), Sender: c.Sender, Message: Redact(message, f.sensitiveInputs())}
	h.log(f.Now, h.Phase, Cause{api.ReasonSuspended, h.Suspension.Message}, c.Cause())
	return accept(h, "nothing is started, repaired or expired until the run is resumed")
}

// Resume decides on a resume. With restartTTL the run's ttl counts from now.
func (s *Inventory) Resume(c Command, restartTTL bool) CommandResult {
	h := *s.Head
	if !h.Suspended() {
		return accept(h, "the run was not suspended")
	}
	h.Suspension = Suspension{}
	h.log(s.Now, h.Phase, Cause{Message: "resumed"}, c.Cause())
	s.fenceInPlace(&h)
	if restartTTL && h.Expiry != 0 && !h.NeverApplied() {
		h.Expiry = s.expiry(&s.Target.Run)
	}
	switch {
	case s.expired(&h):
		h.expire(s.Now) // at once, so that nothing is repaired only to be deleted
		return accept(h, "the run is resumed, and is deleted because its ttl has run out")
	case h.Stage == Converge && !h.NeverApplied():
		h.FailedKey, h.OutputsDeadline = "", 0
		h.setPhase(s.Now, h.working(), h.Cause, c.Cause())
	}
	return accept(h, "the run is resumed")
}

// fenceInPlace begins an epoch that goes on with the work of the last. If that
// one's fence is not complete, the new one has all of it to do.
func (f *Context) fenceInPlace(h *Head) {
	h.Epoch++
	h.InPlace = h.InPlace || !h.Fencing
	h.Fencing, h.SuspensionPending = true, true
	h.Due = earliest(h.Due, f.Now.Add(f.Timing.CheckInterval()))
}

// takeUp readies a resource for the end of a suspension, which must not count
// against any of its deadlines. The whole graph is then walked again, parents first.
func (s *step) takeUp() {
	r := s.r
	r.Op.Interrupted = r.Op.Open
	if r.Deadline != 0 && r.Failure == 0 {
		r.Deadline = s.Now.Add(r.timeout())
	}
	if r.GiveUpAt != 0 {
		r.GiveUpAt = s.Now.Add(r.giveUpAfter().Or(0))
	}
	switch {
	case s.Head.Stage != Converge || s.node == nil:
	case r.Type == api.TypeRunRead && r.Settled:
		r.NotifyPending = true // it must stay settled to keep what it has while the other run changes
	case r.IsEach():
		r.Settled, r.Handled = false, false // its instances wait for it
	default:
		r.Settled = false
	}
}

// askAgain follows an interrupted operation that has reached its deadline with another, and counts no attempt.
func (s *step) askAgain() {
	_, released := s.r.Op.transitions()
	s.setState(released, api.ReasonRetrying, "part of its time went by while the run was suspended")
}

// ProvidersToTell returns the providers that may have to hear of a suspend or a
// resume, since their driver goes on of its own accord.
func (s *Inventory) ProvidersToTell() []api.Provider {
	names := slices.Clone(s.Head.Providers)
	for _, r := range s.Resources {
		// What is left of a pruned resource may be put away meanwhile, and its provider would never hear of the resume.
		if r.NeedsTeardown() || !s.Head.Suspended() {
			names = append(names, r.Provider)
		}
	}
	var providers []api.Provider
	for _, name := range lists.Union(names) {
		switch p := s.Catalog.Provider(name); {
		case p != nil:
			providers = append(providers, *p)
		case name != "":
			providers = append(providers, api.Provider{Name: name, Driver: s.driverOf(name)}) // it was deleted by force
		}
	}
	return providers
}

func (s *Inventory) driverOf(provider string) api.Driver {
	for _, r := range s.Resources {
		if r.Provider == provider && r.Driver != "" {
			return r.Driver
		}
	}
	return ""
}

// showSuspension lays the suspension over a status. Why a run has failed stays in view.
func (h *Head) showSuspension(status *api.RunStatus) {
	if !h.Suspended() {
		return
	}
	s := h.Suspension
	status.Suspended = true
	status.Suspension = &api.Suspension{Since: s.Since.Time(), Actor: s.Actor, Sender: s.Sender, Message: s.Message, Pending: h.SuspensionPending}
	ended := status.Phase.AtRest() && status.Phase != api.PhaseReady
	if ended || status.Reason == api.ReasonStalled {
		return
	}
	status.Reason, status.Message = api.ReasonSuspended, s.whoAndWhy()
	if h.Stage == Drain && h.Cause.Reason == api.ReasonCancelled {
		status.Message += "; it has been cancelled too"
	}
	if h.Rollout.Waits() {
		status.Message += "; " + h.Rollout.Subject() + " waits for approval too"
	}
}

// heldUp reports whether it is the suspension that keeps r, which shows as state, from its next step.
func (h *Head) heldUp(r *Resource, state api.State) bool {
	waits := state == api.Pending || state == api.PendingDeletion || (state == api.Provisioning && !r.Op.Sent)
	return h.Suspended() && waits && r.Failure == 0 && !r.Blocked
}
