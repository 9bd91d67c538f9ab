package platform

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/cairn/cairn/shared/internal/sys/ambient"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

const (
	// pollers is how many Lambda starts with for one queue.
	pollers = 5
	// pollWait is short because some emulators do not end a long poll when a delay runs out.
	pollWait = time.Second
	// pollPause follows a failed receive.
	pollPause = time.Second
	// ackTimeout is short because stopping waits for it.
	ackTimeout = 5 * time.Second
)

// Mapping feeds one queue to one handler, as an event source mapping with
// ReportBatchItemFailures does.
type Mapping struct {
	AWS   aws.Config
	Queue string
	// Visibility overrides the queue's own, which whoever created the queue chose.
	Visibility time.Duration
	// ShareAcks lets batches that are handled within a moment be deleted by one request. Lambda makes one for each.
	ShareAcks bool
	// Handle takes up to ten messages. Those that it lists, or all if it fails, come again.
	Handle func(events.SQSEvent) (events.SQSEventResponse, error)
	Log    *slog.Logger
}

// Run polls until ctx ends, and returns once the last batch is handled and acknowledged.
func (m Mapping) Run(ctx context.Context) {
	queues := queue.NewSQS(sqs.NewFromConfig(m.AWS))
	acks := queue.NewAcks(queues, m.Queue, m.ShareAcks, ackTimeout)
	unacked := func(err error) { m.Log.WarnContext(ctx, "cannot acknowledge", "queue", m.Queue, "cause", err.Error()) }
	var running sync.WaitGroup
	for range pollers {
		running.Go(func() {
			for ctx.Err() == nil {
				done := m.poll(ctx, queues)
				if len(done) > 0 {
					acks.Add(ctx, done, unacked)
				}
			}
		})
	}
	running.Wait()
	acks.Wait()
}

// poll handles one batch and returns the messages that are done with.
func (m Mapping) poll(ctx context.Context, queues queue.Receiver) []queue.Message {
	batch, err := queues.Receive(ctx, m.Queue, queue.Poll{Wait: pollWait, Visibility: m.Visibility})
	if err != nil && ctx.Err() == nil {
		m.Log.WarnContext(ctx, "cannot poll", "queue", m.Queue, "cause", err.Error())
		_ = ambient.Real().Sleep(ctx, pollPause) // the caller sees the context end
	}
	if len(batch) == 0 {
		return nil
	}
	event := events.SQSEvent{Records: make([]events.SQSMessage, len(batch))}
	for i, message := range batch {
		event.Records[i] = message.Record()
		event.Records[i].AWSRegion = m.AWS.Region
		event.Records[i].EventSourceARN = "arn:aws:sqs:" + m.AWS.Region + ":000000000000:" + m.Queue
	}
	response, err := m.Handle(event)
	if err == nil {
		batch, err = succeeded(batch, response)
	}
	if err != nil {
		m.Log.ErrorContext(ctx, "a batch failed and will be delivered again", "queue", m.Queue, "cause", err.Error())
		return nil
	}
	return batch
}

// succeeded leaves out the messages that failed. As on Lambda, naming one that
// is not in the batch fails them all.
func succeeded(batch []queue.Message, response events.SQSEventResponse) ([]queue.Message, error) {
	done := slices.Clone(batch)
	for _, failure := range response.BatchItemFailures {
		failed := func(m queue.Message) bool { return m.ID == failure.ItemIdentifier }
		if !slices.ContainsFunc(batch, failed) {
			return nil, fmt.Errorf("the handler reported a failure of %q, which was not in its batch", failure.ItemIdentifier)
		}
		done = slices.DeleteFunc(done, failed)
	}
	return done, nil
}
