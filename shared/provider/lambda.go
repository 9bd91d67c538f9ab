package provider

import (
	"context"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"golang.org/x/sync/errgroup"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// maxReserve bounds the part of an invocation that is kept back for reporting.
const maxReserve = 2 * time.Second

// HandleSQS is the provider as a Lambda handler: pass it to lambda.Start, and
// turn on ReportBatchItemFailures in the event source mapping.
//
// Resources are handled at once and one resource's requests in order. A request
// that could not be answered is returned as a failure, with those that follow it
// in its group and any that the invocation had no time for.
func (p *Provider) HandleSQS(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	work := ctx
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		work, cancel = context.WithDeadline(ctx, deadline.Add(-min(time.Until(deadline)/10, maxReserve)))
		defer cancel()
	}

	deliveries := lists.Map(event.Records, func(record events.SQSMessage) delivery { return p.open(queue.FromRecord(record)) })
	lanes := lists.Group(len(deliveries), func(i int) string { return deliveries[i].lane() })

	finished := make([]bool, len(deliveries))
	var group errgroup.Group
	group.SetLimit(p.cfg.Concurrency)
	for _, lane := range lanes {
		group.Go(func() error {
			for _, i := range lane {
				finished[i] = p.handle(ctx, work, deliveries[i])
				if !finished[i] {
					break
				}
			}
			return nil
		})
	}
	err := group.Wait()

	response := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	for i, d := range deliveries {
		if !finished[i] {
			response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: d.ID})
		}
	}
	return response, err
}
