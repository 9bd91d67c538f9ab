package localstack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/events"
	smithytime "github.com/aws/smithy-go/time"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
	"github.com/cairn/cairn/shared/provider"
	"github.com/cairn/cairn/shared/provider/cloudcontrol"
	"github.com/cairn/cairn/shared/stack/platform"
)

const (
	// awsRecheck is how soon the provider notices that its name has changed hands.
	awsRecheck = time.Second
	// awsVisibility is how long a request for another provider of that name can be held up meanwhile.
	awsVisibility = 5 * time.Second
)

// awsProvider plays the aws function.
type awsProvider struct {
	runner   *runner
	client   *client.Client
	provider *provider.Provider
	name     string
	queue    string
}

// startAWSProvider registers the provider of AWS resource types if its name is free, and serves it.
func (s *Stack) startAWSProvider(ctx context.Context, opts Options) error {
	document := cloudcontrol.Document()
	c, err := client.New(client.Config{Stack: s.Name, AWS: s.AWS, Actor: "cairn dev"})
	if err != nil {
		return err
	}
	p, err := cloudcontrol.New(s.AWS, opts.Log)
	if err != nil {
		return err
	}
	_, err = c.Registration(ctx, api.KindProvider, document.Name)
	if errors.Is(err, client.ErrNotFound) {
		_, err = c.Apply(ctx, []api.Document{{Provider: &document}}, client.Options{})
	}
	// Another process on the same emulator may have registered it at the same moment.
	if err != nil && !errors.Is(err, client.ErrSuperseded) {
		return fmt.Errorf("register the provider %s: %w", document.Name, err)
	}
	r := newRunner(context.WithoutCancel(ctx), s.AWS, opts)
	s.stops = append(s.stops, r.stop)
	a := awsProvider{runner: r, client: c, provider: p, name: document.Name, queue: s.Name.ProviderQueue(document)}
	r.running.Go(func() { a.run(r.draining) })
	return nil
}

// registered reports whether the name is this provider's. A user may give it to
// a provider of their own, which then reads the same queue.
func (a awsProvider) registered(ctx context.Context) bool {
	registration, err := a.client.Registration(ctx, api.KindProvider, a.name)
	return err == nil && slices.Contains(registration.Document.Provider.Types, cloudcontrol.Types)
}

// run serves the queue whenever the name is this provider's, until ctx ends.
func (a awsProvider) run(ctx context.Context) {
	for ctx.Err() == nil {
		if a.registered(ctx) {
			a.serve(ctx)
		}
		pause(ctx)
	}
}

func pause(ctx context.Context) { _ = smithytime.SleepWithContext(ctx, awsRecheck) } // callers see ctx end

// serve returns once the name is no longer this provider's. A batch that it takes before it has noticed stays on the queue.
func (a awsProvider) serve(ctx context.Context) {
	serving, stop := context.WithCancel(ctx)
	defer stop()
	a.runner.running.Go(func() {
		for a.registered(serving) {
			pause(serving)
		}
		stop()
	})
	mapping := platform.Mapping{AWS: a.runner.aws, Queue: a.queue, Visibility: awsVisibility, Log: a.runner.opts.Log}
	mapping.Handle = func(event events.SQSEvent) (events.SQSEventResponse, error) {
		if a.registered(ctx) {
			return a.provider.HandleSQS(a.runner.expired, event)
		}
		stop()
		var response events.SQSEventResponse
		for _, record := range event.Records {
			response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: record.MessageId})
		}
		return response, nil
	}
	mapping.Run(serving)
}
