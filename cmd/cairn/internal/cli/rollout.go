package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cairn/cairn/cmd/cairn/internal/view"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

func (a *app) rolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout",
		Short: "See, cut, abort, take over and audit certified rollouts",
		Long: `A run with rollout: certified applies a change only once every provider concerned
has checked it. Whoever applied it leads the rollout, as CAIRN_ACTOR or else USER.`,
		Example: "  cairn rollout status shop\n  cairn rollout cut shop",
	}
	cmd.AddCommand(
		a.rolloutSubcommand("status", "Show a run's latest rollout, and who has certified it", a.showRollout),
		a.cutCommand(),
		a.steeringCommand("abort", "Drop a rollout that has not been cut", (*client.Client).Abort),
		a.steeringCommand("takeover", "Become the leader, and abort a rollout that has not been cut", (*client.Client).Takeover),
		a.rolloutSubcommand("audit", "Check a run's rollout log and the blobs of its latest rollout", a.showAudit),
	)
	return cmd
}

func (a *app) rolloutSubcommand(verb, short string, run func(ctx context.Context, c *client.Client, name string) error) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " NAME",
		Short:             short,
		Example:           "  cairn rollout " + verb + " shop",
		Args:              takes(runName),
		ValidArgsFunction: a.completeNames,
		RunE:              a.onStack(func(ctx context.Context, c *client.Client, args []string) error { return run(ctx, c, args[0]) }),
	}
}

func (a *app) showRollout(ctx context.Context, c *client.Client, name string) error {
	status, err := c.Rollout(ctx, name)
	return showFound(a, status, err, a.out.Rollout)
}

func (a *app) showAudit(ctx context.Context, c *client.Client, name string) error {
	audit, err := c.Audit(ctx, name)
	if err := showFound(a, audit, err, a.out.Audit); err != nil || audit.OK {
		return err
	}
	return fmt.Errorf("the rollout of run %s %w in %s", name, client.ErrDamaged, view.Count(len(audit.Damage), "place"))
}

// steeringFlags are those of the commands that only a rollout's leader may send.
type steeringFlags struct {
	waitFlags
	token int64
}

func (f *steeringFlags) register(cmd *cobra.Command) {
	f.waitFlags.register(cmd)
	cmd.Flags().Int64Var(&f.token, "token", 0, "act only if this `number` is the fencing token, whoever leads")
}

func (f *steeringFlags) command(name string) api.RolloutCommand {
	return api.RolloutCommand{Name: name, FencingToken: f.token}
}

func (a *app) cutCommand() *cobra.Command {
	var flags steeringFlags
	cmd := a.rolloutSubcommand("cut", "Apply a rollout that has every certificate, and wait for the run",
		func(ctx context.Context, c *client.Client, name string) error {
			return a.follow(ctx, flags.waitFlags, single(c.Cut, flags.command(name)), api.PhaseReady)
		})
	flags.register(cmd)
	return cmd
}

// steeringCommand sends a command, and shows the rollout as that leaves it.
func (a *app) steeringCommand(verb, short string, send func(*client.Client, context.Context, api.RolloutCommand, client.Options) (client.Outcome, error)) *cobra.Command {
	var flags steeringFlags
	cmd := a.rolloutSubcommand(verb, short, func(ctx context.Context, c *client.Client, name string) error {
		bound := func(ctx context.Context, cmd api.RolloutCommand, opts client.Options) (client.Outcome, error) {
			return send(c, ctx, cmd, opts)
		}
		outcomes, err := a.watch(ctx, flags.waitFlags, single(bound, flags.command(name)))
		if err == nil && !flags.noWait {
			// A damaged rollout can be ended, although it cannot be shown.
			if status, unshown := c.Rollout(ctx, name); unshown == nil {
				show(a, status, a.out.Rollout)
				return nil
			}
		}
		a.showOutcomes(outcomes)
		return err
	})
	flags.register(cmd)
	return cmd
}
