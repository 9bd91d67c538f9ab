package sim

import (
	"encoding/json"
	"slices"

	"github.com/cairn/cairn/shared/api"
)

// inquire has a user ask for a plan or a look for drift, which must be answered and break nothing.
func (u *user) inquire() {
	if u.chance(.5) {
		u.lookForDrift()
		return
	}
	send(u.sim, stack.Commands(), u.inquiry(api.EventPlan), api.Document{Run: pick(u.dice, u.documents...).run()})
}

func (u *user) lookForDrift() {
	send(u.sim, stack.Commands(), u.inquiry(api.EventDrift), api.DriftCommand{Name: u.name})
}

func (u *user) inquiry(typ api.EventType) api.Event {
	e := api.Event{ID: u.env(0).ID(), Type: typ, ReplyTo: replyQueue}
	u.inquiries = append(u.inquiries, e.ID)
	return e
}

// checkInquiriesAnswered checks that no plan and no look for drift is left without its reply.
func (s *sim) checkInquiriesAnswered() {
	if len(s.inquiries) > 0 {
		s.violate(Commands, "these plans and looks for drift have not been answered: %q", s.inquiries)
	}
}

// answerInquiry answers a plan or a read.
func (p *provider) answerInquiry(e envelope[api.Request]) {
	if p.happens(silent) {
		return
	}
	report := api.Report{Token: e.Data.Token, Status: api.Running}
	switch t := p.thingsByID[e.Data.ResourceID]; {
	case e.Type == api.EventResourcePlan, t.exists && t.drifted:
		report.Changes = []api.ProviderChange{{Action: api.ChangeUpdate}}
	case t.exists:
		report.Outputs = t.outputs()
	default:
		report.Status = api.Deleted
	}
	secret, _ := e.Data.Spec["secret"].(string)
	p.answer(leak(report, secret))
}

// stateOf returns the state that goes with a report on op: its sequence.
func (p *provider) stateOf(op *operation) json.RawMessage {
	if !p.happens(stateful) {
		return nil
	}
	state, err := json.Marshal(op.sequence)
	p.must(err)
	return state
}

// checkHandedBack checks that a request's previous spec is one that was reported
// as applied, and that its state is not older than that report.
func (p *provider) checkHandedBack(t *thing, r api.Request) {
	if r.PreviousSpec == nil {
		// A failure may have outputs too, and so may a late report on an earlier attempt.
		mayBeLate := func(op *operation) bool {
			overtaken := op.report != nil && op.report.Status == api.Deleted
			return overtaken || op.answered >= op.deadline || p.sweeps() // any redelivery may outlast a deadline
		}
		if r.Outputs != nil && len(t.operations) == 1 && !t.operations[0].failed && !mayBeLate(t.operations[0]) {
			p.violate(Identity, "%s is sent the outputs of an apply that succeeded, and no previous spec", t)
		}
		return
	}
	var state int64
	if r.State != nil {
		p.must(json.Unmarshal(r.State, &state))
	}
	version := readSpec(r.PreviousSpec).version
	if !slices.ContainsFunc(t.operations, func(op *operation) bool {
		stateKept := !p.has(stateful) || (op.sequence <= state && state < r.Sequence)
		return op.succeeded && op.sequence < r.Sequence && op.spec.version == version && stateKept
	}) {
		p.violate(Identity, "%s is sent version %d as its previous spec, with the state %d, and no such apply has succeeded", t, version, state)
	}
}
