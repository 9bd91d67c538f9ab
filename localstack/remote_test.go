package localstack_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/localstack"
	"github.com/cairn/cairn/localstack/localstacktest"
)

func guestOf(t *testing.T, host *localstack.Stack, endpoint string) *localstack.Stack {
	t.Helper()
	return localstacktest.Start(t, localstack.Options{NoFunctions: true, Stack: host.Name, Endpoint: endpoint})
}

// proxyTo returns a server in front of host, which tells seen of each request before it passes it on.
func proxyTo(t *testing.T, host *localstack.Stack, seen func(*http.Request)) *httptest.Server {
	t.Helper()
	to, err := url.Parse(host.Endpoint)
	require.NoError(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			seen(r.In)
			r.SetURL(to)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(proxy.Close)
	return proxy
}

func putItem(ctx context.Context, stack *localstack.Stack, name string) error {
	_, err := dynamodb.NewFromConfig(stack.AWS).PutItem(ctx, &dynamodb.PutItemInput{
		TableName: aws.String(stack.Name.Table()),
		Item:      map[string]types.AttributeValue{"pk": &types.AttributeValueMemberS{Value: name}, "sk": &types.AttributeValueMemberS{Value: name}},
	})
	return err
}

func TestAGuestsTableCallsGoPastTheFrontUntilThatHasGone(t *testing.T) {
	host := localstacktest.Start(t, localstack.Options{NoFunctions: true})
	guest := guestOf(t, host, host.Endpoint)
	require.NoError(t, host.Close())
	require.NoError(t, putItem(t.Context(), guest, "past"), "the emulator itself lasts as long as the process")

	_, err := guest.CreateQueue(t.Context(), "late")
	require.Error(t, err)
	assert.Error(t, putItem(t.Context(), guest, "late"))
}

func TestAFrontThatKeepsDataSeesEveryWrite(t *testing.T) {
	host := localstacktest.Start(t, localstack.Options{NoFunctions: true, DataDir: t.TempDir()})
	guest := guestOf(t, host, host.Endpoint)
	require.NoError(t, host.Close())
	assert.Error(t, putItem(t.Context(), guest, "unkept"))
}

func TestAProxySeesEveryCall(t *testing.T) {
	host := localstacktest.Start(t, localstack.Options{NoFunctions: true})
	var puts atomic.Int32
	proxy := proxyTo(t, host, func(r *http.Request) {
		if strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".PutItem") {
			puts.Add(1)
		}
	})
	guest := guestOf(t, host, proxy.URL)
	for _, name := range []string{"a", "b", "c"} {
		require.NoError(t, putItem(t.Context(), guest, name))
	}
	assert.EqualValues(t, 3, puts.Load())
}

func TestConnectionsThatTheEmulatorHasClosedCostOneRetry(t *testing.T) {
	const calls = 8 // more than the SDK would try
	host := localstacktest.Start(t, localstack.Options{NoFunctions: true})
	var arrived atomic.Int32
	together := make(chan struct{})
	proxy := proxyTo(t, host, func(r *http.Request) {
		if !strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".PutItem") {
			return
		}
		if arrived.Add(1) == calls {
			close(together)
		}
		<-together
	})
	guest := guestOf(t, host, proxy.URL)
	errs := make(chan error, calls)
	for range calls {
		go func() { errs <- putItem(t.Context(), guest, "a") }()
	}
	for range calls {
		require.NoError(t, <-errs)
	}
	proxy.CloseClientConnections()
	assert.NoError(t, putItem(t.Context(), guest, "b"))
}

func TestAGuestsLongPollEndsWithItsContext(t *testing.T) {
	host := localstacktest.Start(t, localstack.Options{NoFunctions: true})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	proxy := proxyTo(t, host, func(r *http.Request) {
		if strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".ReceiveMessage") {
			cancel()
		}
	})
	guest := guestOf(t, host, proxy.URL)
	queue, err := guest.CreateQueue(t.Context(), guest.Name.Work())
	require.NoError(t, err)
	_, err = sqs.NewFromConfig(guest.AWS).ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: &queue, WaitTimeSeconds: 20})
	assert.ErrorIs(t, err, context.Canceled)
}

// offering returns a server in front of host that names shortcut as the way past it.
func offering(t *testing.T, host *localstack.Stack, shortcut *httptest.Server) *httptest.Server {
	t.Helper()
	to, err := url.Parse(host.Endpoint)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(to)
	server := httptest.NewUnstartedServer(forward)
	forward.ModifyResponse = func(resp *http.Response) error {
		resp.Header.Set("Cairn-Shortcut", fmt.Sprint(server.Listener.Addr(), " ", shortcut.Listener.Addr().(*net.TCPAddr).Port))
		return nil
	}
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func TestAGuestsLongPollSeesADelayEnd(t *testing.T) {
	t.Parallel()
	host := localstacktest.Start(t, localstack.Options{NoFunctions: true})
	guest := guestOf(t, host, host.Endpoint)
	queue, err := guest.CreateQueue(t.Context(), guest.Name.Work())
	require.NoError(t, err)
	client := sqs.NewFromConfig(guest.AWS)
	_, err = client.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &queue, MessageBody: aws.String("late"), DelaySeconds: 1})
	require.NoError(t, err)
	got, err := client.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &queue, WaitTimeSeconds: 20})
	require.NoError(t, err)
	assert.Len(t, got.Messages, 1)
}

func TestAMessageTakenAsAGuestStopsWaitingIsDelivered(t *testing.T) {
	host := localstacktest.Start(t, localstack.Options{NoFunctions: true})
	others := proxyTo(t, host, func(*http.Request) {}).Config.Handler
	lastMoment := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".ReceiveMessage") {
			others.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		_, _ = io.WriteString(w, `{"Messages":[{"Body":"just in time"}]}`)
	}))
	defer lastMoment.Close()
	guest := guestOf(t, host, offering(t, host, lastMoment).URL)
	queue, err := guest.CreateQueue(t.Context(), guest.Name.Work())
	require.NoError(t, err)
	got, err := sqs.NewFromConfig(guest.AWS).ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &queue, WaitTimeSeconds: 1})
	require.NoError(t, err)
	require.Len(t, got.Messages, 1)
	assert.Equal(t, "just in time", *got.Messages[0].Body)
}

func TestAShortcutThatATunnelDoesNotCarryIsTriedOnce(t *testing.T) {
	var tries atomic.Int32
	deadEnd := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		tries.Add(1)
		panic(http.ErrAbortHandler)
	}))
	defer deadEnd.Close()
	host := localstacktest.Start(t, localstack.Options{NoFunctions: true})
	// A tunnel from the same port of another machine makes the front's own address look like the guest's.
	guest := guestOf(t, host, offering(t, host, deadEnd).URL)
	require.NoError(t, putItem(t.Context(), guest, "a"))
	require.NoError(t, putItem(t.Context(), guest, "b"))
	before := tries.Load()
	require.Positive(t, before)
	require.NoError(t, putItem(t.Context(), guest, "c"))
	assert.Equal(t, before, tries.Load())
}
