package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

func (a *app) historyCommand() *cobra.Command {
	var resource string
	cmd := a.takesRun(&cobra.Command{
		Use:   "history NAME",
		Short: "Show each transition of a run, with its time and cause",
		Example: `  cairn history shop
  cairn history shop --resource db -o json`,
		RunE: a.onStack(func(ctx context.Context, c *client.Client, args []string) error {
			history, err := c.History(ctx, args[0])
			history = slices.DeleteFunc(history, func(t api.Transition) bool { return resource != "" && !isOrIsIn(t.Resource, resource) })
			return showFoundList(a, history, err, "No transitions found.", a.out.History)
		}),
	})
	cmd.Flags().StringVar(&resource, "resource", "", "only the resource with this `name`, or its instances")
	must(cmd.RegisterFlagCompletionFunc("resource", a.completeResources))
	return cmd
}

// isOrIsIn reports whether name is the resource, or an instance of its forEach.
func isOrIsIn(name, resource string) bool {
	return name == resource || strings.HasPrefix(name, resource+"[")
}
