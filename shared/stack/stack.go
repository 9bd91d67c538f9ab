// Package stack is a Cairn stack's four functions, wired to AWS.
//
// It turns Lambda's events into deliveries and their outcomes into partial batch
// responses. The functions under functions/ and the local stack both run it.
package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/router"
	"github.com/cairn/cairn/shared/internal/sys/ambient"
	"github.com/cairn/cairn/shared/internal/sys/metrics"
	"github.com/cairn/cairn/shared/internal/sys/outbound"
	"github.com/cairn/cairn/shared/internal/sys/queue"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// Config says which stack to serve, and how.
type Config struct {
	Name api.Stack
	// Function is the dimension that metrics are counted under.
	Function string
	AWS      aws.Config
	// Visibility is the queues' visibility timeout. Leases and backoff scale with it.
	Visibility time.Duration
	// Sweep is how often the stack is swept, which tells `cairn doctor` how long to wait. Zero means never.
	Sweep time.Duration
	// Local lets outbound calls use plain HTTP on loopback.
	Local bool
	// Log and Metrics may be nil. Metrics takes CloudWatch embedded-metric lines.
	Log     *slog.Logger
	Metrics io.Writer
	// OnProvider, if set, is called before a Provider is stored.
	OnProvider func(context.Context, api.Provider) error
}

// Stack handles a stack's events. It is safe for concurrent use.
type Stack struct {
	name    api.Stack
	router  *router.Router
	metrics *metrics.Recorder
	log     *slog.Logger
}

// New returns a stack's handlers. It makes no request.
func New(cfg Config) *Stack {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.Metrics = cmp.Or(cfg.Metrics, io.Discard)
	recorder := metrics.NewRecorder(cfg.Metrics, cfg.Name, cfg.Function)
	return &Stack{
		name: cfg.Name, metrics: recorder, log: cfg.Log,
		router: router.New(router.Config{
			Stack:      cfg.Name,
			Table:      table.NewDynamo(dynamodb.NewFromConfig(cfg.AWS), cfg.Name.Table()),
			Sender:     queue.NewSQS(sqs.NewFromConfig(cfg.AWS)),
			HTTP:       outbound.New(outbound.Options{Local: cfg.Local}),
			Parameters: ssm.NewFromConfig(cfg.AWS),
			Env:        ambient.Real(), Visibility: cfg.Visibility, Sweep: cfg.Sweep,
			Log: cfg.Log, Metrics: recorder, OnProvider: cfg.OnProvider,
		}),
	}
}

// Commands handles a batch from the command queue.
func (s *Stack) Commands(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	return s.handle(ctx, s.name.Commands(), event), nil
}

// Callbacks handles a batch from the callback queue.
func (s *Stack) Callbacks(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	return s.handle(ctx, s.name.Callbacks(), event), nil
}

// Work handles a batch from the work queue.
func (s *Stack) Work(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	return s.handle(ctx, s.name.Work(), event), nil
}

// Sweep has deadlines, schedules and stalled runs looked at.
func (s *Stack) Sweep(ctx context.Context) error {
	defer s.flush(ctx)
	if err := s.router.Sweep(ctx); err != nil {
		return fmt.Errorf("sweep: %w", err)
	}
	return nil
}

// errNearDeadline ends the work on a batch while there is still time to answer for it.
var errNearDeadline = errors.New("the function is near its timeout")

func (s *Stack) handle(ctx context.Context, from string, event events.SQSEvent) events.SQSEventResponse {
	defer s.flush(ctx)
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Until(deadline)*9/10, errNearDeadline)
		defer cancel()
	}
	messages := lists.Map(event.Records, queue.FromRecord)
	response := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	for i, err := range s.router.Handle(ctx, from, messages) {
		if err != nil {
			response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: messages[i].ID})
		}
	}
	return response
}

func (s *Stack) flush(ctx context.Context) {
	if err := s.metrics.Flush(time.Now()); err != nil {
		s.log.WarnContext(ctx, "metrics were not written", "cause", err.Error())
	}
}
