package graph

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/expr"
)

// maxModules bounds the different modules of one document, each of which may take a read.
const maxModules = 1000

// Lookup returns the module of a name, or nil if there is none.
type Lookup func(name string) (*api.Module, error)

// IsPath reports whether a module is given by its path, and not by its name.
func IsPath(module string) bool { return strings.ContainsAny(module, `/\`) }

// Version fingerprints a module.
func Version(m *api.Module) string {
	data, _ := api.Marshal(m) // a module that cannot be written is refused before it is used
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

// WithModules returns the run with its own copy of each module that it uses and lookup has.
func WithModules(run *api.Run, lookup Lookup) (*api.Run, error) {
	l, err := newLibrary(run, lookup)
	if err != nil || len(l.modules) == 0 {
		return run, err
	}
	linked := *run
	linked.Modules = l.modules
	// The others came inside the modules that use them.
	maps.DeleteFunc(linked.Modules, func(key string, _ *api.Module) bool { return IsPath(key) && run.Modules[key] == nil })
	return &linked, nil
}

// MissingModules returns the names of the modules that a run uses and has no copy of.
func MissingModules(run *api.Run) []string {
	l, _ := newLibrary(run, nil) // only a lookup can fail
	return l.missing
}

// library is all the modules that a run uses, however indirectly.
type library struct {
	modules map[string]*api.Module
	missing []string
	// clashes are the paths that stand for two different modules.
	clashes []string
}

func newLibrary(run *api.Run, lookup Lookup) (library, error) {
	l := library{modules: map[string]*api.Module{}}
	at := map[string]*api.Module{}
	maps.Copy(at, run.Modules)
	seen := map[string]bool{"": true}
	for queue := append(modulesOf(run.Resources), run.Module); len(queue) > 0; queue = queue[1:] {
		key := queue[0]
		if seen[key] {
			continue
		}
		seen[key] = true
		m := at[key]
		if m == nil && lookup != nil && !IsPath(key) && len(seen) <= maxModules {
			var err error
			m, err = lookup(key)
			if err != nil {
				return l, fmt.Errorf("read module %s: %w", key, err)
			}
		}
		switch {
		case m != nil:
			l.modules[key], queue = m, append(queue, modulesOf(m.Resources)...)
			l.merge(at, m.Modules)
		case !IsPath(key):
			l.missing = append(l.missing, key)
		}
	}
	return l, nil
}

func (l *library) merge(into, modules map[string]*api.Module) {
	for key, m := range modules {
		if into[key] != nil && Version(into[key]) != Version(m) {
			l.clashes = append(l.clashes, key)
		}
		into[key] = m
	}
}

// versions returns the Version of each module that is used by name.
func (l *library) versions() map[string]string {
	versions := map[string]string{}
	for key, m := range l.modules {
		if !IsPath(key) {
			versions[key] = Version(m)
		}
	}
	return versions
}

// modulesOf returns the key of each resource's module, which is empty if it has none.
func modulesOf(resources []api.Resource) []string {
	return lists.Map(resources, func(r api.Resource) string { return r.Module })
}

// UsedBy stands in a problem's field between a use of a module and the field of
// that module: resources[1] > modules.tenant.resources[0].spec.
const UsedBy = " > "

// fieldsOf returns what comes before the fields of a module that is used at a field.
// Of a long chain of uses it keeps the first and the last.
func fieldsOf(key, usedAt string) string {
	if chain := strings.Split(usedAt, UsedBy); len(chain) > 2 {
		usedAt = chain[0] + UsedBy + chain[len(chain)-1]
	}
	return usedAt + UsedBy + expr.Path{"modules", key}.String() + "."
}

// nesting refuses a module that uses itself or lies too deep, before anything is expanded.
type nesting struct {
	*compiler
	// deepest is the greatest depth at which each module has been found in order.
	deepest map[string]int
}

// check takes the resources of the last module of path, whose fields come after at.
func (n nesting) check(at string, resources []api.Resource, path []string) bool {
	for i := range resources {
		key := resources[i].Module
		if key == "" {
			continue
		}
		field, inner := fmt.Sprintf("%sresources[%d]", at, i), append(slices.Clip(path), key)
		switch m := n.library.modules[key]; {
		case slices.Contains(path, key):
			n.problems.Addf(field+".module", "a cycle: the module uses itself: %s", strings.Join(inner, " -> "))
			return false
		case len(inner) > api.MaxModuleDepth:
			n.problems.Addf(field+".module", "the modules' nesting is over the limit of %d levels deep: %s", api.MaxModuleDepth, strings.Join(inner, " -> "))
			return false
		case m != nil && n.deepest[key] < len(inner):
			if !n.check(fieldsOf(key, field), m.Resources, inner) {
				return false
			}
			n.deepest[key] = len(inner)
		}
	}
	return true
}
