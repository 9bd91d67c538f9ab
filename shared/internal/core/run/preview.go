package run

import (
	"errors"
	"fmt"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/policy"
)

// Preview works out what converging on a target would do. It is what `plan`
// shows, and what an apply is checked by before anything is built.
type Preview struct {
	// Inventory has the resources as they are and, as its Target, the one proposed.
	*Inventory
	// Fill fills in stored blobs. Which are needed shows only along the way.
	Fill func(blobs ...*Blob) error
	// Before is the target that the run has, or nil.
	Before *Target
	// Diffs asks for the fields of each change.
	Diffs bool
	// Review, if set, sees each change before it is listed, and may amend or Refuse
	// it. It reports whether the preview is to go on.
	Review func(Planned) bool

	// onRetained, if set, sees each resource that would be retained and forgotten, which Review does not.
	onRetained func(*Resource)

	plan api.Plan
	// values has each node's outputs after the apply, nil for a skipped one.
	values []*expr.Value
	// doubtful marks the nodes that may turn out to be skipped.
	doubtful []bool
	// kept holds the keys of the resources that stay, and open the slots whose
	// instances are not known yet.
	kept, open map[string]bool
	// displaced holds the keys of those that are sure to give way to another, and to be left to the prune.
	displaced map[string]bool
	// covered holds the names in a replace command that stand for something.
	covered   map[string]bool
	count     int
	protected []string
	err       error
	stopped   bool
	spent     uint64
}

// How much work, in CEL's units, a preview may do. What is left over is uncertain, like
// what rests on an output, and is rendered and judged when its turn comes.
const (
	// applyWork is more than the largest document takes if it has no forEach and no policy.
	applyWork = 5 * api.MaxExpressionCost
	// thoroughWork is for a certified rollout, whose largest shares it covers, and
	// for what is protected. It still fits in the commands function.
	thoroughWork = 12 * api.MaxExpressionCost
	// planWork is spent on the user's own machine.
	planWork = 50 * api.MaxExpressionCost
)

// metered returns scope with the limit on work that applies to the resource at key.
func (p *Preview) metered(scope graph.Scope, key string) graph.Scope {
	scope.Spent, scope.Limit = &p.spent, applyWork
	switch {
	case p.Review != nil:
		scope.Limit = thoroughWork
	case p.Diffs:
		scope.Limit = planWork
	case p.Get(key).Policy == api.Protect:
		scope.Limit = thoroughWork
	}
	return scope
}

// Planned is a change, with what it was worked out from.
type Planned struct {
	*api.Change
	// Resource is as it is now. A delete has nothing else.
	Resource *Resource
	Node     *graph.Node
	Rendered graph.Rendered
	Verdict  policy.Verdict
	// Doubtful says that the resource may turn out to be skipped.
	Doubtful bool
	// NewFirst says that a replacement leaves Resource to the prune.
	NewFirst bool
	// Err is why its spec or its instances cannot be worked out.
	Err error
}

func (p *Preview) review(c Planned) {
	if p.Review != nil && !p.Review(c) {
		p.stopped = true
	}
}

// Plan returns the changes in the order of the graph, then the deletions.
func (p *Preview) Plan() (api.Plan, error) {
	p.plan = api.Plan{Name: p.Target.Run.Name, Generation: p.Target.Generation, Changes: []api.Change{}, Starts: true}
	if p.Diffs && p.Before != nil && p.Before.Generation > 0 {
		p.plan.Settings = settingsDiff(p.Before.Graph, p.Target.Graph)
	}
	p.values, p.doubtful = make([]*expr.Value, len(p.Target.Nodes)), make([]bool, len(p.Target.Nodes))
	p.kept, p.open, p.displaced, p.covered = map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	if p.Head.Suspended() {
		p.Refuse("%s", p.Head.SuspendedRefusal())
	}
	if p.Head.InTeardown() {
		p.Refuse("run %s is being deleted: apply it once that has finished", p.Head.Name)
	}
	for _, n := range p.Target.Nodes {
		p.values[n.Index] = p.node(n)
		if p.count > api.MaxResources {
			p.Refuse("%s", tooMany(p.count))
			return p.plan, p.err
		}
		if p.stopped {
			return p.plan, p.err
		}
	}
	for _, entry := range p.Target.Replace {
		if !p.covered[entry] && entry != graph.Everything && len(p.open) == 0 {
			p.Refuse("run %s has nothing named %.300q to replace", p.Head.Name, entry)
		}
	}
	p.deletions()
	p.refuseMistakes()
	if len(p.protected) > 0 {
		p.Refuse("%s", protects(p.protected))
	}
	return p.plan, p.err
}

// Identical returns the plan for the latest document of a Steady run. An apply of
// it is never refused and starts nothing, whatever has become of the policies or
// the resources since, so what a new generation would do is only noted.
func (p *Preview) Identical() (api.Plan, error) {
	plan, err := p.Plan()
	plan.Refusals = nil
	plan.Starts = false
	for i, c := range plan.Changes {
		if c.Action != api.ActionUnchanged && p.Head.Phase == api.PhaseReady {
			plan.Changes[i] = api.Change{
				Name: c.Name, Type: c.Type, Group: c.Group, Provider: c.Provider, Action: api.ActionUnchanged,
				Note: fmt.Sprintf("the document is the same; the next generation would %s it", c.Action),
			}
		}
	}
	return plan, err
}

// Refuse adds a reason for which the apply is rejected.
func (p *Preview) Refuse(format string, args ...any) {
	p.plan.Refusals = append(p.plan.Refusals, fmt.Sprintf(format, args...))
}

// Filled fills in blobs, and reports whether it could. Plan returns the error.
func (p *Preview) Filled(blobs ...*Blob) bool {
	if p.err == nil {
		p.err = p.Fill(blobs...)
	}
	return p.err == nil
}

var unknown = &expr.Value{Unknown: true}

// node previews one node and returns its outputs.
func (p *Preview) node(n *graph.Node) *expr.Value {
	slot := p.Target.Slots[n.Index]
	for _, parent := range n.Parents {
		if p.values[parent] == nil {
			return nil
		}
		p.doubtful[n.Index] = p.doubtful[n.Index] || p.doubtful[parent]
	}
	scope := p.metered(graph.Scope{Generation: p.Target.Generation, Outputs: make(map[string]expr.Value, len(n.Reads))}, slot)
	for _, parent := range n.Reads {
		scope.Outputs[p.Target.Nodes[parent].Name] = *p.values[parent]
	}
	if !n.IncludesPerItem {
		included, err := p.Target.Included(n, scope)
		if err == nil && !included {
			return nil
		}
		p.doubtful[n.Index] = p.doubtful[n.Index] || err != nil
	}
	if !n.Each {
		return p.resource(n, slot, scope, p.doubtful[n.Index])
	}
	p.kept[slot] = p.Get(slot).IsEach()
	scope.KeysInUse = p.lastExpansion(n, slot).keysInUse()
	items, isMap, err := p.Target.Expand(n, scope)
	if errors.Is(err, graph.ErrDuplicateKey) && !p.doubtful[n.Index] {
		p.Refuse("%s: %v", n.Name, err)
	}
	if err != nil {
		p.open[slot] = true
		change := api.Change{Name: n.Name + "[*]", Type: n.Type, Group: n.Group, Action: api.ActionCreate, Uncertain: true, Note: doubt(err)}
		if p.kept[slot] {
			change.Action = api.ActionChange
		}
		p.review(Planned{Change: &change, Doubtful: p.doubtful[n.Index], Err: err})
		p.plan.Changes = append(p.plan.Changes, change)
		return unknown
	}
	if p.count+len(items) > api.MaxResources {
		p.count += len(items)
		return unknown
	}
	values := make([]*expr.Value, len(items))
	for i := range items {
		if p.stopped {
			return unknown
		}
		scope.Item = &items[i]
		included, err := true, error(nil)
		if n.IncludesPerItem {
			included, err = p.Target.Included(n, scope)
		}
		if included || err != nil {
			values[i] = p.resource(n, p.Target.InstanceKey(slot, items[i].Key), scope, p.doubtful[n.Index] || err != nil)
		}
	}
	return new(gather(items, isMap, values))
}

// lastExpansion returns the one that an apply finds in slot, or brings back there.
func (p *Preview) lastExpansion(n *graph.Node, slot string) *Expansion {
	if r := p.Get(slot); !r.IsEach() {
		want := desired{node: n, typ: typeEach, generation: p.Target.Generation}
		if old := want.restorable(p.retired(r)); old != nil {
			return p.expansion(old.Key)
		}
	}
	return p.expansion(slot)
}

// doubt says why the instances of a forEach could not be worked out.
func doubt(err error) string {
	if errors.Is(err, graph.ErrUnknown) {
		return "its instances are known only after apply"
	}
	return err.Error()
}

// deletions lists what exists and is no longer wanted, dependents first.
func (p *Preview) deletions() {
	order := p.pruneOrder()
	for _, key := range order.Keys {
		r := p.Get(key)
		if !r.MayExist || r.IsEach() || p.displaced[key] {
			continue
		}
		c := api.Change{Name: r.Name, Type: r.Type, Group: p.groupOf(key), Provider: r.Provider, Action: api.ActionDelete, ResourceID: r.ID}
		if a := p.Target.Address(key); a.Instance && p.open[a.Slot] {
			c.Uncertain, c.Note = true, "it may be brought back, once the instances are known"
		}
		if other := order.Shared[key]; other != "" {
			c.LeftInPlace, c.Note = true, "only forgotten: it is the same thing as "+other
		} else if p.Head.releases(r) {
			c.LeftInPlace, c.Note = true, "only released: it was there before, and no READY generation has had it"
		} else if keeper, kept := order.Kept[key]; kept {
			c.LeftInPlace, c.Note = true, "only forgotten: it is left in place, because "+keeper+" is retained"
			p.noteRetained(r)
		} else if r.Policy == api.Protect || p.asPruneFinds(r).Policy == api.Protect {
			p.protected = append(p.protected, r.Name)
		} else {
			if r.Adopt && p.Head.provisional(r) {
				c.Note = "if it was taken over, it is only put back as it was and released"
			}
			p.review(Planned{Change: &c, Resource: r})
		}
		p.plan.Changes = append(p.plan.Changes, c)
	}
}

// pruneOrder returns the order of the prune that follows the apply. By then what was retained and
// is declared again keeps nothing any more, and what has been replaced is a member too.
func (p *Preview) pruneOrder() Order {
	stays := func(r *Resource) bool {
		a := p.Target.Address(r.Key)
		undecided := a.Instance && !a.Retired && p.open[a.Slot]
		return p.kept[r.Key] || undecided
	}
	then := *p.Inventory
	then.Resources = lists.Map(p.Resources, func(r *Resource) *Resource {
		if r.Retained && stays(r) {
			r = new(*r)
			r.takeUpRetained()
		}
		return r
	})
	removed := then.filter(func(r *Resource) bool { return r.NeedsTeardown() && (!stays(r) || p.displaced[r.Key]) })
	return then.removalOrder(lists.Map(removed, p.asPruneFinds))
}

func (p *Preview) noteRetained(r *Resource) {
	if p.onRetained != nil && !r.Retained {
		p.onRetained(r)
	}
}

// groupOf returns the group of what is at key, which the proposed target may no longer declare.
func (p *Preview) groupOf(key string) string {
	for _, t := range []*Target{p.Before, p.Target} {
		if t == nil {
			continue
		}
		if n := t.bySlot[t.Address(key).Slot]; n != nil {
			return n.Group
		}
	}
	return ""
}

// asPruneFinds returns r with the lifecycle that it has by its turn. What is still
// declared, and only skipped or no longer an instance, takes that of the target.
func (p *Preview) asPruneFinds(r *Resource) *Resource {
	found := *r
	p.Target.syncDeclared(&found)
	found.Name = r.Name
	return &found
}
