package policy

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/graph"
)

// A change chooses the run's labels, inputs, names and specs, which are all that a
// policy can tell runs and resources apart by. So that it cannot talk its way past
// one, it is judged both as the run is and as it would be, and a change that takes
// something out of a policy's reach needs that policy's approval itself.

// Gate judges whether one change to a run needs approval.
type Gate struct {
	watches []*watch
	// live is nil for a run that has had no generation.
	live, next *api.Run
	generation int64
	spent      uint64
}

// gateWork bounds the work of matching, in CEL's units. Whatever is left then may match.
const gateWork = 5 * api.MaxExpressionCost

// watch is one policy's view of a change.
type watch struct {
	api.Policy
	// under has those of the two documents under which it may ask for approval.
	under []*api.Run
	// matches says of each resource that was observed whether the policy is about it.
	matches map[string]bool
	// covered names the resources that exist and are in its reach, and released those that would leave it.
	covered, released []string
	// retained names those in its reach that the run would give up and leave in place.
	retained []string
}

// Resource is what a policy's match sees of a resource.
type Resource struct {
	Name, Type string
	// Spec is nil if it is not known.
	Spec         api.Object
	UnknownPaths []expr.Path
}

// Ruling is what the policies say of a change.
type Ruling struct {
	// Policies names those that ask for approval, and Message says why.
	Policies []string
	Message  string
	// NeedsAnother says that whoever asked may not approve.
	NeedsAnother bool
}

// Holds reports whether the change must wait for approval.
func (r Ruling) Holds() bool { return len(r.Policies) > 0 }

// HasApprovals reports whether any policy has an approval.
func (s *Set) HasApprovals() bool {
	return slices.ContainsFunc(s.policies, func(p api.Policy) bool { return p.Approval != "" })
}

// Gate returns the gate for a change from the document live to next. It is nil if
// no policy would ask for approval, whatever the plan.
func (s *Set) Gate(live, next *api.Run, generation int64) *Gate {
	g := &Gate{live: live, next: next, generation: generation}
	for _, p := range s.policies {
		w := &watch{Policy: p, matches: map[string]bool{}}
		for _, doc := range slices.Compact([]*api.Run{live, next}) {
			if p.Approval != "" && doc != nil && g.match(p, doc, nil) != no && g.mayAsk(p, doc, api.PlanCounts{}, planFields...) {
				w.under = append(w.under, doc)
			}
		}
		if len(w.under) > 0 {
			g.watches = append(g.watches, w)
		}
	}
	if len(g.watches) == 0 {
		return nil
	}
	return g
}

// Policies names the policies that have a say.
func (g *Gate) Policies() []string {
	return lists.Map(g.watches, func(w *watch) string { return w.Name })
}

// ReadsSpecs reports whether it matters to Observe what a spec holds.
func (g *Gate) ReadsSpecs() bool {
	return slices.ContainsFunc(g.watches, func(w *watch) bool {
		return reads(w.Match, func(r expr.Reference) bool {
			return r.Name == "resource" && (len(r.Path) == 0 || r.Path[0] == "spec")
		})
	})
}

func reads(c api.Condition, wanted func(expr.Reference) bool) bool {
	refs, _ := expr.CheckCondition("", c, expr.Names{Vars: []string{"inputs", "plan", "resource", "run"}}) // it has been checked
	return slices.ContainsFunc(refs, wanted)
}

// Observe notes the resource that a plan lists under name: as it is, if it exists, and as it would be, if it stays.
func (g *Gate) Observe(name string, before, after *Resource) {
	for _, w := range g.watches {
		for _, r := range []*Resource{before, after} {
			w.matches[name] = w.matches[name] || (r != nil && g.about(w, r))
		}
		if before == nil || after == nil || w.under[0] != g.live || g.match(w.Policy, g.live, before) == no {
			continue
		}
		w.covered = append(w.covered, name)
		if g.match(w.Policy, g.next, after) != yes {
			w.released = append(w.released, name)
		}
	}
}

// ObserveRetained notes a resource that leaves the run without being deleted. Any other run could then take it over and delete it.
func (g *Gate) ObserveRetained(r *Resource) {
	for _, w := range g.watches {
		if w.under[0] == g.live && g.match(w.Policy, g.live, r) != no {
			w.retained = append(w.retained, r.Name)
		}
	}
}

func (g *Gate) about(w *watch, r *Resource) bool {
	return slices.ContainsFunc(w.under, func(doc *api.Run) bool { return g.match(w.Policy, doc, r) != no })
}

// match evaluates a policy's match on r or, given nil, on any resource at all.
func (g *Gate) match(p api.Policy, doc *api.Run, r *Resource) truth {
	if p.Match != "" && g.spent > gateWork {
		return maybe
	}
	resource := expr.Value{Unknown: true}
	if r != nil {
		facts := Facts{Run: doc, Name: r.Name, Type: r.Type, Spec: r.Spec, UnknownPaths: r.UnknownPaths}
		if r.Spec == nil {
			facts.UnknownPaths = []expr.Path{{}}
		}
		resource = facts.scope().Vars["resource"]
	}
	matched, err := test("match", p.Match, g.scope(doc, "resource", resource))
	if err != nil {
		return maybe
	}
	return matched
}

func (g *Gate) scope(doc *api.Run, name string, v expr.Value) expr.Scope {
	vars := graph.Vars(doc, g.generation)
	vars[name] = v
	return expr.Scope{Vars: vars, Spent: &g.spent}
}

// The fields of plan, and those of them that count what is destroyed.
var (
	planFields        = []string{"creates", "deletes", "replaces", "updates"}
	destructiveFields = []string{"deletes", "replaces"}
)

func planValue(c api.PlanCounts, unknown []string) expr.Value {
	v := expr.Value{Data: map[string]any{"creates": c.Creates, "updates": c.Updates, "replaces": c.Replaces, "deletes": c.Deletes}}
	for _, field := range unknown {
		v.UnknownPaths = append(v.UnknownPaths, expr.Path{field})
	}
	return v
}

// mayAsk reports whether a policy could ask for approval of a plan with these counts, of which some are unknown.
func (g *Gate) mayAsk(p api.Policy, doc *api.Run, counts api.PlanCounts, unknown ...string) bool {
	asks, err := test("approval", p.Approval, g.scope(doc, "plan", planValue(counts, unknown)))
	return asks != no || err != nil
}

// share is the part of a plan that a policy is about.
type share struct {
	counts api.PlanCounts
	// unknown lists the counts that may turn out higher, and doubt says why.
	unknown []string
	doubt   string
	// concerned says that the policy is about one of the changes, or about the whole run.
	concerned bool
}

func (g *Gate) share(w *watch, plan api.Plan) share {
	var s share
	var matched api.Plan
	for _, c := range plan.Changes {
		about, observed := w.matches[c.Name]
		if c.Action == api.ActionUnchanged || (observed && !about) || (!observed && !g.about(w, &Resource{Name: c.Name, Type: c.Type})) {
			continue
		}
		matched.Changes = append(matched.Changes, c)
		switch {
		case strings.HasSuffix(c.Name, "[*]") && c.Uncertain:
			s.unknown, s.doubt = append(s.unknown, "creates", "updates"), "the instances of "+c.Name+" are not known yet"
		case c.NotChecked != "" && c.Action == api.ActionChange:
			s.unknown, s.doubt = append(s.unknown, destructiveFields...), c.Name+" was not checked: "+c.NotChecked
		}
	}
	s.counts, s.unknown = matched.Counts(), lists.Union(s.unknown)
	s.concerned = len(matched.Changes) > 0 || slices.ContainsFunc(w.under, func(doc *api.Run) bool { return g.match(w.Policy, doc, nil) == yes })
	return s
}

// Judge rules on a plan whose resources have been observed. What cannot be told needs approval.
func (g *Gate) Judge(plan api.Plan) Ruling {
	var ruling Ruling
	var reasons []string
	for _, w := range g.watches {
		why, asks := g.objection(w, g.share(w, plan))
		if !asks {
			continue
		}
		ruling.Policies = append(ruling.Policies, w.Name)
		ruling.NeedsAnother = ruling.NeedsAnother || (w.SelfApproval != nil && !*w.SelfApproval)
		if why != "" {
			reasons = append(reasons, why)
		}
	}
	ruling.Message = strings.Join(reasons, "; ")
	return ruling
}

// objection reports whether a policy asks for approval, and what it has to say.
func (g *Gate) objection(w *watch, s share) (why string, asks bool) {
	for _, doc := range slices.Backward(w.under) {
		if !s.concerned {
			break
		}
		scope := g.scope(doc, "plan", planValue(s.counts, nil))
		switch certain, err := test("approval", w.Approval, scope); {
		case err != nil:
			return fmt.Sprintf("policy %s could not be evaluated: %v", w.Name, err), true
		case certain != no:
			return renderMessage(w.Policy, scope), true
		case len(s.unknown) > 0 && g.mayAsk(w.Policy, doc, s.counts, s.unknown...):
			return s.doubt, true
		}
	}
	ifDeleted := s.counts
	ifDeleted.Deletes += len(w.retained)
	switch {
	case len(w.retained) > 0 && g.mayAsk(w.Policy, g.live, ifDeleted):
		return fmt.Sprintf("%s would be retained, and policy %s would no longer guard it", w.retained[0], w.Name), true
	case len(w.released) > 0:
		return fmt.Sprintf("policy %s would no longer match %s", w.Name, w.released[0]), true
	case len(w.covered) > 0 && g.loosens(w):
		return fmt.Sprintf("with these labels and inputs policy %s would let more through", w.Name), true
	}
	return "", false
}

// maxProbes bounds the sizes of plan that loosens tries.
const maxProbes = 200

// loosens reports whether there is a plan that the policy holds under the live document and not under the next.
func (g *Gate) loosens(w *watch) bool {
	same := reflect.DeepEqual(g.live.Labels, g.next.Labels) && reflect.DeepEqual(g.live.Inputs, g.next.Inputs)
	if same || !reads(w.Approval, func(r expr.Reference) bool { return r.Name != "plan" }) {
		return false
	}
	sizes := []int{len(w.covered), api.MaxResources}
	for n := range min(len(w.covered), maxProbes) {
		sizes = append(sizes, n+1)
	}
	for _, n := range sizes {
		for _, probe := range []api.PlanCounts{{Creates: n}, {Updates: n}, {Replaces: n}, {Deletes: n}} {
			if g.spent > 2*gateWork || (g.mayAsk(w.Policy, g.live, probe) && !g.mayAsk(w.Policy, g.next, probe)) {
				return true
			}
		}
	}
	return false
}

// Concerns reports whether any policy is about one of a plan's changes.
func (g *Gate) Concerns(plan api.Plan) bool {
	return slices.ContainsFunc(g.watches, func(w *watch) bool { return g.share(w, plan).concerned })
}

// Guards reports whether it could take approval to delete or replace r, or a part of it.
func (g *Gate) Guards(r Resource) bool {
	return slices.ContainsFunc(g.watches, func(w *watch) bool {
		countsThem := reads(w.Approval, func(ref expr.Reference) bool {
			return ref.Name == "plan" && (len(ref.Path) == 0 || slices.Contains(destructiveFields, ref.Path[0]))
		})
		return g.about(w, &r) && (countsThem || g.mayAsk(w.Policy, g.next, api.PlanCounts{}))
	})
}
