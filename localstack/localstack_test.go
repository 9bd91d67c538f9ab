package localstack_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/localstack"
	"github.com/cairn/cairn/localstack/localstacktest"
	"github.com/cairn/cairn/localstack/loopback"
)

// overTheNetwork returns a configuration such as another process would have.
func overTheNetwork(t *testing.T, stack *localstack.Stack) aws.Config {
	transport := &http.Transport{}
	t.Cleanup(transport.CloseIdleConnections)
	cfg := stack.AWS
	cfg.HTTPClient = &http.Client{Transport: transport}
	return cfg
}

func TestStartCreatesQueuesWithURLsThatCanBeDialled(t *testing.T) {
	stack := localstacktest.Start(t, localstack.Options{NoFunctions: true, Visibility: 1500 * time.Millisecond})
	client := sqs.NewFromConfig(overTheNetwork(t, stack))
	base := stack.Endpoint + "/000000000000/"
	var want []string
	for _, name := range stack.Name.Queues() {
		want = append(want, base+name, base+name+"-dlq")
		out, err := client.GetQueueAttributes(t.Context(), &sqs.GetQueueAttributesInput{
			QueueUrl: aws.String(base + name), AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
		})
		require.NoError(t, err)
		assert.Equal(t, "2", out.Attributes["VisibilityTimeout"])
		assert.JSONEq(t, `{"deadLetterTargetArn":"arn:aws:sqs:us-east-1:000000000000:`+name+`-dlq","maxReceiveCount":10}`,
			out.Attributes["RedrivePolicy"])
	}
	listed, err := client.ListQueues(t.Context(), &sqs.ListQueuesInput{QueueNamePrefix: aws.String(string(stack.Name))})
	require.NoError(t, err)
	assert.ElementsMatch(t, want, listed.QueueUrls)
	assert.Subset(t, stack.Env(), []string{
		"AWS_ENDPOINT_URL=" + stack.Endpoint, "CAIRN_STACK=" + string(stack.Name), "AWS_EC2_METADATA_DISABLED=true",
	})
}

func TestALongPollSeesADelayEndAndLeavesBodiesAlone(t *testing.T) {
	t.Parallel()
	stack := localstacktest.Start(t, localstack.Options{NoFunctions: true})
	client := sqs.NewFromConfig(overTheNetwork(t, stack))
	url, err := stack.CreateQueue(t.Context(), string(stack.Name)+"-events-x")
	require.NoError(t, err)

	got, err := client.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &url, WaitTimeSeconds: 1})
	require.NoError(t, err)
	require.Empty(t, got.Messages)

	body := `{"QueueUrl":"` + url + `","other":"http://localhost:4566/x"}`
	_, err = client.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &url, MessageBody: &body, DelaySeconds: 1})
	require.NoError(t, err)
	got, err = client.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &url, WaitTimeSeconds: 20})
	require.NoError(t, err)
	require.Len(t, got.Messages, 1)
	assert.Equal(t, body, *got.Messages[0].Body)
}

func TestAStackElsewhereIsInTheRegionAskedFor(t *testing.T) {
	host := localstacktest.Start(t, localstack.Options{NoFunctions: true})
	for asked, want := range map[string]string{"us-east-1": "us-east-1", loopback.EmbeddedRegion: loopback.Region} {
		guest := localstacktest.Start(t, localstack.Options{NoFunctions: true, Endpoint: host.Endpoint, Region: asked})
		assert.Equal(t, want, guest.AWS.Region)
		assert.Subset(t, guest.Env(), []string{"AWS_REGION=" + want, "AWS_DEFAULT_REGION=" + loopback.Region})
	}
	_, err := localstack.Start(t.Context(), localstack.Options{Endpoint: host.Endpoint, Region: "us east"})
	require.ErrorIs(t, err, localstack.ErrOptions)
}

func TestStacksShareAnEndpoint(t *testing.T) {
	host := localstacktest.Start(t, localstack.Options{NoFunctions: true})
	guest := localstacktest.Start(t, localstack.Options{NoFunctions: true, Stack: host.Name, Endpoint: host.Endpoint + "/"})
	assert.Equal(t, host.Endpoint, guest.Endpoint)
	assert.Subset(t, host.Env(), loopback.Env(host.Endpoint, loopback.EmbeddedRegion))
	assert.Subset(t, guest.Env(), loopback.Env(host.Endpoint, loopback.Region))

	name := aws.String("/" + string(host.Name) + "/password")
	_, err := ssm.NewFromConfig(guest.AWS).PutParameter(t.Context(), &ssm.PutParameterInput{
		Name: name, Value: aws.String("hush"), Type: ssmtypes.ParameterTypeSecureString,
	})
	require.NoError(t, err)
	require.NoError(t, guest.Close())
	got, err := ssm.NewFromConfig(host.AWS).GetParameter(t.Context(), &ssm.GetParameterInput{Name: name, WithDecryption: aws.Bool(true)})
	require.NoError(t, err)
	assert.Equal(t, "hush", *got.Parameter.Value)
}

func TestCloseFreesThePort(t *testing.T) {
	first := localstacktest.Start(t, localstack.Options{NoFunctions: true})
	again := localstack.Options{NoFunctions: true, Listen: strings.TrimPrefix(first.Endpoint, "http://")}
	_, err := localstack.Start(t.Context(), again)
	require.ErrorContains(t, err, "start the emulator: listen tcp "+again.Listen)

	require.NoError(t, first.Close())
	_, err = first.CreateQueue(t.Context(), "late")
	assert.ErrorIs(t, err, net.ErrClosed)
	assert.Equal(t, first.Endpoint, localstacktest.Start(t, again).Endpoint)
}

func TestOptionsThatCannotWork(t *testing.T) {
	// With its context over, Start could make no request even if a check let it through.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for cause, opts := range map[string]localstack.Options{
		"is not on this machine":    {Endpoint: "https://dynamodb.example.invalid"},
		"is not a URL":              {Endpoint: "localhost:4566"},
		"is not a loopback address": {Listen: "host.invalid:4566"},
		`"4566" is not`:             {Listen: "4566"},
		`the name "a/b"`:            {Stack: "a/b"},
		"between 1s and 12h":        {Visibility: -time.Second},
		"is negative":               {Sweep: -time.Second},
	} {
		_, err := localstack.Start(ctx, opts)
		assert.ErrorIs(t, err, localstack.ErrOptions, cause)
		assert.ErrorContains(t, err, cause)
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	endpoint := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusFound))
	defer endpoint.Close()
	_, err := localstack.Start(t.Context(), localstack.Options{Endpoint: endpoint.URL})
	assert.ErrorContains(t, err, "set up stack cairn at "+endpoint.URL)
}
