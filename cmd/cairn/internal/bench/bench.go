// Package bench measures how fast a stack builds graphs, and what that would cost on AWS.
//
// Any stack can be timed, through a provider that does nothing. Only functions
// that run in this process can have their requests counted, so usage always
// comes from an embedded stack, whose rates are higher than a user would see. The package knows nothing of the command line.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	smithytime "github.com/aws/smithy-go/time"

	"github.com/cairn/cairn/cmd/cairn/internal/meter"
	"github.com/cairn/cairn/localstack"
	"github.com/cairn/cairn/localstack/loopback"
	"github.com/cairn/cairn/shared/api"
)

// Operation is what is done to a workload's runs.
type Operation string

// The operations, in the order that they are done. Update changes every spec.
const (
	Create Operation = "create"
	Update Operation = "update"
	Delete Operation = "delete"
)

// generation returns the one that an apply leads to.
func (op Operation) generation() int64 {
	if op == Update {
		return 2
	}
	return 1
}

// Stack is a stack that is already running.
type Stack struct {
	Name api.Stack
	AWS  aws.Config
}

// Options says how to measure.
type Options struct {
	// Stack is the one to time. Without it Program, the path of a cairn command, starts a
	// new one for each round. With neither, the embedded one that is counted is timed too.
	Stack   *Stack
	Program string
	// Against, if set, is another cairn command, whose stack is timed in turn with Program's.
	Against string
	// Emulator, if set, is the cairn command that serves the emulator for both. Otherwise each serves its own.
	Emulator string
	// Lifecycle measures Update and Delete as well as Create.
	Lifecycle bool
	// Rounds is how often to measure, at least once. The median round counts.
	Rounds int
	// Log takes the errors of the provider and of an embedded stack.
	Log *slog.Logger
}

// What a Result calls the stack in this process, and one that a program has started.
const (
	Embedded = "(embedded)"
	Local    = "(local)"
)

// Result is the measure of one operation on one workload.
type Result struct {
	Workload  string    `json:"workload"`
	Operation Operation `json:"operation"`
	Resources int       `json:"resources"`

	TimedOn            string  `json:"timedOn"`
	Seconds            float64 `json:"seconds"`
	ResourcesPerSecond float64 `json:"resourcesPerSecond"`
	// LevelMilliseconds is the median time from the answer that frees a resource to the request for it.
	LevelMilliseconds float64 `json:"levelMilliseconds"`
	// PatternPerSecond is the rate of the bare pattern on the same emulator. It is zero on AWS.
	PatternPerSecond float64 `json:"patternPerSecond,omitempty"`
	// AgainstPerSecond is the median rate of the other program, and TimesAsFast the ratio to that.
	AgainstPerSecond float64 `json:"againstPerSecond,omitempty"`
	TimesAsFast      float64 `json:"timesAsFast,omitempty"`

	CountedOn         string      `json:"countedOn"`
	PerResource       meter.Usage `json:"perResource"`
	DollarsPerMillion float64     `json:"dollarsPerMillion"`
}

// Run measures a workload and returns a result for each operation. It removes
// what it has made, also when it fails or ctx ends.
func Run(ctx context.Context, w Workload, opts Options) ([]Result, error) {
	ops := []Operation{Create}
	if opts.Lifecycle {
		ops = append(ops, Update, Delete)
	}
	own, other := make([][]Result, len(ops)), make([][]float64, len(ops))
	for n := range max(opts.Rounds, 1) {
		timed, against, err := timeRound(ctx, w, ops, opts, n)
		if err != nil {
			return nil, err
		}
		counted, err := measureEmbedded(ctx, w, ops, opts.Log, timed.on == "")
		if err != nil {
			return nil, err
		}
		if timed.on == "" {
			timed = counted
		}
		for i, op := range ops {
			own[i] = append(own[i], newResult(w, op, timed, timed.timings[i], counted.usages[i]))
			if opts.Against != "" {
				other[i] = append(other[i], against.timings[i].rate(w))
			}
		}
	}
	medians := make([]Result, len(ops))
	for i := range ops {
		r := median(own[i], func(r Result) float64 { return r.ResourcesPerSecond })
		if opts.Against != "" {
			r.AgainstPerSecond = median(other[i], func(rate float64) float64 { return rate })
			r.TimesAsFast = r.ResourcesPerSecond / r.AgainstPerSecond
		}
		medians[i] = r
	}
	return medians, nil
}

// median returns the round of median rate, or the slower of two.
func median[T any](rounds []T, rate func(T) float64) T {
	slices.SortFunc(rounds, func(a, b T) int { return cmp.Compare(rate(b), rate(a)) })
	return rounds[len(rounds)/2]
}

// timeRound times the stacks that are not in this process. Two programs take turns to go first.
func timeRound(ctx context.Context, w Workload, ops []Operation, opts Options, round int) (own, against measurement, err error) {
	var steps []func() error
	switch {
	case opts.Stack != nil:
		steps = append(steps, func() error { own, err = timeOn(ctx, *opts.Stack, w, ops, opts.Log); return err })
	case opts.Program != "":
		steps = append(steps, func() error { own, err = timeProgram(ctx, opts.Program, w, ops, opts); return err })
	}
	if opts.Against != "" {
		steps = append(steps, func() error { against, err = timeProgram(ctx, opts.Against, w, ops, opts); return err })
	}
	if round%2 == 1 {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return own, against, err
		}
	}
	return own, against, nil
}

func newResult(w Workload, op Operation, timed measurement, t timing, counted meter.Usage) Result {
	usage := counted.Per(w.Size())
	return Result{
		Workload: w.Name, Operation: op, Resources: w.Size(),
		TimedOn: timed.on, Seconds: t.total.Seconds(), ResourcesPerSecond: t.rate(w),
		LevelMilliseconds: t.level.Seconds() * 1e3, PatternPerSecond: timed.pattern,
		CountedOn: Embedded, PerResource: usage, DollarsPerMillion: usage.Dollars() * 1e6,
	}
}

// measurement has a timing and, if it was metered, a usage for each operation.
type measurement struct {
	// on names the stack.
	on      string
	timings []timing
	usages  []meter.Usage
	pattern float64
}

// warmUp goes first, so that no figure includes a cold start.
var warmUp = Workload{Name: "warm-up", runs: 1, nodes: fan(2)}

// timeOn times the operations on someone's stack, and deletes its runs after.
func timeOn(ctx context.Context, stack Stack, w Workload, ops []Operation, log *slog.Logger) (t measurement, err error) {
	if isEmulator(stack.AWS) {
		stack.AWS.ServiceOptions = append(slices.Clip(stack.AWS.ServiceOptions), loopback.Pin)
	}
	t.on = string(stack.Name)
	var r harness
	defer func() { err = errors.Join(err, r.undo.run(ctx)) }()
	if err := r.start(ctx, stack.Name, stack.AWS, stack.AWS, log); err != nil {
		return t, err
	}
	if _, err := r.lifecycle(ctx, warmUp, Create); err != nil {
		return t, err
	}
	t.timings, err = r.lifecycle(ctx, w, ops...)
	if err != nil || !isEmulator(stack.AWS) {
		return t, err
	}
	t.pattern, err = timePattern(ctx, stack.AWS, w.serial)
	return t, err
}

// timeProgram times the operations on a stack that a program starts for them, and that goes with all it holds.
func timeProgram(ctx context.Context, program string, w Workload, ops []Operation, opts Options) (t measurement, err error) {
	var processes cleanups
	defer func() { err = errors.Join(err, processes.run(ctx)) }()
	stack, err := spawn(ctx, cmp.Or(opts.Emulator, program), program, opts.Log, &processes)
	if err != nil {
		return t, err
	}
	t.on = Local
	t.timings, err = timeThrowaway(ctx, stack, w, ops, opts.Log)
	if err != nil {
		return t, err
	}
	t.pattern, err = timePattern(ctx, stack.AWS, w.serial)
	return t, err
}

// timeThrowaway times the operations on a stack that needs no tidying.
func timeThrowaway(ctx context.Context, stack Stack, w Workload, ops []Operation, log *slog.Logger) (timings []timing, err error) {
	var r harness
	defer func() {
		if r.stopServing != nil {
			err = errors.Join(err, r.stopServing(ctx))
		}
	}()
	if err := r.start(ctx, stack.Name, stack.AWS, stack.AWS, log); err != nil {
		return nil, err
	}
	if _, err := r.perform(ctx, warmUp, r.names(warmUp), Create); err != nil {
		return nil, err
	}
	runs := r.names(w)
	for _, op := range ops {
		took, err := r.perform(ctx, w, runs, op)
		if err != nil {
			return nil, err
		}
		timings = append(timings, took)
	}
	return timings, nil
}

// deployedVisibility is the template's, so that handlers have the time that they have on AWS.
const deployedVisibility = 180 * time.Second

// memoryMB is what the template gives each function.
var memoryMB = map[localstack.Function]int{
	localstack.Commands: 1769, localstack.Callbacks: 1024, localstack.Worker: 1024, localstack.Sweeper: 256,
}

// measureEmbedded times and counts the operations on a stack of their own. It has
// no sweeper, which no run needs without faults and an idle stack pays for.
func measureEmbedded(ctx context.Context, w Workload, ops []Operation, log *slog.Logger, withPattern bool) (t measurement, err error) {
	m := meter.New()
	watch := func(_ localstack.Function, cfg *aws.Config) { m.Watch(cfg) }
	stack, err := localstack.Start(ctx, localstack.Options{
		Stack: api.Stack(randomName("counted")), Visibility: deployedVisibility, Log: log,
		Configure: watch, ConfigurePolling: watch,
		Observe: func(call localstack.Invocation) { m.Invoked(memoryMB[call.Function], call.Duration) },
	})
	if err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, stack.Close()) }()
	t, err = count(ctx, stack, m, w, ops, log)
	if err != nil {
		return t, err
	}
	if err := drain(ctx, m); err != nil {
		return t, err
	}
	// The emulator's data outlives the stack, and would weigh on all that is timed later.
	err = dropTable(ctx, dynamodb.NewFromConfig(stack.AWS), stack.Name.Table())
	if err != nil || !withPattern {
		return t, err
	}
	t.pattern, err = timePattern(ctx, stack.AWS, w.serial)
	return t, err
}

// count does the operations on a stack whose functions m watches.
func count(ctx context.Context, stack *localstack.Stack, m *meter.Meter, w Workload, ops []Operation, log *slog.Logger) (t measurement, err error) {
	var r harness
	defer func() { err = errors.Join(err, r.undo.run(ctx)) }()
	t.on = Embedded
	user, worker := stack.AWS, stack.AWS
	m.WatchWrites(&user)
	m.Watch(&worker)
	if err := r.start(ctx, stack.Name, user, worker, log); err != nil {
		return t, err
	}
	if _, err := r.perform(ctx, warmUp, r.names(warmUp), Create); err != nil {
		return t, err
	}
	if err := drain(ctx, m); err != nil {
		return t, err
	}
	_, _ = m.Take() // setting up is not counted, and making queues has no rule
	runs := r.names(w)
	for _, op := range ops {
		took, err := r.perform(ctx, w, runs, op)
		if err != nil {
			return t, err
		}
		drained := drain(ctx, m)
		used, err := m.Take()
		if err := errors.Join(drained, err); err != nil {
			return t, fmt.Errorf("count %s %s: %w", op, w.Name, err)
		}
		t.timings, t.usages = append(t.timings, took), append(t.usages, used)
	}
	return t, nil
}

// drain waits for the work that follows a run's coming to rest.
func drain(ctx context.Context, m *meter.Meter) error {
	ctx, cancel := context.WithTimeoutCause(ctx, stallTimeout, errors.New("the queues did not drain"))
	defer cancel()
	for !m.Idle() {
		if smithytime.SleepWithContext(ctx, time.Millisecond) != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}
