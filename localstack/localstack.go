// Package localstack runs a whole stack on one machine: an embedded DynamoDB,
// SQS and SSM, and the same handlers that Lambda runs.
//
// It is what `cairn dev`, `cairn demo`, `cairn bench` and the integration suite
// start. It speaks only to loopback addresses, reads nothing of the user's AWS
// configuration, and is never linked into a Lambda.
package localstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/cairn/cairn/localstack/loopback"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/stack/platform"
)

const (
	// DefaultVisibility is the queues' visibility timeout unless Options has another.
	DefaultVisibility = 30 * time.Second
	maxVisibility     = 12 * time.Hour
)

// ErrOptions marks options that can never work.
var ErrOptions = errors.New("invalid local stack")

// stackName fits a table's name, and a queue's with the longest suffix added.
var stackName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{2,65}$`)

var regionName = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)

// Options describe a local stack. The zero value is the default stack on a
// free port, with its functions and without the sweeper.
type Options struct {
	// Stack is the stack's name. Embedded emulators in one process share their
	// data, so stacks that must not meet need different names.
	Stack api.Stack
	// Listen is the embedded emulator's loopback address. Empty means a free port.
	Listen string
	// DataDir, if set, is a folder in which the embedded emulator keeps the tables, queues and
	// parameters made through this stack, for the next Start. One stack has it at a time.
	DataDir string
	// Endpoint, if set, is the URL of an emulator on loopback to use instead. Listen is then ignored.
	Endpoint string
	// Region is where the emulator at Endpoint keeps the stack. Empty means loopback.Region.
	Region string
	// NoFunctions creates the table and the queues and runs no handler.
	NoFunctions bool
	// AWSProvider serves AWS resource types on the emulator, beside the functions,
	// and registers that provider as aws if the name is free.
	AWSProvider bool
	// Visibility is the queues' visibility timeout, rounded up to a second.
	Visibility time.Duration
	// Sweep is how often the sweeper runs. Zero means never.
	Sweep time.Duration
	// Log and Metrics take the functions' logs and embedded metrics. Nil discards them.
	Log     *slog.Logger
	Metrics io.Writer

	// Configure, if set, may change the configuration of one function's clients:
	// wrap its HTTPClient, or add to its APIOptions.
	Configure func(Function, *aws.Config)
	// ConfigurePolling does the same for the receives and deletes that Lambda
	// makes on a function's behalf. Without it, batches may share one delete.
	ConfigurePolling func(Function, *aws.Config)
	// Observe, if set, is called after each invocation, from many goroutines at once.
	Observe func(Invocation)
}

func (o Options) complete() (Options, error) {
	o.Stack = cmp.Or(o.Stack, api.DefaultStack)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	// The embedded region may be left over from an earlier export, and other emulators refuse it.
	if o.Region == "" || o.Region == loopback.EmbeddedRegion {
		o.Region = loopback.Region
	}
	if o.Metrics == nil {
		o.Metrics = io.Discard
	}
	switch {
	case !stackName.MatchString(string(o.Stack)):
		return o, fmt.Errorf("%w: the name %.80q is not 3 to 66 letters, digits, hyphens and underscores", ErrOptions, o.Stack)
	case !regionName.MatchString(o.Region):
		return o, fmt.Errorf("%w: the region %.80q is not a name such as %s", ErrOptions, o.Region, loopback.Region)
	case o.Visibility < 0 || o.Visibility > maxVisibility:
		return o, fmt.Errorf("%w: the visibility timeout %s is not between 1s and 12h", ErrOptions, o.Visibility)
	case o.DataDir != "" && o.Endpoint != "":
		return o, fmt.Errorf("%w: a data folder is for the embedded emulator, and the one at an endpoint keeps its own data", ErrOptions)
	case o.Sweep < 0:
		return o, fmt.Errorf("%w: the time between sweeps, %s, is negative", ErrOptions, o.Sweep)
	}
	o.Visibility = (cmp.Or(o.Visibility, DefaultVisibility) + time.Second - 1).Truncate(time.Second)
	return o, nil
}

// Stack is a running local stack.
type Stack struct {
	Name api.Stack
	// Endpoint is the URL at which DynamoDB, SQS and SSM answer.
	Endpoint string
	// AWS reaches Endpoint with test credentials.
	AWS aws.Config

	provisioner *platform.Provisioner
	stops       []func() // in the order of starting
	closing     sync.Once
}

// Start returns a stack that is ready for commands. ctx bounds only the start:
// the stack runs until Close.
func Start(ctx context.Context, opts Options) (*Stack, error) {
	opts, err := opts.complete()
	if err != nil {
		return nil, err
	}
	s := &Stack{Name: opts.Stack}
	if opts.Endpoint != "" {
		err = s.connect(opts.Endpoint, opts.Region)
	} else {
		err = s.embed(ctx, opts.Listen, opts.DataDir)
	}
	if err != nil {
		s.stop()
		return nil, err
	}
	s.provisioner = platform.NewProvisioner(s.AWS, s.Name, opts.Visibility)
	if err := s.provisioner.Stack(ctx); err != nil {
		s.stop()
		return nil, fmt.Errorf("set up stack %s at %s: %w", s.Name, s.Endpoint, err)
	}
	if opts.NoFunctions {
		return s, nil
	}
	s.startFunctions(context.WithoutCancel(ctx), opts)
	if !opts.AWSProvider {
		return s, nil
	}
	if err := s.startAWSProvider(ctx, opts); err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

// Env returns, as NAME=value, the variables that point cairn, the AWS CLI and the SDKs at the stack.
func (s *Stack) Env() []string {
	return append(loopback.Env(s.Endpoint, s.AWS.Region), "CAIRN_STACK="+string(s.Name))
}

// CreateQueue makes a queue if it is missing, FIFO if its name ends in .fifo, and returns its URL.
func (s *Stack) CreateQueue(ctx context.Context, name string) (string, error) {
	return s.provisioner.Queue(ctx, name)
}

// Close lets the invocations under way finish, briefly, and stops everything
// that Start started. It deletes no data, may be called again, and always returns nil.
func (s *Stack) Close() error {
	s.closing.Do(s.stop)
	return nil
}

func (s *Stack) stop() {
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
}
