package run

import (
	"slices"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/graph"
)

// changeKind is what it takes to give a slot what is desired of it.
type changeKind uint8

const (
	create changeKind = iota
	keep
	update
	// restore brings back a physical resource that was replaced and still exists.
	restore
	// replaceNewFirst leaves the old one to the prune, and replaceOldFirst deletes it now.
	replaceNewFirst
	replaceOldFirst
	// rerun is an update that the driver carries out by replacing what runs once.
	rerun
	refuse
)

// change is decideChange's answer.
type change struct {
	kind changeKind
	// why explains a replacement, or with reason a refusal.
	why    string
	reason api.Reason
	// retired is what a restore brings back.
	retired *Resource
	// final says that what is replaced is never brought back, and sameKind that
	// its replacement has its type, its provider and its name.
	final, sameKind bool
}

// replaces reports whether the change does away with what the slot holds.
func (c change) replaces() bool {
	return c.kind == replaceNewFirst || c.kind == replaceOldFirst || c.kind == rerun
}

// desired is what a slot should hold, after policy.
type desired struct {
	node          *graph.Node
	typ, provider string
	spec          Blob
	generation    int64
	// rollback says that the generation is one that the run goes back to.
	rollback bool
	// undoing says that it has yet to get there.
	undoing bool
	// replace says that a replace command covers the resource, and named that it names no more than it.
	replace, named bool
	// reapply says that even the spec that it has must be sent again.
	reapply bool
}

// desire returns what the target asks of the resource of that name, but for its provider and its spec.
func (f *Context) desire(n *graph.Node, name string) desired {
	generation, good := f.Target.Generation, f.Head.LastGood.Generation
	want := desired{node: n, typ: n.Type, generation: generation, rollback: f.Head.RollingBack && generation == good}
	want.undoing = want.rollback && f.Head.undoing()
	if entries := f.Target.Replaces(name); generation > good && len(entries) > 0 {
		want.replace, want.named = true, slices.Contains(entries, name) || slices.Contains(entries, n.Name)
	}
	return want
}

// undoing reports whether the run is rolling back, and has yet to get there.
func (h *Head) undoing() bool { return h.RollingBack && h.Finished != api.PhaseRolledBack }

// decideChange decides between create, update and replace, for plan and apply
// alike. have is what the slot holds, and retired what that has replaced.
func decideChange(have *Physical, retired []Resource, want desired) change {
	if !have.MayExist {
		if old := want.restorable(retired); old != nil {
			return change{kind: restore, retired: old}
		}
		return change{kind: create}
	}
	c := replacement(have, retired, want)
	switch {
	case c.why == "" && have.has(want):
		return change{kind: keep}
	case c.why == "":
		return change{kind: update}
	case have.Policy == api.Protect:
		return change{kind: refuse, reason: api.ReasonProtected, why: "this change would replace it (" + c.why + "), and its deletionPolicy is Protect"}
	case want.spares(have, retired, c):
		return change{kind: refuse, reason: api.ReasonRollbackFailed, why: "going back would replace it (" + c.why + "), and a rollback destroys nothing that was there before"}
	case c.kind == replaceOldFirst && (have.Policy == api.Retain || (have.Provisional && !have.Observed())):
		c.kind, c.final = replaceNewFirst, have.Policy == api.Retain // it is not the run's to delete
	}
	return c
}

// replacement says why and how have must be replaced. It is zero if it need not be.
func replacement(have *Physical, retired []Resource, want desired) change {
	changed := have.Driver != "" && have.Spec.Sum() != want.spec.Sum()
	hasName := have.objectName() != nil
	switch {
	case have.Type != want.typ:
		return change{kind: replaceNewFirst, why: "its type changes from " + have.Type}
	case have.Provider != want.provider:
		return change{kind: replaceNewFirst, why: "its provider changes from " + have.Provider}
	case want.predecessor(have, retired) != nil:
		return change{kind: replaceNewFirst, why: "a rollback brings back what it replaced", sameKind: !have.namesAnother(want.spec)}
	case changed && have.namesAnother(want.spec):
		return change{kind: replaceNewFirst, why: "it names another object"}
	case changed && want.node.ReplaceOnChange:
		return change{kind: replaceOldFirst, why: "replaceOnChange"}
	case changed && have.runsAgain(want.spec):
		return change{kind: rerun, why: "it runs once for each spec", final: true}
	case have.CannotBecome == want.spec.Sum() && want.rollback && have.CreatedIn <= want.generation:
		return change{kind: refuse, reason: api.ReasonProviderFailed, why: "only a replacement could take it back, and a rollback destroys nothing that was there before"}
	case have.CannotBecome == want.spec.Sum():
		return change{kind: replaceNewFirst, why: "its provider cannot change it in place", sameKind: true}
	case !want.anew(have):
	case hasName && (!want.named || have.Policy == api.Retain):
		// A new one would be the same object, which only a command that names it may delete.
	case hasName || want.node.ReplaceOnChange:
		return change{kind: replaceOldFirst, why: "on request; it is deleted first", sameKind: true}
	default:
		return change{kind: replaceNewFirst, why: "on request", sameKind: true}
	}
	return change{}
}

// spares reports whether c would have a rollback make another in place of what was there before the update.
func (d desired) spares(have *Physical, retired []Resource, c change) bool {
	wasThere := have.CreatedIn <= d.generation && have.Type == d.typ && !have.Provisional
	if !d.undoing || !wasThere {
		return false
	}
	return c.kind == replaceOldFirst || c.kind == rerun || (c.kind == replaceNewFirst && d.restorable(retired) == nil)
}

// anew reports whether p is older than a replace command that covers it.
func (d desired) anew(p *Physical) bool {
	return d.replace && p.Driver != "" && p.CreatedIn < d.generation
}

// restorable returns the one of retired that can serve as what is desired, or nil.
// That is the latest that its generation can have had, if there is one.
func (d desired) restorable(retired []Resource) *Resource {
	var best *Resource
	for i := range retired {
		old := &retired[i]
		switch {
		case !old.MayExist || old.Type != d.typ || old.Provider != d.provider || old.namesAnother(d.spec):
		case old.CannotBecome == d.spec.Sum(), old.Superseded && (old.Retained || d.anew(&old.Physical)):
		case d.wouldRetire(old.Physical):
		case best == nil, old.CreatedIn <= d.generation && (best.CreatedIn > d.generation || best.CreatedIn < old.CreatedIn):
			best = old
		}
	}
	return best
}

// wouldRetire reports whether old, once back in its slot, would at once give way
// again. The two steps would then follow each other for ever.
func (d desired) wouldRetire(old Physical) bool {
	old.Policy, old.Provisional = d.node.DeletionPolicy, old.Provisional || old.Retained
	return decideChange(&old, nil, d).kind == replaceNewFirst
}

// predecessor returns what a rollback puts back in place of have, or nil.
func (d desired) predecessor(have *Physical, retired []Resource) *Resource {
	if have.CreatedIn <= d.generation {
		return nil
	}
	if old := d.restorable(retired); old != nil && old.CreatedIn <= d.generation {
		return old
	}
	return nil
}

// has reports whether the last apply succeeded and gave it what is wanted.
func (p *Physical) has(want desired) bool {
	return p.Succeeded && !want.reapply && p.Spec.Sum() == want.spec.Sum() && p.Adopt == want.node.Adopt
}

// objectName returns the Identity trait, which for the type provider rests on who serves it.
func (p *Physical) objectName() func(api.Object) string {
	if p.Driver == driver.Catalog {
		return p.traits().Identity
	}
	return driver.TraitsOfType(p.Type).Identity
}

// namesAnother reports whether spec names another object than p's own does, if that is filled in.
func (p *Physical) namesAnother(spec Blob) bool {
	identity := p.objectName()
	return identity != nil && p.Spec.Data != nil && p.Spec.Sum() != spec.Sum() && identity(p.Spec.Object()) != identity(spec.Object())
}

// formerProvider returns the provider of what was lost, or deleted to be replaced, while n was declared.
func (p *Physical) formerProvider(n *graph.Node) string {
	if p.Destroyed && p.Driver != "" && p.Type == n.Type {
		return p.Provider
	}
	return ""
}

// runsAgain reports whether spec asks for another run of something that runs once, if p's own is filled in.
func (p *Physical) runsAgain(spec Blob) bool {
	work := driver.TraitsOfType(p.Type).RunsOnce
	return work != nil && p.Spec.Data != nil && work(p.Spec.Object()) != work(spec.Object())
}

// placed returns the provider that a resource stays with unless it is pinned.
func (d desired) placed(have *Physical, retired []Resource) string {
	all := []*Physical{have}
	for i := range retired {
		all = append(all, &retired[i].Physical)
	}
	all = slices.DeleteFunc(all, func(p *Physical) bool { return !p.MayExist || p.Type != d.typ || d.anew(p) })
	if len(all) == 0 {
		return ""
	}
	// A rollback prefers the one that its own generation had.
	own := slices.IndexFunc(all, func(p *Physical) bool { return p.CreatedIn <= d.generation })
	return all[max(own, 0)].Provider
}
