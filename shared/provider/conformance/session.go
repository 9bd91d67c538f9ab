package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// runName is the run that a provider is told its requests belong to.
const runName = "provider-test"

// session is Cairn's side of the conversation with one provider.
type session struct {
	Config
	queues            queue.Queues
	requests, replies string
	// calls holds every request made, by its token.
	calls map[string]*call
	// resources holds every resource that a delete may have to follow.
	resources []*resource
	// subject is the resource that the checks are about, and created the request that made it.
	subject *resource
	created *call
	// delayed is an apply that is held back until the thing has been deleted.
	delayed *call
}

// resource is what Cairn would have stored about one resource.
type resource struct {
	// next is the basis of its next request.
	next       api.Request
	externalID string
	mayExist   bool
}

// call is one request, and the reports on it.
type call struct {
	event    api.Event
	request  api.Request
	resource *resource
	sends    int
	// answers holds the final reports, and notes counts the others.
	answers []api.Report
	notes   int
	// againAt is when the provider has asked for the request to be sent again.
	againAt time.Time
}

// faultError is something wrong with the provider, where any other error is about SQS.
type faultError struct{ error }

func faultf(format string, args ...any) error { return faultError{fmt.Errorf(format, args...)} }

func (s *session) newResource() *resource {
	r := &resource{next: api.Request{ResourceID: newID(), Run: runName, Name: "thing", Type: s.Type, Spec: s.Spec, ReplyTo: s.replies}}
	s.resources = append(s.resources, r)
	return r
}

// newCall returns a resource's next request, unsent.
func (s *session) newCall(r *resource, typ api.EventType) *call {
	id := newID()
	if typ == api.EventResourceApply || typ == api.EventResourceDelete {
		r.next.Sequence++
		id = r.next.ResourceID + "-" + strconv.FormatInt(r.next.Sequence, 10)
	}
	c := &call{resource: r, request: r.next, event: api.Event{
		ID: id, Source: message.Source(s.Stack), Type: typ, Subject: runName + "/" + r.next.Name, Time: time.Now(),
	}}
	c.request.Token, c.request.Deadline = newID(), c.event.Time.Add(s.Timeout).UTC()
	s.calls[c.request.Token] = c
	return c
}

func (s *session) send(ctx context.Context, c *call) error {
	c.sends++
	c.againAt = time.Time{}
	to := queue.Outgoing{Queue: s.requests, Group: c.request.ResourceID, DedupID: c.event.ID + "-" + strconv.Itoa(c.sends)}
	return message.Send(ctx, s.queues, to, c.event, c.request)
}

// receive files the reports that arrive by a given time, or within a second.
func (s *session) receive(ctx context.Context, by time.Time) error {
	wait := min(time.Until(by), time.Second)
	if wait < time.Second {
		// SQS cannot wait for less.
		time.Sleep(wait)
		wait = 0
	}
	messages, err := s.queues.Receive(ctx, s.replies, queue.Poll{Wait: wait})
	if err != nil {
		return err
	}
	faults := lists.Map(messages, s.file)
	return cmp.Or(s.queues.Ack(ctx, s.replies, messages...), cmp.Or(faults...))
}

func (s *session) file(m queue.Message) error {
	event, err := message.Read(m)
	if err != nil {
		return faultf("it sent a message that Cairn cannot read: %w", err)
	}
	if event.Type != api.EventResourceStatus {
		return faultf("it sent an event of the type %.60q: want %s", event.Type, api.EventResourceStatus)
	}
	report, err := message.Report(event)
	if err != nil {
		return faultf("it sent a message that Cairn cannot read: %w", err)
	}
	c := s.calls[report.Token]
	switch {
	case c == nil:
		return faultf("it sent a report whose token is not that of any request")
	case report.Status != api.Provisioning:
		c.answers = append(c.answers, report)
	default:
		c.notes++
		if report.CheckAfter > 0 {
			c.againAt = time.Now().Add(time.Duration(report.CheckAfter))
		}
		if len(c.answers) == 0 && c.current() {
			c.resource.absorb(report)
		}
	}
	return nil
}

// current reports whether the call is its resource's latest operation.
func (c *call) current() bool {
	operation := c.event.Type == api.EventResourceApply || c.event.Type == api.EventResourceDelete
	return operation && c.request.Sequence == c.resource.next.Sequence
}

// absorb keeps what Cairn would of a report.
func (r *resource) absorb(report api.Report) {
	if report.Outputs != nil {
		r.next.Outputs = report.Outputs
	}
	if report.State != nil {
		r.next.State = report.State
	}
	r.externalID = cmp.Or(report.ExternalID, r.externalID)
}

// follow listens until done or a given time, and sends c again whenever the provider asks.
func (s *session) follow(ctx context.Context, c *call, until time.Time, done func() bool) error {
	for !done() && time.Now().Before(until) {
		if !c.againAt.IsZero() && !time.Now().Before(c.againAt) {
			if err := s.send(ctx, c); err != nil {
				return err
			}
		}
		if err := s.receive(ctx, cmp.Or(c.againAt, until)); err != nil {
			return err
		}
	}
	return nil
}

// listen files whatever arrives in the quiet time.
func (s *session) listen(ctx context.Context) error {
	return s.follow(ctx, &call{}, time.Now().Add(s.Quiet), func() bool { return false })
}

// ask sends a request and returns its answer.
func (s *session) ask(ctx context.Context, c *call) (api.Report, error) {
	if err := s.send(ctx, c); err != nil {
		return api.Report{}, err
	}
	if err := s.follow(ctx, c, c.request.Deadline, func() bool { return len(c.answers) > 0 }); err != nil {
		return api.Report{}, err
	}
	if len(c.answers) == 0 {
		return api.Report{}, faultf("it did not answer a %s in %s", c.event.Type, api.Duration(s.Timeout))
	}
	return c.answers[0], nil
}

// operate carries out an apply or a delete as Cairn does, with new attempts
// after a retryable failure. It returns the call that was answered last.
func (s *session) operate(ctx context.Context, r *resource, typ api.EventType) (*call, error) {
	for attempt := 0; ; attempt++ {
		c, existed := s.newCall(r, typ), r.mayExist
		r.mayExist = true
		report, err := s.ask(ctx, c)
		if err != nil {
			return nil, err
		}
		r.absorb(report)
		switch {
		case report.Status == api.Running && typ == api.EventResourceApply:
			r.next.PreviousSpec, r.next.Import = r.next.Spec, ""
		case report.Status == api.Deleted && typ == api.EventResourceDelete:
			r.mayExist = false
		case report.Exists != nil && !*report.Exists:
			r.mayExist = existed
		}
		if report.Status != api.Failed || !report.Retryable || attempt == api.DefaultRetries {
			return c, nil
		}
		if err := s.listen(ctx); err != nil {
			return nil, err
		}
	}
}

// expect carries out an operation that must end in the given status.
func (s *session) expect(ctx context.Context, r *resource, typ api.EventType, want api.State) error {
	c, err := s.operate(ctx, r, typ)
	if err != nil {
		return err
	}
	return wantStatus(c.answers[0], want)
}

// query asks for a plan or a read, which must be answered with the given status.
func (s *session) query(ctx context.Context, c *call, want api.State) (api.Report, error) {
	report, err := s.ask(ctx, c)
	if err != nil {
		return report, err
	}
	return report, wantStatus(report, want)
}

func wantStatus(report api.Report, want api.State) error {
	switch {
	case report.Status == want:
		return nil
	case report.Message == "":
		return faultf("it answered %s: want %s", report.Status, want)
	}
	return faultf("it answered %s (%s): want %s", report.Status, report.Message, want)
}

// cleanUp deletes whatever may still exist.
func (s *session) cleanUp(ctx context.Context) error {
	var errs []error
	// Several may share an id, if the provider made a thing twice, and no delete may look older than another.
	sequences := map[string]int64{}
	for _, r := range s.resources {
		r.next.Sequence = max(r.next.Sequence, sequences[r.next.ResourceID])
		sequences[r.next.ResourceID] = r.next.Sequence + 1 + api.DefaultRetries
		if !r.mayExist {
			continue
		}
		if err := s.expect(ctx, r, api.EventResourceDelete, api.Deleted); err != nil {
			errs = append(errs, fmt.Errorf("resourceId %s: %w", r.next.ResourceID, err))
		}
	}
	return errors.Join(errs...)
}
