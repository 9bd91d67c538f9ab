package sim

import (
	"fmt"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// run returns the document as a user writes it. Its ref is that of its last resource.
func (doc *document) run() *api.Run {
	r := &api.Run{
		Name: doc.name, Labels: map[string]string{"name": doc.name}, Inputs: api.Object{"on": doc.on},
		TTL: api.Duration(doc.ttl), Modules: map[string]*api.Module{},
	}
	if doc.halts {
		r.OnFailure = api.Halt
	}
	if doc.certified {
		r.Rollout = api.Certified
	}
	if doc.manual {
		r.Cut = api.CutManual
	}
	for i := range doc.declarations {
		d := &doc.declarations[i]
		resource := doc.resource(d)
		switch {
		case d.inModule:
			r.Modules[doc.moduleName(d)] = doc.moduleOf(d, resource)
			resource = doc.useOf(d, resource)
		case d.listedAs != "":
			resource = asManifests(resource)
		}
		doc.writeShape(d, &resource)
		r.Resources = append(r.Resources, resource)
	}
	r.Outputs = api.Object{"ref": doc.ref(doc.declarations[len(doc.declarations)-1].base), "edition": doc.edition}
	if doc.secret != "" {
		r.Inputs["secret"], r.SensitiveInputs, r.Outputs["secret"] = doc.secret, []string{"secret"}, secretInput
	}
	if doc.typed {
		declareParameters(r)
	}
	return r
}

// ref returns the expression that reads a resource's ref.
func (doc *document) ref(base string) string {
	switch d := doc.find(base); {
	case d.typ == api.TypeProvider:
		return indirect + `${` + d.name + `.name}`
	case d.typ == api.TypeRunRead, d.typ == api.TypeKubernetesRead:
		return indirect + `${` + d.name + `.?ref.orValue("")}`
	case d.isMap():
		return fmt.Sprintf(`${%s.map(zone, %[1]s[zone].ref).join(",")}`, d.name)
	case d.each():
		return `${` + d.name + `.map(i, i.ref).join(",")}`
	default:
		return `${` + d.variable() + `.ref}`
	}
}

// writeShape gives r what says how many of it there are, after what, and under which names.
func (doc *document) writeShape(d *declaration, r *api.Resource) {
	r.Name = d.name
	d.writeRenames(r)
	for _, base := range d.after {
		r.DependsOn = append(r.DependsOn, doc.find(base).name)
	}
	if d.within != "" && !doc.on {
		// Otherwise the edge is implied, but not to a Namespace that the inputs leave out.
		r.DependsOn = append(r.DependsOn, doc.find(d.within).name)
	}
	switch {
	case d.keysFrom != "":
		r.ForEach.Data = "${" + doc.find(d.keysFrom).variable() + ".zones}"
	case d.isMap():
		elements := map[string]any{}
		for _, key := range d.keys {
			elements[key] = key
		}
		r.ForEach.Data = elements
	case d.spelled:
		r.ForEach.Data = list(lists.Map(d.keys, func(key string) string { return d.prefix + key }))
	case d.keys != nil:
		r.ForEach.Data = list(d.keys)
	}
	if d.prefix != "" && !d.spelled {
		r.ForEachKey = d.prefix + "${item}"
	}
	if d.gate == gateInput {
		r.IncludeWhen = "${inputs.on}"
	} else if d.gate != "" {
		r.IncludeWhen = api.Condition("${" + doc.find(d.gate).variable() + ".on}")
	}
}

// keyExpression returns the expression for an instance's key without its prefix.
func (d *declaration) keyExpression() string {
	switch {
	case !d.each():
		return ""
	case d.spelled:
		return fmt.Sprintf("${key.substring(%d)}", len(d.prefix))
	case d.prefix != "":
		return "${item}"
	}
	return "${key}"
}

// resource returns what a declaration makes, without its shape.
func (doc *document) resource(d *declaration) api.Resource {
	r := api.Resource{Type: d.typ, Timeout: api.Duration(doc.timeout), Spec: doc.spec(d)}
	switch d.typ {
	case api.TypeKubernetesRead:
		r.Provider = clusterName
	case api.TypeProvider:
		r.Timeout = api.Duration(2 * time.Minute) // its delete polls until then for what a late report has left with it
	}
	if !d.real() {
		return r
	}
	r.ReplaceOnChange, r.Retries, r.DeletionPolicy, r.OnDrift, r.Adopt = d.replaces, &d.retries, d.policy, d.onDrift, d.adopts
	switch {
	case d.via != "":
		r.Provider = "${" + doc.find(d.via).name + ".name}"
	case d.typ != placedType:
		r.Provider = d.provider
	}
	if d.imports {
		r.Import = "old-" + doc.name + "-" + d.base
	}
	if d.warmsUp {
		r.ReadyWhen = "${self.up}"
	}
	if d.givesUp {
		r.GiveUpAfter = api.Duration(20 * time.Second)
	}
	return r
}

func (doc *document) spec(d *declaration) api.Object {
	key := d.keyExpression()
	sp := d.spec(key, func(base string) string {
		if parent := doc.find(base); d.readsByKey(parent) {
			return "${" + parent.name + "[key].ref}"
		}
		return doc.ref(base)
	})
	o := sp.object()
	switch d.typ {
	case api.TypeRunRead:
		return api.Object{"name": d.provider}
	case api.TypeKubernetesRead:
		return api.Object{"apiVersion": "sim.example/v1", "kind": "Setting", "name": "setting", "optional": d.optional}
	case api.TypeProvider:
		return doc.providerSpec(d)
	case api.TypeValue:
		o["ref"] = sp.valueRef()
		return o
	}
	if d.forbidden {
		o["forbidden"] = doc.forbidding(d)
	}
	if d.typ != api.TypeKubernetes {
		doc.addSecret(d, o)
		return o
	}
	metadata := map[string]any{"name": doc.objectName(d, key)}
	if d.within != "" {
		metadata["namespace"] = doc.objectName(doc.find(d.within), "")
	}
	manifest := api.Object{"apiVersion": "sim.example/v1", "kind": "Thing", "metadata": metadata, "spec": map[string]any(o)}
	if d.namespace {
		manifest["apiVersion"], manifest["kind"] = "v1", "Namespace"
	}
	doc.addSecret(d, manifest)
	return manifest
}

// objectName is another for each namespace and kind too, so that it is the thing's id.
func (doc *document) objectName(d *declaration, key string) string {
	name := fmt.Sprintf("%s-%s-%d-%s", doc.name, d.base, d.object, key)
	switch {
	case d.namespace:
		return "space-" + name
	case d.within != "":
		return name + "-in-" + doc.objectName(doc.find(d.within), "")
	case d.foreign:
		return foreignPrefix + name
	}
	return name
}

func list(texts []string) []any { return lists.Map(texts, func(text string) any { return text }) }
