package graph

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/parameter"
	"github.com/cairn/cairn/shared/internal/lang/spell"
)

// maxInstances bounds the instances of modules, of which one may hold no resource.
const maxInstances = 2 * api.MaxResources

// excluded is the includeWhen of the one node that is left of a module which is not included.
const excluded api.Condition = "${false}"

var errNotFromInputs = errors.New("the forEach and the includeWhen of a module follow from inputs alone")

// expansion is the compiler's state that is about modules.
type expansion struct {
	*scopes
	library library
	// uses is in the document's order, outer ones first.
	uses []*use
	// ports evaluates with every resource's outputs unknown.
	ports *evaluator
	// portReads holds the drafts that each port reads. It is nil for one that is being followed.
	portReads map[port][]int
	// instanceCount and size say how much has been expanded, and sizes holds the bytes of each entry as written.
	instanceCount, size int
	sizes               map[*api.Resource]int
	usedRenames         map[[2]string]bool
}

// overLimit says why expanding has to stop, or "".
func (c *compiler) overLimit() string {
	switch {
	case len(c.drafts) > api.MaxResources:
		return fmt.Sprintf("with its modules expanded, the run is over the limit of %d resources", api.MaxResources)
	case c.instanceCount > maxInstances:
		return fmt.Sprintf("the run is over the limit of %d instances of modules", maxInstances)
	case c.size > api.MaxDocumentBytes:
		return fmt.Sprintf("with its modules expanded, the document's size is over the limit of %d MiB", api.MaxDocumentBytes>>20)
	case len(c.uses) > 0 && c.spent > maxRehearsal:
		return fmt.Sprintf("the cost of expanding the modules is over the limit of %d", maxRehearsal)
	}
	return ""
}

// expandModule declares the resources of each instance of an entry's module.
func (c *compiler) expandModule(entry *draft) {
	m := c.findModule(entry.field("module"), entry.Module)
	if m == nil {
		c.add(entry) // as one resource with unknown outputs, so that the rest can be checked
		return
	}
	outer := c.in
	u := &use{In: outer.name, Module: entry.Module, Inputs: entry.Spec, Each: !entry.ForEach.IsZero(), outer: outer, entry: entry}
	u.definition = c.define(entry.Module, m, fieldsOf(entry.Module, entry.at))
	if !c.selectInstances(u) {
		c.add(&draft{Resource: &api.Resource{Name: entry.Name, Type: api.TypeValue, IncludeWhen: excluded}, at: entry.at})
		return
	}
	name := outer.qualify(entry.Name)
	if !c.nameIsFree(name, entry) {
		return
	}
	if entry.RenamedFrom != "" {
		u.RenamedFrom = outer.qualify(entry.RenamedFrom)
	}
	c.Uses[name], c.uses = u, append(c.uses, u)
	c.instantiate(name, u)
	whole := &group{entry: entry, partial: true}
	c.groups[name] = whole
	for _, in := range u.instances {
		first := len(c.drafts)
		in.at = fieldsOf(entry.Module, entry.at)
		c.declareIn(in, m.Resources)
		own := len(whole.last)
		for i := first; i < len(c.drafts); i++ {
			whole.last = append(whole.last, i)
		}
		if u.Each && c.nameIsFree(in.name, entry) {
			c.groups[in.name] = &group{entry: entry, last: whole.last[own:], partial: true}
		}
	}
	c.in = outer
	c.checkRenamesAreUsed(u)
}

// findModule reports the problem if it returns nil, unless the module may be on the stack.
func (c *compiler) findModule(field, key string) *api.Module {
	m := c.library.modules[key]
	switch {
	case slices.Contains(c.library.clashes, key):
		c.report(field, fmt.Errorf("two modules have different copies of %.200q", key))
	case m == nil && IsPath(key):
		c.report(field, errors.New("a path is read only with the file that names it, by the CLI or client.Read: here, name a registered module"))
	case m == nil && !c.offline:
		hint := spell.Hint(key, slices.Sorted(maps.Keys(c.library.modules)))
		c.report(field, fmt.Errorf("unknown module %.64q%s: it is neither in the files nor on the stack", key, hint))
	}
	return m
}

// define checks a module's parameters and their use, the first time that it is met.
func (c *compiler) define(key string, m *api.Module, at string) *definition {
	if c.Definitions[key] == nil {
		schema := c.checkParameters(at, m.Parameters, m.Resources, m.Outputs)
		c.Definitions[key] = &definition{Parameters: m.Parameters, Outputs: m.Outputs, schema: func() *parameter.Schema { return schema }}
	}
	return c.Definitions[key]
}

// selectInstances evaluates an entry's forEach and includeWhen, and reports whether it is included at all.
func (c *compiler) selectInstances(u *use) bool {
	entry := u.entry
	entry.in, entry.presence = c.in, c.in.presence()
	c.instanceCount++
	condition := c.readsInputs(entry, "includeWhen", string(entry.IncludeWhen), variables(u.Each))
	entry.perItem = slices.ContainsFunc(condition, func(r expr.Reference) bool { return r.Name == varItem || r.Name == varKey })
	if !entry.perItem && !c.includes(u, nil) {
		return false
	}
	if !u.Each {
		return true
	}
	c.readsInputs(entry, "forEach", entry.ForEach.Data, variables(false))
	c.readsInputs(entry, "forEachKey", entry.ForEachKey, append(variables(false), varItem))
	items, isMap, err := c.itemsOfModule(entry)
	if err != nil {
		c.undecidable(entry, "forEach", err)
		u.Items, u.open = []Item{{Key: "*"}}, true
		return true
	}
	c.instanceCount += len(items) - 1
	c.size += encodedSize(items)
	u.IsMap, u.ForEachKey = isMap, entry.ForEachKey
	for i := 0; i < len(items) && c.overLimit() == ""; i++ {
		if !entry.perItem || c.includes(u, &items[i]) {
			u.Items = append(u.Items, items[i])
		}
	}
	return true
}

// readsInputs checks a template that is evaluated before any resource is made.
func (c *compiler) readsInputs(entry *draft, field string, template any, vars []string) []expr.Reference {
	refs := expr.References(vars, template)
	if i := slices.IndexFunc(refs, func(r expr.Reference) bool { return r.Resource }); i >= 0 {
		c.report(entry.field(field), fmt.Errorf("%w, and cannot read %.64s", errNotFromInputs, refs[i].Name))
	} else {
		c.checked(expr.Check(entry.field(field), template, expr.Names{Vars: vars}))
	}
	entry.refs = append(entry.refs, refs...)
	return refs
}

func (c *compiler) includes(u *use, item *Item) bool {
	if u.entry.IncludeWhen == "" {
		return true
	}
	holds, err := expr.Test(u.entry.field("includeWhen"), u.entry.IncludeWhen, c.scope(u.entry, u.Each, item))
	if err != nil {
		c.undecidable(u.entry, "includeWhen", err)
	}
	return holds || err != nil
}

// undecidable reports why a field of an entry has no value, unless the run's inputs are yet to come.
func (c *compiler) undecidable(entry *draft, field string, err error) {
	entry.presence = undecided
	if !errors.Is(err, ErrUnknown) {
		c.mistake(err)
	} else if !c.inputs.Unknown && !c.sketch {
		c.report(entry.field(field), fmt.Errorf("%w, and this rests on a value that is not known before the apply", errNotFromInputs))
	}
}

// itemsOfModule keys a list of maps by the first of keyFields that any of them has. It does
// not know the keys in use, so it refuses an element that would make it choose another.
func (c *compiler) itemsOfModule(entry *draft) ([]Item, bool, error) {
	all := collection{at: entry.field(""), template: entry.ForEach.Data, key: entry.ForEachKey}
	items, isMap, err := all.expand(c.scope(entry, false, nil))
	if err != nil || isMap || all.key != "" {
		return items, isMap, err
	}
	for _, field := range keyFields {
		has := func(item Item) bool { _, ok := expr.Path{field}.Lookup(item.Value.Data); return ok }
		if !slices.ContainsFunc(items, has) {
			continue
		}
		if !distinguishes(field, items) {
			err := fmt.Errorf("%w: the elements are told apart by their %s, so each needs one of its own; or give a forEachKey", ErrDuplicateKey, field)
			return nil, false, &expr.Error{Field: entry.field("forEach"), Err: err}
		}
		break
	}
	return items, false, nil
}

func (in *instance) presence() presence {
	if in.use == nil {
		return included
	}
	return in.use.entry.presence
}

// declareIn makes a draft of each resource of the run or of a module's instance.
func (c *compiler) declareIn(in *instance, resources []api.Resource) {
	first, firstUse := len(c.drafts), len(c.uses)
	for i := 0; i < len(resources) && c.overLimit() == ""; i++ {
		c.in = in
		d := &draft{Resource: &resources[i], at: fmt.Sprintf("%sresources[%d]", in.at, i), in: in}
		if in.use != nil {
			c.inherit(d)
		}
		switch {
		case d.Module != "":
			c.expandModule(d)
		case !d.Manifests.IsZero():
			c.expandManifests(d)
		default:
			c.add(d)
		}
	}
	prefix := in.qualify("")
	for _, d := range c.drafts[first:] {
		if d.Name != prefix {
			in.names = append(in.names, strings.TrimPrefix(d.Name, prefix))
		}
	}
	for _, u := range c.uses[firstUse:] {
		if u.outer == in {
			in.names = append(in.names, u.entry.Name)
		}
	}
	in.names = lists.Union(in.names)
}

// inherit gives a module's resource a copy of its own, with the terms of the entry as defaults.
func (c *compiler) inherit(d *draft) {
	if c.sizes[d.Resource] == 0 {
		c.sizes[d.Resource] = encodedSize(d.Resource)
	}
	c.size += c.sizes[d.Resource]
	r, entry := *d.Resource, d.in.use.entry
	r.DeletionPolicy, r.GiveUpAfter = cmp.Or(r.DeletionPolicy, entry.DeletionPolicy), cmp.Or(r.GiveUpAfter, entry.GiveUpAfter)
	r.Timeout, r.Retries = cmp.Or(r.Timeout, entry.Timeout), cmp.Or(r.Retries, entry.Retries)
	d.Resource = &r
}

func encodedSize(v any) int {
	data, _ := api.Marshal(v) // what cannot be written is refused when the graph is built
	return len(data)
}

// place gives a draft of a module's instance its full name.
func (c *compiler) place(d *draft) {
	in := d.in
	former := c.formerNames(d)
	d.Name, d.RenamedFrom, d.presence = in.qualify(d.Name), "", in.presence()
	d.group = strings.TrimSuffix(in.qualify(d.group), ".")
	if len(former) > 0 {
		d.RenamedFrom, d.formerly = former[0], former[1:]
	}
}

// inOpenUses returns a full name with the key * for each instance of a use whose keys are not known.
func (c *compiler) inOpenUses(name string) string {
	for _, u := range c.uses {
		if !u.open {
			continue
		}
		use := u.outer.qualify(u.entry.Name)
		if rest, within := strings.CutPrefix(name, use+"["); within {
			_, inner, _ := strings.Cut(rest, "]")
			name = InstanceName(use, "*") + inner
		}
	}
	return name
}
