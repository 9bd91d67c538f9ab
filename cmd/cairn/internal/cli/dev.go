package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairn/cairn/cmd/cairn/internal/console"
	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/localstack"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

func (a *app) devCommand() *cobra.Command {
	opts := localstack.Options{AWSProvider: true}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a local stack until interrupted",
		Long: `Run a local stack, with the handlers that Lambda runs, until interrupted.

It prints the variables to export, the address of its console, and then a line
that starts with "ready". Logs go to standard error as JSON. It makes the table,
the queues and each provider's default queue where they are missing. It serves a
few AWS resource types on the emulator, as the provider aws.

Without --data-dir the stack is forgotten when the command ends, and with it all
record of what its runs have made.`,
		Example: `  cairn dev
  cairn dev --data-dir .cairn
  cairn dev --listen 127.0.0.1:0 --visibility 2s
  cairn dev --endpoint http://127.0.0.1:4566`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.dev(cmd.Context(), opts) },
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Listen, "listen", "127.0.0.1:4566", "the loopback `address` of the embedded DynamoDB and SQS")
	flags.StringVar(&opts.DataDir, "data-dir", "", "keep the table, queues and parameters in this `folder`, across restarts")
	flags.StringVar(&opts.Endpoint, "endpoint", "", "use the emulator at this `URL` (LocalStack, moto, another cairn dev) instead")
	flags.BoolVar(&opts.NoFunctions, "no-functions", false, "serve the emulator only")
	flags.DurationVar(&opts.Visibility, "visibility", localstack.DefaultVisibility, "the queues' visibility timeout; handler timeout, claim lease and retry backoff scale with it")
	flags.DurationVar(&opts.Sweep, "sweep", time.Second, "how often deadlines, schedules and stalled runs are looked at; 0 turns that off")
	return cmd
}

func (a *app) dev(ctx context.Context, opts localstack.Options) error {
	opts.Stack, opts.Log = a.stack, slog.New(slog.NewJSONHandler(a.Stderr, nil))
	if opts.Endpoint != "" {
		opts.Region = cmp.Or(a.getenv("AWS_REGION"), a.getenv("AWS_DEFAULT_REGION"))
	}
	prepareHeap()
	stack, err := localstack.Start(ctx, opts)
	switch {
	case errors.Is(err, localstack.ErrOptions):
		return usageError{err}
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w: choose another address with --listen, or share that emulator with --endpoint", err)
	case err != nil:
		return err
	}
	ui, err := console.Start(ctx, console.Config{Connect: func(context.Context) (*client.Client, error) {
		return client.New(client.Config{Stack: stack.Name, AWS: stack.AWS, Actor: a.actor()})
	}})
	if err != nil {
		return errors.Join(err, stack.Close())
	}
	if a.structured() {
		opts.Log.InfoContext(ctx, "the console is running", "url", ui.URL)
	}

	var names []string
	variables := map[string]string{}
	for _, entry := range stack.Env() {
		name, value, _ := strings.Cut(entry, "=")
		names, variables[name] = append(names, name), value
	}
	if region := stack.AWS.Region; region != variables["AWS_DEFAULT_REGION"] {
		opts.Log.WarnContext(ctx, "AWS_DEFAULT_REGION is not the stack's region, so that version 1 of the AWS CLI stays off AWS: "+
			"give that CLI both --region and --endpoint-url, and boto3 the region", "region", region)
	}
	show(a, variables, func(variables map[string]string) {
		for _, name := range names {
			a.out.Say("export %s=%s", name, variables[name])
		}
		a.out.Say("# console: %s", ui.URL)
		a.out.Say("ready: stack %s at %s; Ctrl-C stops it", stack.Name, stack.Endpoint)
	})
	<-ctx.Done()
	if opts.DataDir == "" && opts.Endpoint == "" {
		warnOfLiveRuns(context.WithoutCancel(ctx), stack, opts.Log)
	}
	return errors.Join(ui.Close(), stack.Close())
}

// warnOfLiveRuns names the runs that are about to be forgotten.
func warnOfLiveRuns(ctx context.Context, stack *localstack.Stack, log *slog.Logger) {
	c, err := client.New(client.Config{Stack: stack.Name, AWS: stack.AWS})
	var runs []api.RunStatus
	if err == nil {
		runs, err = collectRuns(ctx, c, client.Filter{})
	}
	if err != nil {
		log.WarnContext(ctx, "cannot tell whether any run is still alive", "cause", err.Error())
	}
	names := lists.Map(runs, func(run api.RunStatus) string { return run.Name })
	if len(names) > 0 {
		log.WarnContext(ctx, "these runs are still alive and will be forgotten: what they made stays, and is yours to remove; "+
			"--data-dir keeps a stack across restarts", "runs", names)
	}
}
