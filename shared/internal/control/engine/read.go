package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/driver"
)

// RecordReadings stores what reads of one run have found, by the tokens of the
// applies that they are about, and does all that follows.
func (e *Engine) RecordReadings(ctx context.Context, readings map[run.Token]run.Reading) error {
	if len(readings) == 0 {
		return nil
	}
	var j job
	for _, token := range slices.SortedFunc(maps.Keys(readings), func(a, b run.Token) int { return cmp.Compare(a.Key, b.Key) }) {
		reading := readings[token]
		j.add(job{run: token.Run, callbacks: []callback{{token: token, reading: &reading, when: reading.Dating}}})
	}
	return e.do(ctx, j)
}

// recordReading stores the answer to a read, unless a later operation has overtaken it.
func (s *session) recordReading(ctx context.Context, r run.Resource, t callback, reportsUnacked bool) (run.Resource, error) {
	return s.update(ctx, r, reportsUnacked, func(r run.Resource) (run.StepResult, error) {
		if r.Op.Nonce != t.token.Nonce {
			return run.StepResult{}, nil
		}
		return s.current().ReadAnswered(r, *t.reading), nil
	})
}

// finishResync notes on the resource that its periodic read could not be sent.
// That fails no message: the thing is as well as it was, and is looked at again.
func (s *session) finishResync(ctx context.Context, v *visit, result driver.Result) (err error) {
	if result.Err == nil {
		return nil
	}
	cause := v.r.Redact(result.Err.Error())
	s.Log.WarnContext(ctx, "could not send a read", "run", s.head.Name, "resource", v.r.Name, "cause", cause)
	failure := run.Reading{Answer: driver.Answer{Status: driver.Failed, Message: cause}, Dating: run.Dating{Sent: s.current().Now}}
	v.r, err = s.recordReading(ctx, v.r, callback{token: run.Token{Nonce: v.r.Op.Nonce}, reading: &failure}, false)
	return err
}
