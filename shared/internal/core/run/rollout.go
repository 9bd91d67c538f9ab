package run

import (
	"fmt"
	"slices"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/graph"
)

// Rollout is the head's part of a run's latest rollout: one that is certified, or that
// approval.go holds. Package rollout decides what becomes of it; this file says what
// that does to the run.
//
// Until the cut the rest of the head knows nothing of it, so the live generation
// is kept as ever, and PREPARING is only how Summary shows the two together.
// Before a first cut the run was never applied: its target is generation 0, with nothing in it.
type Rollout struct {
	ID    string           `cbor:"1,keyasint,omitempty"`
	Phase api.RolloutPhase `cbor:"2,keyasint,omitempty"`
	Since Time             `cbor:"3,keyasint,omitempty"`
	// Cause is why it was aborted.
	Cause Cause `cbor:"4,keyasint,omitzero"`

	Parent     StoredTarget `cbor:"5,keyasint,omitzero"`
	Target     StoredTarget `cbor:"6,keyasint,omitzero"`
	Descriptor Blob         `cbor:"7,keyasint,omitzero"`
	Shares     Blob         `cbor:"8,keyasint,omitzero"`
	// Note is Target's, until the cut.
	Note Note `cbor:"36,keyasint,omitzero"`
	// Secret keys its tokens and the digests of its plans.
	Secret string `cbor:"9,keyasint,omitempty"`
	Manual bool   `cbor:"10,keyasint,omitempty"`
	// Depth counts the triggers that led to its apply.
	Depth int `cbor:"11,keyasint,omitempty"`

	// Leader holds the fencing token Fence, by a command that was sent at Led.
	Leader string `cbor:"12,keyasint,omitempty"`
	Fence  int64  `cbor:"13,keyasint,omitempty"`
	Led    Time   `cbor:"14,keyasint,omitempty"`

	// First is its admission's place in the log. Last and Tip are the place and
	// the hash of the latest record that was written with the head.
	First int64  `cbor:"15,keyasint,omitempty"`
	Last  int64  `cbor:"16,keyasint,omitempty"`
	Tip   string `cbor:"17,keyasint,omitempty"`

	// Deadline is no later than that of any participant that has yet to certify.
	Deadline Time `cbor:"18,keyasint,omitempty"`
	// CleanupPending says that it has ended, and its participants and its sender are yet to be let go.
	CleanupPending bool `cbor:"19,keyasint,omitempty"`
	// ShowAbort says that it was aborted, and nothing has been asked of the run since.
	ShowAbort bool `cbor:"20,keyasint,omitempty"`

	Approval Approval `cbor:"21,keyasint,omitzero" format:"2"`
}

// Blobs returns every blob of the rollout.
func (r *Rollout) Blobs() []*Blob {
	return []*Blob{&r.Parent.Body, &r.Target.Body, &r.Descriptor, &r.Shares, &r.Approval.Plan, &r.Approval.Basis}
}

// Pending reports whether anything is still to be done about the rollout.
func (r *Rollout) Pending() bool { return r.Phase.Open() || r.CleanupPending }

// Proposes reports whether g is the candidate's document.
func (r *Rollout) Proposes(g *graph.Graph) bool {
	return r.Target.Digest == fingerprint(g.Digest) && g.Replace == nil && !r.Target.Replaces
}

// due returns when the rollout next needs a look. A manual cut is waited for without any.
func (r *Rollout) due(now Time, timing Timing) Time {
	switch {
	case r.CleanupPending, r.Phase.Open() && r.Approval.Given() && !r.Manual && r.Deadline == 0:
		return now.Add(timing.CheckInterval())
	case r.Phase == api.RolloutPlanned || r.Phase == api.RolloutPreparing:
		return earliest(now.Add(timing.CheckInterval()), max(r.Deadline, now.Add(timing.Backoff(1))))
	default:
		return 0
	}
}

// activate notes that a committed generation has become READY.
func (h *Head) activate(now Time) {
	if r := &h.Rollout; r.Phase == api.RolloutCommitted && h.Phase == api.PhaseReady && h.Latest.Generation == r.Target.Generation {
		r.Phase, r.Since = api.RolloutActive, now
	}
}

// NeverApplied reports whether the run has never had a generation, and is not being deleted.
func (h *Head) NeverApplied() bool { return h.Exists() && h.Latest.Generation == 0 && !h.Deleting }

// Resting reports whether the commands that wait for the run can be answered.
func (h *Head) Resting() bool { return h.Phase.AtRest() && !h.Fencing && !h.Rollout.Pending() }

// Candidate returns the head with r begun, but for its parent plan, which it
// fills in. doc is the candidate's document.
func (f *Context) Candidate(c Command, doc *api.Run, r Rollout) (Head, error) {
	h := *f.Head
	if !h.Exists() {
		nothing, err := NewTarget(graph.Empty(h.Name), 0).Store()
		if err != nil {
			return h, err
		}
		nothing.Digest = "" // no document is the same as none
		h = Head{Name: h.Name, Rev: h.Rev, ID: f.NewID(), Created: f.Now, Epoch: 1, Latest: nothing, Active: nothing}
	}
	// Like any apply it restarts the ttl, but the candidate's own counts only from the cut.
	live := doc
	if h.Latest.Generation > 0 {
		live = &f.Target.Run
	}
	if r.Applies() {
		h.Expiry = f.expiry(live)
	} else {
		doc = live
	}
	r.Parent, r.Phase, r.Since, r.Depth = h.Target(), api.RolloutPlanned, f.Now, c.Depth
	if c.Type == api.EventRetry && r.Applies() {
		c.Message, c.RollbackTo = h.Rollout.Note.Message, h.Rollout.Note.RollbackTo
	}
	r.Note = f.note(c, doc)
	if r.Approval.Action != "" {
		r.Approval.Requested = f.requested(&r)
	}
	if r.Applies() || r.Approval.Action == api.HeldDelete {
		h.LastCommand = c.SendOrder
	}
	h.Rollout = r
	h.Due = earliest(h.Due, h.Expiry, r.due(f.Now, f.Timing))
	h.noteRollout(f.Now, h.Phase, api.PhasePreparing, Cause{}, c.Cause())
	if h.NeverApplied() {
		h.Labels, h.Phase, h.Reason, h.Message, h.Since = doc.Labels, rolloutHolds.after(h.Phase), "", "", f.Now
	}
	return h, nil
}

// Prepared returns the head once every certificate is in, and a person has yet to approve or to cut.
func (f *Context) Prepared() Head {
	h := *f.Head
	h.Rollout.Phase, h.Rollout.Deadline = api.RolloutPrepared, 0
	if h.Rollout.Manual {
		h.noteRollout(f.Now, api.PhasePreparing, api.PhasePreparing, Cause{Reason: api.ReasonWaitingForCut}, "certificates")
	}
	return h
}

// Cut returns the head with the candidate as its latest generation. doc is the candidate's document.
func (f *Context) Cut(c Command, doc *api.Run) Head {
	h := *f.Head
	// An apply that was sent after the candidate's, and has yet to arrive, must still count.
	lastCommand := h.LastCommand
	h.Phase, h.Reason, c.Depth = rolloutHolds.after(h.Phase), "", h.Rollout.Depth
	preparing := *f
	preparing.Head = &h
	h = *preparing.Apply(c, doc, h.Rollout.Target).Head
	h.LastCommand, h.Unstarted = lastCommand, true
	if h.Latest.Generation != f.Head.Latest.Generation {
		h.Outgoing, h.Note = f.Head.outgoing(), h.Rollout.Note
		h.Note.Time = f.Now
	}
	h.Rollout.Note = Note{}
	f.endRollout(&h, api.RolloutCommitted)
	return h
}

// Aborted returns the head without its candidate. cause is what brought that about.
func (f *Context) Aborted(why Cause, cause string) Head {
	h := *f.Head
	why.Message = clip(why.Message)
	h.Rollout.Cause, h.Expiry = why, h.expiryAfterAbort(f.Now, why.Reason)
	h.Rollout.ShowAbort = !h.InTeardown() && h.Rollout.Announced()
	f.endRollout(&h, api.RolloutAborted)
	shown := h.Rollout.abortCause()
	if h.NeverApplied() {
		h.Phase, h.Reason, h.Message, h.Since = h.Rollout.ending().after(h.Phase), shown.Reason, shown.Message, f.Now
		h.Finished = h.Phase
	}
	h.noteRollout(f.Now, api.PhasePreparing, h.Phase, shown, cause)
	return h
}

func (f *Context) endRollout(h *Head, phase api.RolloutPhase) {
	r := &h.Rollout
	r.Phase, r.Since, r.Deadline, r.CleanupPending = phase, f.Now, 0, true
	h.FollowUpPending, h.Due = true, earliest(h.Due, r.due(f.Now, f.Timing))
}

// Outcome is the phase in which an aborted rollout leaves a run that was never applied, and in
// which triggers hear of it on any run.
func (r *Rollout) Outcome() api.Phase { return r.ending().To }

func (r *Rollout) ending() *Transition[api.Phase] {
	if r.Cause.Reason == api.ReasonCancelled {
		return rolloutCancelled
	}
	return rolloutAborted
}

func (r *Rollout) abortCause() Cause {
	verb := "applied"
	if !r.Applies() {
		verb = "carried out"
	}
	return Cause{api.ReasonRolloutAborted, fmt.Sprintf("%s was not %s (%s): %s", r.Subject(), verb, r.Cause.Reason, r.Cause.Message)}
}

// ShowAborted makes status say that the rollout was aborted, and why.
func (r *Rollout) ShowAborted(status *api.RunStatus) {
	why := r.abortCause()
	status.Reason, status.Message = why.Reason, why.Message
}

func (h *Head) noteRollout(now Time, from, to api.Phase, why Cause, cause string) {
	h.History = append(slices.Clip(h.History), Event{
		At: now, Generation: h.Rollout.Target.Generation, From: string(from), To: string(to),
		Reason: why.Reason, Message: why.Message, Cause: cause,
	})
}

// RolloutSummary returns the latest rollout as users see it.
func (h *Head) RolloutSummary() api.RolloutSummary {
	r := &h.Rollout
	s := api.RolloutSummary{
		ID: r.ID, Generation: r.Target.Generation, Phase: r.Phase, Reason: r.Cause.Reason, Message: r.Cause.Message, Since: r.Since.Time(),
		Approval: r.Approval.shown(),
	}
	switch {
	case r.Held() && !r.Approval.Cleared():
		why := h.Waiting()
		s.Reason, s.Message = why.Reason, why.Message
	case r.Held() && !r.Manual && r.Deadline == 0:
		s.Reason, s.Message = api.ReasonWaitingForResources, r.Subject()+" is about to start"
	case r.Phase == api.RolloutPrepared:
		s.Reason = api.ReasonWaitingForCut
		s.Message = fmt.Sprintf("generation %d is certified: `cairn rollout cut %[2]s` applies it, and `cairn rollout abort %[2]s` drops it",
			s.Generation, h.Name)
	case r.Phase.Open():
		s.Reason, s.Message = api.ReasonWaitingForCertificates, fmt.Sprintf("waiting for generation %d to be certified", s.Generation)
	}
	return s
}

// showRollout lays the rollout over the status of the live generation.
func (h *Head) showRollout(status *api.RunStatus) {
	if h.Rollout.ID == "" {
		return
	}
	s := h.RolloutSummary()
	status.Rollout = &s
	switch {
	case s.Phase.Open() && !h.InTeardown():
		status.Phase, status.Since, status.Reason, status.Message = api.PhasePreparing, s.Since, s.Reason, s.Message
		if h.Stall != "" {
			status.Reason, status.Message = api.ReasonStalled, stalled+h.Stall
		}
	case h.Rollout.ShowAbort && h.Phase == api.PhaseReady:
		h.Rollout.ShowAborted(status)
	}
}
