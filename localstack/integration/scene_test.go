package integration_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
	"github.com/cairn/cairn/shared/provider"
)

// scene is one test's share of the stack: a run, a provider and a type, all
// under one fresh name, which NAME stands for in documents.
type scene struct {
	t    *testing.T
	ctx  context.Context //nolint:containedctx // it lasts as long as the test
	name string

	mu       sync.Mutex
	requests []provider.Request
}

func newScene(t *testing.T) *scene {
	t.Helper()
	// It outlasts t.Context, so that cleanups can use it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
	t.Cleanup(cancel)
	return &scene{t: t, ctx: ctx, name: "t" + strings.ToLower(rand.Text()[:10])}
}

// obey makes what it is asked for, with its spec and an id as its outputs.
func obey(_ context.Context, r provider.Request) (provider.Result, error) {
	outputs := api.Object{"id": r.Name + "-id"}
	maps.Copy(outputs, r.Spec)
	return provider.Result{Outputs: outputs}, nil
}

// providerVisibility is short, so that a slow call soon has its request hidden anew.
const providerVisibility = 3 * time.Second

// serve runs a server until the test ends.
func (s *scene) serve(run func(context.Context) error) {
	ctx, stop := context.WithCancel(s.ctx)
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(s.t, run(ctx)) })
	s.t.Cleanup(func() { stop(); serving.Wait() })
}

// provide registers the scene's provider, which answers applies and deletes with answer.
func (s *scene) provide(answer provider.Func) {
	s.t.Helper()
	record := func(ctx context.Context, r provider.Request) (provider.Result, error) {
		s.mu.Lock()
		s.requests = append(s.requests, r)
		s.mu.Unlock()
		return answer(ctx, r)
	}
	p, err := provider.New(provider.Config{
		Apply: record, Delete: record, Prepare: func(context.Context, provider.Request) error { return nil },
		AWS: calls.as(stack.AWS, caller{providerRole, s.name}), Visibility: providerVisibility,
	})
	require.NoError(s.t, err)
	queue := stack.Name.ProviderQueue(api.Provider{Name: s.name})
	s.queue(queue)
	s.serve(func(ctx context.Context) error { return p.Serve(ctx, queue) })
	s.apply("kind: Provider\nname: NAME\ntypes: [NAME]")
}

func (s *scene) queue(name string) string {
	s.t.Helper()
	url, err := stack.CreateQueue(s.ctx, name)
	require.NoError(s.t, err)
	return url
}

// events creates a queue that Cairn may send to, and returns its name.
func (s *scene) events() string {
	s.t.Helper()
	name := string(stack.Name) + "-events-" + s.name
	s.queue(name)
	return name
}

// secret stores a secret, and returns the reference to it.
func (s *scene) secret(value string) string {
	s.t.Helper()
	name := "/" + string(stack.Name) + "/" + s.name
	_, err := ssm.NewFromConfig(stack.AWS).PutParameter(s.ctx, &ssm.PutParameterInput{Name: &name, Value: &value, Type: "SecureString"})
	require.NoError(s.t, err)
	return "ssm:" + name
}

// needLoopback leaves out a scenario in which the functions call a server of the test's.
func (s *scene) needLoopback() {
	s.t.Helper()
	if deployed {
		log.Printf("leaving out %s: deployed functions do not call loopback addresses", s.t.Name())
		s.t.SkipNow()
	}
}

// noise returns at least size bytes that do not compress well.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(strings.ToLower(rand.Text()))
	}
	return text.String()
}

func (s *scene) documents(yaml string) []api.Document {
	s.t.Helper()
	documents, err := client.Parse("test.yaml", []byte(strings.ReplaceAll(yaml, "NAME", s.name)), client.ReadOptions{Stack: stack.Name})
	require.NoError(s.t, err)
	return documents
}

// apply applies one document and returns its run, if it is one, at rest.
func (s *scene) apply(yaml string) *api.RunStatus {
	s.t.Helper()
	outcomes, err := cairn.Apply(s.ctx, s.documents(yaml), client.Options{})
	require.NoError(s.t, err)
	return outcomes[0].Run
}

// start applies a run and does not wait.
func (s *scene) start(yaml string) {
	s.t.Helper()
	_, err := cairn.Apply(s.ctx, s.documents(yaml), client.Options{NoWait: true})
	require.NoError(s.t, err)
}

func (s *scene) delete() *api.RunStatus {
	s.t.Helper()
	outcome, err := cairn.Delete(s.ctx, api.DeleteCommand{Name: s.name}, client.Options{})
	require.NoError(s.t, err)
	return outcome.Run
}

func (s *scene) unregister(kind api.Kind, name string) {
	s.t.Helper()
	_, err := cairn.Delete(s.ctx, api.DeleteCommand{Name: name, Kind: kind}, client.Options{})
	require.NoError(s.t, err)
}

func (s *scene) eventually(condition func(*assert.CollectT)) {
	s.t.Helper()
	require.EventuallyWithT(s.t, condition, patience, 50*time.Millisecond)
}

// await waits until the run is in a phase, for the given reason if there is one.
func (s *scene) await(phase api.Phase, reason api.Reason) {
	s.t.Helper()
	s.eventually(func(c *assert.CollectT) {
		status, err := viewer.Get(s.ctx, s.name)
		require.NoError(c, err)
		assert.Equal(c, phase, status.Phase, status.Message)
		assert.Contains(c, status.Reason, reason)
	})
}

// received returns the first request of each operation so far.
func (s *scene) received() (requests []provider.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		if !slices.ContainsFunc(requests, func(seen provider.Request) bool { return seen.ID == r.ID }) {
			requests = append(requests, r)
		}
	}
	return requests
}

func describe(r provider.Request) string {
	return strings.TrimPrefix(string(r.Operation), "cairn.resource.") + " " + r.Name
}

// operations names each operation so far, such as "apply db".
func (s *scene) operations() (names []string) {
	for _, r := range s.received() {
		names = append(names, describe(r))
	}
	return names
}

// request waits for the named operation and returns its request.
func (s *scene) request(operation string) provider.Request {
	s.t.Helper()
	s.eventually(func(c *assert.CollectT) { assert.Contains(c, s.operations(), operation) })
	return s.received()[slices.Index(s.operations(), operation)]
}

// send sends a body with nothing but SQS, and returns the message's id.
func (s *scene) send(queue, body string) (string, error) {
	queues := sqs.NewFromConfig(stack.AWS)
	url, err := queues.GetQueueUrl(s.ctx, &sqs.GetQueueUrlInput{QueueName: &queue})
	if err != nil {
		return "", err
	}
	body = strings.ReplaceAll(body, "NAME", s.name)
	sent, err := queues.SendMessage(s.ctx, &sqs.SendMessageInput{QueueUrl: url.QueueUrl, MessageBody: &body})
	if err != nil {
		return "", err
	}
	return *sent.MessageId, nil
}

// report answers requests with RUNNING, all at once.
func (s *scene) report(requests ...provider.Request) {
	var sending sync.WaitGroup
	for _, r := range requests {
		sending.Go(func() {
			_, err := s.send(stack.Name.Callbacks(),
				`{"type":"cairn.resource.status","data":{"token":"`+r.Token+`","status":"RUNNING","outputs":{"size":1,"id":"`+r.Name+`-id"}}}`)
			assert.NoError(s.t, err)
		})
	}
	sending.Wait()
}

// receive waits for one event on a queue.
func (s *scene) receive(queue string) (event api.Event) {
	s.t.Helper()
	url := s.queue(queue)
	queues := sqs.NewFromConfig(stack.AWS)
	s.eventually(func(c *assert.CollectT) {
		got, err := queues.ReceiveMessage(s.ctx, &sqs.ReceiveMessageInput{QueueUrl: &url, WaitTimeSeconds: 1, MaxNumberOfMessages: 1})
		require.NoError(c, err)
		require.NotEmpty(c, got.Messages)
		require.NoError(c, json.Unmarshal([]byte(*got.Messages[0].Body), &event))
		_, err = queues.DeleteMessage(s.ctx, &sqs.DeleteMessageInput{QueueUrl: &url, ReceiptHandle: got.Messages[0].ReceiptHandle})
		require.NoError(c, err)
	})
	return event
}
