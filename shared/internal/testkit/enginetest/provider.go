package enginetest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// Request is a request as a provider received it.
type Request struct {
	ID string
	// Verb is apply, delete or prepare.
	Verb string
	Body string
	api.Request
}

// String returns the verb and the resource's name, such as "apply db".
func (r Request) String() string { return r.Verb + " " + r.Name }

// Provider plays a queue provider on a standard queue, so that it sees every
// request that was sent, repeats included.
type Provider struct {
	Name, Queue string
	// Requests has every request received, in order.
	Requests []Request
	// Answer decides the report on a request; nil leaves it unanswered for now.
	// It starts as Obey.
	Answer func(Request) *api.Report

	h *Harness
}

// Obey makes what is applied, with its spec and an id as its outputs, and
// deletes what is deleted.
func Obey(r Request) *api.Report {
	if r.Verb == "delete" {
		return &api.Report{Status: api.Deleted}
	}
	outputs := api.Object{"id": r.Name + "-id"}
	maps.Copy(outputs, r.Spec)
	return &api.Report{Status: api.Running, Outputs: outputs}
}

// NewProvider creates a provider's queue and plays it, without registering it.
func (h *Harness) NewProvider(name string) *Provider {
	p := &Provider{Name: name, Queue: string(Stack) + "-provider-" + name, Answer: Obey, h: h}
	h.Queues.Create(p.Queue, queue.Settings{Visibility: Visibility})
	h.Actors = append(h.Actors, p.act)
	return p
}

// Provider plays and registers a provider of the given types.
func (h *Harness) Provider(name string, types ...string) *Provider {
	h.T.Helper()
	p := h.NewProvider(name)
	h.Apply(p.Document(types...))
	return p
}

// Document returns the provider's document, to which more fields can be appended.
func (p *Provider) Document(types ...string) string {
	return fmt.Sprintf("kind: Provider\nname: %s\nqueue: %s\ntypes: [%s]\n", p.Name, p.Queue, strings.Join(types, ", "))
}

func (p *Provider) act() bool {
	t := p.h.T
	messages, err := p.h.Queues.Receive(t.Context(), p.Queue, queue.Poll{})
	if err != nil {
		return false // the test has taken its queue away
	}
	for _, m := range messages {
		event, err := message.Read(m)
		require.NoError(t, err)
		r := Request{ID: event.ID, Verb: strings.TrimPrefix(string(event.Type), "cairn.resource."), Body: m.Body}
		r.Request, err = message.Data[api.Request](event)
		require.NoError(t, err)
		require.NoError(t, p.h.Queues.Ack(t.Context(), p.Queue, m))
		p.Requests = append(p.Requests, r)
		if report := p.Answer(r); report != nil {
			p.Send(r, *report)
		}
	}
	return len(messages) > 0
}

// On answers the named requests, such as "apply db", with report, and the rest
// as before. A nil report leaves them unanswered.
func (p *Provider) On(report *api.Report, requests ...string) {
	rest := p.Answer
	p.Answer = func(r Request) *api.Report {
		if slices.Contains(requests, r.String()) {
			return report
		}
		return rest(r)
	}
}

// Hold leaves the named requests unanswered.
func (p *Provider) Hold(requests ...string) { p.On(nil, requests...) }

// Fail answers the named requests with a failure that is not retryable.
func (p *Provider) Fail(requests ...string) {
	p.On(&api.Report{Status: api.Failed, Message: "it broke"}, requests...)
}

// Send puts a report on the callback queue, and does not settle the stack.
func (p *Provider) Send(r Request, report api.Report) {
	p.h.T.Helper()
	report.Token = r.Token
	Send(p.h, Stack.Callbacks(), api.Event{Type: api.EventResourceStatus}, report)
}

// Report reports on the last of the named requests, and settles the stack.
func (p *Provider) Report(request string, report api.Report) {
	p.h.T.Helper()
	p.Send(p.Last(request), report)
	p.h.Settle()
}

// Finish obeys the last of the named requests, and settles the stack.
func (p *Provider) Finish(request string) {
	p.h.T.Helper()
	p.Report(request, *Obey(p.Last(request)))
}

// All returns the named requests, such as "apply db".
func (p *Provider) All(request string) []Request {
	return slices.DeleteFunc(slices.Clone(p.Requests), func(r Request) bool { return r.String() != request })
}

// Last returns the last of the named requests, of which there must be one.
func (p *Provider) Last(request string) Request {
	p.h.T.Helper()
	all := p.All(request)
	require.NotEmpty(p.h.T, all, "provider %s has had no %q, only %v", p.Name, request, p.Requests)
	return all[len(all)-1]
}

// Log names every request received, in order.
func (p *Provider) Log() []string {
	return lists.Map(p.Requests, Request.String)
}

// Reset forgets the requests so far, and obeys from now on.
func (p *Provider) Reset() { p.Requests, p.Answer = nil, Obey }
