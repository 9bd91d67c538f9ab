package graph

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/spell"
)

// connectUses checks what entries give their modules and what those give back, and finds
// what each entry's dependsOn makes its resources wait for.
func (c *compiler) connectUses() {
	for _, u := range c.uses {
		if c.problems.Full() {
			return
		}
		entry := u.entry
		c.in = u.outer
		c.checked(expr.Check(entry.field("spec"), entry.Spec, c.inScope(variables(u.Each)[2:]...)))
		c.checked(nil, u.schema().CheckNames(entry.field("spec"), entry.Spec))
		c.dependOn(entry)
		if len(u.instances) > 0 {
			c.in = u.instances[0]
			c.checked(expr.Check(c.in.at+"outputs", u.Outputs, c.inScope()))
		}
	}
}

// checkOutputsRead refuses a reference to an instance or an output that a use does not have.
func (c *compiler) checkOutputsRead(u *use, r expr.Reference) {
	_, path := u.reach(r)
	names := path[:min(1, len(path))]
	if u.Each && len(r.Path) == 0 && !u.open {
		names = r.ElementFields()
	}
	for _, name := range names {
		if _, ok := u.Outputs[name]; !ok {
			hint := spell.Hint(name, slices.Sorted(maps.Keys(u.Outputs)))
			c.report(r.Field, fmt.Errorf("the module of %s has no output %.64q%s", r.Name, name, hint))
		}
	}
	if !u.Each || u.open || len(r.Path) == 0 || u.byStep[r.Path[0]] != nil {
		return
	}
	// An instance that is missing may be asked for with has(), but an output is a mistake.
	if _, isOutput := u.Outputs[r.Path[0]]; isOutput || !u.IsMap && !isIndex(r.Path[0]) {
		c.report(r.Field, fmt.Errorf("%s has a forEach, so it is a list or a map of outputs as that is, with nothing at %.64q", r.Name, r.Path[0]))
	}
}

func isIndex(step string) bool { return step != "" && step[0] >= '0' && step[0] <= '9' }

// resourcesOf returns the drafts that references in an instance lead to, through any inputs and outputs.
func (c *compiler) resourcesOf(in *instance, refs []expr.Reference) []int {
	var indexes []int
	for _, r := range refs {
		if name := in.qualify(r.Name); r.Resource && c.Uses[name] == nil && c.byName[name] != nil {
			indexes = append(indexes, c.byName[name].index)
		}
		for _, p := range c.portsOf(in, r) {
			reads := c.readsOf(p)
			indexes, c.edges = append(indexes, reads...), c.edges+len(reads)
		}
	}
	return lists.Union(indexes)
}

// portsOf returns the inputs or the outputs of modules that a reference in an instance may read.
func (s *scopes) portsOf(in *instance, r expr.Reference) []port {
	switch u := s.Uses[in.qualify(r.Name)]; {
	case r.Resource && u != nil:
		return u.outputPorts(r)
	case !r.Resource && r.Name == varInputs && in.use != nil:
		return in.inputPorts(r)
	}
	return nil
}

func (c *compiler) readsOf(p port) []int {
	reads, seen := c.portReads[p]
	if seen && reads == nil {
		c.report(c.ports.field(p), fmt.Errorf("a cycle: %s is made from itself", p))
	}
	if seen || c.tooManyEdges() {
		return reads
	}
	c.portReads[p] = nil
	_, in, refs := p.template()
	c.portReads[p] = append([]int{}, c.resourcesOf(in, refs)...)
	return c.portReads[p]
}

// inheritOrder has a module's resource wait for what the entries around it depend on.
func (c *compiler) inheritOrder(d *draft) {
	for u := d.in.use; u != nil; u = u.outer.use {
		d.after, d.afterIncluded = append(d.after, u.entry.after...), append(d.afterIncluded, u.entry.afterIncluded...)
		c.edges += len(u.entry.after) + len(u.entry.afterIncluded)
	}
}

// rehearsePorts reports the mistakes in the inputs or the outputs of every instance,
// but for those that rest on a resource which may be skipped.
func (c *compiler) rehearsePorts(output bool) {
	for _, u := range c.uses {
		names := u.schema().Names()
		if output {
			names = slices.Sorted(maps.Keys(u.Outputs))
		}
		for _, in := range u.instances {
			for _, name := range names {
				if c.exhausted() {
					return
				}
				c.rehearsePort(port{of: in, output: output, name: name})
			}
		}
	}
}

func (c *compiler) rehearsePort(p port) {
	if slices.ContainsFunc(c.readsOf(p), func(i int) bool { return p.output && c.drafts[i].presence != included }) {
		return
	}
	for _, err := range c.ports.value(p).errs {
		c.mistake(&expr.Error{Field: err.Field, Err: fmt.Errorf("%w (in %s)", err.Err, p.of.name)})
	}
}
