package keep

import (
	"maps"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/document"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/graph"
)

// Mask returns a copy of a run with api.Hidden in place of its secrets, for one that has no generation to
// keep them from. lookup finds the modules that it has no copy of. All that it gives to one that is nowhere is hidden.
func Mask(run *api.Run, lookup graph.Lookup, known Known) (*api.Run, error) {
	used, err := graph.WithModules(run, lookup)
	if err != nil {
		return nil, err
	}
	linked := *run
	linked.Modules = map[string]*api.Module{}
	maps.Copy(linked.Modules, used.Modules)
	maps.Copy(linked.Modules, run.Modules)
	whole := newSheet(&linked)

	s, err := copySheet(run)
	if err != nil {
		return nil, err
	}
	for _, path := range outermost(append(whole.secrets(known), whole.givenToMissingModules()...)) {
		s.put(path, api.Hidden)
	}
	return s.run, nil
}

// MaskModule is Mask for a Module.
func MaskModule(m *api.Module, lookup graph.Lookup, known Known) (*api.Module, error) {
	run, err := Mask(&api.Run{Name: m.Name, Parameters: m.Parameters, Resources: m.Resources, Outputs: m.Outputs, Modules: m.Modules}, lookup, known)
	if err != nil {
		return nil, err
	}
	masked := *m
	masked.Parameters, masked.Resources, masked.Outputs, masked.Modules = run.Parameters, run.Resources, run.Outputs, run.Modules
	return &masked, nil
}

func (s *sheet) givenToMissingModules() (paths []expr.Path) {
	add := func(module string, inputs *place) {
		if module == "" || s.library[module] != nil {
			return
		}
		fields, _ := inputs.value.(map[string]any)
		for name := range fields {
			paths = append(paths, below(inputs.path, name))
		}
	}
	add(s.run.Module, s.inputs)
	s.walk(func(l *layout) {
		for _, e := range l.entries {
			add(e.Module, e.spec)
		}
	})
	return paths
}

// CheckMasks refuses the text that is shown in place of a secret, where it stands for one.
func CheckMasks(run *api.Run) (problems document.Problems) {
	// Every apply comes here, and next to none has the text anywhere.
	if !hasMask(map[string]any(run.Inputs)) && !scopeHasMask(&api.Module{Parameters: run.Parameters, Resources: run.Resources, Modules: run.Modules}) {
		return nil
	}
	s := newSheet(run)
	for _, path := range outermost(s.declaredSecrets(Known{}).found) {
		if hasMask(s.lookup(path)) {
			problems.Addf(path.String(), "%s is what hides a secret, and not its value: give the value, or list this path in a Run's keep", api.Hidden)
		}
	}
	return problems
}

func scopeHasMask(m *api.Module) bool {
	inParameter := func(schema api.Object) bool { return hasMask(map[string]any(schema)) }
	inModule := func(inner *api.Module) bool { return inner != nil && scopeHasMask(inner) }
	inResource := func(r api.Resource) bool {
		return hasMask(map[string]any(r.Spec)) || hasMask(r.ForEach.Data) || hasMask(r.Manifests.Data)
	}
	return lists.AnyValue(m.Parameters, inParameter) || lists.AnyValue(m.Modules, inModule) || slices.ContainsFunc(m.Resources, inResource)
}

func hasMask(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		return lists.AnyValue(v, hasMask)
	case []any:
		return slices.ContainsFunc(v, hasMask)
	case string:
		return v == api.Hidden
	}
	return false
}
