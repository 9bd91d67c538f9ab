package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/policy"
)

// What needs approval is a rollout: the same hold, which touches nothing, with one more
// thing to wait for before its cut. What is approved is a saved plan: it is cut only while
// its basis holds, and then destroys only what it showed.
//
//	asking     providers say what they would really do, and the policies rule on that
//	waiting    a policy asks for approval
//	cleared    someone has given it, or in the end no policy asks

// Approval is the part of a rollout that Policies with an approval have a say in.
type Approval struct {
	Action api.HeldAction `cbor:"1,keyasint,omitempty"`
	// Resource is what an abandon names.
	Resource  string    `cbor:"2,keyasint,omitempty"`
	Requested Signature `cbor:"3,keyasint,omitzero"`
	// Asking says that the policies have yet to rule. All below is set when they have.
	Asking bool `cbor:"4,keyasint,omitempty"`

	Policies     []string `cbor:"5,keyasint,omitempty"`
	Message      string   `cbor:"6,keyasint,omitempty"`
	NeedsAnother bool     `cbor:"7,keyasint,omitempty"`
	Counts       Counts   `cbor:"8,keyasint,omitzero"`
	// Plan is the api.Plan that people are shown, and Basis the api.PlanBasis that it rests on.
	Plan  Blob `cbor:"9,keyasint,omitzero"`
	Basis Blob `cbor:"10,keyasint,omitzero"`

	Approved Signature `cbor:"11,keyasint,omitzero"`
}

// Counts is api.PlanCounts as it is stored.
type Counts struct {
	Creates  int `cbor:"1,keyasint,omitempty"`
	Updates  int `cbor:"2,keyasint,omitempty"`
	Replaces int `cbor:"3,keyasint,omitempty"`
	Deletes  int `cbor:"4,keyasint,omitempty"`
}

// Signature says who sent a command, and when it was taken.
type Signature struct {
	Time     Time   `cbor:"1,keyasint,omitempty"`
	Actor    string `cbor:"2,keyasint,omitempty"`
	Sender   string `cbor:"3,keyasint,omitempty"`
	Redriven bool   `cbor:"4,keyasint,omitempty"`
	Message  string `cbor:"5,keyasint,omitempty"`
}

// Signed returns the signature of a decision on the candidate doc, whose message holds no secret.
func (f *Context) Signed(c Command, doc *api.Run) Signature { return f.note(c, doc).signature() }

// Principal returns the IAM user or role that wrote the command, or nothing if that is not known.
// Whoever assumes a role chooses what follows its id, and a dead letter's sender only sent it back.
func (s Signature) Principal() string {
	if s.Redriven {
		return ""
	}
	id, _, _ := strings.Cut(s.Sender, ":")
	return id
}

// String names the sender in a message.
func (s Signature) String() string {
	if s.Actor != "" && s.Sender != "" {
		return fmt.Sprintf("%s (%s)", s.Actor, s.Sender)
	}
	return cmp.Or(s.Actor, s.Sender, "an unnamed sender")
}

func (s Signature) shown() api.Signature {
	return api.Signature{Actor: s.Actor, Sender: s.Sender, Time: s.Time.Time(), Message: s.Message}
}

// Given reports whether someone has approved.
func (a *Approval) Given() bool { return a.Approved.Time != 0 }

// Cleared reports whether the policies have no objection to a cut.
func (a *Approval) Cleared() bool { return !a.Asking && (len(a.Policies) == 0 || a.Given()) }

// Anonymous reports whether nobody can approve, since nobody can be told from whoever asked.
// A ttl runs out whether or not it is known who set it.
func (a *Approval) Anonymous() bool {
	return a.NeedsAnother && a.Requested.Principal() == "" && a.Action != api.HeldExpiry
}

// Refusal returns why an approval with this signature does not count, or nothing if it does.
func (a *Approval) Refusal(by Signature) string {
	rule := "selfApproval is false under " + a.policies()
	switch {
	case !a.NeedsAnother:
		return ""
	case by.Redriven:
		return rule + ", and a command from the dead-letter queue does not say who wrote it: approve again"
	case by.Principal() == "":
		return rule + ", and the queue does not say who sent this approval: that of `cairn dev` never does, so nobody can approve there"
	case a.Anonymous():
		return rule + ", and it is not known who asked for this, as for a command from the dead-letter queue: send that command again"
	case by.Principal() == a.Requested.Principal():
		return fmt.Sprintf("%s, and %s asked for this: another IAM user or role must approve it", rule, by.Principal())
	}
	return ""
}

func (a *Approval) policies() string {
	if len(a.Policies) == 1 {
		return "policy " + a.Policies[0]
	}
	return "policies " + strings.Join(a.Policies, ", ")
}

func (a *Approval) shown() *api.Approval {
	if len(a.Policies) == 0 {
		return nil
	}
	shown := &api.Approval{
		Action: a.Action, Policies: a.Policies, Message: a.Message, SelfApproval: !a.NeedsAnother,
		Plan: api.PlanCounts(a.Counts), Requested: a.Requested.shown(),
	}
	if a.Given() {
		shown.Approved = new(a.Approved.shown())
	}
	return shown
}

// Held reports whether the rollout is open, and Policies with an approval have a say in it.
func (r *Rollout) Held() bool { return r.Phase.Open() && r.Approval.Action != "" }

// Waits reports whether the rollout goes no further until someone approves or rejects it.
func (r *Rollout) Waits() bool { return r.Held() && !r.Approval.Asking && !r.Approval.Cleared() }

// Applies reports whether the rollout's cut applies a document, as any certified one's does.
func (r *Rollout) Applies() bool {
	return r.Approval.Action == "" || r.Approval.Action == api.HeldApply
}

// Announced reports whether the abort of the rollout is news: a document was not applied, and no other takes its place.
func (r *Rollout) Announced() bool { return r.Applies() && r.Cause.Reason != api.ReasonSuperseded }

// Subject names what the rollout would carry out.
func (r *Rollout) Subject() string {
	switch r.Approval.Action {
	case api.HeldRetry:
		return fmt.Sprintf("the retry of generation %d", r.Target.Generation)
	case api.HeldAbandon:
		return "the abandoning of " + r.Approval.Resource
	case api.HeldDelete:
		return "the delete"
	case api.HeldExpiry:
		return "the delete at the end of its ttl"
	default:
		return fmt.Sprintf("generation %d", r.Target.Generation)
	}
}

// SupersededRollout returns the id of the held rollout that an apply of g would drop, if there is one.
func (h *Head) SupersededRollout(g *graph.Graph) string {
	r := &h.Rollout
	if !h.Exists() || !r.Held() || (r.Applies() && r.Proposes(g)) {
		return ""
	}
	return r.ID
}

// Waiting says what a held rollout that is not Cleared waits for.
func (h *Head) Waiting() Cause {
	r, a := &h.Rollout, &h.Rollout.Approval
	if a.Asking {
		return Cause{api.ReasonWaitingForPlans, "asking providers what " + r.Subject() + " would really do, to see whether it needs approval"}
	}
	message := fmt.Sprintf("%s needs approval under %s", r.Subject(), a.policies())
	if a.Message != "" {
		message += " (" + a.Message + ")"
	}
	if a.Anonymous() {
		return Cause{api.ReasonWaitingForApproval, fmt.Sprintf("%s, which nobody can give: selfApproval is false and it is not known who asked, "+
			"as under `cairn dev` or for a command from the dead-letter queue; `cairn reject %s` drops it", message, h.Name)}
	}
	return Cause{api.ReasonWaitingForApproval, fmt.Sprintf("%s: `cairn approve %[2]s` and `cairn reject %[2]s` show it and decide", message, h.Name)}
}

// Gate returns the gate of a change to the document next or, given nil, of a change
// that keeps the run's document. It is nil if no policy has a say.
func (f *Context) Gate(next *api.Run, generation int64) *policy.Gate {
	if !f.Catalog.HasApprovals() {
		return nil
	}
	var live *api.Run
	if f.Head.Exists() && f.Head.Latest.Generation > 0 && f.Target != nil {
		live = &f.Target.Run
	}
	return f.Catalog.rules.Gate(live, cmp.Or(next, live), generation)
}

// HasApprovals reports whether any Policy has an approval.
func (c *Catalog) HasApprovals() bool { return c.rules.HasApprovals() }

func (f *Context) gated() bool { return f.Gate(nil, f.Head.Latest.Generation) != nil }

// guarded returns what Head.Guarded must be. It outlasts a change of labels, which may be rolled back.
func (f *Context) guarded() bool { return f.Catalog.HasApprovals() && (f.Head.Guarded || f.gated()) }

// slippedPast returns the policy that should have had a say in the run's making, or nothing.
// Only a release that knows no approvals makes a run in a policy's reach and leaves it unmarked.
func (f *Context) slippedPast() string {
	if f.Head.Guarded {
		return ""
	}
	gate := f.Gate(nil, f.Head.Latest.Generation)
	if gate == nil {
		return ""
	}
	older, _ := lists.Find(gate.Policies(), func(name string) bool { return f.Catalog.Entry(api.KindPolicy, name).Updated < f.Head.Created })
	return older
}

// needsApprovalToGo reports whether a policy could ask for approval to delete or replace r, or a part of it.
func (f *Context) needsApprovalToGo(r *Resource) bool {
	gate := f.Gate(nil, f.Target.Generation)
	return gate != nil && gate.Guards(r.matched())
}

// matched returns r as a policy's match sees it. Its spec is unknown unless it is filled in.
func (r *Resource) matched() policy.Resource {
	seen := policy.Resource{Name: r.Name, Type: r.Type}
	if r.Spec.Data != nil {
		seen.Spec = lists.OrEmpty(r.Spec.Object())
	}
	return seen
}

// ExpiryIsGated reports whether the run's ttl has run out, and the policies must be heard before it is deleted.
func (s *Inventory) ExpiryIsGated() bool {
	h := s.Head
	going := h.Rollout.Held() && (h.Rollout.Approval.Action == api.HeldExpiry || h.Rollout.Approval.Action == api.HeldDelete)
	return !h.Suspended() && !going && !h.Rollout.CleanupPending && s.outlived(h) && s.gated()
}

// Expired returns the head of a run whose ttl has run out, once no policy objects.
func (f *Context) Expired() Head {
	h := *f.Head
	h.expire(f.Now)
	h.FollowUpPending, h.Unstarted = true, true
	h.Due = earliest(h.Due, f.Now.Add(f.Timing.CheckInterval()))
	return h
}

// expiryAfterAbort returns when the ttl runs out once the rollout has been aborted. A ttl that a
// person has overruled, or whose run has had a later command, would else be asked about again at once.
func (h *Head) expiryAfterAbort(now Time, why api.Reason) Time {
	byItself := []api.Reason{api.ReasonPlanStale, api.ReasonParentChanged, api.ReasonRolloutDamaged, api.ReasonRunDeleted}
	overruled := h.Rollout.Approval.Action == api.HeldExpiry && !slices.Contains(byItself, why)
	if overruled || (why == api.ReasonSuperseded && h.Expiry.Reached(now)) {
		return 0
	}
	return h.Expiry
}

// maxPlanBytes bounds the plan that is kept for an approver.
const maxPlanBytes = 8 << 20

// Ruled returns the head of a held rollout with the policies' ruling on its case. cause is what brought that about.
func (f *Context) Ruled(c *Case, cause string) Head {
	h, ruling := *f.Head, c.Ruling()
	a := &h.Rollout.Approval
	basis := c.Basis
	basis.Shown = *c.Plan.Destruction()
	a.Asking, a.Policies, a.Message, a.NeedsAnother = false, ruling.Policies, clip(ruling.Message), ruling.NeedsAnother
	a.Counts, a.Plan, a.Basis = Counts(c.Plan.Counts()), Blob{Data: encode(c.Plan)}, Blob{Data: encode(basis)}
	if a.Plan.Len() > maxPlanBytes {
		a.Plan = Blob{Data: encode(withoutFields(c.Plan))}
	}
	if ruling.Holds() {
		h.Rollout.Since = f.Now
		h.noteRollout(f.Now, api.PhasePreparing, api.PhasePreparing, h.Waiting(), cause)
	}
	return h
}

func withoutFields(plan api.Plan) api.Plan {
	plan.Changes = slices.Clone(plan.Changes)
	for i := range plan.Changes {
		if c := &plan.Changes[i]; c.Fields != nil {
			c.Fields, c.Note = nil, cmp.Or(c.Note, "its fields are left out of so large a plan")
		}
	}
	return plan
}

// AskingAgain returns the head of an open rollout that has not been approved, and on which the policies are to rule anew.
func (f *Context) AskingAgain() Head {
	h := *f.Head
	r, a := &h.Rollout, f.Head.Rollout.Approval
	r.Approval = Approval{Action: cmp.Or(a.Action, api.HeldApply), Resource: a.Resource, Requested: a.Requested, Asking: true}
	if a.Action == "" {
		r.Approval.Requested = r.Note.signature()
	}
	if r.Phase == api.RolloutPrepared {
		r.Phase = api.RolloutPreparing
	}
	h.Due = earliest(h.Due, r.due(f.Now, f.Timing))
	return h
}

func (n Note) signature() Signature {
	return Signature{Time: n.Time, Actor: n.Actor, Sender: n.Sender, Redriven: n.Redriven, Message: n.Message}
}

// requested returns who asks for what r holds. For the delete at the end of a ttl, that is whoever applied the generation.
func (f *Context) requested(r *Rollout) Signature {
	if r.Approval.Action != api.HeldExpiry {
		return r.Note.signature()
	}
	by := f.Head.Note.signature()
	by.Time, by.Message = f.Now, ""
	return by
}

// Approved returns the head of a rollout that waited, with the approval that c gives.
func (f *Context) Approved(c Command, by Signature) Head {
	h := *f.Head
	h.Rollout.Approval.Approved = by
	h.Due = earliest(h.Due, f.Now.Add(f.Timing.CheckInterval()))
	h.noteRollout(f.Now, api.PhasePreparing, api.PhasePreparing, Cause{Message: strings.TrimSuffix("approved: "+by.Message, ": ")}, c.Cause())
	return h
}

// CarryOut cuts a rollout that does not apply a document. latest is the latest generation
// as a retry is to have it, and abandoned, with its blobs filled in, what an abandon names.
func (s *Inventory) CarryOut(c Command, latest StoredTarget, abandoned *Resource) CommandResult {
	h, f, held := *s.Head, *s.Context, *s
	f.Head, held.Context, c.Depth = &h, &f, h.Rollout.Depth
	action := h.Rollout.Approval.Action
	if action == api.HeldAbandon {
		h.noteRollout(s.Now, api.PhasePreparing, h.Phase, Cause{}, c.Cause())
	} else {
		h.noteRest()
		h.Phase, h.Reason = rolloutHolds.after(h.Phase), ""
	}
	var result CommandResult
	switch action {
	case api.HeldRetry:
		h.Latest = latest
		result = held.Retry(c, nil, nil)
	case api.HeldAbandon:
		result = f.Abandon(c, *abandoned)
	case api.HeldExpiry:
		result = accept(f.Expired(), "the teardown has started")
	default:
		result = held.Delete(c)
	}
	if after := result.Head; after != nil {
		after.LastCommand, after.Unstarted = h.LastCommand, true
		f.endRollout(after, api.RolloutCommitted)
	}
	return result
}
