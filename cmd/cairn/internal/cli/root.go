// Package cli is the cairn command: flags, questions and exit statuses, with one file a command.
//
// It reaches a stack through package client and shows things through package
// view. It takes all that it needs of the process from an [Env].
package cli

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// Env is the process that a command runs in.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Environ holds NAME=value entries.
	Environ []string
	// AWS loads the user's AWS settings. A command that needs none never calls it.
	AWS func(ctx context.Context) (aws.Config, error)
	// Version is a release's version. Empty means to ask the build.
	Version string
	// Program is the path of the command itself, or empty if it is not known.
	Program string
}

// Run carries out one command line and returns its exit status. The end of ctx is an interrupt.
func Run(ctx context.Context, args []string, env Env) int {
	a := newApp(env)
	root := a.root()
	root.SetArgs(append([]string{}, args...)) // given nil, cobra reads os.Args
	cmd, err := root.ExecuteContextC(ctx)
	// Reading flags stops at a bad one, whose status must not pass for a difference.
	a.detailedExit = a.detailedExit || slices.Contains(args, "--detailed-exitcode")
	return a.exitStatus(ctx, cmd, cmp.Or(err, a.out.Err()))
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "cairn",
		Short: "Build a graph of resources in order, keep it as declared, and take it down in reverse",
		Long: `Cairn builds a graph of resources in order, keeps it as declared, and takes it down in reverse.

It finds AWS as the AWS CLI does (AWS_PROFILE, AWS_REGION, AWS_ENDPOINT_URL), and
the stack by --stack or CAIRN_STACK. It exits with 0 when done, 1 when the run or
the operation failed, and 2 for bad usage or an invalid document.`,
		Example: `  cairn demo
  cairn plan -f shop.yaml
  cairn apply -f shop.yaml --set env=prod`,
		Version:           a.version().Version,
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: a.checkGlobals,
	}
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetVersionTemplate("cairn {{.Version}}\n")
	flags := root.PersistentFlags()
	flags.StringVar((*string)(&a.stack), "stack", cmp.Or(a.getenv("CAIRN_STACK"), string(api.DefaultStack)), "the stack's `name`, also read from CAIRN_STACK")
	flags.StringVarP(&a.output, "output", "o", formatText, "the `format` of results: text, json or yaml")
	root.SetGlobalNormalizationFunc(flagAliases)
	must(root.RegisterFlagCompletionFunc("output", func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return formats(cmd), cobra.ShellCompDirectiveNoFileComp
	}))

	group(root, "Start here:",
		a.demoCommand(),
		a.devCommand(),
		a.uiCommand(),
	)
	group(root, "Change a stack:",
		a.validateCommand(),
		a.planCommand(),
		a.applyCommand(),
		a.upgradeCommand(),
		a.rollbackCommand(),
		a.deleteCommand(),
		a.approveCommand(),
		a.rejectCommand(),
		a.rolloutCommand(),
	)
	group(root, "Look:",
		a.getCommand(),
		a.outputCommand(),
		a.listCommand(),
		a.driftCommand(),
		a.graphCommand(),
		a.historyCommand(),
		a.generationsCommand(),
		a.diffCommand(),
		a.waitCommand(),
		a.receiptCommand(),
	)
	group(root, "Get out of trouble:",
		a.doctorCommand(),
		a.retryCommand(),
		a.cancelCommand(),
		a.suspendCommand(),
		a.resumeCommand(),
		a.replaceCommand(),
		a.abandonCommand(),
		a.dlqCommand(),
	)
	group(root, "Kubernetes:",
		a.applierCommand(),
		a.desiresCommand(),
	)
	group(root, "Providers:",
		a.tofuCommand(),
		a.providerCommand(),
	)
	root.AddCommand(a.benchCommand(), a.versionCommand())
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		a.prepare(cmd)
	}
	return root
}

func group(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// prepare gives every command the same handling of errors: an error before it starts is
// bad usage, and so is a subcommand that is missing or unknown.
func (a *app) prepare(cmd *cobra.Command) {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if run == nil {
			names := lists.Map(cmd.Commands(), (*cobra.Command).Name)
			return usagef("%s needs one of: %s", cmd.Name(), strings.Join(names, ", "))
		}
		a.started = true
		return run(cmd, args)
	}
	for _, sub := range cmd.Commands() {
		a.prepare(sub)
	}
}

// flagAliases accepts the names that other tools use.
func flagAliases(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	aliases := map[string]string{"format": "output", "filename": "file", "selector": "label"}
	return pflag.NormalizedName(cmp.Or(aliases[name], name))
}

const (
	formatText = "text"
	formatJSON = "json"
	formatYAML = "yaml"
	// moreFormats is the annotation in which a command lists its own formats, with spaces between.
	moreFormats = "formats"
)

func formats(cmd *cobra.Command) []string {
	return append([]string{formatText, formatJSON, formatYAML}, strings.Fields(cmd.Annotations[moreFormats])...)
}

func (a *app) checkGlobals(cmd *cobra.Command, _ []string) error {
	if !slices.Contains(formats(cmd), a.output) {
		return usagef("unknown output format %q: want %s", a.output, strings.Join(formats(cmd), ", "))
	}
	if !stackName.MatchString(string(a.stack)) {
		return usagef("%q is not a stack's name: want letters, digits, - and _", a.stack)
	}
	return nil
}

// must is for wiring that only a mistake in this package can break.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
