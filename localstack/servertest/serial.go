package servertest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"time"
)

// repoll bounds how late a long poll sees a message whose delay or visibility timeout has ended.
const repoll = 250 * time.Millisecond

// serialProxy lets one request at a time through to moto, which is not
// thread-safe. A long poll would hold everyone up, so it waits here instead.
type serialProxy struct {
	upstream http.Handler

	mu sync.Mutex
	// news has, for each queue polled, a channel that closes at the next send to it.
	news map[string]chan struct{}
}

func newSerialProxy(upstream http.Handler) *serialProxy {
	return &serialProxy{upstream: upstream, news: map[string]chan struct{}{}}
}

// sqsCall is what the proxy needs to know of a request to SQS.
type sqsCall struct {
	action   string
	QueueURL string `json:"QueueUrl"`
	Wait     int    `json:"WaitTimeSeconds"`
}

func (p *serialProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	var call sqsCall
	if action, isSQS := strings.CutPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS."); err == nil && isSQS {
		call.action = action
		err = json.Unmarshal(body, &call)
	}
	if err == nil && call.action == "ReceiveMessage" {
		body, err = withoutWait(body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}

	deadline := time.Now().Add(time.Duration(call.Wait) * time.Second)
	for r.Context().Err() == nil {
		answer, news := p.forward(r, call, body)
		if time.Now().After(deadline) || !isEmptyReceive(answer) {
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			_, _ = answer.Body.WriteTo(w) // A client that has gone is no fault.
			return
		}
		select {
		case <-news:
		case <-time.After(repoll):
		case <-r.Context().Done():
		}
	}
}

// forward takes one turn. Moto goes on with a request whose client has gone,
// so the turn must outlast the client too.
func (p *serialProxy) forward(r *http.Request, call sqsCall, body []byte) (answer *httptest.ResponseRecorder, news <-chan struct{}) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	defer cancel()
	req := r.Clone(ctx)
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	req.Header.Del("Expect")
	answer = httptest.NewRecorder()

	p.mu.Lock()
	defer p.mu.Unlock()
	p.upstream.ServeHTTP(answer, req)
	queue := path.Base(call.QueueURL)
	waiting, polled := p.news[queue]
	switch {
	case call.action == "ReceiveMessage" && !polled:
		p.news[queue] = make(chan struct{})
	case strings.HasPrefix(call.action, "SendMessage") && polled:
		close(waiting)
		delete(p.news, queue)
	}
	return answer, p.news[queue]
}

func withoutWait(body []byte) ([]byte, error) {
	fields := map[string]json.RawMessage{}
	if err := json.Unmarshal(body, &fields); err != nil {
		return nil, err
	}
	fields["WaitTimeSeconds"] = json.RawMessage("0")
	return json.Marshal(fields)
}

func isEmptyReceive(answer *httptest.ResponseRecorder) bool {
	var received struct{ Messages []json.RawMessage }
	return answer.Code == http.StatusOK && json.Unmarshal(answer.Body.Bytes(), &received) == nil && len(received.Messages) == 0
}
