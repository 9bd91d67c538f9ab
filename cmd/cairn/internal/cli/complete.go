package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairn/cairn/cmd/cairn/internal/view"
	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

// completionTimeout keeps a shell from hanging on a stack that does not answer.
const completionTimeout = 3 * time.Second

// completeNames completes a first argument from the stack: with runs, or with
// registrations if the command has been given --kind.
func (a *app) completeNames(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	kind := api.KindRun
	if flag := cmd.Flags().Lookup("kind"); flag != nil {
		kind = api.Kind(flag.Value.String())
	}
	return a.complete(cmd, prefix, func(ctx context.Context, c *client.Client) (names []string) {
		if kind != api.KindRun {
			all, _ := c.Registrations(ctx, kind)
			return lists.Map(all, func(r api.Registration) string { return r.Name })
		}
		for run := range c.List(ctx, client.Filter{}) {
			names = append(names, run.Name)
		}
		return names
	})
}

// completeResources completes with the resources of the run that is the first argument.
func (a *app) completeResources(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) != 1 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.complete(cmd, prefix, func(ctx context.Context, c *client.Client) []string {
		run, _ := c.Get(ctx, args[0])
		return lists.Map(run.Resources, func(r api.ResourceStatus) string { return r.Name })
	})
}

// complete offers what it can find. A shell has nowhere to show an error.
func (a *app) complete(cmd *cobra.Command, prefix string, find func(context.Context, *client.Client) []string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	var matches []string
	if c, err := a.client(ctx); err == nil {
		matches = lists.Filter(find(ctx, c), func(name string) bool {
			return name != "" && strings.HasPrefix(name, prefix) && name == view.Safe(name)
		})
	}
	return matches, cobra.ShellCompDirectiveNoFileComp
}
