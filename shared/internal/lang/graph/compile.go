package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/document"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/manifest"
	"github.com/cairn/cairn/shared/internal/lang/parameter"
	"github.com/cairn/cairn/shared/internal/lang/spell"
)

// Compile checks a run and builds its graph. Whatever can be evaluated from the
// inputs alone is, so that such mistakes are refused before anything is made.
// The error is document.Problems, each with its Field.
func Compile(run *api.Run) (*Graph, error) {
	if len(run.Keep) > 0 {
		return nil, document.Problems{{Field: "keep", Message: "only the run on the stack has these values"}}
	}
	return compile(run, mode{})
}

// Empty returns the graph of a run that asks for no resources.
func Empty(name string) *Graph {
	g, _ := Compile(&api.Run{Name: name, Resources: []api.Resource{}}) // there is nothing in it to refuse
	return g
}

// Sketch is Compile for a run of which some values are not at hand, among them the inputs at unknownInputs.
// A module whose forEach rests on one has a single instance, with the key *. The graph can be drawn, and must not be applied.
func Sketch(run *api.Run, unknownInputs []expr.Path) (*Graph, error) {
	return compile(run, mode{offline: true, sketch: true, unknownInputs: unknownInputs})
}

func compile(run *api.Run, m mode) (*Graph, error) {
	c := analyse(run, m)
	if len(c.problems) > 0 {
		return nil, c.problems
	}
	c.implyKubernetesEdges()
	c.implyProviderEdges()
	g, err := c.build(run)
	if err != nil {
		return nil, err
	}
	g.Remarks = Remarks{Notes: c.notes, InputReads: c.inputReads, ResourcesOmitted: c.run.Resources == nil, Defaulted: c.defaulted}
	return g, nil
}

// Check returns the problems that Compile would find whatever the values of the
// inputs, for a run whose inputs are still templates.
func Check(run *api.Run) document.Problems {
	return analyse(run, mode{templates: true, offline: true}).problems
}

// draft is a resource on its way to becoming a Node. Its indexes count drafts.
type draft struct {
	*api.Resource
	// at is the field of the entry that declares it, and objectAt that of its
	// Kubernetes object if it is one of an entry's manifests.
	at, objectAt  string
	group, object string
	index         int
	reads, after  []int
	// afterIncluded are the resources of modules that it depends on, unless they turn out to be skipped.
	afterIncluded []int
	// in is the scope of its expressions, and refs is what they refer to.
	in   *instance
	refs []expr.Reference
	// formerly are the names that it may have had besides RenamedFrom.
	formerly []string
	perItem  bool
	presence presence
	// items are the elements of its forEach, if itemsKnown.
	items      []Item
	itemsKnown bool
}

func (d *draft) parents() []int { return lists.Union(d.reads, d.after, d.afterIncluded) }

func (d *draft) field(name string) string {
	if name == "spec" && d.objectAt != "" {
		return d.objectAt
	}
	return d.at + "." + name
}

type compiler struct {
	mode
	expansion
	// run is what the document amounts to: see bind.
	run    *api.Run
	inputs expr.Value
	// schema is nil for a run without parameters. defaulted names the inputs that were not given.
	schema    *parameter.Schema
	defaulted []string
	badInputs bool
	// in is the scope that is being read.
	in     *instance
	drafts []*draft
	byName map[string]*draft
	groups map[string]*group
	// objects holds the members of manifests by their provider and object.
	objects map[[2]string]*draft
	// edges counts those that groups have added.
	edges int
	// scopeHints says where a name is in scope, if it is not everywhere.
	scopeHints  map[string]string
	outputReads map[string][]int
	// inputReads are the paths into the inputs that expressions spell out.
	inputReads []expr.Path
	// unknown stands for every resource's outputs.
	unknown map[string]expr.Value
	// spent is the work done on rehearsals.
	spent           uint64
	problems, notes document.Problems
}

func analyse(source *api.Run, m mode) *compiler {
	c := &compiler{
		mode: m, byName: map[string]*draft{}, groups: map[string]*group{}, objects: map[[2]string]*draft{},
		scopeHints: maps.Clone(scopeHints), unknown: map[string]expr.Value{}, outputReads: map[string][]int{},
		expansion: expansion{
			scopes: newScopes(), portReads: map[port][]int{}, sizes: map[*api.Resource]int{}, usedRenames: map[[2]string]bool{},
		},
	}
	c.in = c.root()
	if !c.bind(source) || !c.declare() {
		return c
	}
	c.connectUses()
	for _, d := range c.drafts {
		if c.problems.Full() {
			return c
		}
		c.connect(d)
		checkBuiltIn(d, &c.problems)
		if c.tooManyEdges() {
			c.problems.Addf(d.field("dependsOn"), "the resources' order is over the limit of %d edges: split them into several runs", manifest.MaxEdges)
			return c
		}
	}
	c.connectOutputs()
	c.checkSensitiveInputs()
	order, cycles := sortParentsFirst(c.drafts)
	for _, cycle := range cycles {
		c.problems.Addf(cycle[0].field("name"), "a cycle, each depending on the next: %s", describeCycle(cycle))
	}
	c.rehearsePorts(false)
	c.rehearse(order)
	c.rehearsePorts(true)
	if c.module == "" {
		c.checkRenames()
	}
	return c
}

func (c *compiler) root() *instance { return c.instances[""] }

func (c *compiler) tooManyEdges() bool { return c.edges > manifest.MaxEdges }

// declare makes a draft of each resource, and of each member of a group or a module.
// It reports whether they are within the limits.
func (c *compiler) declare() bool {
	c.ports = &evaluator{scopes: c.scopes, vars: runVars(c.run, c.inputs, 0), inputsOnly: true, spent: &c.spent, values: map[port]*portValue{}}
	c.declareIn(c.root(), c.run.Resources)
	excess := c.overLimit()
	if count := max(len(c.run.Resources), len(c.drafts)); count > api.MaxResources && len(c.uses) == 0 {
		excess = fmt.Sprintf("%d resources are over the limit of %d", count, api.MaxResources)
	}
	if excess != "" {
		c.problems = document.Problems{{Field: c.root().at + "resources", Message: excess}}
	}
	c.ports.inputsOnly, c.ports.values, c.spent = false, map[port]*portValue{}, 0
	return excess == ""
}

func (c *compiler) add(d *draft) {
	d.index, d.in = len(c.drafts), c.in
	if d.in.use != nil {
		c.place(d)
	}
	c.drafts = append(c.drafts, d)
	if d.Name != "" && c.nameIsFree(d.Name, d) {
		c.byName[d.Name], c.unknown[d.Name] = d, expr.Value{Unknown: true}
	}
}

// nameIsFree takes the full name that d wants, and reports the problem if it is not.
func (c *compiler) nameIsFree(name string, d *draft) bool {
	first := c.byName[name]
	if g := c.groups[name]; g != nil {
		first = g.entry
	}
	if first != nil {
		c.report(d.field("name"), fmt.Errorf("duplicate name %.64q: %s has it too", name, first.at))
	}
	return first == nil
}

var scopeHints = map[string]string{
	varItem:   "only in a resource that has a forEach, and not in the forEach itself",
	varKey:    "only in a resource that has a forEach, and not in the forEach itself or its forEachKey",
	expr.Self: "only in readyWhen",
}

func (c *compiler) inScope(more ...string) expr.Names {
	return expr.Names{Vars: append([]string{varInputs, varRun}, more...), Resources: c.in.names, Elsewhere: c.scopeHints}
}

// connect checks a resource's expressions and finds its parents.
func (c *compiler) connect(d *draft) {
	c.in = d.in
	var each []string
	var refs []expr.Reference
	if !d.ForEach.IsZero() {
		each = []string{varItem, varKey}
		refs = c.checked(expr.Check(d.field("forEach"), d.ForEach.Data, c.inScope()))
		refs = append(refs, c.checked(expr.Check(d.field("forEachKey"), d.ForEachKey, c.inScope(varItem)))...)
	}
	names := c.inScope(each...)
	read := c.checked(expr.CheckCondition(d.field("includeWhen"), d.IncludeWhen, names))
	d.perItem = slices.ContainsFunc(read, func(r expr.Reference) bool { return !r.Resource && slices.Contains(each, r.Name) })
	refs = append(refs, read...)
	refs = append(refs, c.checked(expr.Check(d.field("provider"), d.Provider, names))...)
	refs = append(refs, c.checked(expr.Check(d.field("import"), d.Import, names))...)
	if minSize(map[string]any(d.Spec)) > api.MaxSpecBytes {
		// Checking and rehearsing megabytes would take seconds to say the same.
		c.report(d.field("spec"), expr.SizeError(api.MaxSpecBytes))
		d.presence = skipped
	} else {
		refs = append(refs, c.checked(expr.Check(d.field("spec"), d.Spec, names))...)
	}
	refs = append(refs, c.checked(expr.CheckCondition(d.field("readyWhen"), d.ReadyWhen, c.inScope(append(each, expr.Self)...)))...)
	direct := false
	for _, r := range refs {
		if r.Resource && d.in.qualify(r.Name) == d.Name {
			c.report(r.Field, fmt.Errorf("a cycle: %s refers to itself; only its readyWhen can read its outputs, as self", d.Name))
			direct = true
		}
	}
	reads := c.resourcesOf(d.in, refs)
	if !direct && slices.Contains(reads, d.index) {
		c.report(d.field("name"), fmt.Errorf("a cycle: %s reads its own outputs through the inputs of a module", d.Name))
	}
	d.refs, d.reads = refs, lists.Without(reads, d.index)
	c.dependOn(d)
	c.inheritOrder(d)
}

// minSize is a size that a template's JSON has at least, whatever its
// expressions give. One of those may give nothing, and take its key with it.
func minSize(template any) int {
	size := 1
	switch template := template.(type) {
	case string:
		if strings.Contains(template, "${") {
			return 0
		}
		size += len(template)
	case []any:
		size += lists.Sum(template, minSize)
	case map[string]any:
		for key, value := range template {
			if inner := minSize(value); inner > 0 {
				size += len(key) + len(`"":`) + inner
			}
		}
	}
	return size
}

func (c *compiler) dependOn(d *draft) {
	for i, written := range d.DependsOn {
		name, field := c.in.qualify(written), d.field(fmt.Sprintf("dependsOn[%d]", i))
		if c.byName[name] == nil && c.groups[name] == nil {
			name = c.inOpenUses(name)
		}
		switch parent, g := c.byName[name], c.groups[name]; {
		case c.problems.Full():
			return
		case parent == d, name != "" && name == d.group, g != nil && g.entry == d:
			c.report(field, fmt.Errorf("a cycle: %.64s depends on itself", written))
		case g != nil && g.partial:
			d.afterIncluded, c.edges = append(d.afterIncluded, g.last...), c.edges+len(g.last)
		case g != nil:
			d.after, c.edges = append(d.after, g.last...), c.edges+len(g.last)
		case parent == nil:
			known := slices.Concat(slices.Sorted(maps.Keys(c.groups)), c.in.names)
			c.report(field, fmt.Errorf("unknown resource %.64q%s", written, spell.Hint(written, known)))
		default:
			d.after = append(d.after, parent.index)
		}
	}
}

func (c *compiler) connectOutputs() {
	c.in = c.root()
	for _, name := range slices.Sorted(maps.Keys(c.run.Outputs)) {
		if c.problems.Full() {
			return
		}
		output := api.Object{name: c.run.Outputs[name]}
		if reads := c.resourcesOf(c.in, c.checked(expr.Check(c.in.at+"outputs", output, c.inScope()))); len(reads) > 0 {
			c.outputReads[name] = reads
		}
	}
}

// checked takes what expr.Check returns, and reports the errors.
func (c *compiler) checked(refs []expr.Reference, errs []*expr.Error) []expr.Reference {
	for _, err := range errs {
		// The members of a group share their entry's fields.
		if p := (document.Problem{Field: err.Field, Message: err.Err.Error()}); !slices.Contains(c.problems, p) {
			c.problems.Add(p)
		}
	}
	for _, r := range refs {
		if r.Resource {
			if u := c.Uses[c.in.qualify(r.Name)]; u != nil {
				c.checkOutputsRead(u, r)
			}
			continue
		}
		if r.Name == varInputs {
			c.checkInputRead(r)
		}
		if c.in.use == nil && c.byName[r.Name] != nil && !variableHas(r, c.run) {
			c.report(r.Field, fmt.Errorf("%s is missing: %s is a variable here, and the resource is resources[%q]", r, r.Name, r.Name))
		}
	}
	return refs
}

// variableHas reports whether a variable could have what r takes from it.
func variableHas(r expr.Reference, run *api.Run) bool {
	if len(r.Path) == 0 {
		return true
	}
	switch r.Name {
	case varKey:
		return false
	case varRun, varInputs:
		_, found := r.Path[:1].Lookup(runVars(run, expr.Value{Data: run.Inputs}, 0)[r.Name].Data)
		return found
	}
	return true
}

// report adds a problem, unless the field already has one.
func (c *compiler) report(field string, err error) {
	if !c.reported(field) {
		c.problems.Addf(field, "%v", err)
	}
}

func (c *compiler) reported(field string) bool {
	return slices.ContainsFunc(c.problems, func(p document.Problem) bool { return p.Field == field })
}

// checkSensitiveInputs refuses a name that hides nothing: a misspelt one would
// leave the secret in plain sight. An optional input may be absent if it is read.
func (c *compiler) checkSensitiveInputs() {
	for i, name := range c.run.SensitiveInputs {
		if c.problems.Full() {
			return
		}
		names := func(p expr.Path) bool {
			_, found := p.Lookup(c.run.Inputs)
			found = found || slices.ContainsFunc(c.unknownInputs, p.Within)
			if top, _ := c.run.Inputs[p[0]].(string); c.inputs.Unknown && !expr.IsLiteral(top) {
				return true
			}
			return found || slices.ContainsFunc(c.inputReads, func(read expr.Path) bool { return read.Within(p) })
		}
		if !slices.ContainsFunc(inputPaths(name), names) {
			hint := spell.Hint(name, slices.Sorted(maps.Keys(c.run.Inputs)))
			c.problems.Addf(fmt.Sprintf("sensitiveInputs[%d]", i), "there is no input %.80q%s", name, hint)
		}
	}
}

func describeCycle(cycle []*draft) string {
	names := lists.Map(cycle, func(d *draft) string { return fmt.Sprintf("%.64s", d.Name) })
	return strings.Join(append(lists.Abridge(names, 50, "(%d more)"), names[0]), " -> ")
}
