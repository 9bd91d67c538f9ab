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

// A plan holds for as long as making it again gives the same basis. The head alone
// would not tell: a report changes outputs, and so what is rendered, without writing it.

// Basis returns the part of a plan's basis that says where the run stands.
func (h *Head) Basis() api.PlanBasis {
	var b api.PlanBasis
	if h.Exists() && !h.NeverApplied() {
		b.RunID, b.Generation, b.Epoch = h.ID, h.Latest.Generation, h.Epoch
	}
	if h.Exists() && h.Rollout.Phase.Open() {
		b.Candidate = h.Rollout.ID
	}
	return b
}

// Basis returns the basis of a plan to apply doc to the entry.
func (e Entry) Basis(doc api.Document) api.PlanBasis {
	b := api.PlanBasis{Document: fingerprint(string(encode(&doc)))}
	if e.Document != nil {
		b.Generation = e.Generation
	}
	return b
}

// Examine returns what an apply of the target would do, and the basis of that but
// for its Shown, which needs the providers' answers.
func (p *Preview) Examine() (api.Plan, api.PlanBasis, error) {
	b := p.Head.Basis()
	b.Document, b.Catalog = fingerprint(p.Target.Digest), p.catalogDigests()
	if p.Head.unchangedBy(p.Target.Generation) {
		plan, err := p.Identical()
		return plan, b, err
	}
	specs, earlier := map[string]string{}, p.Review
	p.Review = func(c Planned) bool {
		proceed := earlier == nil || earlier(c)
		if c.Node != nil && c.Action != api.ActionUnchanged {
			specs[c.Name] = fingerprint(c.Resource.Spec.Sum(), string(encode(c.Rendered.Spec)), string(encode(c.Verdict.Spec)))
		}
		return proceed
	}
	plan, err := p.Plan()
	b.Changes = map[string]string{}
	for _, c := range plan.Changes {
		if c.Action != api.ActionUnchanged {
			// A resource can have several predecessors to delete, which share its name.
			key := string(c.Action) + " " + c.Name
			b.Changes[key] = fingerprint(b.Changes[key], c.ResourceID, c.Type, c.Provider, fmt.Sprint(c.Uncertain, c.LeftInPlace), specs[c.Name])
		}
	}
	return plan, b, err
}

// catalogDigests covers what may judge or make a resource whose spec is not known yet.
// Other teams' providers come and go without outdating a plan.
func (p *Preview) catalogDigests() map[string]string {
	declared := lists.Map(p.Target.Nodes, func(n *graph.Node) string { return n.Type })
	existing := p.filter(func(r *Resource) bool { return r.MayExist })
	types := lists.Union(declared, lists.Map(existing, func(r *Resource) string { return r.Type }))
	serving := lists.Filter(p.Catalog.Of(api.KindProvider), func(e Entry) bool {
		return slices.ContainsFunc(types, func(typ string) bool { return policy.Serves(*e.Document.Provider, typ) })
	})
	digests := map[string]string{}
	for _, e := range slices.Concat(p.Catalog.Of(api.KindPolicy), serving) {
		digests[string(e.Kind)+" "+e.Name] = fingerprint(string(encode(e.Document)))
	}
	return digests
}

// Unmet returns the rejection of an apply whose conditions do not hold, and whether they
// do not. Unless the apply has a plan, now need only say where its subject stands.
func Unmet(c api.ApplyCommand, kind api.Kind, name string, now api.PlanBasis) (CommandResult, bool) {
	subject := strings.ToLower(string(kind)) + " " + name
	var why string
	switch {
	case c.IfGeneration != nil && *c.IfGeneration != now.Generation:
		why = subject + " " + standing(*c.IfGeneration, now.Generation)
	case c.IfRunID != "" && c.IfRunID != now.RunID:
		why = subject + " is not the one that was meant, which has been deleted"
	case c.Plan != nil:
		return Stale(subject, Moved(*c.Plan, now))
	default:
		return CommandResult{}, false
	}
	result := Reject("%s: %s", api.ReasonConflict, why)
	result.Reason = api.ReasonConflict
	return result, true
}

// Stale returns the rejection of a plan for subject, and whether anything has moved.
func Stale(subject string, moved []string) (CommandResult, bool) {
	if len(moved) == 0 {
		return CommandResult{}, false
	}
	message := fmt.Sprintf("%s: the plan for %s no longer holds, so plan again: %s",
		api.ReasonPlanStale, subject, strings.Join(lists.Abridge(moved, 10, "and %d more"), "; "))
	return CommandResult{Verdict: api.Rejected, Reason: api.ReasonPlanStale, Message: message}, true
}

func standing(wanted, generation int64) string {
	switch {
	case generation == 0:
		return fmt.Sprintf("does not exist, and is not at generation %d", wanted)
	case wanted == 0:
		return fmt.Sprintf("exists already, at generation %d", generation)
	}
	return fmt.Sprintf("is at generation %d, not %d", generation, wanted)
}

// Moved says what has become different since a plan was made. It is empty if the plan holds.
func Moved(then, now api.PlanBasis) []string {
	var moved []string
	switch {
	case then.Generation != now.Generation:
		moved = append(moved, "it "+standing(then.Generation, now.Generation))
	case then.RunID != now.RunID:
		moved = append(moved, "it has been deleted and made again")
	case then.Epoch != now.Epoch:
		moved = append(moved, "it has changed course, as in a retry, a rollback or a cancel")
	case then.Candidate != now.Candidate && now.Candidate != "":
		moved = append(moved, "another change waits to be applied")
	case then.Candidate != now.Candidate:
		moved = append(moved, "the change that was waiting has been dropped")
	}
	if then.Document != now.Document {
		moved = append(moved, "the document, or a module that it uses, is not the one that was planned")
	}
	return slices.Concat(moved,
		differences(then.Catalog, now.Catalog, "%s has been added", "%s has changed", "%s has been removed"),
		differences(then.Changes, now.Changes, "it would also %s", "it would %s differently", "it would no longer %s"))
}

// differences words each key that two maps of digests do not agree on.
func differences(then, now map[string]string, added, changed, removed string) []string {
	var lines []string
	for _, key := range lists.KeysOfEither(then, now) {
		switch {
		case then[key] == now[key]:
		case then[key] == "":
			lines = append(lines, fmt.Sprintf(added, clip(key)))
		case now[key] == "":
			lines = append(lines, fmt.Sprintf(removed, clip(key)))
		default:
			lines = append(lines, fmt.Sprintf(changed, clip(key)))
		}
	}
	return lines
}

// Unshown says what a plan would destroy beyond what an earlier one has shown.
func Unshown(shown api.Destruction, plan api.Plan) []string {
	var lines []string
	for _, c := range plan.Changes {
		_, whole := slices.BinarySearch(shown.Things, c.ResourceID)
		if c.DestroysWhole() && c.ResourceID != "" && !whole {
			lines = append(lines, fmt.Sprintf("it would also %s %s", c.Action, c.Name))
		}
		for _, part := range c.ProviderChanges {
			part.Message = ""
			if part.Action.Destroys() && !slices.Contains(shown.Parts[c.Name], part) {
				lines = append(lines, fmt.Sprintf("provider %s would also %s %s in %s", c.Provider, part.Action, cmp.Or(part.Path, "something"), c.Name))
			}
		}
	}
	return lines
}
