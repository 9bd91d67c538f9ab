package sim

import (
	"slices"

	"github.com/cairn/cairn/shared/api"
)

// rollBack asks for one of the run's generations again.
func (u *user) rollBack() {
	// A command that is on its way could give the number to another document.
	unanswered := slices.ContainsFunc(u.commands, func(c *command) bool { return c.user == u && !u.answered(c) })
	generations := u.generations()
	if unanswered || len(generations) == 0 {
		return
	}
	to := pick(u.dice, generations...).Generation
	source, err := u.inspect.Document(u.ctx, u.name, to)
	if err != nil {
		u.must(err)
		return
	}
	doc := u.edition(source.Outputs)
	u.declare(doc)
	submit(u.sim, &command{typ: api.EventRollback, user: u, document: doc}, api.RollbackCommand{Name: u.name, To: to})
}

// generations returns those of a run that has not been deleted.
func (u *user) generations() []api.Generation {
	if status, found := u.summary(); !found || status.Phase == api.PhaseDeleted {
		return nil
	}
	generations, err := u.inspect.Generations(u.ctx, u.name)
	u.must(err)
	return generations
}

// edition returns the document that has these outputs, or nil.
func (u *user) edition(outputs api.Object) *document {
	if edition, ok := outputs["edition"].(int64); ok {
		return u.documents[edition]
	}
	return nil
}

// checkReapplies checks that a READY run's document, as it is shown without its secrets, changes nothing.
func (u *user) checkReapplies() {
	before, _ := u.summary()
	if before.Phase != api.PhaseReady || before.Reason != "" {
		return
	}
	shown, err := u.inspect.Document(u.ctx, u.name, 0)
	u.must(err)
	start, c := u.now, &command{typ: api.EventApply, user: u, document: u.edition(before.Outputs)}
	u.declare(c.document)
	submit(u.sim, c, api.Document{Run: shown})
	if after := u.settle()[0]; u.receipt(c).Status != api.Accepted || after.Generation != before.Generation {
		u.violate(AsPlanned, "run %s was given its own document, and is at generation %d: %s", u.name, after.Generation, u.receipt(c).Message)
	}
	u.checkAsPlanned(api.Plan{}, start)
}
