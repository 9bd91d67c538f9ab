package localstack

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cairn/cairn/localstack/internal/datadir"
)

const (
	// kumoEndpoint starts every queue URL that kumo makes, wherever it listens.
	kumoEndpoint = "http://localhost:4566"
	// recheck is how soon a long poll notices that a delay or a visibility timeout has ended.
	recheck = 200 * time.Millisecond
)

var errClosed = fmt.Errorf("the local stack is closed: %w", net.ErrClosed)

// front carries requests to kumo, and fixes its SQS for every client: queue URLs
// that name the wrong port, which some SDKs dial; long polls that only a send
// wakes; and the lack of the older protocol.
type front struct {
	endpoint string
	call     datadir.Caller
	closed   chan struct{}
	// shortcut is the value of shortcutHeader, if there is one.
	shortcut string
}

// ServeHTTP gives other processes what RoundTrip gives this one.
func (f front) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	resp, err := f.RoundTrip(req)
	if err != nil {
		// The SDKs show an error in this form.
		w.WriteHeader(http.StatusInternalServerError)
		_ = json.NewEncoder(w).Encode(map[string]string{"__type": "InternalFailure", "message": err.Error()}) // a client that has gone cannot be told
		return
	}
	defer resp.Body.Close()
	maps.Copy(w.Header(), resp.Header)
	if f.shortcut != "" {
		w.Header().Set(shortcutHeader, f.shortcut)
	}
	if resp.ContentLength > 0 {
		w.Header().Set("Content-Length", strconv.FormatInt(resp.ContentLength, 10))
	}
	w.WriteHeader(resp.StatusCode)
	if _, err := io.Copy(w, resp.Body); err != nil {
		panic(http.ErrAbortHandler) // so that half a reply does not pass for a whole one
	}
}

func (f front) RoundTrip(req *http.Request) (*http.Response, error) {
	select {
	case <-f.closed:
		return nil, errClosed
	default:
	}
	target := req.Header.Get("X-Amz-Target")
	service, _, _ := strings.Cut(target, ".")
	if req.Body == nil || !slices.Contains([]string{".", datadir.SQS, datadir.DynamoDB, datadir.SSM, cloudControl}, service+".") {
		return toKumo(req)
	}
	defer req.Body.Close()
	body, err := readBody(req.Body, req.ContentLength)
	if err != nil {
		return nil, err
	}
	var r datadir.Reply
	switch form, isForm := sqsForm(req, body); {
	case isForm:
		r, err = f.answerForm(req, form)
	case strings.HasPrefix(target, datadir.SQS):
		r, err = f.answer(req.Context(), target, body)
	case strings.HasPrefix(target, cloudControl):
		r, err = callCloudControl(req.Context(), target, body)
	case target != "":
		r, err = f.call(req.Context(), target, body)
	case describedType(body) != "":
		r, err = describeType(describedType(body))
	default:
		req = req.Clone(req.Context())
		req.Body = io.NopCloser(bytes.NewReader(body))
		return toKumo(req)
	}
	if err != nil {
		return nil, err
	}
	return asResponse(r), nil
}

func (f front) answer(ctx context.Context, target string, body []byte) (datadir.Reply, error) {
	// kumo finds a queue under any host, but only its own without a search. A
	// message's text never matches, since its quotes are escaped.
	const member = `"QueueUrl":"`
	body = bytes.Replace(body, []byte(member+f.endpoint+"/"), []byte(member+kumoEndpoint+"/"), 1)
	if target == datadir.SQS+"ReceiveMessage" {
		return f.receive(ctx, target, body)
	}
	r, err := f.call(ctx, target, body)
	switch strings.TrimPrefix(target, datadir.SQS) {
	case "CreateQueue", "GetQueueUrl", "ListQueues":
		r.Body = bytes.ReplaceAll(r.Body, []byte(kumoEndpoint+"/"), []byte(f.endpoint+"/"))
	case "SendMessage", "SendMessageBatch", "ChangeMessageVisibility", "ChangeMessageVisibilityBatch":
		newsOf(body).announce()
	case "DeleteMessage", "DeleteMessageBatch":
		if bytes.Contains(body, []byte(`.fifo"`)) {
			newsOf(body).announce() // the next of its group is free
		}
	}
	return r, err
}

// receive makes a long poll of short ones. None is interrupted, which could hide a message that nobody got.
func (f front) receive(ctx context.Context, target string, body []byte) (datadir.Reply, error) {
	var poll map[string]any
	_ = json.Unmarshal(body, &poll) // kumo says what is wrong with it
	seconds, _ := poll["WaitTimeSeconds"].(float64)
	limit, _ := poll["MaxNumberOfMessages"].(float64)
	if seconds <= 0 || seconds > 20 {
		return f.call(ctx, target, body)
	}
	poll["WaitTimeSeconds"] = 0
	body, _ = json.Marshal(poll) // it came from JSON
	news, end := newsOf(body), time.Now().Add(time.Duration(seconds)*time.Second)
	for {
		if err := news.await(ctx, end, f.closed); err != nil {
			return datadir.Reply{}, err
		}
		r, err := f.call(context.WithoutCancel(ctx), target, body)
		got := bytes.Count(r.Body, []byte(`"ReceiptHandle":`))
		if err != nil || r.Status != http.StatusOK || got >= max(1, int(limit)) {
			news.announce() // there may be more, for the next poller
			return r, err
		}
		news.drained.Store(new(time.Now()))
		if got > 0 || !time.Now().Before(end) {
			return r, nil
		}
	}
}

// queueNews tells long polls when their queue is worth a look.
type queueNews struct {
	// sent ends the wait of one of them.
	sent chan struct{}
	// drained is when a look last left nothing behind.
	drained atomic.Pointer[time.Time]
}

var (
	allNews   sync.Map // by the name of the queue
	queueName = regexp.MustCompile(`"QueueUrl"\s*:\s*"([^"]*)`)
)

// newsOf returns that of the queue which a request names.
func newsOf(request []byte) *queueNews {
	var name string
	if match := queueName.FindSubmatch(request); match != nil {
		name = path.Base(string(match[1]))
	}
	news, ok := allNews.Load(name)
	if !ok {
		news, _ = allNews.LoadOrStore(name, &queueNews{sent: make(chan struct{}, 1)})
	}
	return news.(*queueNews)
}

func (n *queueNews) announce() {
	select {
	case n.sent <- struct{}{}:
	default:
	}
}

// await returns when the queue may have a message, and at the latest at end.
func (n *queueNews) await(ctx context.Context, end time.Time, closed <-chan struct{}) error {
	var pause time.Duration
	if drained := n.drained.Load(); drained != nil {
		pause = min(recheck-time.Since(*drained), time.Until(end))
	}
	select {
	case <-n.sent:
	case <-time.After(pause):
	case <-ctx.Done():
	case <-closed:
		return errClosed
	}
	if ctx.Err() != nil {
		n.announce() // in case this poll has taken the word that was meant for any
	}
	return ctx.Err()
}
