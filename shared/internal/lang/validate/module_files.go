package validate

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/document"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/spell"
)

// moduleFile is a Module among the files, or one that was read by its path.
type moduleFile struct {
	*parsed
	// key is what documents call it. For one that was read by its path, it follows from
	// the contents, so that it is the same wherever the file lies and whoever uses it.
	key string
	// copies are those that it uses by path, however indirectly.
	copies map[string]*api.Module
	// usedAt is the first place that gave its path.
	usedAt string
}

// moduleFiles is the modules of a batch.
type moduleFiles struct {
	byKey, byPath map[string]*moduleFile
	// reading holds the files that lead to the one being read.
	reading []string
	// registered holds the answers of Options.Modules.
	registered map[string]*api.Module
}

// run returns the Run that a document is or holds, and what comes before its fields.
func (p *parsed) run() (*api.Run, string) {
	if p.Trigger != nil {
		return p.Trigger.Action.Apply, "action.apply."
	}
	return p.Run, ""
}

// includeModules gives a document its own copies of the modules that it uses by path.
func (b *batch) includeModules(p *parsed) {
	switch run, at := p.run(); {
	case run != nil:
		run.Modules = b.readModules(p, at, run.Resources, run.Modules)
		run.Modules = b.readModule(p, at+"module", &run.Module, run.Modules)
	case p.Module != nil:
		b.modules.reading = []string{filepath.Clean(p.file)}
		p.Module.Modules = b.readModules(p, "", p.Module.Resources, p.Module.Modules)
		b.modules.reading = nil
		b.modules.byKey[p.Module.Name] = &moduleFile{parsed: p, key: p.Module.Name}
	}
}

func (b *batch) readModules(p *parsed, at string, resources []api.Resource, copies map[string]*api.Module) map[string]*api.Module {
	for i := range resources {
		if resources[i].Module != "" {
			copies = b.readModule(p, element(at+"resources", i)+".module", &resources[i].Module, copies)
		}
	}
	return copies
}

// readModule replaces a path with the key of the module there, and returns copies with that module.
func (b *batch) readModule(p *parsed, field string, path *string, copies map[string]*api.Module) map[string]*api.Module {
	if !graph.IsPath(*path) || copies[*path] != nil || b.opts.Open == nil {
		return copies
	}
	sources, err := b.opts.Open(p.file, *path)
	if err == nil && (len(sources) != 1 || sources[0].InFolder) {
		err = fmt.Errorf("%.200s is a folder: want the file that holds the Module", *path)
	}
	var m *moduleFile
	if err == nil {
		m, err = b.moduleIn(sources[0], p, field)
	}
	if err != nil {
		p.problems.Addf(field, "%v", err)
		return copies
	}
	copies = lists.OrEmpty(copies)
	maps.Copy(copies, m.copies)
	copies[m.key], *path = m.Module, m.key
	return copies
}

// moduleIn reads the Module in a file, which a field of user names.
func (b *batch) moduleIn(source Source, user *parsed, field string) (*moduleFile, error) {
	path, files := filepath.Clean(source.Name), &b.modules
	switch chain := append(slices.Clip(files.reading), path); {
	case slices.Contains(files.reading, path):
		return nil, fmt.Errorf("a cycle: the module uses itself: %s", strings.Join(chain, " -> "))
	case len(chain) > api.MaxModuleDepth:
		return nil, fmt.Errorf("the modules' nesting is over the limit of %d levels deep: %s", api.MaxModuleDepth, strings.Join(chain, " -> "))
	case files.byPath[path] != nil:
		return files.byPath[path], nil
	}
	raws, stopped := document.Read(source.Name, source.Data)
	if len(stopped) > 0 {
		return nil, stopped
	}
	var found []*parsed
	for _, raw := range raws {
		p := &parsed{file: source.Name, raw: raw, parts: map[string]*document.Raw{}, modules: files}
		p.Document, p.problems = raw.Decode()
		if p.Module != nil {
			found = append(found, p)
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("want one document with `kind: Module` in %s, got %d", source.Name, len(found))
	}
	m := &moduleFile{parsed: found[0], usedAt: user.placeOf(field)}
	b.includeManifests(m.parsed)
	files.reading = append(files.reading, path)
	m.copies = b.readModules(m.parsed, "", m.Module.Resources, m.Module.Modules)
	files.reading = files.reading[:len(files.reading)-1]
	m.Module.Modules = nil
	m.key = "./" + m.Module.Name + "@" + graph.Version(m.Module)
	files.byPath[path], files.byKey[m.key] = m, m
	for _, problem := range m.locate(m.problems) {
		b.problems.Add(usedAt(problem, m.usedAt))
	}
	b.unreadModule = b.unreadModule || len(m.problems) > 0
	return m, nil
}

// inFiles is a graph.Lookup of the Modules among the files.
func (f *moduleFiles) inFiles(name string) (*api.Module, error) {
	var found *api.Module
	if m := f.byKey[name]; m != nil {
		found = m.Module
	}
	return found, nil
}

// lookup finds a module among the files, or else on the stack.
func (b *batch) lookup(name string) (m *api.Module, err error) {
	if b.modules.byKey[name] != nil || b.opts.Modules == nil || !documentName.pattern.MatchString(name) {
		return b.modules.inFiles(name)
	}
	m, asked := b.modules.registered[name]
	if !asked {
		m, err = b.opts.Modules(name)
		b.modules.registered[name] = m
	}
	return m, err
}

// link gives a Run its own copies of the modules that it uses by name.
func (b *batch) link(p *parsed) {
	linked, err := graph.WithModules(p.Run, b.lookup)
	if err != nil {
		b.err = err
		return
	}
	p.Run = linked
	if b.opts.Modules != nil {
		return
	}
	for _, name := range graph.MissingModules(linked) {
		hint := spell.Hint(name, slices.Sorted(maps.Keys(b.modules.byKey)))
		b.warnings.Add(document.Problem{File: p.file, Message: fmt.Sprintf(
			"module %.64q is not in these files%s: it must be on the stack, and its use is checked only by plan and apply", name, hint)})
	}
}

// locateInModule places a problem that lies in a module from a file, and names the places that led there.
func (p *parsed) locateInModule(problem document.Problem) (document.Problem, bool) {
	chain := strings.Split(problem.Field, graph.UsedBy+"modules")
	for i := range chain[1:] {
		chain[i+1] = "modules" + chain[i+1]
	}
	m, field := p.moduleAt(chain[len(chain)-1])
	if m == nil && len(chain) == 1 {
		return problem, false
	}
	if m == nil {
		// The module is registered, so the use is the only place there is.
		located := p.locate(document.Problems{{Field: chain[0]}})[0]
		located.Field, located.Message = problem.Field, problem.Message
		return located, true
	}
	var places []string
	for _, use := range slices.Backward(chain[:len(chain)-1]) {
		if user, field := p.moduleAt(use); user != nil {
			places = append(places, user.placeOf(field))
		} else {
			places = append(places, p.placeOf(use))
		}
	}
	if places == nil {
		places = []string{m.usedAt}
	}
	problem.Field = field
	return usedAt(m.locate(document.Problems{problem})[0], strings.Join(places, ", from ")), true
}

// moduleAt returns the module from a file that a field lies in, and the field within that.
func (p *parsed) moduleAt(field string) (*moduleFile, string) {
	path, _ := expr.ParsePath(strings.TrimPrefix(field, "action.apply."))
	if len(path) < 2 || path[0] != "modules" || p.modules == nil || p.modules.byKey[path[1]] == nil {
		return nil, ""
	}
	return p.modules.byKey[path[1]], path[2:].String()
}

func (p *parsed) placeOf(field string) string {
	return strings.TrimSuffix(p.locate(document.Problems{{Field: field}})[0].String(), ": ")
}

func usedAt(problem document.Problem, place string) document.Problem {
	if place != "" {
		problem.Message += " (used at " + place + ")"
	}
	return problem
}
