package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/inspect"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
)

// status returns the run as its user sees it, and whether there has been one.
func (u *user) status() (api.RunStatus, bool) { return u.found(u.inspect.Run(u.ctx, u.name)) }

// summary is status without the resources.
func (u *user) summary() (api.RunStatus, bool) { return u.found(u.inspect.Summary(u.ctx, u.name)) }

func (u *user) found(status api.RunStatus, err error) (api.RunStatus, bool) {
	if !errors.Is(err, inspect.ErrNotFound) {
		u.must(err)
	}
	return status, err == nil
}

func (u *user) history() []api.Transition {
	history, err := u.inspect.History(u.ctx, u.name)
	u.must(err)
	return history
}

func (u *user) receipt(c *command) api.Receipt {
	receipt, err := u.inspect.Receipt(u.ctx, c.id)
	if err != nil || receipt.Invalid {
		u.violate(Commands, "%s has the receipt %+v: %v", c.id, receipt, err)
	}
	u.checkText("a receipt", receipt.Message)
	return receipt
}

// moving reports whether the run is not at rest, or has something to wait for that the sweeper brings.
func (u *user) moving() bool {
	status, found := u.summary()
	return found && (!status.Phase.AtRest() || status.Suspended || u.expiring(status) || u.mayAwaitSweeper() || len(u.providerless()) > 0)
}

// mayAwaitSweeper reports whether a reply is missing that no redelivery owes. The duplicate of a message
// that is acknowledged may be the one to notice a deadline, and does not come again if it fails.
func (u *user) mayAwaitSweeper() bool {
	return u.sweeps() && u.has(duplicated) && slices.ContainsFunc(u.commands, func(c *command) bool { return c.user == u && c.awaited })
}

// awaitsRun reports whether all that keeps a run from rest is a run.read of one
// that is not READY. Only a deadline ends that, and so only the sweeper.
func (u *user) awaitsRun(status api.RunStatus) bool {
	if u.sweeps() || u.name != secondRun {
		return false
	}
	source, _ := u.users[firstRun].status()
	return source.Phase != api.PhaseReady && slices.ContainsFunc(status.Resources, func(r api.ResourceStatus) bool {
		return r.Type == api.TypeRunRead && (r.Reason == api.ReasonRunNotReady || r.Reason == api.ReasonMissingReference)
	})
}

// record is what receipts say of a run's commands.
type record struct {
	// last is the apply or delete that was accepted and sent last.
	last *command
	// void says that it submitted a rollout that was not cut, or that a replace has since
	// applied the document that the run had, which after a rollback is an earlier one.
	void bool
	// incarnations has the id of each run that has had the name.
	incarnations []string
	// generations has the documents that the latest of them has had.
	generations map[int64]*document
}

func (u *user) record(status api.RunStatus) record {
	rec := record{incarnations: []string{status.ID}, generations: map[int64]*document{}}
	cuts := u.cuts(status)
	for _, c := range u.commands {
		if c.user != u {
			continue
		}
		receipt := u.receipt(c)
		if receipt.Status == api.Accepted {
			u.checkNotOvertaken(c)
		}
		if receipt.Status == api.Accepted && c.plan != nil {
			u.checkPlanHeld(c, receipt)
		}
		if c.awaited && status.Phase.AtRest() {
			u.violate(Commands, "%s has not been answered, and run %s is %s", c.id, u.name, status.Phase)
		}
		if receipt.Status == api.Accepted && c.typ == api.EventReplace {
			rec.void = true
		}
		if receipt.Status != api.Accepted || c.document == nil && c.typ != api.EventDelete {
			continue
		}
		rec.last, rec.void = c, receipt.Rollout != "" && !slices.Contains(cuts, receipt.Rollout)
		if c.document != nil && receipt.RunID == status.ID && !rec.void {
			rec.generations[receipt.Generation] = c.document
		}
		if receipt.RunID != "" && !slices.Contains(rec.incarnations, receipt.RunID) {
			rec.incarnations = append(rec.incarnations, receipt.RunID)
		}
	}
	return rec
}

// checkNotOvertaken checks that a command that was accepted late has undone no cancel and no retry.
func (u *user) checkNotOvertaken(c *command) {
	for _, later := range c.behind {
		receipt := u.receipt(later)
		resumed := slices.ContainsFunc(u.commands[slices.Index(u.commands, later):], func(next *command) bool {
			return next.typ == api.EventRetry || next.typ == api.EventRolloutCut
		})
		starts := c.document != nil || c.typ == api.EventDelete || c.typ == api.EventRetry
		resumes := starts && later.typ == api.EventCancel && !resumed
		stops := c.typ == api.EventCancel && later.typ == api.EventRetry && receipt.Status == api.Accepted
		if resumes || stops {
			u.violate(Commands, "the %s %s was accepted after the %s %s, which was sent later", c.typ, c.id, later.typ, later.id)
		}
	}
}

// audit checks a run when nothing more is going to happen, and returns it.
func (u *user) audit() api.RunStatus {
	status, found := u.status()
	if !found {
		status.Phase = api.PhaseDeleted
	} else {
		u.result.Phases[status.Phase]++
		u.checkFinishes(status)
		u.checkSecrets(status)
	}
	u.tracef("run %s is %s", u.name, explain(status))
	rec := u.record(status)
	u.checkExpiry(status, rec)
	doc := u.edition(status.Outputs)
	switch {
	case !status.Phase.AtRest():
		if !u.awaitsRun(status) {
			u.violate(Rest, "nothing more will happen, and run %s is %s", u.name, explain(status))
		}
	case status.Phase == api.PhaseDeleted:
		if rec.last != nil && rec.last.document != nil && !u.mayHaveExpired() {
			u.violate(Commands, "run %s is deleted, and the last word on it was the apply %s", u.name, rec.last.id)
		}
		u.checkNoOrphans(rec, nil)
	case status.Phase == api.PhaseReady:
		if doc == nil || rec.last != nil && !rec.void && rec.last.document != doc {
			u.violate(Commands, "run %s is READY at generation %d, which is not what was asked for last", u.name, status.Generation)
			break
		}
		wanted := u.checkWorld(doc, status)
		u.checkNoOrphans(rec, wanted)
		for _, t := range wanted {
			t.standing = standing{document: doc, commands: len(u.commands), ready: u.name != triggeredRun}
		}
	case status.Phase == api.PhaseRolledBack:
		if good := rec.generations[u.lastGood()]; good != nil && good != doc {
			u.violate(Converged, "run %s is not rolled back to edition %d, the last good one: %v", u.name, good.edition, status.Outputs)
		}
		var wanted []*thing
		if doc != nil {
			wanted = u.checkWorld(doc, status)
		}
		u.checkNoOrphans(rec, wanted)
	}
	return status
}

// good reports whether an entry of history says that a generation is READY, or has begun to prune.
func good(t api.Transition) bool {
	aborted := t.From == string(api.PhasePreparing) // back to READY, under the candidate's generation
	return t.Resource == "" && !aborted && (t.To == string(api.PhaseReady) || t.Reason == api.ReasonPruning)
}

func (u *user) lastGood() (generation int64) {
	for _, t := range u.history() {
		if good(t) {
			generation = max(generation, t.Generation) // history is in order of time, by clocks that differ
		}
	}
	return generation
}

func explain(status api.RunStatus) string {
	lines := []string{fmt.Sprintf("%s %s %s", status.Phase, status.Reason, status.Message)}
	for _, r := range status.Resources {
		lines = append(lines, fmt.Sprintf("%s is %s %s %s", r.Name, r.State, r.Reason, r.Message))
	}
	return strings.Join(lines, "\n\t")
}

// checkNoOrphans checks that whatever else exists of the run was left behind on the record.
func (u *user) checkNoOrphans(rec record, wanted []*thing) {
	var excuses map[string]int
	for _, t := range u.things {
		if t.run != u.name || !t.exists || slices.Contains(wanted, t) {
			continue
		}
		if excuses == nil {
			excuses = u.leftBehind(rec)
		}
		name := instanceName(t.base, t.key)
		if excuses[name]--; excuses[name] < 0 {
			u.violate(NoOrphans, "%s exists, no document wants it, and history does not say that it was left", t)
		}
	}
}

// leftBehind counts how often history says that each resource was left, where its user allowed that.
func (u *user) leftBehind(rec record) map[string]int {
	left := map[string]int{}
	for _, id := range rec.incarnations {
		// The inspector knows a run only by its name, and so only the latest to have had it.
		history, err := store.New(u.table, u.observer()).History(u.ctx, &run.Head{ID: id})
		u.must(err)
		// What a late report brings up of a protected resource is retained.
		mayRetain := u.retains || u.protects && slices.ContainsFunc(history, func(t api.Transition) bool { return t.Reason == api.ReasonLateReport })
		for _, t := range history {
			base, key := splitName(t.Resource)
			given := t.Reason == api.ReasonAbandoned || t.Reason == api.ReasonDeleteGaveUp
			tooLate := t.Reason == api.ReasonLateReport && t.To == string(api.Deleted)
			released := t.Reason == api.ReasonReleased && u.leeway(base).forgettable
			retained := t.Reason == api.ReasonRetained && mayRetain
			if released || retained || given && t.To == string(api.Deleted) && u.leeway(base).forgettable || tooLate {
				left[instanceName(base, key)]++
			}
		}
	}
	return left
}

// litter returns the items that will never expire, and that no registration accounts for.
func (s *sim) litter() []string {
	var keys []string
	for _, item := range s.table.Items() {
		kept := item.PK == "catalog" || item.PK == "blob#catalog" || item.PK == desire.KeyPrefix(clusterName)+"lease"
		if item.Expires.IsZero() && !kept {
			keys = append(keys, item.String())
		}
	}
	return keys
}
