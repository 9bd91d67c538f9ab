package events_test

import (
	"encoding/json"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

// functions are the receivers that belong to a stack.
var functions = []string{"commands", "callbacks", "worker", "sweeper"}

// invoker calls one of the functions and returns its reply.
type invoker func(function string, event []byte) []byte

// feed gives every function its samples, on a stack whose queues nothing else polls.
func feed(t *testing.T, name api.Stack, cfg aws.Config, invoke invoker) {
	t.Helper()
	c, err := client.New(client.Config{Stack: name, AWS: cfg})
	require.NoError(t, err)
	deliver := func(s sample) {
		var reply struct {
			events.SQSEventResponse
			ErrorMessage string
		}
		require.NoError(t, json.Unmarshal(invoke(s.receiver, s.raw), &reply), s.name)
		require.Empty(t, reply.ErrorMessage, s.name)
		require.Empty(t, reply.BatchItemFailures, s.name)
	}
	// settle plays the work queue's event source until the sample run is at rest.
	settle := func() api.RunStatus {
		for range 30 {
			run, err := c.Get(t.Context(), "hello")
			require.NoError(t, err)
			if run.Phase.AtRest() {
				return run
			}
			raw, err := json.Marshal(take(t, cfg, name.Work()))
			require.NoError(t, err)
			deliver(sample{name: "work", receiver: "worker", raw: raw})
		}
		t.Fatal("the sample run did not come to rest")
		return api.RunStatus{}
	}

	deliver(read(t, "commands-apply-run.json"))
	assert.Equal(t, api.Object{"text": "hello, world!"}, settle().Outputs)

	for _, function := range functions {
		for _, s := range samples(t, function) {
			deliver(s)
		}
	}
	assert.Equal(t, api.PhaseDeleted, settle().Phase)
	for _, s := range samples(t, "commands") {
		receipt, err := c.Receipt(t.Context(), s.sqs.Records[0].MessageId)
		require.NoError(t, err, s.name)
		assert.False(t, receipt.Invalid, "%s: %s", s.name, receipt.Message)
	}
	// A body that is not understood is acknowledged too, so only this tells.
	for _, queue := range name.Queues() {
		assert.Empty(t, take(t, cfg, api.DeadLetterQueue(queue)).Records)
	}
}

// take removes a batch from a queue, waiting up to a second for one.
func take(t *testing.T, cfg aws.Config, queue string) events.SQSEvent {
	t.Helper()
	queues := sqs.NewFromConfig(cfg)
	found, err := queues.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: &queue})
	require.NoError(t, err)
	received, err := queues.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{
		QueueUrl: found.QueueUrl, MaxNumberOfMessages: 10, WaitTimeSeconds: 1,
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	})
	require.NoError(t, err)
	var event events.SQSEvent
	for _, m := range received.Messages {
		event.Records = append(event.Records, events.SQSMessage{MessageId: *m.MessageId, Body: *m.Body, Attributes: m.Attributes})
		_, err := queues.DeleteMessage(t.Context(), &sqs.DeleteMessageInput{QueueUrl: found.QueueUrl, ReceiptHandle: m.ReceiptHandle})
		require.NoError(t, err)
	}
	return event
}
