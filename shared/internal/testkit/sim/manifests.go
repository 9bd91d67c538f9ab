package sim

import "github.com/cairn/cairn/shared/api"

// fitsManifests reports whether the resource can be written as a plain object, which has no expressions.
func (d *declaration) fitsManifests() bool {
	return d.typ == api.TypeKubernetes && !d.each() && len(d.reads) == 0 && !d.inModule && !d.warmsUp && !d.replaces
}

// mendManifests gives a resource that is written as a plain object the name that follows from that.
func (doc *document) mendManifests(d *declaration) {
	switch {
	case !d.plain || !d.fitsManifests():
		d.listedAs = ""
	case d.namespace:
		d.listedAs = "Namespace/" + doc.objectName(d, "")
	case d.within != "":
		d.listedAs = "Thing.sim.example/" + doc.objectName(doc.find(d.within), "") + "/" + doc.objectName(d, "")
	default:
		d.listedAs = "Thing.sim.example/" + doc.objectName(d, "")
	}
	if d.listedAs != "" || d.was.listedAs != "" {
		d.was = naming{} // an object follows its entry by itself
	}
}

// asManifests returns r as an entry with one plain object. Such an object has no secret.
func asManifests(r api.Resource) api.Resource {
	object := map[string]any(r.Spec)
	delete(object, "secret")
	r.Type, r.Spec, r.Manifests.Data = "", nil, []any{object}
	return r
}

// variable returns what an expression reads the resource by.
func (n naming) variable() string {
	if n.listedAs != "" {
		return `resources["` + n.shown("") + `"]`
	}
	return n.name
}
