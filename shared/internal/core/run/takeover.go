package run

import (
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// importID returns the id that an apply of r is to take over, or "". Only a
// slot's first physical resource is imported: what follows it is created.
func importID(r *Resource, retired []Resource, declared string) string {
	if r.ImportSpent || r.hasHadOne(retired) {
		return ""
	}
	return declared
}

// hasHadOne reports whether the slot has had a physical resource. A forEach that it has replaced was none.
func (r *Resource) hasHadOne(retired []Resource) bool {
	things := lists.Filter(retired, func(old Resource) bool { return !old.IsEach() })
	return r.Succeeded || r.Retained || r.Remote.WasApplied || len(remaining(things)) > 0
}

// importRefusal says why a provider cannot be asked to import, if it cannot.
func (c *Catalog) importRefusal(provider string) string {
	if p := c.Provider(provider); p != nil && p.Can(api.CapabilityImport) {
		return ""
	}
	return "it has an import, and provider " + provider + " does not list import in its supports"
}

// releases reports whether r's removal only lets go of it, because it was
// imported and no READY generation has had it.
func (h *Head) releases(r *Resource) bool { return h.provisional(r) && r.Imported != "" }

// hearsOfRelease reports whether the driver is told that r is left in place.
func (s *step) hearsOfRelease() bool {
	p := s.Catalog.Provider(s.r.Provider)
	listens := p != nil && p.Can(api.CapabilityImport) && p.Can(api.CapabilityRead)
	handedOver := s.r.ForgetReason == api.ReasonReleased || s.r.ForgetReason == api.ReasonSameThing
	return s.r.Observed() || (listens && handedOver)
}

// HeldIDs returns a key for each id by which p's provider knows the real thing,
// for as long as the run holds it. In a whole stack each has one holder.
func (p *Physical) HeldIDs() []string {
	var keys []string
	for _, id := range slices.Compact([]string{p.Imported, p.ExternalID}) {
		if id != "" && p.MayExist && !p.Retained {
			keys = append(keys, Sum(encode([]string{p.Provider, p.Type, id})))
		}
	}
	return keys
}

// Holder is the resource that holds an id.
type Holder struct {
	Run        string `cbor:"1,keyasint,omitempty" format:"2"`
	RunID      string `cbor:"2,keyasint,omitempty"`
	Name       string `cbor:"3,keyasint,omitempty"`
	ResourceID string `cbor:"4,keyasint,omitempty"`
}

// ImportRefused returns the step that takes the place of one that would import
// what holder holds. r is the resource as it was before that step.
func (f *Context) ImportRefused(r Resource, id string, holder Holder) StepResult {
	s := f.start(r, causeRun)
	s.refuse(api.ReasonOwnerConflict, fmt.Sprintf(
		"cannot import %s: %s of run %s holds it. Within a run, use renamedFrom; between runs, first remove it there under deletionPolicy Retain",
		id, holder.Name, holder.Run))
	return s.finish()
}

// sharers returns, for each of removed that is one real thing with a resource
// that outlasts it, the name of that resource.
func (s *Inventory) sharers(removed []*Resource, kept map[string]string) map[string]string {
	goes := make(map[string]bool, len(removed))
	for _, r := range removed {
		_, isKept := kept[r.Key]
		goes[r.Key] = !isKept
	}
	// What stays outlasts what goes, and a replacement outlasts what it replaced.
	rank := func(r *Resource) int {
		switch {
		case !goes[r.Key]:
			return 2
		case !Parse(r.Key).Retired:
			return 1
		}
		return 0
	}
	type identity struct{ provider, typ, id string }
	last := map[identity]*Resource{}
	for _, r := range s.Resources {
		id := identity{r.Provider, r.Type, r.ExternalID}
		if r.MayExist && r.ExternalID != "" && (last[id] == nil || rank(r) > rank(last[id])) {
			last[id] = r
		}
	}
	shared := map[string]string{}
	for _, r := range removed {
		if other := last[identity{r.Provider, r.Type, r.ExternalID}]; other != nil && goes[r.Key] && rank(other) > rank(r) {
			shared[r.Key] = other.Name
		}
	}
	return shared
}
