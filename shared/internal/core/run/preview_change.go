package run

import (
	"cmp"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/policy"
	"github.com/cairn/cairn/shared/internal/sys/redact"
)

// resource previews one resource or instance and returns its outputs.
func (p *Preview) resource(n *graph.Node, key string, scope graph.Scope, doubtful bool) *expr.Value {
	p.count++
	p.kept[key] = true
	r := p.Get(key)
	name, _, _ := p.Target.declared(n, key)
	for _, entry := range p.Target.Replaces(name) {
		p.covered[entry] = true
	}
	c := Planned{
		Change:   &api.Change{Name: name, Type: n.Type, Group: n.Group, Action: api.ActionCreate, Uncertain: doubtful},
		Resource: r, Node: n, Doubtful: doubtful,
	}
	defer func() { p.plan.Changes = append(p.plan.Changes, *c.Change) }()
	if r.reportedGone() {
		r = new(*r)
		r.vanish()
		c.Resource, c.Note = r, "its provider says that it is gone"
	}
	if r.MayExist && !r.IsEach() {
		c.Action, c.Provider = api.ActionChange, r.Provider
		if r.Name != name {
			c.Note = "renamed from " + r.Name
		}
	}
	c.Rendered, c.Err = p.Target.Render(n, p.metered(scope, key))
	if c.Err != nil {
		c.Uncertain, c.Note = true, c.Err.Error()
		p.review(c)
		return unknown
	}
	spec := p.judge(&c)
	p.decide(&c, spec)
	if c.Action == api.ActionChange || c.Action == api.ActionReplace {
		c.ResourceID = c.Resource.ID
	}
	if (c.NewFirst || r.IsEach()) && !c.Uncertain {
		p.displaced[key] = true
	}
	p.review(c)
	r = c.Resource
	if p.Diffs && c.Action != api.ActionUnchanged && p.Filled(&r.Spec, &r.Secrets) {
		var before side
		if r.MayExist && !r.IsEach() {
			before = side{r.Spec.Object(), r.secrets()}
		}
		hidden := api.Sensitive{All: n.Sensitive.All, Names: slices.Concat(n.Sensitive.Names, p.Catalog.namedSensitive(c.Provider, r))}
		c.Fields = diff(before, side{spec, secrets{Values: c.Rendered.Secrets, Paths: c.Rendered.SecretPaths}}, c.Rendered.UnknownPaths, n.Type, hidden)
	}
	if outputs := p.register(c, spec); outputs != nil {
		return outputs
	}
	return p.outputs(c, spec)
}

// known reports whether the spec that an apply would send is known in full.
func (c Planned) known() bool {
	return len(c.Rendered.UnknownPaths) == 0 && len(c.Verdict.Outside) == 0
}

// outputs returns what dependents would read after the apply.
func (p *Preview) outputs(c Planned, spec api.Object) *expr.Value {
	switch n := c.Node; {
	case len(n.Children) == 0:
	case c.Action == api.ActionUnchanged && p.Filled(&c.Resource.Outputs):
		p.spent += uint64(max(0, c.Resource.Outputs.Len())) / 10
		value := p.Catalog.value(c.Resource)
		value.Sensitive = value.Sensitive.Union(n.Sensitive)
		return &value
	case n.Type == api.TypeValue && c.known():
		return &expr.Value{Data: map[string]any(spec), Sensitive: secrets{Paths: c.Rendered.SecretPaths}.fields().Union(n.Sensitive)}
	case c.Action != api.ActionUnchanged:
		return p.foretold(c, spec)
	}
	return unknown
}

// judge applies policy, refuses what is sure to be denied, and returns the spec after policy.
func (p *Preview) judge(c *Planned) api.Object {
	staysWith := p.desire(c.Node, c.Name).placed(&c.Resource.Physical, p.retired(c.Resource))
	facts := p.facts(c.Node, c.Name, c.Rendered, staysWith)
	facts.Spent = &p.spent
	facts.Former = c.Resource.formerProvider(c.Node)
	v := p.Catalog.rules.Judge(facts)
	v.Message = redact.Text(v.Message, c.Rendered.Secrets)
	c.Verdict = v
	if v.Outcome == policy.Approve {
		c.Provider = v.Decision.Provider
		return v.Spec
	}
	if !c.Rendered.ProviderUnknown {
		c.Note = v.Message
	}
	certain := !c.Doubtful && (!c.Rendered.ProviderUnknown || v.Reason == api.ReasonPolicyDenied)
	if v.Outcome == policy.Deny && certain {
		p.Refuse("%s: %s: %s", c.Name, v.Reason, v.Message)
	}
	return c.Rendered.Spec
}

// retired returns what r has replaced, as Deps.Retired has it for an apply.
func (p *Preview) retired(r *Resource) []Resource {
	return lists.Map(r.RetiredKeys(), func(key string) Resource { return *p.Get(key) })
}

// decide turns what decideChange says into the plan's action.
func (p *Preview) decide(c *Planned, spec api.Object) {
	r := c.Resource
	want := p.desire(c.Node, c.Name)
	want.provider, want.spec, want.reapply = c.Provider, Blob{Data: encode(spec)}, r.needsReapply(c.Node, true)
	switch {
	case c.known():
	case len(c.Rendered.UnknownPaths) == 0 && r.RenderHash == renderHash(c.Node, c.Rendered) && r.PolicyHash == policyHash(c.Verdict):
		want.spec = r.Spec // outside policies are not asked the same question again
	default:
		want.spec.Data = append(want.spec.Data, '\n') // so that it equals no stored spec, even one that spells out api.Unknown
	}
	have, retired := p.asApplyFinds(r, want), p.retired(r)
	if r.IsEach() {
		have = Physical{} // it gives way, and is no thing to replace
	}
	for i := range retired {
		retired[i].Physical = p.asApplyFinds(&retired[i], want)
	}
	decision := decideChange(&have, retired, want)
	if len(c.Rendered.UnknownPaths) > 0 && have.namesAnother(want.spec) {
		// It is sure to be another object only if the known part of the spec says so.
		assumed := Blob{Data: encode(assumeUnchanged(spec, have.Spec.Object(), c.Rendered.UnknownPaths))}
		switch {
		case have.namesAnother(assumed), have.Provider != c.Provider:
		case c.Node.ReplaceOnChange:
			same := want
			same.spec = Blob{Data: append(assumed.Data, '\n')}
			decision = decideChange(&have, retired, same)
		default:
			decision, c.Note = change{kind: update}, "it is replaced if it turns out to name another object"
		}
	}
	// An apply's next step finds the slot empty, and may bring back what was replaced earlier.
	if old := want.restorable(retired); old != nil {
		switch then := decideChange(&old.Physical, nil, want); {
		case decision.kind == restore:
			p.kept[old.Key] = true
			c.Resource, have, decision = new(*p.Get(old.Key)), old.Physical, then
			c.Resource.ImportSpent = true // it is not the slot's first apply
		case decision.kind != replaceNewFirst && decision.kind != replaceOldFirst:
		case then.kind == keep:
			p.kept[old.Key] = true
			decision.why += "; what it replaced is brought back untouched"
		case then.kind == update:
			p.kept[old.Key] = true
			decision.why += "; what it replaced is brought back"
		}
	}
	if decision.kind == create {
		p.noteTakeover(c)
		return
	}
	sameSpec := have.Spec.Sum() == want.spec.Sum()
	mayNotChange := !c.known() && !sameSpec && (decision.kind == update || (c.Node.ReplaceOnChange && have.Type == c.Type && have.Provider == c.Provider))
	c.Uncertain = c.Uncertain || c.Rendered.ProviderUnknown || mayNotChange
	switch decision.kind {
	case keep:
		c.Action = api.ActionUnchanged
		if want.anew(&have) {
			c.Note = "not replaced: a new one would be the same object"
		}
	case update:
		c.Action = api.ActionChange
		c.Note = cmp.Or(whyUpdate(&have, want), c.Note)
		if p.imports(c) {
			p.noteTakeover(c)
		}
	default:
		c.Action, c.Note, c.NewFirst = api.ActionReplace, decision.why, decision.kind == replaceNewFirst
		// Protect is lifted in an apply of its own, so the stored policy counts too.
		protected := decision.kind == refuse || r.Policy == api.Protect || c.Node.DeletionPolicy == api.Protect
		if protected && !c.Uncertain {
			p.protected = append(p.protected, c.Name)
		}
	}
}

// imports reports whether an apply would import. By then it has forgotten what was replaced and is gone.
func (p *Preview) imports(c *Planned) bool {
	return c.Node.Import != "" && importID(c.Resource, p.retired(c.Resource), c.Node.Import) != ""
}

// noteTakeover says so if a resource's first apply takes over what exists.
func (p *Preview) noteTakeover(c *Planned) {
	switch {
	case c.Node.Adopt:
		c.Action, c.Note = api.ActionAdopt, cmp.Or(c.Note, "taken over if it exists, and created if not")
	case p.imports(c):
		c.Action, c.Note = api.ActionImport, cmp.Or(c.Note, "takes over "+cmp.Or(c.Rendered.Import, "an id that is known after apply"))
		if why := p.Catalog.importRefusal(c.Provider); why != "" && c.Provider != "" && !c.Doubtful {
			p.Refuse("%s: %s", c.Name, why)
		}
	}
}

// assumeUnchanged returns spec with what old has at each of the unknown paths.
func assumeUnchanged(spec, old api.Object, unknown []expr.Path) api.Object {
	for _, path := range unknown {
		value, _ := path.Lookup(old)
		for _, key := range slices.Backward(path) {
			value = map[string]any{key: value}
		}
		patch, _ := value.(map[string]any)
		spec = spec.Merge(patch)
	}
	return spec
}

// asApplyFinds returns r as the new generation's first step would: with the
// declared lifecycle, and with its spec filled in if decideChange may read it.
func (p *Preview) asApplyFinds(r *Resource, want desired) Physical {
	found := *r
	p.Target.syncDeclared(&found)
	// Whether an apply is accepted depends on a replacement only under Protect,
	// so a command handler does not read every spec to find out.
	matters := p.Diffs || p.Review != nil || r.Policy == api.Protect || found.Policy == api.Protect
	if matters && r.MayExist && r.traits().Identity != nil && r.Spec.Sum() != want.spec.Sum() {
		p.Filled(&r.Spec)
		found.Spec = r.Spec
	}
	return found.Physical
}

// whyUpdate explains an update that the spec's fields do not.
func whyUpdate(have *Physical, want desired) string {
	switch sameSpec := have.Spec.Sum() == want.spec.Sum(); {
	case have.drifted():
		return "it has drifted: " + have.Drift.Summary
	case have.Retained:
		return "it was retained, and is taken up again"
	case have.Op.Verb == driver.Delete:
		return "its delete was asked for, and may yet take effect: then it is made anew"
	case sameSpec && !have.Succeeded:
		return "its last operation has not succeeded"
	case sameSpec && want.reapply:
		return "its onDrift changes"
	}
	return ""
}
