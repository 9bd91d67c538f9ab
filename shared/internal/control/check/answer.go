package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/work"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/sys/metrics"
	"github.com/cairn/cairn/shared/internal/sys/retry"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// exchange is an open question, and what has been said to it.
type exchange struct {
	question         *question
	inquiry          run.Inquiry
	reading          run.Reading
	needsReplacement bool
}

// maxToken is more than the longest token of a question.
const maxToken = 100

// Report takes a provider's report whose token starts with run.CheckTokenPrefix.
// The first answer to a question stands.
func (h *Handler) Report(ctx context.Context, report api.Report, when run.Dating) error {
	id, rest, _ := strings.Cut(strings.TrimPrefix(report.Token, run.CheckTokenPrefix), ".")
	resource, nonce, _ := strings.Cut(rest, ".")
	_, err := retry.AtOnce(ctx, 5, table.Lost, func() (done struct{}, err error) {
		q := &question{}
		if len(report.Token) <= maxToken {
			q, err = h.question(ctx, key(id, skQuestion+resource))
		}
		switch {
		case err != nil:
			return done, err
		case q.rev == "" || q.Nonce != nonce:
			h.Metrics.Add(metrics.StaleTokens, 1)
			h.Log.InfoContext(ctx, "ignored an answer to a question that is not open")
			return done, nil
		case q.Answer != nil:
			return done, nil
		case report.Status == api.Provisioning:
			return done, h.note(ctx, id, q, report)
		}
		x := exchange{question: q, reading: run.ReadingOf(report, when), needsReplacement: report.NeedsReplacement}
		x.inquiry, err = unpack[run.Inquiry](q.Inquiry)
		if err != nil {
			return done, err
		}
		if err := h.recordReadings(ctx, []exchange{x}); err != nil {
			return done, err
		}
		return done, h.keep(ctx, id, x)
	})
	return err
}

func (h *Handler) question(ctx context.Context, k table.Key) (*question, error) {
	items, err := h.Table.Get(ctx, k)
	if err != nil {
		return nil, fmt.Errorf("read a question: %w", err)
	}
	q := &question{rev: items[0].Rev}
	return q, table.JSON.Decode(items[0], q)
}

// note keeps a provider that is at work from counting as silent.
func (h *Handler) note(ctx context.Context, id string, q *question, report api.Report) error {
	if err := h.put(ctx, id, q); err != nil || report.CheckAfter <= 0 {
		return err
	}
	return work.Post(h.Outbox(), EventPoll, report.CheckAfter.Or(0), Poll{Check: id, Again: q.Name}).Send(ctx)
}

func (h *Handler) put(ctx context.Context, id string, q *question) error {
	q.Heard = h.Env.Now().UTC()
	return h.Table.Commit(ctx, table.Put(h.item(questionKey(id, q.Name), q), q.rev))
}

// recordReadings tells the run what reads have found. That goes before keep, so that
// an apply by whoever sees the answer finds it there, and repairs it.
func (h *Handler) recordReadings(ctx context.Context, exchanges []exchange) error {
	readings := map[run.Token]run.Reading{}
	for _, x := range exchanges {
		if token, ok := run.ParseToken(x.inquiry.Request.Token); ok && x.inquiry.Request.Verb == driver.Read {
			readings[token] = x.reading
		}
	}
	return h.Engine.RecordReadings(ctx, readings)
}

// keep stores an answer.
func (h *Handler) keep(ctx context.Context, id string, x exchange) error {
	x.question.Answer, x.question.Inquiry = x.answer(), nil
	return h.put(ctx, id, x.question)
}

// take stores the answers that drivers gave when they were called. Two polls may call at once, and the first answer stands.
func (h *Handler) take(ctx context.Context, id string, exchanges []exchange) error {
	if err := h.recordReadings(ctx, exchanges); err != nil {
		return err
	}
	errs := h.Env.Try(len(exchanges), func(i int) error { return h.keep(ctx, id, exchanges[i]) })
	return errors.Join(slices.DeleteFunc(errs, table.Lost)...)
}

// maxChangeBytes bounds the changes of one answer, so that it fits in an item.
const maxChangeBytes = 48 << 10

func (x exchange) answer() *answer {
	r := x.reading
	secrets := append(run.Concealed(r.Outputs, x.inquiry.Hidden.Union(r.Sensitive)), x.inquiry.Secrets...)
	a := &answer{Verdict: answered, NeedsReplacement: x.needsReplacement}
	switch r.Status {
	case driver.Deleted:
		a.Verdict = gone
	case driver.Failed:
		a.Verdict, a.Message = refused, run.Redact(cmp.Or(r.Message, "its provider reported a failure"), secrets)
		if r.Retryable {
			a.Verdict = undecided
		}
	case driver.Running, driver.Pending:
	}
	size := 0
	for i, c := range destructionFirst(r.Changes) {
		c = api.ProviderChange{Action: knownAction(c.Action), Path: run.Redact(c.Path, secrets), Message: run.Redact(c.Message, secrets)}
		size += sizeOf(c)
		if size > maxChangeBytes {
			a.Changes = append(a.Changes, api.ProviderChange{Action: api.ChangeUpdate, Message: fmt.Sprintf("and %d more", len(r.Changes)-i)})
			break
		}
		a.Changes = append(a.Changes, c)
	}
	return a
}

func sizeOf(c api.ProviderChange) int { return len(c.Path) + len(c.Message) + 10 }

// destructionFirst orders changes that may be too many to keep, so that no delete or replacement is left out for an update.
func destructionFirst(changes []api.ProviderChange) []api.ProviderChange {
	if lists.Sum(changes, sizeOf) <= maxChangeBytes/2 {
		return changes
	}
	return lists.Prefer(changes, func(c api.ProviderChange) bool { return knownAction(c.Action).Destroys() })
}

// knownAction takes a word that the protocol lacks for an update.
func knownAction(action api.ChangeAction) api.ChangeAction {
	switch action := api.ChangeAction(strings.ToLower(string(action))); action {
	case api.ChangeCreate, api.ChangeReplace, api.ChangeDelete:
		return action
	default:
		return api.ChangeUpdate
	}
}
