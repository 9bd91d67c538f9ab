package sim

import (
	"slices"
	"strings"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// Two people, as SQS names them.
const (
	author   = "AROAAUTHOR:session"
	reviewer = "AROAREVIEWER:session"
)

// requireApprovals has whatever destroys something wait for someone's consent.
func (s *sim) requireApprovals() {
	policy := api.Policy{Name: "ask", Approval: "${plan.deletes + plan.replaces > 0}", SelfApproval: new(!s.happens(twoPeople))}
	s.register(api.Document{Policy: &policy})
}

// nameSenders says of each command who has sent it, as SQS does.
func (s *sim) nameSenders(batch []queue.Message) {
	for i, m := range batch {
		batch[i].Sender = author
		if strings.Contains(m.Body, `"actor":"`+reviewer+`"`) {
			batch[i].Sender = reviewer
		}
	}
}

// approvable is false if the run says that it takes a second person, and that nobody knows who the first was.
func approvable(status api.RunStatus) bool {
	return !strings.Contains(status.Message, "nobody can give")
}

// decide looks at what waits for approval, if anything does, and approves or rejects it.
func (u *user) decide(verdict api.EventType) {
	if status, _ := u.summary(); !status.Rollout.WaitsForApproval() {
		return
	}
	waiting, err := u.inspect.Rollout(u.ctx, u.name)
	if err != nil || waiting.Plan == nil {
		u.violate(Approved, "run %s waits for approval, and shows no plan: %v", u.name, err)
		return
	}
	u.checkHidden("what waits for approval", waiting)
	u.tracePlan(*waiting.Plan)
	c := &command{typ: verdict, user: u}
	if u.has(twoPeople) && u.chance(.7) {
		c.actor = reviewer
	}
	// Anyone may approve the end of a ttl if it is not known who set that.
	counts := verdict == api.EventApprove && (c.actor == reviewer || !u.has(twoPeople) || waiting.Approval.Action == api.HeldExpiry)
	for _, change := range waiting.Plan.Changes {
		if counts && change.DestroysWhole() {
			u.condemned = append(u.condemned, change.ResourceID)
		}
	}
	submit(u.sim, c, api.ApprovalCommand{Name: u.name, Rollout: waiting.ID})
}

// checkApproved checks that someone has agreed to the delete of a thing that a READY generation has had.
func (u *user) checkApproved(t *thing) {
	// A plan knows an object by its resource, which may have others.
	exempt := !u.has(approving) || slices.Contains(u.condemned, t.id) || t.typ == api.TypeKubernetes || u.leeway(t.base).forgettable
	if !exempt && u.wasGoodSince(t.made+2*u.slack()) {
		u.violate(Approved, "%s is deleted, and no plan that was approved has shown that", t)
	}
}
