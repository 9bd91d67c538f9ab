package sim

import (
	"reflect"
	"slices"
	"strings"

	"github.com/cairn/cairn/shared/api"
)

// expectation works out what a document asks for, given the world as it is,
// with none of Cairn's own rendering.
type expectation struct {
	*user
	doc    *document
	status api.RunStatus
	// offers has the outputs of each resource that is not skipped.
	offers map[string]offer
	wanted []*thing
}

type offer struct {
	ref   string
	on    bool
	zones []string
	// byKey has the ref of each instance.
	byKey map[string]string
}

// checkWorld checks that all that doc asks for exists as it says, and returns those things.
func (u *user) checkWorld(doc *document, status api.RunStatus) []*thing {
	e := &expectation{user: u, doc: doc, status: status, offers: map[string]offer{}}
	for i := range doc.declarations {
		if d := &doc.declarations[i]; e.included(d) {
			e.expect(d)
		}
	}
	last, present := e.offers[doc.declarations[len(doc.declarations)-1].base]
	if shown, ok := status.Outputs["ref"]; ok != present || ok && shown != last.ref {
		u.violate(Converged, "run %s has the outputs %v, and its last resource has the ref %q", u.name, status.Outputs, last.ref)
	}
	return e.wanted
}

func (e *expectation) included(d *declaration) bool {
	skipped := slices.ContainsFunc(d.parents(), func(base string) bool { _, ok := e.offers[base]; return !ok })
	return !skipped && (d.gate == "" || d.gate == gateInput && e.doc.on || e.offers[d.gate].on)
}

func (e *expectation) expect(d *declaration) {
	if !d.each() {
		if o, ok := e.instance(d, ""); ok {
			e.offers[d.base] = o
		}
		return
	}
	abandoned := func(r api.ResourceStatus) bool { return r.Name == d.name && r.Reason == api.ReasonAbandoned }
	if slices.ContainsFunc(e.status.Resources, abandoned) {
		return // by a late command, which was meant for the single resource that it was
	}
	keys := d.keys
	if d.keysFrom != "" {
		keys = e.offers[d.keysFrom].zones
	}
	var refs []string
	byKey := map[string]string{}
	for _, key := range keys {
		if o, ok := e.instance(d, key); ok {
			refs, byKey[key] = append(refs, o.ref), o.ref
		}
	}
	if d.inModule && len(refs) < len(keys) {
		return // a module's instances are parents one by one, and one that is left out takes its dependents with it
	}
	e.offers[d.base] = offer{ref: strings.Join(refs, ","), byKey: byKey}
}

// instance checks one thing and returns what it offers, if anything.
func (e *expectation) instance(d *declaration, key string) (offer, bool) {
	name := d.shown(key)
	i := slices.IndexFunc(e.status.Resources, func(r api.ResourceStatus) bool { return r.Name == name })
	if i < 0 {
		e.violate(Converged, "run %s is %s and does not show %s", e.name, e.status.Phase, name)
		return offer{}, false
	}
	row, want := e.status.Resources[i], d.spec(key, func(base string) string {
		if d.readsByKey(e.doc.find(base)) {
			return e.offers[base].byKey[key]
		}
		return e.offers[base].ref
	})
	shown := readOffer(row.Outputs)
	switch {
	case d.typ == api.TypeRunRead:
		if source, _ := e.users[d.provider].status(); source.Phase == api.PhaseReady && row.Reason != api.ReasonAbandoned &&
			readOffer(source.Outputs).ref != shown.ref {
			e.violate(Converged, "%s/%s has read %v, and run %s has %v", e.name, name, row.Outputs, source.Name, source.Outputs)
		}
		return offer{ref: indirect + shown.ref}, row.Reason != api.ReasonAbandoned || len(row.Outputs) > 0
	case row.Reason == api.ReasonAbandoned: // its dependents keep what they were given
		if d.typ == api.TypeProvider {
			shown.ref = indirect + e.doc.ownProvider(d.base)
		}
		return shown, len(row.Outputs) > 0
	case d.typ == api.TypeProvider:
		return offer{ref: indirect + e.doc.ownProvider(d.base)}, true
	case d.typ == api.TypeKubernetesRead:
		if shown.ref != e.setting.ref() {
			e.violate(Converged, "%s/%s has read %v, and the setting is %s", e.name, name, row.Outputs, e.setting.ref())
		}
		return offer{ref: indirect + shown.ref}, true
	case d.typ == api.TypeValue:
		return offer{ref: want.valueRef()}, true
	case d.typ == api.TypeKubernetes:
		row.ResourceID = e.doc.objectName(d, key)
	}
	t := e.thingsByID[row.ResourceID]
	switch {
	case t == nil || !t.exists:
		e.violate(Converged, "run %s is %s and %s (%s) does not exist", e.name, e.status.Phase, name, row.ResourceID)
		return offer{}, false
	case t.typ != d.typ || t.provider != d.provider || !reflect.DeepEqual(t.spec, want):
		e.violate(Converged, "%s has %+v, and should be a %s on %s with %+v", t, t.spec, d.typ, d.provider, want)
	case row.State != api.Running || shown.ref != t.ref():
		e.violate(Converged, "%s has the ref %s, and is shown as %s with %v", t, t.ref(), row.State, row.Outputs)
	}
	e.wanted = append(e.wanted, t)
	return offer{ref: t.ref(), on: t.on, zones: t.zones}, true
}

func readOffer(outputs api.Object) offer {
	o := offer{on: outputs["on"] == true}
	o.ref, _ = outputs["ref"].(string)
	zones, _ := outputs["zones"].([]any)
	for _, zone := range zones {
		text, _ := zone.(string)
		o.zones = append(o.zones, text)
	}
	return o
}
