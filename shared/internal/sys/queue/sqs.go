package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/ambient"
	"github.com/cairn/cairn/shared/internal/sys/awscall"
)

// SQS is Queues on Amazon SQS. Every request goes to the client's endpoint, or
// to AWS's own in the queue's region: a queue's URL is never dialled, whatever host it names.
type SQS struct {
	client *sqs.Client
	env    ambient.Env
	urls   sync.Map // by name; a name's URL never changes, even if the queue is made anew
}

// NewSQS returns the queues that client reaches. It makes no request.
func NewSQS(client *sqs.Client) *SQS { return &SQS{client: client, env: ambient.Real()} }

// prepare sets the options that every call has.
func prepare(o *sqs.Options) {
	o.Credentials, o.HTTPClient = awscall.Credentials(o.Credentials), awscall.PlainBodies(o.HTTPClient)
}

// seconds is for durations already held to SQS's limits.
func seconds(d time.Duration) int32 {
	return int32(RoundUp(d) / time.Second)
}

// refusal explains err, and wraps ErrRefused if no retry can fix it.
func refusal(err error) error {
	switch awscall.KindOf(err) {
	case awscall.NoQueue, awscall.Denied, awscall.Invalid, awscall.BatchTooLong:
		return fmt.Errorf("%w: %w", ErrRefused, awscall.Explain(err))
	default:
		return awscall.Explain(err)
	}
}

func entryError(entry types.BatchResultErrorEntry) error {
	return &smithy.GenericAPIError{Code: aws.ToString(entry.Code), Message: aws.ToString(entry.Message)}
}

// URL implements Sender. A URL is returned as it is, unchecked.
func (s *SQS) URL(ctx context.Context, queue string) (string, error) {
	if strings.Contains(queue, "://") {
		return queue, nil
	}
	if url, ok := s.urls.Load(queue); ok {
		return url.(string), nil
	}
	out, err := s.client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &queue}, prepare)
	if err != nil {
		return "", fmt.Errorf("find queue %s: %w", queue, refusal(err))
	}
	url := aws.ToString(out.QueueUrl)
	s.urls.Store(queue, url)
	return url, nil
}

// Receive implements Receiver.
func (s *SQS) Receive(ctx context.Context, queue string, poll Poll) ([]Message, error) {
	url, err := s.URL(ctx, queue)
	if err != nil {
		return nil, err
	}
	poll = poll.Bounded()
	out, err := s.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:                    &url,
		MaxNumberOfMessages:         int32(poll.Max),
		WaitTimeSeconds:             seconds(poll.Wait),
		VisibilityTimeout:           seconds(poll.Visibility),
		MessageAttributeNames:       []string{"All"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{systemSentAt, systemDeliveries, systemGroup, systemSender},
	}, at(url))
	if err != nil {
		return nil, fmt.Errorf("receive from %s: %w", queue, refusal(err))
	}
	messages := make([]Message, len(out.Messages))
	for i, m := range out.Messages {
		messages[i] = newMessage(aws.ToString(m.MessageId), aws.ToString(m.ReceiptHandle), aws.ToString(m.Body), m.Attributes)
		for name, attribute := range m.MessageAttributes {
			messages[i].setAttribute(name, attribute.StringValue)
		}
	}
	return messages, nil
}

// Ack implements Receiver. A delivery that is already over is no error, as on
// AWS: its message may come again.
func (s *SQS) Ack(ctx context.Context, queue string, messages ...Message) error {
	url, err := s.URL(ctx, queue)
	if err != nil {
		return err
	}
	var errs []error
	for batch := range slices.Chunk(messages, MaxBatch) {
		in := &sqs.DeleteMessageBatchInput{QueueUrl: &url}
		for i, m := range batch {
			in.Entries = append(in.Entries, types.DeleteMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), ReceiptHandle: &m.Handle})
		}
		out, err := s.client.DeleteMessageBatch(ctx, in, at(url))
		if err != nil {
			errs = append(errs, refusal(err))
			continue
		}
		for _, entry := range out.Failed {
			if err := entryError(entry); awscall.KindOf(err) != awscall.StaleHandle {
				errs = append(errs, refusal(err))
			}
		}
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("acknowledge on %s: %w", queue, err)
	}
	return nil
}

// Hide implements Receiver. It rounds d up to a second.
func (s *SQS) Hide(ctx context.Context, queue string, message Message, d time.Duration) error {
	url, err := s.URL(ctx, queue)
	if err != nil {
		return err
	}
	_, err = s.client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{
		QueueUrl: &url, ReceiptHandle: &message.Handle, VisibilityTimeout: seconds(min(d, MaxVisibility)),
	}, at(url))
	if err != nil {
		return fmt.Errorf("hide message %s on %s: %w", message.ID, queue, refusal(err))
	}
	return nil
}

// Create makes a queue if it is missing, and leaves one that exists as it is.
// It is for local stacks: on AWS templates make the queues.
func (s *SQS) Create(ctx context.Context, name string, settings Settings) error {
	if _, err := s.URL(ctx, name); awscall.KindOf(err) != awscall.NoQueue {
		return err
	}
	attributes := map[string]string{"MaximumMessageSize": strconv.Itoa(MaxMessageBytes)}
	if settings.Visibility > 0 {
		attributes["VisibilityTimeout"] = strconv.Itoa(int(seconds(min(settings.Visibility, MaxVisibility))))
	}
	if IsFIFO(name) {
		attributes["FifoQueue"] = "true"
	}
	var err error
	if settings.DeadLetter != "" {
		attributes["RedrivePolicy"], err = s.redrivePolicy(ctx, settings)
	}
	if err == nil {
		_, err = s.client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes}, prepare)
	}
	if err != nil && awscall.KindOf(err) != awscall.Exists {
		return fmt.Errorf("create queue %s: %w", name, awscall.Explain(err))
	}
	return nil
}

func (s *SQS) redrivePolicy(ctx context.Context, settings Settings) (string, error) {
	attributes, err := s.attributes(ctx, settings.DeadLetter)
	return fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, attributes["QueueArn"], settings.MaxDeliveries), err
}

// Remove deletes a queue, with whatever is in it.
func (s *SQS) Remove(ctx context.Context, queue string) error {
	url, err := s.URL(ctx, queue)
	if err != nil {
		return err
	}
	if _, err := s.client.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: &url}, prepare); err != nil {
		return fmt.Errorf("delete queue %s: %w", queue, refusal(err))
	}
	s.urls.Delete(queue)
	return nil
}

// Depth counts a queue's messages, as SQS estimates them. It takes none.
func (s *SQS) Depth(ctx context.Context, queue string) (api.QueueDepth, error) {
	attributes, err := s.attributes(ctx, queue)
	count := func(suffix string) int {
		n, _ := strconv.Atoi(attributes["ApproximateNumberOfMessages"+suffix]) // zero if it is left out
		return n
	}
	return api.QueueDepth{Waiting: count(""), InFlight: count("NotVisible"), Delayed: count("Delayed")}, err
}

func (s *SQS) attributes(ctx context.Context, queue string) (map[string]string, error) {
	url, err := s.URL(ctx, queue)
	if err != nil {
		return nil, err
	}
	in := &sqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll}}
	out, err := s.client.GetQueueAttributes(ctx, in, at(url))
	if err != nil {
		return nil, fmt.Errorf("describe queue %s: %w", queue, refusal(err))
	}
	return out.Attributes, nil
}
