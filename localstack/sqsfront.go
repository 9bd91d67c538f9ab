package localstack

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"
)

const (
	sqsTarget = "AmazonSQS."
	// kumoEndpoint starts every queue URL that kumo makes, wherever it listens.
	kumoEndpoint = "http://localhost:4566"
	// recheck is how soon a long poll notices that a delay or a visibility timeout has ended.
	recheck = 200 * time.Millisecond
)

// sqsFront mends kumo's SQS for every client: queue URLs that name the wrong
// port, which some SDKs dial; long polls that only a send wakes; and the lack of
// the older protocol.
type sqsFront struct {
	next     http.Handler
	endpoint string
	// theirs and ours start the QueueUrl member of a request. A message's text
	// never matches, since its quotes are escaped.
	theirs, ours []byte
}

func newSQSFront(next http.Handler, endpoint string) sqsFront {
	const member = `"QueueUrl":"`
	return sqsFront{next: next, endpoint: endpoint, theirs: []byte(member + kumoEndpoint + "/"), ours: []byte(member + endpoint + "/")}
}

func (f sqsFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target := r.Header.Get("X-Amz-Target")
	action, isSQS := strings.CutPrefix(target, sqsTarget)
	if target != "" && !isSQS {
		f.next.ServeHTTP(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, "the request was cut short", http.StatusBadRequest)
		return
	}
	if form, ok := sqsForm(r, body); ok {
		relay(w, f.answerForm(r, form))
		return
	}
	relay(w, f.answer(r, action, body))
}

func (f sqsFront) answer(r *http.Request, action string, body []byte) *httptest.ResponseRecorder {
	if action != "" {
		// kumo finds a queue under any host, but only its own without a search.
		body = bytes.Replace(body, f.ours, f.theirs, 1)
	}
	switch action {
	case "CreateQueue", "GetQueueUrl", "ListQueues":
		reply := f.ask(r.Context(), r, body)
		reply.Body = bytes.NewBuffer(bytes.ReplaceAll(reply.Body.Bytes(), []byte(kumoEndpoint+"/"), []byte(f.endpoint+"/")))
		return reply
	case "ReceiveMessage":
		return f.receive(r, body)
	default:
		return f.ask(r.Context(), r, body)
	}
}

// receive cuts a long poll into short ones. kumo takes no message for a poll that it reports cancelled.
func (f sqsFront) receive(r *http.Request, body []byte) *httptest.ResponseRecorder {
	var poll struct{ WaitTimeSeconds int32 }
	if json.Unmarshal(body, &poll) != nil || poll.WaitTimeSeconds <= 0 {
		return f.ask(r.Context(), r, body)
	}
	end := time.Now().Add(time.Duration(poll.WaitTimeSeconds) * time.Second)
	for {
		ctx, cancel := context.WithTimeout(r.Context(), min(recheck, time.Until(end)))
		reply := f.ask(ctx, r, body)
		interrupted := ctx.Err() != nil && reply.Code == http.StatusInternalServerError
		cancel()
		if !interrupted || r.Context().Err() != nil {
			return reply
		}
		if time.Now().After(end) {
			reply.Code, reply.Body = http.StatusOK, bytes.NewBufferString("{}")
			return reply
		}
	}
}

func (f sqsFront) ask(ctx context.Context, r *http.Request, body []byte) *httptest.ResponseRecorder {
	r = r.WithContext(ctx)
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	reply := httptest.NewRecorder()
	f.next.ServeHTTP(reply, r)
	return reply
}

func relay(w http.ResponseWriter, reply *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w) // a client that has gone cannot be told
}
