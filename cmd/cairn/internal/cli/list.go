package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

func (a *app) listCommand() *cobra.Command {
	var (
		kind   kindFlag
		filter client.Filter
	)
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List runs, Providers, Policies, Triggers or Modules",
		Long:    "List runs, Providers, Policies, Triggers or Modules, by name. Deleted runs are left out unless --all or --phase asks for them.",
		Example: `  cairn list
  cairn list --phase FAILED,DELETE_FAILED --label team=shop
  cairn list --module tenant
  cairn list --kind Provider -o json`,
		Args: takes(),
		PreRunE: func(*cobra.Command, []string) error {
			if kind.Kind != api.KindRun && len(filter.Phases)+len(filter.Labels)+len(filter.Module) > 0 {
				return usagef("--module, --phase and --label filter runs only")
			}
			return nil
		},
		RunE: a.onStack(func(ctx context.Context, c *client.Client, _ []string) error {
			if kind.Kind == api.KindRun {
				runs, err := collectRuns(ctx, c, filter)
				return showFoundList(a, runs, err, fmt.Sprintf("No runs found in stack %s.", a.stack), a.out.Runs)
			}
			all, err := c.Registrations(ctx, kind.Kind)
			return showFoundList(a, all, err, fmt.Sprintf("Stack %s has no %s.", a.stack, kind.Kind), a.out.Registrations)
		}),
	}
	kind.register(cmd)
	registerFilter(cmd, &filter)
	cmd.Flags().StringVar(&filter.Module, "module", "", "only runs that use the module of this `name`, each with whether it is outdated")
	return cmd
}

func collectRuns(ctx context.Context, c *client.Client, filter client.Filter) (runs []api.RunStatus, err error) {
	for run, err := range c.List(ctx, filter) {
		if err != nil {
			return runs, err
		}
		runs = append(runs, run)
	}
	return runs, nil
}

func registerFilter(cmd *cobra.Command, filter *client.Filter) {
	phases := lists.Strings(api.Phases())
	filter.Labels = map[string]string{}
	cmd.Flags().BoolVarP(&filter.Deleted, "all", "a", false, "include deleted runs")
	cmd.Flags().Func("phase", "only runs in one of these `phases`, with commas between; may be repeated", func(text string) error {
		for phase := range strings.SplitSeq(strings.ToUpper(text), ",") {
			phase = strings.TrimSpace(phase)
			if !slices.Contains(phases, phase) {
				return fmt.Errorf("want any of %s", strings.Join(phases, ", "))
			}
			filter.Phases = append(filter.Phases, api.Phase(phase))
		}
		return nil
	})
	must(cmd.RegisterFlagCompletionFunc("phase", cobra.FixedCompletions(phases, cobra.ShellCompDirectiveNoFileComp)))
	registerLabelFilter(cmd, filter.Labels)
}

func registerLabelFilter(cmd *cobra.Command, labels map[string]string) {
	cmd.Flags().FuncP("label", "l", "only runs with all these labels, as `key=value` with commas between; may be repeated", func(text string) error {
		for pair := range strings.SplitSeq(text, ",") {
			key, value, ok := strings.Cut(pair, "=")
			if !ok || key == "" || strings.HasSuffix(key, "!") {
				return errors.New("want key=value")
			}
			if earlier, given := labels[key]; given && earlier != value {
				return fmt.Errorf("no run has two values for %s", key)
			}
			labels[key] = value
		}
		return nil
	})
}
