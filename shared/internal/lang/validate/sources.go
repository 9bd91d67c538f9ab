package validate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/document"
	"github.com/cairn/cairn/shared/internal/lang/graph"
)

// Source is the content of a YAML or JSON file.
type Source struct {
	Name string
	Data []byte
	// InFolder says that the user named the file's folder, and not the file.
	InFolder bool
}

// Options holds what the command line adds to the files.
type Options struct {
	Stack api.Stack
	// Name names the run of the Kubernetes objects or, if there are none, the one Run.
	Name string
	// Provider and Namespace are for the Kubernetes objects.
	Provider, Namespace string
	// Set overrides inputs of every Run, each as path=value.
	Set []string
	// Values are files of inputs, merged in order before Set. Settings come after it.
	Values   []Source
	Settings []Setting
	// Labels are added to every Run.
	Labels map[string]string
	// Modules finds a registered module. Without it, one that is not in the files is taken on trust.
	Modules graph.Lookup
	// Open returns the files at a path that the file called from names. Without
	// it, a document cannot name a path.
	Open func(from, path string) ([]Source, error)
	// Warn, if set, is told of what is valid and may not be what was meant.
	Warn func(document.Problem)
}

// Sources reads and checks every document of some files. The error is
// document.Problems: all of them, each with its file, line and field; or else it is that of Options.Modules.
func Sources(sources []Source, opts Options) ([]api.Document, error) {
	b := batch{opts: opts, declared: map[string]string{}, included: map[string]bool{}, settings: newSettings(opts)}
	b.modules = moduleFiles{byKey: map[string]*moduleFile{}, byPath: map[string]*moduleFile{}, registered: map[string]*api.Module{}}
	b.readValues()
	if len(b.problems) > 0 {
		return nil, b.problems // every input that was not read would be called missing
	}
	files := lists.Map(sources, b.read)
	objects := b.runOfObjects(files)
	if objects != nil {
		b.opts.Name = ""
	}
	for _, f := range files {
		for _, p := range f.documents {
			b.add(p)
		}
		b.problems.Add(f.stopped...)
	}
	if objects != nil {
		b.add(objects)
	}
	if b.err != nil {
		return nil, b.err
	}
	if len(b.problems) == 0 {
		b.checkWhole(sources, objects != nil)
	}
	if len(b.problems) > 0 {
		return nil, b.problems
	}
	for _, warning := range append(b.warnings, b.settings.unused()...) {
		if opts.Warn != nil {
			opts.Warn(warning)
		}
	}
	return b.docs, nil
}

// batch is documents that are applied together.
type batch struct {
	opts     Options
	settings *settings
	values   []values
	modules  moduleFiles
	// unreadModule says that a module given by its path has faults, which would only cause more.
	unreadModule bool
	// err is why a registered module could not be read.
	err  error
	docs []api.Document
	runs int
	// declared holds the file of each kind and name.
	declared map[string]string
	// included holds the files that are some resource's manifests.
	included           map[string]bool
	problems, warnings document.Problems
}

// file is a Source that has been read.
type file struct {
	Source
	documents []*parsed
	objects   []*document.Raw
	// stopped is what ended the reading early.
	stopped document.Problems
}

// parsed is a document that has yet to be checked.
type parsed struct {
	api.Document
	file string
	// raw is nil for the run that Kubernetes objects make.
	raw *document.Raw
	// parts holds, by field, what was read from another place.
	parts    map[string]*document.Raw
	problems document.Problems
	// modules, values and settings are the other places that its fields may have come from.
	modules  *moduleFiles
	values   []values
	settings []Setting
}

func (b *batch) read(source Source) file {
	f := file{Source: source}
	var raws []*document.Raw
	raws, f.stopped = document.Read(source.Name, source.Data)
	for _, raw := range raws {
		if raw.IsObject() {
			f.objects = append(f.objects, raw)
			continue
		}
		p := &parsed{file: source.Name, raw: raw, parts: map[string]*document.Raw{}, modules: &b.modules}
		p.Document, p.problems = raw.Decode()
		b.includeManifests(p)
		b.includeModules(p)
		f.documents = append(f.documents, p)
	}
	return f
}

func (b *batch) add(p *parsed) {
	if b.problems.Full() || b.unreadModule || b.err != nil {
		return
	}
	if p.Run != nil {
		b.runs++
		p.Run.Name = cmp.Or(b.opts.Name, p.Run.Name)
		b.link(p)
		b.override(p)
	}
	g, problems := check(p.Document, surroundings{b.opts.Stack, b.opts.Modules == nil, b.modules.inFiles}, p.problems)
	identity := fmt.Sprintf("%s %.64q", p.Kind(), p.Name())
	renamed := p.Run != nil && b.opts.Name != ""
	if first, ok := b.declared[identity]; !ok {
		b.declared[identity] = p.file
	} else if p.Name() != "" && !renamed {
		problems.Addf("name", "duplicate %s: %s declares it too", identity, first)
	}
	if len(problems) == 0 {
		if p.Run != nil && len(p.Run.Keep) > 0 && len(graph.MissingModules(p.Run)) == 0 && len(b.settings.pending) > 0 {
			g, _ = Sketch(p.Run) // for the inputs that it reads
		}
		// Escapes and overrides can make what is sent larger than what was read.
		data, err := p.MarshalJSON()
		switch {
		case err != nil:
			problems.Addf("", "%v", err)
		case len(data) > api.MaxDocumentBytes:
			problems.Addf("", "as JSON, the document's size is over the limit of %d MiB", api.MaxDocumentBytes>>20)
		case g == nil && p.Run != nil:
			b.settings.pending = nil // a module on the stack may read any
		case g == nil:
			b.settings.noteMentions(data)
		default:
			b.settings.noteReads(g.InputReads)
			b.warnings.Add(p.locate(g.Notes)...)
		}
	}
	for _, problem := range p.locate(problems) {
		// A Module among the files is checked by itself, and again in each run's copy.
		if !slices.Contains(b.problems, problem) {
			b.problems.Add(problem)
		}
	}
	b.docs = append(b.docs, p.Document)
}

// locate gives problems their places, and sorts them by those.
func (p *parsed) locate(problems document.Problems) document.Problems {
	var own, located document.Problems
	for _, problem := range problems {
		problem, elsewhere := p.locateInModule(problem)
		if !elsewhere {
			problem, elsewhere = p.locateInput(problem)
		}
		if elsewhere {
			located = append(located, problem)
		} else if part, field := p.partAt(problem.Field); part != nil {
			problem.Field = field
			inPart := document.Problems{problem}
			part.Locate(inPart)
			located = append(located, inPart...)
		} else {
			own = append(own, problem)
		}
	}
	if p.raw != nil {
		p.raw.Locate(own)
	} else {
		own = blameFlags(own)
	}
	slices.SortStableFunc(own, func(a, b document.Problem) int { return cmp.Compare(a.Line, b.Line) })
	return append(own, located...)
}

func (b *batch) checkWhole(sources []Source, hasObjects bool) {
	switch {
	case len(b.docs) == 0 && len(sources) == 1:
		b.problems.Add(document.Problem{File: sources[0].Name, Message: "there is no document in it: it is empty, or holds only comments"})
	case len(b.docs) == 0:
		b.problems.Addf("", "there is no document in any of the files")
	case b.opts.Name != "" && b.runs != 1:
		b.problems.Addf("--name", "it names one Run, and there are %d", b.runs)
	case len(b.settings.all) > 0 && b.runs == 0:
		b.problems.Addf(b.settings.all[0].Flag, "it sets the inputs of a Run, and there is none")
	case len(b.opts.Values) > 0 && b.runs == 0:
		b.problems.Addf("--values", "it sets the inputs of a Run, and there is none")
	case len(b.opts.Labels) > 0 && b.runs == 0:
		b.problems.Addf("--label", "it labels a Run, and there is none")
	case !hasObjects && b.opts.Provider != "":
		b.problems.Addf("--provider", "it is for plain Kubernetes objects, and there are none: in a Run, set a resource's provider")
	case !hasObjects && b.opts.Namespace != "":
		b.problems.Addf("--namespace", "it is for plain Kubernetes objects, and there are none: in a Run, set namespace beside manifests")
	}
}
