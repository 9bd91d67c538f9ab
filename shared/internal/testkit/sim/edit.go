package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// The most resources in most graphs, and in the few large ones.
const (
	smallGraph = 6
	largeGraph = 60
)

// baseName returns a to z, and then a1 to z1 and so on.
func baseName(i int) string {
	name := string(rune('a' + i%26))
	if i >= 26 {
		name += fmt.Sprint(i / 26)
	}
	return name
}

// newDocument returns a random graph.
func (s *sim) newDocument(name string) *document {
	doc := &document{name: name, on: s.chance(.7), halts: s.happens(halting), typed: s.happens(typed), timeout: s.timeout()}
	size := 1 + s.IntN(4)
	if name == firstRun && s.happens(sprawling) {
		size = pick(s.dice, 12, 12, 24, 40, largeGraph)
	}
	for range size {
		s.addResource(doc)
		doc.mend()
	}
	if s.happens(secretive) {
		s.changeSecret(doc)
	}
	s.drawSettings(doc)
	return doc
}

func (s *sim) drawSettings(doc *document) {
	doc.ttl = 0
	if s.happens(expiring) {
		doc.ttl = pick(s.dice, time.Second, 20*time.Second, 3*time.Minute)
	}
	doc.certified = s.happens(certified)
	doc.manual = doc.certified && s.chance(.2)
}

// timeout is short where the sweeper is there to notice it, and otherwise out of reach.
func (s *sim) timeout() time.Duration {
	if s.sweeps() {
		return pick(s.dice, 45*time.Second, 3*time.Minute)
	}
	return maxElapsed
}

// edited returns doc after a few random edits.
func (s *sim) edited(doc *document) *document {
	doc = doc.clone()
	edits := []func(*document){s.addResource, s.dropResource, s.changeSpec, s.changeSpec, s.rewire, s.reverseEdge}
	for _, optional := range []struct {
		Trait
		edit func(*document)
	}{
		{retyping, s.changeType}, {renaming, s.rename}, {rekeying, s.rekey}, {modules, s.move}, {forEach, s.changeKeys}, {pairing, s.changeKeys},
		{includeWhen, s.changeGate}, {retaining, s.changePolicy}, {protecting, s.changePolicy}, {secretive, s.changeSecret},
	} {
		if s.has(optional.Trait) {
			edits = append(edits, optional.edit, optional.edit)
		}
	}
	for range 1 + s.IntN(3) {
		pick(s.dice, edits...)(doc)
		doc.mend()
	}
	s.drawSettings(doc)
	return doc
}

func (s *sim) newVersion() int64 {
	s.versions++
	return s.versions
}

// anyOf returns a random declaration, and those that may be its parents.
func (s *sim) anyOf(doc *document) (*declaration, []declaration) {
	i := s.IntN(len(doc.declarations))
	return &doc.declarations[i], doc.declarations[:i]
}

func (s *sim) addResource(doc *document) {
	if n := len(doc.declarations); n == largeGraph || n == smallGraph && !s.has(sprawling) {
		return
	}
	free := 0
	for doc.find(baseName(free)) != nil {
		free++
	}
	d := declaration{
		base: baseName(free), retries: s.IntN(3), warmsUp: s.happens(readyWhen), replaces: s.happens(replacing),
		givesUp: s.happens(givingUp), big: s.happens(large), policy: s.drawPolicy(),
	}
	d.naming = naming{name: d.base, inModule: s.happens(modules)}
	if s.has(drifting) {
		d.onDrift = pick(s.dice, "", api.DriftRepair, api.DriftReport)
	}
	s.drawType(&d, doc, doc.declarations)
	s.drawEdges(&d, doc.declarations)
	if s.happens(forEach) || s.has(rekeying) && s.chance(.4) || len(doc.declarations) == 1 && s.has(wide) {
		s.drawKeys(&d, doc.declarations)
	}
	if s.happens(pairing) {
		s.pair(&d, doc.declarations)
	}
	if s.happens(includeWhen) {
		s.drawGate(&d, doc.declarations)
	}
	doc.declarations = append(doc.declarations, d)
}

func (s *sim) drawPolicy() api.DeletionPolicy {
	switch {
	case s.happens(retaining):
		return api.Retain
	case s.happens(protecting):
		return api.Protect
	}
	return ""
}

func (s *sim) drawType(d *declaration, doc *document, earlier []declaration) {
	d.version, d.provider, d.within, d.via = s.newVersion(), "", "", ""
	d.namespace, d.foreign, d.adopts, d.imports = false, false, false, false
	d.forbidden = s.has(policed) && s.happens(denied)
	registrar := slices.IndexFunc(earlier, func(d declaration) bool { return d.typ == api.TypeProvider })
	switch {
	case doc.name == secondRun && s.happens(runReads):
		d.typ, d.provider = api.TypeRunRead, firstRun
	case s.happens(values):
		d.typ = api.TypeValue
	case s.has(kubernetes) && s.happens(clusterReads):
		d.typ, d.optional = api.TypeKubernetesRead, s.chance(.5)
	case s.happens(kubernetes) || s.has(kubernetes) && s.has(namespaces):
		s.drawObject(d, earlier)
	case registrar < 0 && s.happens(registering):
		d.typ = api.TypeProvider
	case registrar >= 0 && s.chance(.6):
		d.typ, d.via = pick(s.dice, queueTypes...), earlier[registrar].base
		d.provider = doc.ownProvider(d.via)
	case s.has(policed) && s.chance(.3):
		d.typ, d.provider = placedType, standardProvider
	default:
		d.typ, d.provider, d.imports = pick(s.dice, queueTypes...), pick(s.dice, fifoProvider, standardProvider), s.happens(importing)
	}
}

func (s *sim) drawObject(d *declaration, earlier []declaration) {
	d.typ, d.provider, d.plain = api.TypeKubernetes, clusterName, s.happens(manifests)
	switch i := slices.IndexFunc(earlier, func(d declaration) bool { return d.namespace }); {
	case i >= 0 && s.chance(.7):
		d.within = earlier[i].base
	case s.happens(namespaces):
		d.namespace = true
	case s.happens(adopting):
		d.foreign, d.adopts = true, s.chance(.85)
	}
}

// drawEdges gives d a parent or two, and now and then all that there are.
func (s *sim) drawEdges(d *declaration, earlier []declaration) {
	d.reads, d.after = nil, nil
	if len(earlier) > smallGraph && s.chance(.03) {
		d.after = lists.Map(earlier, func(parent declaration) string { return parent.base })
		return
	}
	for _, parent := range earlier {
		switch s.IntN(max(5, 2*len(earlier))) {
		case 0, 1:
			d.reads = append(d.reads, parent.base)
		case 2:
			d.after = append(d.after, parent.base)
		}
	}
}

func (s *sim) zones() []string {
	return slices.DeleteFunc([]string{"x", "y", "z"}, func(string) bool { return s.chance(.45) })
}

func (s *sim) drawKeys(d *declaration, earlier []declaration) {
	d.keys, d.keysFrom = s.zones(), ""
	switch {
	case len(earlier) < smallGraph && s.happens(wide):
		// Past eight a join keeps a cursor, and past 32 a wave spills to the work queue.
		for i := range pick(s.dice, 10, 10, 18, 36) {
			d.keys = append(d.keys, fmt.Sprint("k", i))
		}
		slices.Sort(d.keys) // as a map has them
	case len(earlier) > 0 && s.chance(.5):
		d.keys, d.keysFrom = nil, pick(s.dice, earlier...).base
	}
}

// pair makes d a forEach over a map, which reads the one before it by key if it can.
func (s *sim) pair(d *declaration, earlier []declaration) {
	d.keys, d.keysFrom, d.mapped = s.zones(), "", true
	if n := len(earlier); n > 0 && earlier[n-1].isMap() {
		d.reads = append(d.reads, earlier[n-1].base)
		d.keys = slices.DeleteFunc(slices.Clone(earlier[n-1].keys), func(string) bool { return s.chance(.2) })
	}
}

func (s *sim) drawGate(d *declaration, earlier []declaration) {
	d.gate = gateInput
	if len(earlier) > 0 && s.chance(.6) {
		d.gate = pick(s.dice, earlier...).base
	}
}

func (s *sim) dropResource(doc *document) {
	if n := len(doc.declarations); n > 1 {
		i := s.IntN(n)
		doc.declarations = slices.Delete(doc.declarations, i, i+1)
	}
}

func (s *sim) changeSpec(doc *document) {
	d, _ := s.anyOf(doc)
	d.version = s.newVersion()
	if d.typ == api.TypeKubernetes && s.chance(.3) {
		d.object = 1 - d.object
	}
}

func (s *sim) rewire(doc *document) { s.drawEdges(s.anyOf(doc)) }

// reverseEdge has a resource and the next one change places, and the first depend on the second.
func (s *sim) reverseEdge(doc *document) {
	all := doc.declarations
	if len(all) < 2 {
		return
	}
	i := s.IntN(len(all) - 1)
	all[i], all[i+1] = all[i+1], all[i]
	edges := pick(s.dice, &all[i+1].reads, &all[i+1].after)
	*edges = append(*edges, all[i].base)
}

func (s *sim) changeType(doc *document) {
	if d, earlier := s.anyOf(doc); s.happens(retyping) {
		s.drawType(d, doc, earlier)
	}
}

func (s *sim) changeKeys(doc *document) {
	if d, earlier := s.anyOf(doc); d.each() && s.chance(.3) {
		d.keys, d.keysFrom = nil, ""
	} else {
		s.drawKeys(d, earlier)
	}
}

func (s *sim) changeGate(doc *document) {
	if s.chance(.6) {
		doc.on = !doc.on
	} else {
		s.drawGate(s.anyOf(doc))
	}
}

func (s *sim) changePolicy(doc *document) {
	d, _ := s.anyOf(doc)
	switch {
	case d.policy != "":
		d.policy = ""
	case s.has(protecting) && (!s.has(retaining) || s.chance(.5)):
		d.policy = api.Protect
	default:
		d.policy = api.Retain
	}
}
