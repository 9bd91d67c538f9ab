package localstack

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/cairn/cairn/localstack/loopback"
	"github.com/cairn/cairn/shared/stack/platform"
)

// Function is one of the stack's Lambda functions, named as its folder is.
type Function string

// The functions.
const (
	Commands  Function = "commands"
	Callbacks Function = "callbacks"
	Worker    Function = "worker"
	Sweeper   Function = "sweeper"
)

// Invocation is one finished call of a function.
type Invocation struct {
	Function Function
	// Messages is the size of the batch, and Failed how many of them will come again.
	Messages, Failed int
	Start            time.Time
	Duration         time.Duration
	// Err is the function's error or panic, which fails the whole batch.
	Err error
}

const (
	// minTimeout keeps a short visibility timeout from starving handlers on a busy machine.
	minTimeout = 3 * time.Second
	// grace is how long Close waits before it interrupts the invocations under way.
	grace = 2 * time.Second
)

// handlerTimeout is a sixth of the visibility timeout, as on AWS, and always
// ends an invocation before its messages can be delivered again.
func handlerTimeout(visibility time.Duration) time.Duration {
	return min(max(visibility/6, minTimeout), visibility*9/10)
}

type handler func(context.Context, events.SQSEvent) (events.SQSEventResponse, error)

// runner plays Lambda for the functions of one stack.
type runner struct {
	opts Options
	aws  aws.Config

	running sync.WaitGroup
	// draining is closed when no invocation may start, and expired when none may go on.
	draining, expired context.Context // the runner's own lifetime
	drain, expire     context.CancelFunc
}

func newRunner(ctx context.Context, cfg aws.Config, opts Options) *runner {
	r := &runner{opts: opts, aws: cfg}
	r.draining, r.drain = context.WithCancel(ctx)
	r.expired, r.expire = context.WithCancel(ctx)
	return r
}

// config returns a configuration of the function's own, as configure leaves it.
func (r *runner) config(function Function, configure func(Function, *aws.Config)) aws.Config {
	cfg := r.aws
	cfg.APIOptions = slices.Clone(cfg.APIOptions)
	cfg.ServiceOptions = append(slices.Clip(cfg.ServiceOptions), loopback.SkipSigning)
	if configure != nil {
		configure(function, &cfg)
	}
	return cfg
}

// feed hands a queue's messages to a function until the runner stops.
func (r *runner) feed(function Function, queue string, handle handler) {
	mapping := platform.Mapping{
		AWS: r.config(function, r.opts.ConfigurePolling), Queue: queue, Visibility: r.opts.Visibility, Log: r.opts.Log,
		Handle: func(event events.SQSEvent) (response events.SQSEventResponse, err error) {
			err = r.invoke(function, len(event.Records), func(ctx context.Context) (failed int, err error) {
				response, err = handle(ctx, event)
				return len(response.BatchItemFailures), err
			})
			return response, err
		},
	}
	mapping.ShareAcks = r.opts.ConfigurePolling == nil // whoever watches the polling is to see what Lambda would send
	r.running.Go(func() { mapping.Run(r.draining) })
}

// schedule calls sweep at intervals until the runner stops. Sweeps do not overlap.
func (r *runner) schedule(every time.Duration, sweep func(context.Context) error) {
	r.running.Go(func() {
		ticks := time.Tick(every)
		for {
			select {
			case <-r.draining.Done():
			case <-ticks:
			}
			// After a long sweep both are ready, and stopping comes first.
			if r.draining.Err() != nil {
				return
			}
			err := r.invoke(Sweeper, 0, func(ctx context.Context) (int, error) { return 0, sweep(ctx) })
			// A sweep that Close interrupts has not failed.
			if err != nil && r.expired.Err() == nil {
				r.opts.Log.Error("a sweep failed", "cause", err.Error())
			}
		}
	})
}

// invoke calls run within the function's timeout, turns a panic into an error, and tells the observer.
func (r *runner) invoke(function Function, messages int, run func(context.Context) (failed int, err error)) (err error) {
	ctx, cancel := context.WithTimeout(r.expired, handlerTimeout(r.opts.Visibility))
	defer cancel()
	call := Invocation{Function: function, Messages: messages, Start: time.Now()}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the %s function panicked: %v\n%s", function, p, debug.Stack())
		}
		call.Duration, call.Err = time.Since(call.Start), err
		if err != nil {
			call.Failed = call.Messages
		}
		if r.opts.Observe != nil {
			r.opts.Observe(call)
		}
	}()
	call.Failed, err = run(ctx)
	return err
}

func (r *runner) stop() {
	r.drain()
	defer r.expire()
	defer time.AfterFunc(grace, r.expire).Stop()
	r.running.Wait()
}
