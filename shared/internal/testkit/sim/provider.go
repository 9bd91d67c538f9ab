package sim

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

const (
	fifoProvider     = "fifo"
	standardProvider = "standard"
)

var (
	queueTypes  = []string{"disk", "host"}
	servedTypes = append([]string{placedType}, queueTypes...)
)

func providerQueue(name string) string {
	if name == fifoProvider {
		name += ".fifo"
	}
	return string(stack) + "-provider-" + name
}

// provider plays a queue provider. However it misbehaves, it does a provider's
// duties: it is idempotent, and drops a request that is late or overtaken.
type provider struct {
	*sim
	document api.Provider
	byID     map[string]*operation
	byBody   map[string]*operation
	// skew is how far its clock is ahead.
	skew time.Duration
}

func (s *sim) newProvider(name string) *provider {
	p := &provider{
		sim: s, byID: map[string]*operation{}, byBody: map[string]*operation{}, skew: s.skew(outsiderSkew),
		document: api.Provider{Name: name, Types: servedTypes, Queue: providerQueue(name), Certifies: true},
	}
	if s.has(inquiring) || s.has(drifting) {
		p.document.Supports = []api.Capability{api.CapabilityPlan, api.CapabilityRead}
	}
	if s.has(importing) {
		p.document.Supports = append(p.document.Supports, api.CapabilityImport)
	}
	s.providers[p.document.Queue] = p
	s.listen(p.document.Queue, p.see, func(m queue.Message) {
		if op := p.byBody[m.Body]; op != nil {
			p.take(op)
		} else if e := open[api.Request](s, m.Body); e.Type == api.EventResourcePrepare {
			p.prepare(e.Data)
		} else {
			p.answerInquiry(e)
		}
	})
	return p
}

// listen creates a queue whose messages are handled one at a time, and never fail.
func (s *sim) listen(name string, tap func(body string), handle func(queue.Message)) {
	s.queues.Create(name, queue.Settings{Visibility: visibility})
	s.consumers[name] = &consumer{queue: name, tap: tap, consume: func(batch []queue.Message) {
		for _, m := range batch {
			handle(m)
		}
		s.ack(name, batch...)
	}}
}

// envelope is an event with its data.
type envelope[T any] struct {
	api.Event
	Data T `json:"data"`
}

func open[T any](s *sim, body string) (e envelope[T]) {
	s.must(json.Unmarshal([]byte(body), &e))
	return e
}

// send sends an event from outside the stack.
func send[T any](s *sim, to string, e api.Event, data T) {
	e.Source = "sim"
	if e.Time.IsZero() {
		e.Time = s.clock()
	}
	if e.ID == "" {
		e.ID = s.env(0).ID()
	}
	body, err := message.Write(e, data)
	s.must(err)
	s.must(s.post(queue.Outgoing{Queue: to, Body: body}))
}

// answer sends a report, dated by the provider's clock.
func (p *provider) answer(r api.Report) {
	send(p.sim, stack.Callbacks(), api.Event{Type: api.EventResourceStatus, Time: p.clock().Add(p.skew)}, r)
}

// see checks a request as it enters the queue, before any deduplication.
func (p *provider) see(body string) {
	if p.byBody[body] != nil {
		return
	}
	e := open[api.Request](p.sim, body)
	if e.Type != api.EventResourceApply && e.Type != api.EventResourceDelete && !e.Data.Release {
		return
	}
	r := e.Data
	op := &operation{
		id: e.ID, body: body, token: r.Token, deletes: e.Type != api.EventResourceApply, sequence: r.Sequence,
		spec: readSpec(r.Spec), sealed: e.Time.Sub(epoch), releases: r.Release, imports: r.Import != "",
		deadline: r.Deadline.Sub(epoch) - p.slack(), dropAfter: r.Deadline.Sub(epoch) - p.skew,
	}
	op.secret, _ = r.Spec["secret"].(string)
	if first := p.byID[op.id]; first != nil {
		p.violate(Identity, "request %s has two contents:\n%s\n%s", op.id, first.body, body)
	}
	p.byID[op.id], p.byBody[body] = op, op
	op.thing = p.thing(&thing{
		id: r.ResourceID, run: r.Run, name: r.Name, typ: r.Type, provider: p.document.Name, base: op.spec.base, key: op.spec.key,
	})
	p.checkHandedBack(op.thing, r)
	if !op.deletes {
		p.checkPoliced(op.thing, r.Spec)
		p.checkNotCordoned(op)
	}
	p.checkNotSuspended(op)
	p.arrived(op)
}

// take handles one delivery of a request.
func (p *provider) take(op *operation) {
	t := op.thing
	switch {
	case op.dropAfter <= p.now, t.current != nil && t.current.sequence > op.sequence:
		p.tracef("%s drops %s", p.document.Name, op.id)
	case t.current != op:
		if !p.happens(silent) {
			p.begin(op)
		}
	case op.rounds > 0:
		op.rounds--
		p.proceed(op)
	case op.report != nil:
		p.report(op, *op.report)
	}
}

func (p *provider) begin(op *operation) {
	op.thing.current = op
	if !op.deletes && !op.thing.exists && p.happens(twoEndings) {
		p.endTwice(op)
		return
	}
	if !op.deletes && !op.thing.exists && p.happens(failing) {
		p.report(op, api.Report{Status: api.Failed, Retryable: p.chance(.5), Exists: new(false)})
		return
	}
	changes := !op.deletes && op.thing.exists && op.thing.spec.version != op.spec.version
	if changes && p.happens(immutable) {
		p.leeway(op.thing).superseded, op.declined = true, true
		p.report(op, api.Report{Status: api.Failed, NeedsReplacement: true})
		return
	}
	if !op.deletes {
		p.make(op)
	}
	if p.happens(checkAfter) {
		op.rounds = 1 + p.IntN(2)
	}
	p.proceed(op)
}

// endTwice has one delivery of a request make nothing, and another make the thing later.
func (p *provider) endTwice(op *operation) {
	// Cairn may rightly have gone on by then, to delete its parents or to make another.
	p.leeway(op.thing).forgettable = true
	p.report(op, api.Report{Status: api.Failed, Retryable: p.chance(.5), Exists: new(false)})
	p.later(op, p.aWhile(), func(op *operation) {
		p.make(op)
		if p.chance(.5) {
			p.succeed(op)
			return
		}
		p.report(op, api.Report{Status: api.Failed, Retryable: p.chance(.5), Outputs: op.thing.outputs()})
	})
}

// proceed asks to be called again, or finishes in its own time.
func (p *provider) proceed(op *operation) {
	if op.rounds > 0 {
		p.report(op, api.Report{Status: api.Provisioning, CheckAfter: api.Duration(time.Second)})
		return
	}
	takes := p.upTo(20 * time.Millisecond)
	switch {
	case p.happens(silent):
		if p.chance(.5) {
			return
		}
		takes = max(op.dropAfter-p.now, 0) + p.upTo(2*sweepInterval)
	case p.happens(slow):
		takes = p.upTo(pick(p.dice, 300*time.Millisecond, 5*time.Second, visibility))
		if p.chance(.3) {
			p.report(op, api.Report{Status: api.Provisioning, Message: "working on it"})
		}
	}
	p.later(op, takes, p.finish)
}

// later goes on with an operation, unless another has taken its place by then.
func (p *provider) later(op *operation, d time.Duration, next func(*operation)) {
	p.after(d, func() {
		if op.thing.current == op {
			next(op)
		}
	})
}

// aWhile is short enough to race with what is under way, or long enough to come after it.
func (s *sim) aWhile() time.Duration {
	return s.upTo(pick(s.dice, 20*time.Millisecond, 150*time.Millisecond, 2*time.Second, 2*visibility))
}

func (p *provider) finish(op *operation) {
	if !p.happens(failing) {
		p.succeed(op)
		return
	}
	p.report(op, api.Report{Status: api.Failed, Message: "it broke", Retryable: p.chance(.5)})
	if p.happens(recanting) {
		p.later(op, p.aWhile(), p.succeed)
	}
}

func (p *provider) succeed(op *operation) {
	t := op.thing
	if op.deletes {
		p.destroy(t)
		p.report(op, api.Report{Status: api.Deleted})
		return
	}
	op.succeeded = true
	p.report(op, api.Report{Status: api.Running, Outputs: t.outputs(), State: p.stateOf(op)})
	switch {
	case !t.up:
		p.later(op, p.upTo(time.Second), func(op *operation) { t.up = true; p.succeed(op) })
	case p.happens(changing):
		p.later(op, p.aWhile(), func(op *operation) { p.alter(t); p.succeed(op) })
	case p.happens(vanishing):
		p.later(op, p.aWhile(), func(op *operation) { p.destroy(t); p.report(op, api.Report{Status: api.Deleted}) })
	case p.happens(drifting):
		p.later(op, p.aWhile(), func(*operation) { p.tamper(t) })
	}
}

func (p *provider) report(op *operation, r api.Report) {
	r.Token = op.token
	r = leak(r, op.secret)
	if r.Status != api.Provisioning {
		op.report, op.failed = &r, op.failed || r.Status == api.Failed
		op.answered = cmp.Or(op.answered, p.now)
		if r.Status == api.Running && op.thing.up && op.ready == 0 {
			op.ready = p.now
		}
		if p.happens(repeating) {
			p.after(p.aWhile(), func() { p.report(op, *op.report) })
		}
	}
	p.answer(r)
}
