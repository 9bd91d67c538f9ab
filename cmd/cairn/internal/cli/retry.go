package cli

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

func (a *app) retryCommand() *cobra.Command {
	var (
		command api.RetryCommand
		wait    waitFlags
	)
	cmd := &cobra.Command{
		Use:   "retry NAME",
		Short: "Resume a failed or cancelled run, or a failed delete",
		Long: `Resume a failed or cancelled run, or a failed delete, keeping what succeeded.

A delete carries the last spec that was sent. If that is why it fails, correct it
with --resource and --patch.`,
		Example: `  cairn retry shop
  cairn retry shop --resource db --patch '{"skipFinalSnapshot": true}'`,
		Args:              takes(runName),
		ValidArgsFunction: a.completeNames,
		PreRunE: func(*cobra.Command, []string) error {
			if command.Patch != nil && command.Resource == "" {
				return usagef("--patch needs --resource")
			}
			return nil
		},
		RunE: a.onStack(func(ctx context.Context, c *client.Client, args []string) error {
			command.Name = args[0]
			return a.follow(ctx, wait, single(c.Retry, command), api.PhaseReady, api.PhaseDeleted)
		}),
	}
	wait.register(cmd)
	cmd.Flags().StringVar(&command.Resource, "resource", "", "the `name` of the resource whose delete is stuck")
	cmd.Flags().Func("patch", "a JSON merge `patch` on that resource's spec", func(text string) error {
		if err := json.Unmarshal([]byte(text), &command.Patch); err != nil || command.Patch == nil {
			return errors.New(`want a JSON object such as {"force": true}`)
		}
		return nil
	})
	must(cmd.RegisterFlagCompletionFunc("resource", a.completeResources))
	return cmd
}
