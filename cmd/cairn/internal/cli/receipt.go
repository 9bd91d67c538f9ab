package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cairn/cairn/shared/client"
)

func (a *app) receiptCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "receipt ID",
		Short: "Show whether a command was accepted, rejected or superseded",
		Long: `Show whether a command was accepted, rejected or superseded.

ID is the id of the command's event or, if it had none, of its SQS message.`,
		Example:           "  cairn receipt 7k2m9x4q1c8v5b3n -o json",
		Args:              takes("the id of a command"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.onStack(func(ctx context.Context, c *client.Client, args []string) error {
			receipt, err := c.Receipt(ctx, args[0])
			if errors.Is(err, client.ErrNotFound) {
				return fmt.Errorf("%w: the command may still be on its way, or in `cairn dlq list`", err)
			}
			return showFound(a, receipt, err, a.out.Receipt)
		}),
	}
}
