package localstack_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/localstack"
	"github.com/cairn/cairn/localstack/localstacktest"
)

func TestOlderClientsAreAnsweredInXML(t *testing.T) {
	stack := localstacktest.Start(t, localstack.Options{NoFunctions: true})
	client := overTheNetwork(t, stack).HTTPClient
	post := func(to, form string) string {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, to, strings.NewReader("Version=2012-11-05&Action="+form))
		require.NoError(t, err)
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
		resp, err := client.Do(req)
		require.NoError(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		return string(body)
	}
	queue := stack.Endpoint + "/000000000000/" + stack.Name.Work()

	assert.Equal(t, "<GetQueueUrlResponse><GetQueueUrlResult><QueueUrl>"+queue+"</QueueUrl></GetQueueUrlResult></GetQueueUrlResponse>",
		post(stack.Endpoint, "GetQueueUrl&QueueName="+stack.Name.Work()))
	assert.Contains(t, post(stack.Endpoint, "GetQueueUrl&QueueName=missing"),
		"<ErrorResponse><Error><Code>AWS.SimpleQueueService.NonExistentQueue</Code><Message>The specified queue does not exist</Message>")

	assert.Contains(t, post(stack.Endpoint, "SendMessage&QueueUrl="+url.QueryEscape(queue)+"&MessageBody=%3Ca%26b%3E"+
		"&MessageAttribute.1.Name=k&MessageAttribute.1.Value.DataType=String&MessageAttribute.1.Value.StringValue=v"), "<MessageId>")
	assert.Contains(t, post(queue, "SendMessageBatch&SendMessageBatchRequestEntry.1.Id=x&SendMessageBatchRequestEntry.1.MessageBody=7"),
		"<SendMessageBatchResultEntry><Id>x</Id>")

	received := post(queue, "ReceiveMessage&MaxNumberOfMessages=10&WaitTimeSeconds=1&AttributeName.1=All")
	for _, want := range []string{
		"<Body>&lt;a&amp;b&gt;</Body>", "</Message><Message>", "<Body>7</Body>",
		"<Attribute><Name>ApproximateReceiveCount</Name><Value>1</Value></Attribute>",
		"<MessageAttribute><Name>k</Name><Value><DataType>String</DataType><StringValue>v</StringValue></Value></MessageAttribute>",
	} {
		assert.Contains(t, received, want)
	}
}
