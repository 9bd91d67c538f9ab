package localstack_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/localstack"
	"github.com/cairn/cairn/localstack/localstacktest"
	"github.com/cairn/cairn/shared/api"
)

func TestFunctionsRunAndCanBeMetered(t *testing.T) {
	var seen sync.Map
	meter := func(role string) func(localstack.Function, *aws.Config) {
		return func(function localstack.Function, cfg *aws.Config) {
			next := cfg.HTTPClient
			cfg.HTTPClient = smithyhttp.ClientDoFunc(func(req *http.Request) (*http.Response, error) {
				seen.Store(role+string(function)+" "+req.Header.Get("X-Amz-Target"), true)
				return next.Do(req)
			})
		}
	}
	stack := localstacktest.Start(t, localstack.Options{
		Sweep: 10 * time.Millisecond, Configure: meter(""), ConfigurePolling: meter("polling "),
		Observe: func(call localstack.Invocation) {
			assert.NoError(t, call.Err)
			seen.Store("invoked "+string(call.Function), true)
		},
	})
	client := sqs.NewFromConfig(stack.AWS)
	for _, queue := range stack.Name.Queues() {
		body := "nonsense"
		if queue == stack.Name.Commands() {
			body = `{"type":"cairn.apply","data":{"kind":"Provider","name":"rds","types":["postgres"]}}`
		}
		url, err := stack.CreateQueue(t.Context(), queue)
		require.NoError(t, err)
		_, err = client.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &url, MessageBody: &body})
		require.NoError(t, err)
	}

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		for _, want := range []string{
			"invoked commands", "invoked callbacks", "invoked worker", "invoked sweeper",
			"polling commands AmazonSQS.DeleteMessageBatch", "callbacks AmazonSQS.SendMessageBatch", "sweeper DynamoDB_20120810.Query",
		} {
			_, ok := seen.Load(want)
			assert.True(c, ok, want)
		}
	}, 30*time.Second, 10*time.Millisecond)

	_, err := client.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: aws.String(stack.Name.ProviderQueue(api.Provider{Name: "rds"}))})
	assert.NoError(t, err)
	for _, never := range []string{"commands AmazonSQS.CreateQueue", "commands AmazonSQS.ReceiveMessage"} {
		_, ok := seen.Load(never)
		assert.False(t, ok, "%s is not the function's own call", never)
	}
}
