package sim

import (
	"context"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/policy"
)

// placedType is a type that no document pins. A policy keeps it from the provider that would come first.
const placedType = "volume"

// auditedType is the one that an outside service patches.
const auditedType = "disk"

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

// registerService has a service judge every disk, or everything.
func (s *sim) registerService() {
	match := pick[api.Condition](s.dice, `${resource.type == "`+auditedType+`"}`, "")
	s.register(api.Document{Policy: &api.Policy{Name: "audit", Match: match, Endpoint: "https://policy.example/audit"}})
}

// policyService plays that service. It patches a disk and approves the rest, unless the call fails.
type policyService struct{ *sim }

func (p policyService) Ask(_ context.Context, _ api.Policy, f policy.Facts, _ policy.Verdict) (policy.Opinion, error) {
	if err := p.call(); err != nil || f.Type != auditedType {
		return policy.Opinion{}, err
	}
	return policy.Opinion{Patch: api.Object{"audited": true}}, p.inject(lostReply)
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
	case s.has(consulting) && t.typ == auditedType && spec["audited"] == nil:
		s.violate(Policed, "%s was asked for without the outside service's patch", t)
	case !s.has(policed):
	case spec["forbidden"] != nil:
		s.violate(Policed, "%s was asked for with a spec that is denied", t)
	case spec["stamp"] == nil && t.typ != api.TypeKubernetes:
		s.violate(Policed, "%s was asked for without the patch", t)
	case t.typ == placedType && t.provider != standardProvider:
		s.violate(Policed, "%s is with a provider that does not qualify", t)
	}
}
