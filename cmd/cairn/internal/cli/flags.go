package cli

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

// takes checks that a command is given exactly the named arguments.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		for i, name := range names {
			if i >= len(args) || args[i] == "" {
				return usagef("%s needs %s", cmd.Name(), name)
			}
		}
		if len(args) <= len(names) {
			return nil
		}
		if cmd.Flags().Lookup("file") != nil {
			return usagef("unexpected argument %q: give each file with -f", args[len(names)])
		}
		return usagef("unexpected argument %q", args[len(names)])
	}
}

const runName = "the name of a run"

// takesRun makes the name of a run cmd's one argument.
func (a *app) takesRun(cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = takes(runName), a.completeNames
	return cmd
}

// documentFlags says which documents a command works on.
type documentFlags struct {
	// ReadOptions takes most of the flags. Its Modules is set by a command that may look on the stack for one.
	client.ReadOptions
	files, labelPairs []string
}

func (f *documentFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.files, "file", "f", nil, "a YAML or JSON `file`, a folder of them, or - for standard input; may be repeated")
	cmd.Flags().StringVar(&f.Name, "name", "", "use this `name` for the run; plain Kubernetes objects need one")
	cmd.Flags().StringVar(&f.Provider, "provider", "", "apply plain Kubernetes objects to the cluster of this `name`")
	cmd.Flags().StringVarP(&f.Namespace, "namespace", "n", "", "the `namespace` of plain Kubernetes objects that name none")
	cmd.Flags().StringArrayVar(&f.Set, "set", nil, "override an input, as `path=value` with a dotted path and a YAML value; may be repeated")
	cmd.Flags().StringArrayVar(&f.Values, "values", nil, "merge a YAML or JSON `file` of inputs over the document's; may be repeated")
	cmd.Flags().StringArrayVar(&f.SetString, "set-string", nil, "set an input to a string, as `path=text`; may be repeated")
	cmd.Flags().StringArrayVar(&f.SetFile, "set-file", nil, "set an input to what a file holds, as `path=FILE`; may be repeated")
	cmd.Flags().StringArrayVar(&f.SetEnv, "set-env", nil, "set an input to an environment variable, as `path=VARIABLE`; may be repeated")
	cmd.Flags().StringArrayVar(&f.labelPairs, "label", nil, "label each run, as `key=value`; may be repeated")
	cmd.Flags().StringVar(&f.Module, "module", "", "make the run --name from the module of this `name` or path")
	must(cmd.MarkFlagFilename("file", "yaml", "yml", "json"))
}

func (a *app) read(f documentFlags) ([]api.Document, error) {
	switch {
	case len(f.files) == 0 && f.Module == "":
		return nil, usagef("no documents: give a file, a folder or - with -f, or a module with --module")
	case f.Module != "" && f.Name == "":
		return nil, usagef("--module needs the run's name: give it with --name")
	}
	f.Labels = map[string]string{}
	for _, pair := range f.labelPairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, usagef("--label %q: want key=value", pair)
		}
		f.Labels[key] = value
	}
	f.Stack, f.Stdin, f.LookupEnv = a.stack, a.Stdin, a.lookupEnv
	f.Warn = func(p client.Problem) { a.log.Say("warning: %s", p) }
	return client.Read(f.files, f.ReadOptions)
}

// registeredModules looks for AWS only if a document names a module that is not in the files.
func (a *app) registeredModules(ctx context.Context) func(string) (*api.Module, error) {
	connect := sync.OnceValues(func() (*client.Client, error) { return a.client(ctx) })
	return func(name string) (*api.Module, error) {
		c, err := connect()
		if err != nil {
			return nil, err
		}
		return c.Module(ctx, name)
	}
}

// onDocuments is onStack for a command that takes documents. It reads them before
// it looks for AWS, so a bad document is reported whatever the settings.
func (a *app) onDocuments(cmd *cobra.Command, run func(context.Context, *client.Client, []api.Document) error) *cobra.Command {
	var docs documentFlags
	docs.register(cmd)
	cmd.Args = takes()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		docs.Modules = a.registeredModules(cmd.Context())
		documents, err := a.read(docs)
		if err != nil {
			return err
		}
		c, err := a.client(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, documents)
	}
	return cmd
}

func registerYes(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "on a terminal, go ahead without asking")
}

// kindFlag is a kind of document, in any letter case, singular or plural.
type kindFlag struct{ api.Kind }

var kinds = []string{string(api.KindRun), string(api.KindProvider), string(api.KindPolicy), string(api.KindTrigger), string(api.KindModule)}

func (k *kindFlag) register(cmd *cobra.Command) {
	k.Kind = api.KindRun
	cmd.Flags().Var(k, "kind", "one of "+strings.Join(kinds, ", "))
	must(cmd.RegisterFlagCompletionFunc("kind", cobra.FixedCompletions(kinds, cobra.ShellCompDirectiveNoFileComp)))
}

func (k *kindFlag) String() string { return string(k.Kind) }
func (k *kindFlag) Type() string   { return "kind" }

func (k *kindFlag) Set(text string) error {
	for _, kind := range kinds {
		if strings.EqualFold(text, kind) || strings.EqualFold(text, strings.Replace(kind+"s", "ys", "ies", 1)) {
			k.Kind = api.Kind(kind)
			return nil
		}
	}
	return fmt.Errorf("want one of %s", strings.Join(kinds, ", "))
}
