package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

func (a *app) cancelCommand() *cobra.Command {
	var wait waitFlags
	cmd := &cobra.Command{
		Use:               "cancel NAME",
		Short:             "Start nothing more in a run, and let what is in flight end",
		Long:              "Start nothing more in a run, and let what is in flight end. Nothing is deleted, and retry goes on from there.",
		Example:           "  cairn cancel shop",
		Args:              takes(runName),
		ValidArgsFunction: a.completeNames,
		RunE: a.onStack(func(ctx context.Context, c *client.Client, args []string) error {
			return a.follow(ctx, wait, single(c.Cancel, api.CancelCommand{Name: args[0]}), api.PhaseCancelled)
		}),
	}
	wait.register(cmd)
	return cmd
}
