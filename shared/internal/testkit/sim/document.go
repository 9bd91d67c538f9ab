package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// padding makes a spec or outputs too large to stay inside an item.
var padding = strings.Repeat("padding ", 50)

// document is a run in a form from which the simulation can tell for itself what should exist.
type document struct {
	name string
	// edition is its place among its user's documents. The run's outputs show it.
	edition int64
	// declarations has parents first.
	declarations []declaration
	// on is the input that an includeWhen may read.
	on                bool
	halts             bool
	certified, manual bool
	// typed says that its inputs and those of its modules have schemas.
	typed bool
	// secret, if set, is a sensitive input that goes into every real resource.
	secret       string
	timeout, ttl time.Duration
}

// declaration is one resource. Others name it by its base, which outlives renames.
type declaration struct {
	base string
	naming
	// was is its naming before the last rename.
	was naming
	// version goes into the spec. No two edits give the same.
	version int64
	typ     string
	// provider is, for a run.read, the run that it reads.
	provider string
	// reads are the parents whose ref goes into the spec, and after the others.
	reads, after []string
	// keys is a constant forEach, and keysFrom the parent whose zones are one.
	keys     []string
	keysFrom string
	// mapped asks for keys to be written as a map.
	mapped bool
	// plain asks for it to be written under manifests.
	plain bool
	// gate is the parent whose output "on" is its includeWhen, or gateInput.
	gate string
	// within is the parent that is its Namespace, and via the one that registers its provider.
	within, via string
	// object tells apart the names that its Kubernetes object has had.
	object  int
	retries int
	policy  api.DeletionPolicy
	onDrift api.OnDrift
	// namespace says that its object is one, and foreign that the cluster has it already.
	namespace, foreign bool
	// forbidden says that a policy denies it, and optional that it reads what need not be there.
	forbidden, optional                              bool
	warmsUp, replaces, givesUp, big, adopts, imports bool
}

const gateInput = "inputs"

func (d *declaration) each() bool { return d.keys != nil || d.keysFrom != "" }

// isMap reports whether others see its instances as a map.
func (d *declaration) isMap() bool { return d.mapped && d.keys != nil && d.prefix == "" && !d.inModule }

// readsByKey reports whether each instance of d reads only the parent's instance with its own key.
func (d *declaration) readsByKey(parent *declaration) bool {
	missing := func(key string) bool { return !slices.Contains(parent.keys, key) }
	return parent.isMap() && d.keys != nil && d.prefix == "" && !d.inModule && !slices.ContainsFunc(d.keys, missing)
}

// real reports whether it is made by a provider or an applier.
func (d *declaration) real() bool {
	return d.typ == api.TypeKubernetes || slices.Contains(servedTypes, d.typ)
}

func (d *declaration) parents() []string {
	return slices.DeleteFunc(slices.Concat(d.reads, d.after, []string{d.keysFrom, d.gate, d.within, d.via}), func(base string) bool {
		return base == "" || base == gateInput
	})
}

func (doc *document) find(base string) *declaration {
	if i := slices.IndexFunc(doc.declarations, func(d declaration) bool { return d.base == base }); i >= 0 {
		return &doc.declarations[i]
	}
	return nil
}

func (doc *document) clone() *document {
	c := *doc
	c.declarations = slices.Clone(c.declarations)
	for i := range c.declarations {
		d := &c.declarations[i]
		d.reads, d.after, d.keys = slices.Clone(d.reads), slices.Clone(d.after), slices.Clone(d.keys)
	}
	return &c
}

// unobstructed returns a document like doc that nothing but a fault can keep from being READY.
func (doc *document) unobstructed() *document {
	if !slices.ContainsFunc(doc.declarations, func(d declaration) bool { return d.forbidden || d.imports || d.adopts != d.foreign }) {
		return doc
	}
	doc = doc.clone()
	for i := range doc.declarations {
		d := &doc.declarations[i]
		d.forbidden, d.imports, d.adopts = false, false, d.foreign
	}
	return doc
}

// mend drops what an edit has made impossible.
func (doc *document) mend() {
	for i := range doc.declarations {
		d := &doc.declarations[i]
		d.mendEdges(&document{declarations: doc.declarations[:i], on: doc.on})
		d.mendFields()
		doc.mendManifests(d)
	}
}

func (d *declaration) mendEdges(earlier *document) {
	missing := func(base string) bool { return earlier.find(base) == nil }
	unfit := func(base string) bool {
		return missing(base) || !earlier.find(base).real() || earlier.find(base).each()
	}
	d.reads, d.after = slices.DeleteFunc(d.reads, missing), slices.DeleteFunc(d.after, missing)
	// What the inputs leave out of a module is not waited for, and so skips nothing.
	d.after = slices.DeleteFunc(d.after, func(base string) bool { return !earlier.on && earlier.find(base).inModule })
	if unfit(d.keysFrom) {
		d.keysFrom = ""
	}
	if d.gate != gateInput && unfit(d.gate) {
		d.gate = ""
	}
	if missing(d.within) || !earlier.find(d.within).namespace {
		d.within = ""
	}
	if d.via != "" && (missing(d.via) || earlier.find(d.via).typ != api.TypeProvider) {
		d.via, d.provider = "", standardProvider
	}
}

func (d *declaration) mendFields() {
	if !d.real() && d.typ != api.TypeValue {
		d.reads, d.keys, d.keysFrom = nil, nil, ""
	}
	if d.namespace {
		d.keys, d.keysFrom, d.gate, d.replaces = nil, "", "", false
	}
	if d.prefix != "" && (!d.each() || d.spelled && d.keysFrom != "") {
		d.prefix, d.spelled, d.was = "", false, naming{}
	}
	if d.inModule && !d.fitsModule() {
		d.inModule, d.was = false, naming{}
	}
	d.imports = d.imports && !d.each()
}

// spec is what a thing is asked to be. It says enough for the checks to know the thing.
type spec struct {
	base, key string
	version   int64
	// in has the ref of each parent that it reads.
	in           map[string]string
	warmsUp, big bool
}

func (d *declaration) spec(key string, ref func(parent string) string) spec {
	sp := spec{base: d.base, key: key, version: d.version, in: map[string]string{}, warmsUp: d.warmsUp, big: d.big}
	for _, base := range d.reads {
		sp.in[base] = ref(base)
	}
	return sp
}

func (sp spec) object() api.Object {
	in := lists.MapValues(sp.in, func(ref string) any { return ref })
	o := api.Object{"base": sp.base, "key": sp.key, "version": sp.version, "in": in}
	if sp.warmsUp {
		o["warmsUp"] = true
	}
	if sp.big {
		o["padding"] = padding
	}
	return o
}

func readSpec(o map[string]any) spec {
	sp := spec{in: map[string]string{}, warmsUp: o["warmsUp"] == true, big: o["padding"] == padding}
	sp.base, _ = o["base"].(string)
	sp.key, _ = o["key"].(string)
	sp.version, _ = o["version"].(int64)
	in, _ := o["in"].(map[string]any)
	for base, ref := range in {
		sp.in[base], _ = ref.(string)
	}
	return sp
}

// indirect starts a ref that has come through a value or another run, and so is no edge to a thing.
const indirect = "="

// valueRef is the ref that a value with this spec offers.
func (sp spec) valueRef() string {
	parts := []string{fmt.Sprint(indirect, sp.version, sp.key)}
	for _, base := range slices.Sorted(maps.Keys(sp.in)) {
		parts = append(parts, sp.in[base])
	}
	return strings.Join(parts, "+")
}
