package sim

import (
	"slices"

	"github.com/cairn/cairn/shared/api"
)

// expiryDelay is how long the sweeper may take to notice a ttl, with an index that lags.
const expiryDelay = 4 * sweepInterval

// mayHaveExpired reports whether the ttl of any document can have run out.
func (u *user) mayHaveExpired() bool {
	return slices.ContainsFunc(u.commands, func(c *command) bool {
		return c.user == u && c.document != nil && c.document.ttl != 0 && c.sent+c.document.ttl <= u.now+u.slack()
	})
}

// expiring reports whether a run's ttl is still to be noticed.
func (u *user) expiring(status api.RunStatus) bool {
	return !status.ExpiresAt.IsZero() && u.now < status.ExpiresAt.Sub(epoch)+expiryDelay
}

// checkExpiry checks that a run does not outlive its ttl, and that each apply has renewed that.
func (u *user) checkExpiry(status api.RunStatus, rec record) {
	if !u.has(expiring) || rec.last == nil || rec.last.document == nil || rec.void {
		return
	}
	receipt, ttl := u.receipt(rec.last), rec.last.document.ttl
	switch deleted := status.Phase == api.PhaseDeleted; {
	case deleted && (ttl == 0 || status.Since.Add(u.slack()).Before(receipt.Time.Add(ttl))):
		u.violate(Unasked, "run %s has expired, and %s gave it a ttl of %s at %s", u.name, rec.last.id, ttl, receipt.Time.Sub(epoch))
	case status.Phase == api.PhaseReady && ttl != 0 && !u.protects && !u.has(approving) && !u.expiring(status):
		u.violate(Rest, "run %s has outlived its ttl of %s", u.name, ttl)
	}
}

// deleteProtected deletes a run that may have a Protect. It lifts that in an apply, and abandons what is still protected then.
func (u *user) deleteProtected() {
	for round := 0; u.protects && round < 5; round++ {
		u.delete()
		switch status := u.settle()[slices.Index(u.userList, u)]; {
		case status.Phase == api.PhaseDeleted:
			return
		case round == 0:
			u.unprotect()
		default:
			u.abandonProtected(status)
		}
		u.settle()
	}
}

func (u *user) unprotect() {
	doc := u.documents[len(u.documents)-1].unobstructed().clone()
	for i := range doc.declarations {
		if d := &doc.declarations[i]; d.policy == api.Protect {
			d.policy = ""
		}
	}
	u.apply(doc)
}

func (u *user) abandonProtected(status api.RunStatus) {
	for _, r := range status.Resources {
		if r.DeletionPolicy != api.Protect || r.State == api.Deleted {
			continue
		}
		u.abandon(r.Name)
		if u.has(approving) {
			u.settle() // only one command can wait for approval
		}
	}
}
