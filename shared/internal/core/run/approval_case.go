package run

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/policy"
)

// Case is a plan as it is put to the Policies that have an approval.
type Case struct {
	// Plan says of each change that a provider could speak of that it is not checked, until the answers are put in.
	Plan      api.Plan
	Basis     api.PlanBasis
	Inquiries []Inquiry
	// gate is nil if no policy has a say.
	gate *policy.Gate
}

// Case returns the case for converging on the preview's target.
func (p *Preview) Case(gate *policy.Gate) (*Case, error) {
	p.Diffs = true
	if gate != nil {
		p.observe(gate)
	}
	asked := p.Inquire(p.Catalog)
	plan, basis, err := p.Examine()
	unchecked := map[string]string{}
	for _, q := range asked.List {
		unchecked[q.Request.Name] = cmp.Or(q.Obstacle, "its provider has not been asked")
	}
	for i := range plan.Changes {
		if c := &plan.Changes[i]; c.Action != api.ActionDelete {
			c.NotChecked = unchecked[c.Name]
		}
	}
	return &Case{Plan: plan, Basis: basis, Inquiries: asked.List, gate: gate}, err
}

// Holders has the preview watched for the policies, and returns what names those that would hold its plan.
func (p *Preview) Holders() func(api.Plan) []string {
	live := *p.Context
	live.Target = p.Before
	gate := live.Gate(&p.Target.Run, p.Target.Generation)
	if gate != nil {
		p.observe(gate)
	}
	return func(plan api.Plan) []string {
		if gate == nil || !plan.Starts || len(plan.Refusals) > 0 {
			return nil
		}
		return gate.Judge(plan).Policies
	}
}

// observe shows the gate each resource as it is, and as it would be.
func (p *Preview) observe(gate *policy.Gate) {
	earlier, readsSpecs := p.Review, gate.ReadsSpecs()
	p.onRetained = func(r *Resource) {
		if !readsSpecs || p.Filled(&r.Spec) {
			gate.ObserveRetained(new(r.matched()))
		}
	}
	p.Review = func(c Planned) bool {
		proceed := earlier == nil || earlier(c)
		if c.Resource == nil {
			return proceed // a forEach whose instances are not known
		}
		var before, after *policy.Resource
		if r := c.Resource; r.MayExist && !r.IsEach() && (!readsSpecs || p.Filled(&r.Spec)) {
			before = new(r.matched())
		}
		if c.Node != nil {
			after = &policy.Resource{Name: c.Name, Type: c.Type, UnknownPaths: c.Rendered.UnknownPaths}
		}
		if c.Node != nil && c.Err == nil {
			after.Spec = lists.OrEmpty(c.Verdict.Spec)
		}
		gate.Observe(c.Name, before, after)
		return proceed
	}
}

// DeleteCase returns the case for deleting the run. The preview's target must be empty.
func (p *Preview) DeleteCase(gate *policy.Gate) (*Case, error) {
	c, err := p.Case(gate)
	c.Plan.Generation, c.Plan.Settings = p.Head.Latest.Generation, nil
	return c, err
}

// AbandonCase returns the case for abandoning a resource, which to a policy is its delete:
// the run loses it, and what the next apply makes in its place is another.
func (p *Preview) AbandonCase(gate *policy.Gate, name string) (*Case, error) {
	c := &Case{Plan: api.Plan{Name: p.Head.Name, Generation: p.Head.Latest.Generation, Changes: []api.Change{}}, Basis: p.Head.Basis(), gate: gate}
	c.Basis.Catalog = p.catalogDigests()
	r := p.Named(name)
	// The delete of what is being removed has been let through already.
	if r == nil || !r.MayExist || r.Retained || r.IsEach() || (p.Head.Stage.removes() && p.Order != nil && p.Order.Has(r.Key)) {
		c.gate = nil
		return c, nil
	}
	if gate != nil && p.Filled(&r.Spec) {
		gate.Observe(r.Name, new(r.matched()), nil)
	}
	c.Basis.Changes = map[string]string{"abandon " + r.Name: r.ID}
	c.Plan.Changes = []api.Change{{
		Name: r.Name, Type: r.Type, Provider: r.Provider, Action: api.ActionDelete, Note: "only forgotten: it is abandoned, and left in place",
	}}
	return c, p.err
}

// Ruling returns what the policies say of the case as it stands.
func (c *Case) Ruling() policy.Ruling {
	if c.gate == nil {
		return policy.Ruling{}
	}
	return c.gate.Judge(c.Plan)
}

// WorthAsking reports whether the providers' answers could matter: to the ruling, to
// an approver, or to what the generation may destroy. limited says that it has a limit already.
func (c *Case) WorthAsking(limited bool) bool {
	askable := lists.Filter(c.Inquiries, func(q Inquiry) bool { return q.Obstacle == "" })
	if c.gate == nil || len(askable) == 0 {
		return false
	}
	aboutExisting := slices.ContainsFunc(askable, func(q Inquiry) bool { return q.Request.ResourceID != "" || q.Request.Import != "" })
	return c.Ruling().Holds() || (aboutExisting && (limited || c.destroys() || c.gate.Concerns(c.Plan)))
}

func (c *Case) destroys() bool { return slices.ContainsFunc(c.Plan.Changes, api.Change.Destroys) }

// Limit returns all that the generation may destroy if the case is let through at once, and nil
// if it needs no limit of its own. saved is the limit of the plan that it comes with, or nil.
func (c *Case) Limit(saved *api.Destruction) *api.Destruction {
	if c.gate == nil || (saved == nil && !c.destroys()) {
		return saved
	}
	return Narrowed(*c.Plan.Destruction(), saved)
}

// Narrowed returns as much of what the policies have seen as a saved plan, if there is one, showed
// too. Whoever sends a saved plan writes its limit, so that alone allows nothing.
func Narrowed(seen api.Destruction, saved *api.Destruction) *api.Destruction {
	if saved == nil {
		return &seen
	}
	things := slices.Sorted(slices.Values(saved.Things))
	both := &api.Destruction{Parts: map[string][]api.ProviderChange{}, Things: lists.Filter(seen.Things, func(id string) bool {
		_, found := slices.BinarySearch(things, id)
		return found
	})}
	for name, parts := range seen.Parts {
		both.Parts[name] = lists.Filter(parts, func(part api.ProviderChange) bool { return slices.Contains(saved.Parts[name], part) })
	}
	return both
}

// Outdated returns the cause for which a rollout is aborted when something has Moved.
func Outdated(moved []string) Cause {
	return Cause{api.ReasonPlanStale, "the plan that was held no longer holds, so ask again: " + strings.Join(lists.Abridge(moved, 10, "and %d more"), "; ")}
}

// Moved says what has become different since the policies ruled on a plan with the basis then.
// A suspension, or the end of a prune, changes the run's course and not what was approved.
func (c *Case) Moved(then api.PlanBasis) []string {
	then.Epoch, then.Candidate = c.Basis.Epoch, c.Basis.Candidate
	return append(Moved(then, c.Basis), c.Plan.Refusals...)
}
