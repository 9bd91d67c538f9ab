package sim

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cairn/cairn/shared/api"
)

// moduleName is another for each edition, so that a late apply cannot meet the next one's module.
func (doc *document) moduleName(d *declaration) string {
	return fmt.Sprintf("%s-%s-%d", doc.name, d.base, doc.edition)
}

// moduleOf returns a module that makes r, with each field of its spec as an input.
func (doc *document) moduleOf(d *declaration, r api.Resource) *api.Module {
	m := &api.Module{Name: doc.moduleName(d), Parameters: map[string]api.Object{}, Outputs: api.Object{}}
	spec := api.Object{}
	for field := range r.Spec {
		m.Parameters[inputFor(field)], spec[field] = doc.parameter(d, field), "${inputs."+inputFor(field)+"}"
	}
	for _, output := range []string{"ref", "on", "zones"} {
		m.Outputs[output] = "${" + inner + "." + output + "}"
	}
	r.Name, r.Spec = inner, spec
	m.Resources = []api.Resource{r}
	return m
}

// useOf returns the use of moduleOf that stands for r. It leaves out the inputs that have a default.
func (doc *document) useOf(d *declaration, r api.Resource) api.Resource {
	use := api.Resource{Module: doc.moduleName(d), Spec: api.Object{}}
	for field, value := range r.Spec {
		if doc.parameter(d, field)["default"] == nil {
			use.Spec[inputFor(field)] = value
		}
	}
	return use
}

func inputFor(field string) string { return "the_" + field }

// parameter returns the schema of the input for a field of d's spec.
func (doc *document) parameter(d *declaration, field string) api.Object {
	if !doc.typed {
		return api.Object{}
	}
	switch field {
	case "version":
		return api.Object{"type": "integer", "default": d.version}
	case "in":
		return api.Object{"type": "object", "additionalProperties": map[string]any{"type": "string"}}
	case "metadata", "spec":
		return api.Object{"type": "object"}
	case "warmsUp", "forbidden":
		return api.Object{"type": "boolean"}
	}
	return api.Object{"type": "string"}
}

// declareParameters has a run's inputs typed, and its secret hidden by that alone.
func declareParameters(r *api.Run) {
	r.Parameters = map[string]api.Object{
		"on":     {"type": "boolean"},
		"secret": {"type": "string", "sensitive": true, "default": ""},
	}
	r.SensitiveInputs = nil
}

// registerModules registers a run's modules, and returns their names if the stack has them all.
func (s *sim) registerModules(r *api.Run) []string {
	names := slices.Sorted(maps.Keys(r.Modules))
	var sent []*command
	for _, name := range names {
		sent = append(sent, s.register(api.Document{Module: r.Modules[name]}))
	}
	s.modules = append(s.modules, names...)
	if !s.await(sent...) {
		return nil
	}
	return names
}

// spoilModules changes or deletes the Modules of which a run has taken its copy. No run may notice.
func (s *sim) spoilModules() {
	for _, c := range s.commands {
		if len(c.modules) == 0 || !s.answered(c) {
			continue
		}
		for _, name := range c.modules {
			if s.chance(.5) {
				s.deleteModule(name)
			} else {
				s.register(api.Document{Module: &api.Module{Name: name, Resources: []api.Resource{{Name: "other", Type: queueTypes[0]}}}})
			}
		}
		c.modules = nil
	}
}

func (s *sim) deleteModule(name string) {
	submit(s, &command{typ: api.EventDelete}, api.DeleteCommand{Kind: api.KindModule, Name: name})
}

func (s *sim) deleteModules() {
	for _, name := range s.modules {
		s.deleteModule(name)
	}
	s.quieten()
}
