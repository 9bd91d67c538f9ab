package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/work"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// EventPoll takes a check further. Its data is a Poll.
const EventPoll api.EventType = "cairn.work.check"

// Poll names a check and, if a provider's checkAfter asked for it, the one resource to ask about again.
type Poll struct {
	Check string `json:"check"`
	Again string `json:"again,omitempty"`
}

// askAtOnce bounds the requests that are held unpacked.
const askAtOnce = 32

// Poll sends the questions that have not left, asks again the drivers that
// answer only when called, and replies once nothing more is waited for. It comes
// back for as long as any of that is left.
func (h *Handler) Poll(ctx context.Context, p Poll) error {
	started := h.Env.Now()
	c, err := load(ctx, h.Table, p.Check)
	if err != nil || c.rev == "" {
		return err
	}
	elapsed := started.Sub(c.Started)
	if c.Waiting(elapsed) == 0 {
		return h.reply(ctx, c)
	}
	sent := c.Sent
	var due []*question
	for i, q := range c.questions {
		wanted := i >= sent || q.polled()
		if p.Again != "" {
			wanted = q.Name == p.Again
		}
		if wanted && q.Answer == nil {
			due = append(due, q)
		}
	}
	if p.Again != "" {
		return h.ask(ctx, c, due)
	}
	c.Sent = len(c.questions)
	for i := 0; i < len(due); i += askAtOnce {
		if i > 0 && h.Env.Now().Sub(started) > h.Timing.Budget() {
			c.Sent = max(sent, slices.Index(c.questions, due[i]))
			break
		}
		if err := h.ask(ctx, c, due[i:min(i+askAtOnce, len(due))]); err != nil {
			return err
		}
	}
	return h.scheduleNext(ctx, c, sent, elapsed)
}

// polled reports whether the question's driver answers only when it is called.
func (q *question) polled() bool { return !driver.TraitsOfType(q.Type).Reports }

// scheduleNext replies or sets the next poll, if there is need of either. sent is what the stored header says.
func (h *Handler) scheduleNext(ctx context.Context, c *Check, sent int, elapsed time.Duration) error {
	if c.Waiting(elapsed) == 0 {
		return h.reply(ctx, c)
	}
	polled := slices.ContainsFunc(c.questions, func(q *question) bool { return q.Answer == nil && q.polled() })
	if !polled && c.ReplyTo == "" && !c.Wakes && c.Sent == len(c.questions) {
		return nil
	}
	if c.Sent > sent {
		if err := h.Table.Commit(ctx, table.Put(h.item(key(c.id, skHeader), c.header), c.rev)); err != nil && !table.Lost(err) {
			return err
		}
	}
	return work.Post(h.Outbox(), EventPoll, max(time.Second, elapsed/10), Poll{Check: c.id}).Send(ctx)
}

func (h *Handler) reply(ctx context.Context, c *Check) error {
	if c.Wakes {
		return h.Outbox().Look(work.Look{Run: c.Run}, 0).Send(ctx)
	}
	if c.ReplyTo == "" {
		return nil
	}
	finished := api.CommandFinished{CommandID: c.CommandID, Receipt: api.Accepted, Message: "providers have been asked"}
	if c.Plan == nil {
		finished.Drift = new(c.Drift())
		return h.Reply(ctx, c.ReplyTo, finished)
	}
	draft, err := unpack[Draft](c.Plan)
	if err != nil {
		return err
	}
	draft.holders = h.holders(ctx, c)
	finished.Plan, finished.Basis = new(draft.Checked(c)), draft.Basis
	if finished.Basis != nil && len(finished.Plan.Refusals) == 0 {
		finished.Basis.Shown = *finished.Plan.Destruction()
	} else {
		finished.Basis = nil
	}
	return h.Reply(ctx, c.ReplyTo, finished)
}

// ask hands questions to their drivers, and takes the answers that come at once.
func (h *Handler) ask(ctx context.Context, c *Check, questions []*question) error {
	byDriver := map[api.Driver][]exchange{}
	var drivers []api.Driver
	for _, q := range questions {
		inquiry, err := unpack[run.Inquiry](q.Inquiry)
		if err != nil {
			return err
		}
		d := inquiry.Request.Provider.EffectiveDriver()
		if byDriver[d] == nil {
			drivers = append(drivers, d)
		}
		byDriver[d] = append(byDriver[d], exchange{question: q, inquiry: inquiry})
	}
	return errors.Join(h.Env.Try(len(drivers), func(i int) error { return h.askDriver(ctx, c, h.Drivers[drivers[i]], byDriver[drivers[i]]) })...)
}

func (h *Handler) askDriver(ctx context.Context, c *Check, d driver.Driver, exchanges []exchange) error {
	requests := lists.Map(exchanges, func(x exchange) driver.Request { return h.request(c, x) })
	now := run.At(h.Env.Now())
	var done []exchange
	var errs []error
	for i, result := range d.Dispatch(ctx, requests) {
		x := exchanges[i]
		x.reading = run.Reading{Answer: result.Answer, Dating: run.Dating{Sent: now}}
		switch {
		case errors.As(result.Err, new(*driver.RefusalError)):
			x.reading.Answer = driver.Answer{Status: driver.Failed, Retryable: true, Message: result.Err.Error()}
			done = append(done, x)
		case result.Err != nil:
			errs = append(errs, fmt.Errorf("ask about %s: %s", x.question.Name, run.Redact(result.Err.Error(), x.inquiry.Secrets)))
		case result.Status != driver.Pending:
			done = append(done, x)
		}
	}
	return errors.Join(cmp.Or(errs...), h.take(ctx, c.id, done))
}

// request returns a question as its driver gets it: the same, however often it is sent.
func (h *Handler) request(c *Check, x exchange) driver.Request {
	r, unique := x.inquiry.Request, digest(c.id+x.question.Name)
	verb := "read"
	if r.Verb == driver.Plan {
		verb = "plan"
	}
	r.ResourceID, r.Sequence = cmp.Or(r.ResourceID, "plan-"+unique), max(r.Sequence, 1)
	r.ID, r.Time, r.Deadline = verb+"-"+unique, c.Started, c.Started.Add(api.MaxCheck)
	if !x.question.polled() {
		r.Token = run.CheckTokenPrefix + strings.Join([]string{c.id, digest(x.question.Name), x.question.Nonce}, ".")
		r.Round = int(run.At(x.question.Heard)) // a repeat that was asked for gets past a FIFO queue's memory
	}
	return r
}
