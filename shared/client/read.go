package client

import (
	"errors"
	"fmt"
	"io"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/document"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/validate"
)

// ReadOptions adjusts the documents that [Read] and [Parse] return.
type ReadOptions struct {
	// Stack is where they will go, which bounds a Provider's name. Empty means api.DefaultStack.
	Stack api.Stack
	// Name names the run that the Kubernetes objects among them make. If there
	// are none, it replaces the name of the one Run.
	Name string
	// Provider pins the cluster of those objects, and Namespace is for those that name none.
	Provider, Namespace string
	// Set overrides inputs, each as path=value with a dotted path and a YAML value.
	// The value of an input that has a declared type is read by that.
	Set []string
	// Values are the paths of files of inputs, which are merged in order before Set.
	Values []string
	// SetString, SetFile and SetEnv come after Set. Each entry is path=TEXT, path=FILE or path=VARIABLE.
	SetString, SetFile, SetEnv []string
	// LookupEnv reads a variable of SetEnv. Nil means os.LookupEnv.
	LookupEnv func(name string) (string, bool)
	// Labels are added to every Run.
	Labels map[string]string
	// Module adds a Run from the module of that name or path. It needs Name.
	Module string
	// Modules returns a registered module, or nil, as [Client.Module] does. Without it,
	// a module that is not among the documents is left for the stack to find.
	Modules func(name string) (*api.Module, error)
	// Stdin is read for the path "-". Nil means os.Stdin.
	Stdin io.Reader
	// Warn, if set, is told of what is valid and may not be what was meant: a
	// hook that is left out, or an entry of Set that nothing reads.
	Warn func(Problem)
}

// Read returns the documents in some YAML or JSON files, validated. A folder
// stands for the .yaml, .yml and .json files directly in it, and "-" for
// standard input. Documents that have an apiVersion are Kubernetes objects, and
// together make one Run. A path in a resource's manifests is replaced by the
// objects there. It needs no stack. Faults in documents are an [*InvalidError].
func Read(paths []string, opts ReadOptions) ([]api.Document, error) {
	files := fileReader{stdin: opts.Stdin, folders: map[string]bool{}}
	var sources []validate.Source
	for _, path := range paths {
		found, err := files.read(path)
		if err != nil {
			return nil, err
		}
		sources = append(sources, found...)
	}
	options := opts.forValidation()
	options.Open = files.readBeside
	docs, err := opts.readSources(sources, options)
	if err == nil {
		files.warnOfSubfolders(options.Warn)
	}
	return docs, err
}

// Parse is [Read] for text that is already in memory. Problems are placed in the
// file called name. Neither manifests nor a module can be a path in it.
func Parse(name string, data []byte, opts ReadOptions) ([]api.Document, error) {
	return opts.readSources([]validate.Source{{Name: name, Data: data}}, opts.forValidation())
}

func (o ReadOptions) forValidation() validate.Options {
	warn := func(p document.Problem) {
		if o.Warn != nil {
			o.Warn(Problem(p))
		}
	}
	return validate.Options{Stack: o.Stack, Name: o.Name, Provider: o.Provider, Namespace: o.Namespace, Set: o.Set, Warn: warn}
}

// invalid returns a validation error as an *InvalidError.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	problems, ok := errors.AsType[document.Problems](err)
	if !ok {
		problems = document.Problems{{Message: err.Error()}}
	}
	return &InvalidError{Problems: lists.Map(problems, func(p document.Problem) Problem { return Problem(p) })}
}

// String gives file:line:column: field: message.
func (p Problem) String() string { return document.Problem(p).String() }

// Error gives one problem a line, as file:line:column: field: message.
func (e *InvalidError) Error() string {
	problems := lists.Map(e.Problems, func(p Problem) document.Problem { return document.Problem(p) })
	return document.Problems(problems).Error()
}

// Outline returns a run's resources as it declares them, parents first, with
// every edge that its expressions imply and no state. It needs no stack, so a module
// whose forEach is among what the run keeps has one instance, with the key *.
func Outline(run *api.Run) (api.RunStatus, error) {
	g, err := compileOffline(run)
	if err != nil {
		return api.RunStatus{}, fmt.Errorf("%s: %w", named(api.KindRun, run.Name), invalid(err))
	}
	outline := api.RunStatus{Name: run.Name, Labels: run.Labels, Resources: make([]api.ResourceStatus, len(g.Nodes))}
	for i, node := range g.Nodes {
		r := api.ResourceStatus{Name: node.Name, Group: node.Group, Type: node.Type, Provider: node.Provider, DeletionPolicy: node.DeletionPolicy}
		for _, parent := range node.Parents {
			r.DependsOn = append(r.DependsOn, g.Nodes[parent].Name)
		}
		outline.Resources[i] = r
	}
	return outline, nil
}

func compileOffline(run *api.Run) (*graph.Graph, error) {
	if len(run.Keep) == 0 {
		return graph.Compile(run)
	}
	g, problems := validate.Sketch(run)
	return g, problems.Err()
}
