package sim

import (
	"slices"
	"time"

	"github.com/cairn/cairn/shared/api"
)

// standing is a document that wants a thing. Only what is sent after it can ask for that to go.
type standing struct {
	document *document
	// commands counts those that had been sent by then.
	commands int
	// ready says that the run has been seen READY with the document and the thing.
	ready bool
}

// noteStanding notes the first document that can have asked for op.
func (u *user) noteStanding(op *operation) {
	for i, c := range u.commands {
		if c.user != u || c.document == nil {
			continue
		}
		if d := c.document.find(op.spec.base); d != nil && d.version == op.spec.version {
			op.thing.standing = standing{document: c.document, commands: i + 1}
			return
		}
	}
}

// checkAskedFor checks the delete of a thing that exists.
func (u *user) checkAskedFor(t *thing) {
	always := func(policy api.DeletionPolicy) bool {
		return !slices.ContainsFunc(u.documents, func(doc *document) bool {
			d := doc.find(t.base)
			return d != nil && d.policy != policy
		})
	}
	switch {
	case always(api.Protect):
		u.violate(Unasked, "%s is deleted, and no document has lifted its protection", t)
	case always(api.Retain):
		u.violate(Unasked, "%s is deleted, and every document retains it", t)
	case t.takenOver != 0 && !u.wasGoodSince(t.takenOver) && !u.wentBackTo(t):
		u.violate(Unasked, "%s is deleted. It was there before, and no READY generation has had it", t)
	case t.standing.document != nil && !u.mayHaveAsked(t) && !u.mayRollBack(t):
		u.violate(Unasked, "%s is deleted, and all that was sent since edition %d keeps it", t, t.standing.document.edition)
	}
}

// mayHaveAsked reports whether anything since t's standing can be taken as a wish for it to go.
func (u *user) mayHaveAsked(t *thing) bool {
	if l := u.leeway(t.base); l.forgettable || l.superseded || u.renewed || u.mayHaveExpired() {
		return true
	}
	first := t.standing.document
	if !first.surelyHas(t) {
		return true
	}
	name, later := first.find(t.base).naming, u.commands[t.standing.commands:]
	// A rename is sure to find the thing only if nothing else has come between.
	renames := t.standing.ready && len(later) == 1
	return slices.ContainsFunc(later, func(c *command) bool {
		if c.user != u || c.document == nil {
			return c.user == u && c.typ == api.EventDelete
		}
		d := c.document.find(t.base)
		return !c.document.surelyHas(t) || d.naming != name && (!renames || d.was != name)
	})
}

// mayRollBack reports whether the making of t may be what a rollback is undoing.
func (u *user) mayRollBack(t *thing) bool {
	return !t.standing.ready && u.hasRolledBack() && !u.wasGoodSince(t.made+2*u.slack())
}

func (u *user) hasRolledBack() bool {
	return slices.ContainsFunc(u.history(), func(e api.Transition) bool { return e.To == string(api.PhaseRollingBack) })
}

// generationAt returns the last one that the run had worked on by then.
func (u *user) generationAt(at time.Duration) (generation int64) {
	for _, e := range u.history() {
		if e.Resource != "" && e.Time.Sub(epoch) <= at {
			generation = e.Generation
		}
	}
	return generation
}

// wentBackTo reports whether a rollback or a retry may have taken t over for a generation that was READY with its resource.
func (u *user) wentBackTo(t *thing) bool {
	rolledBack, current := u.hasRolledBack(), u.generationAt(t.takenOver)
	return slices.ContainsFunc(u.history(), func(e api.Transition) bool {
		if !good(e) || !rolledBack && e.Generation != current {
			return false
		}
		source, err := u.inspect.Document(u.ctx, u.name, e.Generation)
		if err != nil {
			return true // the run has been deleted, and its documents with it
		}
		doc := u.edition(source.Outputs)
		d := doc.find(t.base)
		return d != nil && d.typ == t.typ && (d.imports || doc.objectName(d, t.key) == t.id)
	})
}

// wasGoodSince reports whether, by its history, the run has been READY or begun to prune since then.
func (u *user) wasGoodSince(since time.Duration) bool {
	return slices.ContainsFunc(u.history(), func(e api.Transition) bool { return good(e) && e.Time.Sub(epoch) >= since-u.slack() })
}

// surelyHas reports whether the document wants t as the thing that it is, whatever outputs there are.
func (doc *document) surelyHas(t *thing) bool {
	sure := map[string]bool{}
	for i := range doc.declarations {
		d := &doc.declarations[i]
		included := d.gate == "" || d.gate == gateInput && doc.on
		sure[d.base] = included && !slices.ContainsFunc(d.parents(), func(base string) bool { return !sure[base] })
	}
	d := doc.find(t.base)
	switch {
	case !sure[t.base] || d.replaces || d.typ != t.typ || d.provider != t.provider:
		return false
	case d.typ == api.TypeKubernetes && doc.objectName(d, t.key) != t.id:
		return false
	case t.key == "":
		return !d.each()
	}
	return slices.Contains(d.keys, t.key)
}

// checkEmptied checks that a Namespace is not deleted with anything in it that its run still answers for. No edge
// leads from a retained object to a resource that has declared its Namespace since. That delete waits in the applier.
func (s *sim) checkEmptied(namespace *thing) {
	for _, t := range s.contents(namespace) {
		redeclared := s.users[t.run].retains && t.namespaceResourceID != namespace.resourceID
		if t.runID == namespace.runID && !redeclared && !s.leeway(t).forgettable && !s.leeway(namespace).forgettable {
			s.violate(Unasked, "%s is deleted, which would take %s with it", namespace, t)
		}
	}
}
