package sim

import "github.com/cairn/cairn/shared/api"

// placedType is a type that no document pins. A policy keeps it from the provider that would come first.
const placedType = "volume"

// registerPolicies has every spec stamped, some denied and some placed.
func (s *sim) registerPolicies() {
	s.restamp()
	s.register(api.Document{Policy: &api.Policy{
		Name: "forbid", Deny: "${resource.spec.forbidden == true || resource.spec.spec.forbidden == true}", Message: "it is forbidden",
	}})
	s.register(api.Document{Policy: &api.Policy{
		Name: "place", Match: `${resource.type == "` + placedType + `"}`, Place: `${provider.name == "` + standardProvider + `"}`,
	}})
}

// restamp changes the patch that every queue provider's spec gets.
func (s *sim) restamp() {
	s.register(api.Document{Policy: &api.Policy{
		Name: "stamp", Match: `${resource.type in ["disk", "host", "` + placedType + `"]}`, Patch: api.Object{"stamp": s.newVersion()},
	}})
}

// forbidding returns true, if it can in a way that is known only once a parent is ready.
func (doc *document) forbidding(d *declaration) any {
	for _, base := range d.reads {
		if parent := doc.find(base); parent.real() && !parent.each() {
			return "${" + parent.variable() + `.ref != ""}`
		}
	}
	return true
}

// checkPoliced checks a spec that is about to be applied.
func (s *sim) checkPoliced(t *thing, spec map[string]any) {
	switch {
	case !s.has(policed):
	case spec["forbidden"] != nil:
		s.violate(Policed, "%s was asked for with a spec that is denied", t)
	case spec["stamp"] == nil && t.typ != api.TypeKubernetes:
		s.violate(Policed, "%s was asked for without the patch", t)
	case t.typ == placedType && t.provider != standardProvider:
		s.violate(Policed, "%s is with a provider that does not qualify", t)
	}
}
