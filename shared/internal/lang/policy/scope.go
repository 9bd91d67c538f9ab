package policy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/spell"
)

func (f Facts) scope() expr.Scope {
	inSpec := func(paths []expr.Path) []expr.Path {
		return lists.Map(paths, func(path expr.Path) expr.Path { return append(expr.Path{"spec"}, path...) })
	}
	vars := graph.Vars(f.Run, f.Generation)
	vars["resource"] = expr.Value{
		Data:         f.resourceFacts(f.Spec),
		SecretPaths:  inSpec(f.SecretPaths),
		UnknownPaths: inSpec(f.UnknownPaths),
	}
	return expr.Scope{Vars: vars, Spent: f.Spent}
}

func (f Facts) scopeWith(p api.Provider) expr.Scope {
	scope := f.scope()
	scope.Vars["provider"] = expr.Value{Data: map[string]any{
		"name": p.Name, "driver": string(p.EffectiveDriver()), "types": p.ServedTypes(), "labels": object(p.Labels),
	}}
	return scope
}

func (f Facts) resourceFacts(spec api.Object) map[string]any {
	return map[string]any{"name": f.Name, "type": f.Type, "spec": lists.OrEmpty[map[string]any](spec)}
}

// Shown returns what a policy's expressions would see, had the resource the
// given spec, with sensitive values hidden: run, inputs and resource.
func (f Facts) Shown(spec api.Object) api.Object {
	return api.Object{
		"run":      map[string]any{"name": f.Run.Name, "labels": object(f.Run.Labels), "generation": f.Generation},
		"inputs":   lists.OrEmpty[map[string]any](hide(f.Run.Inputs, graph.Inputs(f.Run).SecretPaths)),
		"resource": f.resourceFacts(hide(spec, f.SecretPaths)),
	}
}

// fields lists the fields of the variables that have fixed ones. A misspelt one
// would be missing, and its policy would quietly never apply.
var fields = map[string][]string{
	"run":      {"generation", "labels", "name"},
	"resource": {"name", "spec", "type"},
	"plan":     planFields,
	"provider": {"driver", "labels", "name", "types"},
}

// Check returns what is wrong with a policy's expressions.
func Check(p api.Policy) []*expr.Error {
	var all []*expr.Error
	note := func(refs []expr.Reference, errs []*expr.Error) {
		all = append(all, errs...)
		for _, r := range refs {
			if known, fixed := fields[r.Name]; fixed && len(r.Path) > 0 && !slices.Contains(known, r.Path[0]) {
				err := fmt.Errorf("%s has no field %.64q%s", r.Name, r.Path[0], spell.Hint(r.Path[0], known))
				all = append(all, &expr.Error{Field: r.Field, Err: err})
			}
		}
	}
	names := expr.Names{Vars: []string{"inputs", "resource", "run"}, Elsewhere: map[string]string{
		"provider": "only in place", "plan": "only in approval, and in the message of a policy that has nothing to deny",
	}}
	note(expr.CheckCondition("match", p.Match, names))
	note(expr.CheckCondition("deny", p.Deny, names))
	ofChange := expr.Names{Vars: []string{"inputs", "plan", "run"}, Elsewhere: map[string]string{"resource": "only in match, deny, patch and place: match chooses what plan counts"}}
	note(expr.CheckCondition("approval", p.Approval, ofChange))
	if p.Approval != "" && p.Deny == "" && p.Endpoint == "" {
		note(expr.Check("message", p.Message, ofChange))
	} else {
		note(expr.Check("message", p.Message, names))
	}
	note(expr.Check("patch", p.Patch, names))
	note(expr.CheckCondition("place", p.Place, expr.Names{Vars: []string{"inputs", "provider", "resource", "run"}}))
	return all
}

func object(labels map[string]string) map[string]any {
	return lists.MapValues(labels, func(value string) any { return value })
}

// hide returns o with api.Hidden at each of the paths that it has.
func hide(o api.Object, paths []expr.Path) api.Object {
	for _, path := range paths {
		if len(path) == 0 {
			return api.Sensitive{All: true}.Hide(o)
		}
		if _, found := path.Lookup(o); found {
			o = put(o, path, api.Hidden)
		}
	}
	return o
}

// put returns o with v at the path, if the way there exists. It changes neither.
func put(o api.Object, path expr.Path, v any) api.Object {
	if out, ok := path.With(lists.OrEmpty[map[string]any](o), v).(map[string]any); ok {
		return out
	}
	return o
}

// leaves returns the paths that a merge patch sets or removes.
func leaves(prefix expr.Path, patch map[string]any) []expr.Path {
	var all []expr.Path
	for _, key := range slices.Sorted(maps.Keys(patch)) {
		path := append(slices.Clip(prefix), key)
		if inner, ok := patch[key].(map[string]any); ok {
			all = append(all, leaves(path, inner)...)
		} else {
			all = append(all, path)
		}
	}
	return all
}
