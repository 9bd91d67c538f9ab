package sim

import (
	"fmt"
	"strings"

	"github.com/cairn/cairn/shared/api"
)

// naming is all that goes into the name under which users see a resource.
type naming struct {
	name string
	// prefix comes before each instance's key. A forEachKey adds it, unless it is spelled out in the elements.
	prefix  string
	spelled bool
	// inModule says that the resource is the only one of a module.
	inModule bool
	// listedAs, if set, is its name among the manifests of its entry.
	listedAs string
}

// inner is the name of a resource inside its module.
const inner = "it"

// shown returns the name of the resource, or of one instance of it.
func (n naming) shown(key string) string {
	name := n.name
	if key != "" {
		name = instanceName(name, n.prefix+key)
	}
	if n.inModule {
		name += "." + inner
	}
	if n.listedAs != "" {
		name += "." + n.listedAs
	}
	return name
}

func instanceName(name, key string) string {
	if key == "" {
		return name
	}
	return name + "[" + key + "]"
}

// splitName is the reverse of shown, and undoes renames too.
func splitName(name string) (base, key string) {
	name, _, _ = strings.Cut(name, ".")
	name, key, _ = strings.Cut(name, "[")
	base, _, _ = strings.Cut(name, "_")
	return base, strings.TrimSuffix(key[strings.LastIndexByte(key, '-')+1:], "]")
}

// rename gives a resource another name, and says what it was.
func (s *sim) rename(doc *document) {
	if d, _ := s.anyOf(doc); s.happens(renaming) {
		d.was, d.name = d.naming, fmt.Sprint(d.base, "_", s.newVersion())
	}
}

// rekey gives the instances of a forEach other keys.
func (s *sim) rekey(doc *document) {
	for i := range doc.declarations {
		if d := &doc.declarations[i]; d.each() && s.happens(rekeying) {
			d.was, d.prefix = d.naming, fmt.Sprint("v", s.newVersion(), "-")
			d.spelled = d.spelled || d.keysFrom == "" && !d.inModule && s.chance(.5)
		}
	}
}

// move takes a resource into a module, or out of it.
func (s *sim) move(doc *document) {
	if d, _ := s.anyOf(doc); d.fitsModule() && s.happens(modules) {
		d.was, d.name, d.inModule = d.naming, fmt.Sprint(d.base, "_", s.newVersion()), !d.inModule
	}
}

// fitsModule reports whether a module around the resource would change nothing but its name.
func (d *declaration) fitsModule() bool {
	fromInputs := d.keysFrom == "" && (d.gate == "" || d.gate == gateInput)
	return d.real() && !d.namespace && d.within == "" && d.via == "" && !d.spelled && fromInputs && (d.keys == nil || len(d.keys) > 0)
}

// writeRenames has r say what the resource and its instances were called.
func (d *declaration) writeRenames(r *api.Resource) {
	was := d.was
	switch {
	case was.name == "":
	case was.inModule == d.inModule && was.name != d.name:
		r.RenamedFrom = was.name
	case was.inModule == d.inModule && !d.spelled: // instances follow their elements to a forEachKey
	case d.each():
		r.Renames = map[string]string{}
		for _, key := range d.keys {
			r.Renames[strings.Replace(strings.TrimPrefix(d.shown(key), d.name+"["), "]", "", 1)] = was.shown(key)
		}
	case d.inModule:
		r.Renames = map[string]string{inner: was.name}
	default:
		r.RenamedFrom = was.shown("")
	}
}
