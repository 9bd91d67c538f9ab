package keep

import (
	"maps"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/parameter"
	"github.com/cairn/cairn/shared/internal/sys/redact"
)

// Known is what makes parts of a document secret although the document does not say so.
type Known struct {
	// Generations are other documents of the same run. What one of them holds secret is so at the same path, and wherever it is repeated.
	Generations []*api.Run
	// Outputs, if set, returns the names of the outputs of a type of resource that its providers call sensitive.
	Outputs func(resourceType string) []string
}

// Secrets returns the paths at which a run's document holds secrets, in order. They are
//
//   - sensitive inputs;
//   - what is given to a sensitive parameter, and its default;
//   - a field of a spec that is named like a sensitive output;
//   - whatever repeats one of those;
//   - the data of a Kubernetes Secret;
//   - an input or a forEach that any of these is made from, unless it is only a part of one and shows elsewhere.
//
// An expression without literals, such as ${inputs.password}, is no secret itself. A list that holds one is a secret as a whole.
func Secrets(run *api.Run, known Known) []expr.Path { return newSheet(run).secrets(known) }

func (s *sheet) secrets(known Known) []expr.Path {
	f := s.declaredSecrets(known)
	for _, other := range known.Generations {
		elsewhere := newSheet(other).declaredSecrets(known)
		f.values = append(f.values, elsewhere.values...)
		f.found = append(f.found, lists.Filter(elsewhere.found, s.has)...)
	}
	f.markEchoes()
	return outermost(f.found)
}

// outermost sorts paths, and drops those that lie within another.
func outermost(paths []expr.Path) []expr.Path {
	var kept []expr.Path
	for _, path := range slices.SortedFunc(slices.Values(paths), slices.Compare) {
		if len(kept) == 0 || !path.Within(kept[len(kept)-1]) {
			kept = append(kept, path)
		}
	}
	return kept
}

// finder collects the paths of a document's secrets.
type finder struct {
	*sheet
	known   Known
	found   []expr.Path
	schemas map[*layout]*parameter.Schema
	// taken has, for each layout that has been searched, the inputs that its resources take as secrets.
	taken map[*layout][]expr.Path
	// values are the secrets that someone has called so by name. A Secret's data are not
	// among them, since it often has a user or a host beside the password.
	values []string
}

func (s *sheet) declaredSecrets(known Known) *finder {
	f := &finder{sheet: s, known: known, schemas: map[*layout]*parameter.Schema{}, taken: map[*layout][]expr.Path{}}
	s.walk(f.search)
	declaring := s.layout
	if m := s.library[s.run.Module]; m != nil {
		declaring = m
	}
	sensitive := slices.Concat(graph.Inputs(s.run).SecretPaths, f.sensitiveIn(s.inputs, declaring))
	f.remember(s.inputs, sensitive...)
	f.mark(s.inputs, slices.Concat(sensitive, f.taken[declaring])...)
	return f
}

// search finds the secrets in the resources and the parameters of a run or a module.
func (f *finder) search(l *layout) {
	if f.schemas[l] != nil {
		return
	}
	f.schemas[l], _ = parameter.Compile("", l.declared) // its problems are for validation to report
	all := reads{shown: shownBy(l.outputs, nil)}
	for _, e := range l.entries {
		for _, object := range e.objects {
			f.mark(object, secretData(object.value, driver.ManifestTraits())...)
		}
		secret := f.secretFields(e)
		own := f.mark(e.spec, secret...)
		own.shown = shownBy(e.spec, secret)
		if len(own.secretsIn("item")) > 0 {
			own.add(f.mark(e.forEach, expr.Path{}))
		}
		all.add(own)
	}
	for _, path := range all.secretsIn("inputs") {
		if len(path) > 0 {
			f.taken[l] = append(f.taken[l], path)
			continue
		}
		for _, name := range f.inputNames(l) {
			f.taken[l] = append(f.taken[l], expr.Path{name})
		}
	}
	f.markDefaults(l)
}

func (f *finder) inputNames(l *layout) []string {
	if l == f.layout && len(l.declared) == 0 {
		return slices.Collect(maps.Keys(f.run.Inputs))
	}
	return slices.Collect(maps.Keys(l.declared))
}

// secretFields returns the paths in an entry's spec whose values are secret.
func (f *finder) secretFields(e entry) []expr.Path {
	if m := f.library[e.Module]; m != nil {
		f.search(m)
		sensitive := f.sensitiveIn(e.spec, m)
		f.remember(e.spec, sensitive...)
		return append(sensitive, f.taken[m]...)
	}
	named := e.Sensitive.Names
	if f.known.Outputs != nil {
		named = slices.Concat(named, f.known.Outputs(e.Type))
	}
	paths := secretData(e.spec.value, driver.TraitsOfType(e.Type))
	for name := range e.Spec {
		if slices.Contains(named, name) {
			f.remember(e.spec, expr.Path{name})
		}
		if slices.Contains(named, name) || e.Sensitive.All && e.Type == api.TypeValue {
			paths = append(paths, expr.Path{name})
		}
	}
	return paths
}

// lastApplied is where kubectl keeps a copy of an object, within the object.
var lastApplied = expr.Path{"metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"}

// secretData returns the path of each entry in the fields that a driver holds secret.
func secretData(spec any, traits driver.Traits) []expr.Path {
	object, _ := spec.(map[string]any)
	if traits.SecretFields == nil {
		return nil
	}
	if object["kind"] == nil { // an item of a typed list, which may be a SecretList
		object = api.Object(object).Merge(api.Object{"kind": api.Unknown})
	}
	var paths []expr.Path
	for _, field := range traits.SecretFields(object) {
		entries, isMap := object[field].(map[string]any)
		if !isMap {
			paths = append(paths, expr.Path{field})
		}
		for key := range entries {
			paths = append(paths, expr.Path{field, key})
		}
		paths = append(paths, lastApplied)
	}
	return paths
}

// sensitiveIn returns the paths in some inputs that a layout's parameters call sensitive.
func (f *finder) sensitiveIn(inputs *place, l *layout) []expr.Path {
	if len(l.declared) == 0 {
		return nil
	}
	bound, _ := f.schemas[l].Bind("", expr.Value{Data: inputs.value, UnknownPaths: standIns(inputs)})
	return bound.SecretPaths
}

// standIns returns the paths in a place whose text stands for a value of any type.
func standIns(p *place) []expr.Path {
	var paths []expr.Path
	eachLeaf(nil, p.value, func(path expr.Path, leaf any) {
		if text, isText := leaf.(string); isText && (text == api.Hidden || p.template && !expr.IsLiteral(text)) {
			paths = append(paths, path)
		}
	})
	return paths
}

func (f *finder) markDefaults(l *layout) {
	for name, shown := range parameter.HideDefaults(l.declared) {
		eachLeaf(nil, map[string]any(shown), func(path expr.Path, leaf any) {
			if leaf == api.Hidden && path[len(path)-1] == "default" {
				f.remember(l.parameters[name], path)
				f.mark(l.parameters[name], path)
			}
		})
	}
	for _, input := range f.taken[l] {
		schema := expr.Path{}
		for i := 0; i < len(input) && l.parameters[input[0]] != nil; i++ {
			if i > 0 {
				schema = below(schema, "properties", input[i])
			}
			f.mark(l.parameters[input[0]], slices.Concat(schema, expr.Path{"default"}, input[i+1:]))
		}
	}
}

// minEcho is the length below which a secret is too likely to be part of other text by chance.
const minEcho = 6

// remember notes the literals at some paths in a place, so that they are found where they are repeated.
func (f *finder) remember(p *place, paths ...expr.Path) {
	for _, path := range paths {
		v, _ := path.Lookup(p.value)
		for _, text := range redact.AppendScalars(nil, v) {
			if len(text) >= minEcho && (!p.template || expr.IsLiteral(text)) {
				f.values = append(f.values, text)
			}
		}
	}
}

// markEchoes finds the text that repeats a secret.
func (f *finder) markEchoes() {
	if len(f.values) == 0 {
		return
	}
	secrets := redact.NewSet(f.values...)
	for _, p := range f.places {
		eachLeaf(nil, p.value, func(path expr.Path, leaf any) {
			if secrets.Reveals(leaf) && !identifies(path) {
				f.mark(p, path)
			}
		})
	}
}

// identifies reports whether a path may lead to a part of an object's name, which paths go through and status shows.
func identifies(path expr.Path) bool {
	return slices.Contains([]string{"kind", "metadata.name", "metadata.namespace"}, path.String())
}

// mark notes the secrets at some paths in a place, and returns what the expressions there read.
func (f *finder) mark(p *place, paths ...expr.Path) (r reads) {
	for _, path := range paths {
		v, depth, beforeList := descend(p.value, path)
		written := false
		eachLeaf(nil, v, func(_ expr.Path, leaf any) {
			text, _ := leaf.(string)
			switch bare := bareReference.FindStringSubmatch(text); {
			case !p.template || expr.IsLiteral(text):
				written = written || leaf != nil && leaf != ""
			case bare != nil:
				referred, _ := expr.ParsePath(bare[1]) // all that matches is a path
				r.read(below(referred, path[depth:]...))
			case oneExpression.MatchString(text):
				r.read(referencesIn(text)...)
				written = written || literalInside.MatchString(text)
			default:
				r.parts = append(r.parts, referencesIn(text)...)
				written = true
			}
		})
		if written {
			f.found = append(f.found, below(p.path, path[:beforeList]...))
		}
	}
	return r
}

// descend follows a path until it ends or meets a string, which may be an expression for all
// that lies below. It returns what is there, or nil, the steps taken, and how many of them came before any list.
func descend(v any, path expr.Path) (found any, steps, beforeList int) {
	for ; steps < len(path); steps++ {
		if _, isText := v.(string); isText {
			break
		}
		if _, isMap := v.(map[string]any); isMap && beforeList == steps {
			beforeList++
		}
		v, _ = path[steps : steps+1].Lookup(v)
	}
	return v, steps, beforeList
}
