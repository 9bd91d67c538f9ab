package graph

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/lang/expr"
)

// evaluator makes the scopes of expressions in a graph that has modules. It
// evaluates the inputs and the outputs that those read, each once.
type evaluator struct {
	*scopes
	// vars are the run's.
	vars map[string]expr.Value
	// outputs is by the resources' full names. While compiling it is nil, and all are unknown.
	outputs map[string]expr.Value
	// inputsOnly makes the outputs of modules unknown too.
	inputsOnly bool
	spent      *uint64
	values     map[port]*portValue

	// err is why a port that was read is unknown. A mistake prevails over a wait.
	err error
	// secrets and consumed are what went into the ports, as in Rendered.
	secrets, consumed []string
}

type portValue struct {
	expr.Value
	// absent says that an output is an empty optional.
	absent bool
	errs   []*expr.Error
}

// scope returns what expressions with those references see in an instance.
func (e *evaluator) scope(in *instance, refs []expr.Reference, each bool, item *Item) expr.Scope {
	s := expr.Scope{Vars: maps.Clone(e.vars), Resources: map[string]expr.Value{}, Spent: e.spent}
	if each {
		addItem(s.Vars, item)
	}
	var inputs []port
	var ofModules map[string][]expr.Reference
	for _, r := range refs {
		switch {
		case !r.Resource:
			if r.Name == varInputs && in.use != nil {
				inputs = append(inputs, in.inputPorts(r)...)
			}
		case !e.inputsOnly && e.Uses[in.qualify(r.Name)] != nil:
			ofModules = lists.OrEmpty(ofModules)
			ofModules[r.Name] = append(ofModules[r.Name], r)
		case e.outputs == nil:
			s.Resources[r.Name] = expr.Value{Unknown: true}
		default:
			if outputs, ok := e.outputs[in.qualify(r.Name)]; ok {
				s.Resources[r.Name] = outputs
			}
		}
	}
	if in.use != nil {
		fields := map[string]any{}
		all := expr.Value{Data: fields}
		for _, p := range inputs {
			e.put(&all, fields, nil, p)
		}
		s.Vars[varInputs] = all
	}
	for _, name := range slices.Sorted(maps.Keys(ofModules)) {
		s.Resources[name] = e.outputsOf(e.Uses[in.qualify(name)], ofModules[name])
	}
	return s
}

// outputsOf returns as much of a use's outputs as some references may read, shaped as a resource's are.
func (e *evaluator) outputsOf(u *use, refs []expr.Reference) expr.Value {
	if u.open {
		return expr.Value{Unknown: true}
	}
	var all expr.Value
	byStep := map[string]any{}
	for _, r := range refs {
		instances, _ := u.reach(r)
		for _, in := range instances {
			if byStep[in.step] == nil {
				byStep[in.step] = map[string]any{}
			}
		}
		for _, p := range u.outputPorts(r) {
			var at expr.Path
			if u.Each {
				at = expr.Path{p.of.step}
			}
			fields, _ := byStep[p.of.step].(map[string]any)
			e.put(&all, fields, at, p)
		}
	}
	switch {
	case !u.Each:
		all.Data = byStep[""]
	case u.IsMap:
		all.Data = byStep
	default:
		list := make([]any, len(u.instances))
		for step, fields := range byStep {
			i, _ := strconv.Atoi(step)
			list[i] = fields
		}
		all.Data = list
	}
	return all
}

// put adds a port's value to fields, which lie at a path in all.
func (e *evaluator) put(all *expr.Value, fields map[string]any, at expr.Path, p port) {
	if _, done := fields[p.name]; done {
		return
	}
	v := e.value(p)
	if v.absent {
		return
	}
	fields[p.name] = v.Data
	for _, path := range v.SecretPaths {
		all.SecretPaths = append(all.SecretPaths, slices.Concat(at, expr.Path{p.name}, path))
	}
	for _, path := range v.UnknownPaths {
		all.UnknownPaths = append(all.UnknownPaths, slices.Concat(at, expr.Path{p.name}, path))
	}
}

// value evaluates a port. One that cannot be evaluated is unknown.
func (e *evaluator) value(p port) *portValue {
	expr.Scope{Spent: e.spent}.Spend(1)
	if v := e.values[p]; v != nil {
		return v
	}
	v := &portValue{Value: expr.Value{UnknownPaths: []expr.Path{{}}}}
	e.values[p] = v // what a cycle finds, which is refused elsewhere
	value, absent, errs := e.evaluate(p)
	if len(errs) == 0 {
		v.Value, v.absent = value, absent
		return v
	}
	v.errs = errs
	if _, waits := errors.AsType[*expr.MissingError](e.err); e.err == nil || waits {
		e.err = errs[0]
	}
	return v
}

func (e *evaluator) evaluate(p port) (v expr.Value, absent bool, errs []*expr.Error) {
	u, field := p.of.use, e.field(p)
	template, in, refs := p.template()
	result := expr.Result{Absent: true}
	if _, given := u.Inputs[p.name]; given || p.output {
		var err error
		result, err = expr.Render(field, template, e.scope(in, refs, u.Each && !p.output, p.of.item))
		if located, ok := errors.AsType[*expr.Error](err); ok {
			return v, false, []*expr.Error{located}
		}
	}
	if e.outputs != nil {
		e.secrets, e.consumed = append(e.secrets, result.Secrets...), append(e.consumed, lists.Map(result.Consumed, in.qualify)...)
	}
	v = expr.Value{Data: result.Data, SecretPaths: result.SecretPaths, UnknownPaths: result.UnknownPaths}
	if p.output {
		return v, result.Absent, nil
	}
	schema := u.schema().At(p.name)
	if fallback, ok := schema.Default(); result.Absent && ok {
		v.Data = fallback
	} else if result.Absent {
		return v, false, []*expr.Error{{Field: field, Err: fmt.Errorf("the required input %q is missing", p.name)}}
	}
	v, errs = schema.Bind(field, v)
	return v, false, errs
}

// field names a port in an error: by its place in the document while there is one.
func (e *evaluator) field(p port) string {
	switch entry := p.of.use.entry; {
	case entry != nil && p.output:
		return expr.Path{p.name}.From(p.of.at + "outputs")
	case entry != nil:
		return expr.Path{p.name}.From(entry.field("spec"))
	case p.output:
		return expr.Path{p.name}.From(p.of.name + ".outputs")
	}
	return expr.Path{p.name}.From(p.of.name + ".inputs")
}

// evaluation is the scope of some of a graph's templates.
type evaluation struct {
	expr.Scope
	// ports and in are nil in a graph without modules.
	ports *evaluator
	in    *instance
}

// evaluation returns the scope of some templates of the instance of that name.
func (g *Graph) evaluation(in string, each bool, s Scope, templates ...any) (evaluation, error) {
	plain := g.scope(each, s)
	if g.scopes == nil {
		return evaluation{Scope: plain}, nil
	}
	e := &evaluator{
		scopes: g.scopes, vars: runVars(&g.Run, g.inputs, s.Generation),
		outputs: plain.Resources, spent: s.Spent, values: map[port]*portValue{},
	}
	instance := g.scopes.instances[in]
	scope := e.scope(instance, expr.References(variables(each), templates...), each, s.Item)
	return evaluation{Scope: scope, ports: e, in: instance}, e.err
}

// trace adds to what was rendered all that reached it through modules.
func (e evaluation) trace(r *Rendered) {
	if e.ports != nil {
		r.Secrets = lists.Union(append(r.Secrets, e.ports.secrets...))
		r.Consumed = lists.Union(append(lists.Map(r.Consumed, e.in.qualify), e.ports.consumed...))
	}
}
