package sim

import (
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/core/descriptor"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
)

// ballot is one rollout as its participants have seen it.
type ballot struct {
	// size counts the proposals in all shares.
	size int
	// vouched has the spec of each proposal that has been vouched for, by token.
	vouched map[string]spec
}

func (s *sim) vouch(d api.Descriptor, token string, sp spec) {
	b := s.ballots[d.Rollout]
	if b == nil {
		b = &ballot{vouched: map[string]spec{}}
		for _, seat := range d.Roster {
			b.size += seat.Resources
		}
		s.ballots[d.Rollout] = b
	}
	b.vouched[token] = sp
}

// checkVouchedFor checks that a spec that only certified documents have was in
// a rollout for all of which every participant has vouched.
func (s *sim) checkVouchedFor(op *operation) {
	// What is included, or who is to make it, may not be known beforehand.
	unknowable := func(d declaration) bool {
		return d.gate != "" || d.keysFrom != "" || d.inModule && d.typ == api.TypeKubernetes
	}
	if slices.ContainsFunc([]Trait{latecomer, abandoning, registering, cordoning}, s.has) || slices.ContainsFunc(s.users[op.thing.run].documents, func(doc *document) bool {
		d := doc.find(op.spec.base)
		return d != nil && d.version == op.spec.version && (!doc.certified || slices.ContainsFunc(doc.declarations, unknowable))
	}) {
		return
	}
	for _, b := range s.ballots {
		for _, sp := range b.vouched {
			if len(b.vouched) == b.size && sp.version == op.spec.version {
				return
			}
		}
	}
	s.violate(Certified, "%s was asked for at version %d, which is in no rollout that all have vouched for", op.thing, op.spec.version)
}

// prepare answers a prepare request: one provider with a certificate, the other with a plain report.
func (p *provider) prepare(r api.Request) {
	secret, _ := r.Spec["secret"].(string)
	answer := func(report api.Report) {
		report.Token = r.Token
		p.answer(leak(report, secret))
	}
	vouch := func() {
		p.vouch(r.Rollout.Descriptor, r.Token, readSpec(r.Spec))
		if p.document.Name == standardProvider {
			answer(api.Report{Status: api.Running})
			return
		}
		certificate, err := descriptor.CertifyRequest(r)
		p.must(err)
		send(p.sim, stack.Callbacks(), api.Event{Type: api.EventRolloutCertificate}, certificate)
	}
	switch {
	case r.Deadline.Sub(epoch) <= p.now, p.happens(silent):
	case p.chance(.5) && p.happens(failing):
		answer(api.Report{Status: api.Failed, Message: "it would not work"})
	case p.happens(checkAfter):
		answer(api.Report{Status: api.Provisioning, CheckAfter: api.Duration(time.Second)})
	case p.happens(slow):
		p.after(p.aWhile(), vouch)
	default:
		if vouch(); p.happens(repeating) {
			p.after(p.aWhile(), vouch)
		}
	}
}

// certify answers every share on offer.
func (a *applier) certify() error {
	offers, err := a.store.Offers(a.ctx)
	for i := 0; err == nil && i < len(offers); i++ {
		var share desire.Share
		share, err = a.store.Share(a.ctx, offers[i])
		if err == nil {
			err = a.answer(share)
		}
	}
	return err
}

func (a *applier) answer(share desire.Share) error {
	seat := slices.IndexFunc(share.Descriptor.Roster, func(seat api.Seat) bool { return seat.Provider == clusterName })
	switch {
	case !a.session.Seated(share.Descriptor.Roster[seat]):
		return a.session.Unseated(a.ctx, share)
	case a.happens(failing):
		return a.session.Refuse(a.ctx, share.Proposals[0].Token, "the server would refuse it")
	}
	for _, proposal := range share.Proposals {
		wanted, _ := proposal.Spec["spec"].(map[string]any)
		a.vouch(share.Descriptor, proposal.Token, readSpec(wanted))
	}
	return a.session.Certify(a.ctx, descriptor.Certify(share.Descriptor, seat, descriptor.NewTree(share.Proposals).Root(), share.Token))
}

// steer cuts, aborts or takes over the run's rollout, whether there is one or not.
func (u *user) steer() {
	typ := pick(u.dice, api.EventRolloutCut, api.EventRolloutCut, api.EventRolloutAbort, api.EventRolloutTakeover)
	submit(u.sim, &command{typ: typ, user: u}, api.RolloutCommand{Name: u.name})
}

// unblock resumes the run, approves what waits, abandons what nobody can delete, or cuts a rollout that waits for nothing else.
func (u *user) unblock() {
	switch status, _ := u.summary(); {
	case status.Suspended:
		u.resume()
	case status.Rollout.WaitsForApproval() && !approvable(status):
		u.decide(api.EventReject)
	case status.Rollout.WaitsForApproval():
		u.decide(api.EventApprove)
	case len(u.providerless()) > 0:
		u.abandon(u.providerless()[0])
	case status.Rollout != nil && status.Rollout.Phase == api.RolloutPrepared:
		submit(u.sim, &command{typ: api.EventRolloutCut, user: u}, api.RolloutCommand{Name: u.name})
	}
}

// cuts audits the run's log, and returns the rollouts that it shows as cut.
func (u *user) cuts(status api.RunStatus) []string {
	if status.Rollout == nil || status.Phase == api.PhaseDeleted {
		return nil
	}
	audit, err := u.inspect.Audit(u.ctx, u.name)
	if u.must(err); !audit.OK {
		u.violate(Certified, "the log of run %s fails its audit: %q", u.name, audit.Damage)
	}
	u.checkHidden("the audit", audit)
	cuts := lists.Filter(audit.Records, func(r api.RolloutRecord) bool { return r.Kind == api.RecordCut })
	return lists.Map(cuts, func(r api.RolloutRecord) string { return r.Rollout })
}
