package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/rollout"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/metrics"
)

// job is what one or more messages ask of one run.
type job struct {
	run string
	// callbacks are reports to record.
	callbacks []callback
	// answers are participants' answers about a rollout.
	answers []rollout.Answer
	// visits are resources to look at.
	visits []string
	// joins are as in work.Look.
	joins []string
	// timers has each visit that a message named, with the time that it was set to, if any.
	timers map[string]run.Time
	// reconcileAll completes the fence, if there is one, and visits all that can move.
	reconcileAll bool
	// deliveries is the most that any of the messages has had.
	deliveries int
	// created is the id of the run that a command has just made, whose roots are the visits.
	created string
	// opened, if set, is the answer to its first request.
	opened *store.View
}

// incarnation returns the one whose resources the job's first request reads, if any.
func (j *job) incarnation() string {
	if len(j.callbacks) > 0 {
		return j.callbacks[0].token.RunID
	}
	return j.created
}

// names reports whether a message named the resource at key.
func (j *job) names(key string) bool {
	_, ok := j.timers[key]
	return ok
}

// callback is a provider's report or, without one, an applier's word that a status has changed.
type callback struct {
	token  run.Token
	report *api.Report
	// reading is set, in place of report, for the answer to a read.
	reading *run.Reading
	when    run.Dating
}

func (j *job) add(other job) {
	j.run, j.answers = other.run, append(j.answers, other.answers...)
	j.callbacks, j.visits = append(j.callbacks, other.callbacks...), append(j.visits, other.visits...)
	j.joins = append(j.joins, other.joins...)
	j.timers = lists.OrEmpty(j.timers)
	for key, at := range other.timers {
		j.timers[key] = max(j.timers[key], at)
	}
	j.reconcileAll, j.deliveries = j.reconcileAll || other.reconcileAll, max(j.deliveries, other.deliveries)
}

// Callbacks handles providers' reports and appliers' messages. It returns an error
// or nil for each.
func (e *Engine) Callbacks(ctx context.Context, deliveries []Delivery) []error {
	return e.handle(ctx, deliveries, func(d Delivery) (job, error) {
		t := callback{when: run.Dating{Sent: d.time(), Dated: d.futureDate()}}
		var token string
		switch d.Type {
		case api.EventResourceStatus:
			report, err := message.Report(d.Event)
			if err != nil {
				return job{}, unreadable(err)
			}
			if asked, ok := rollout.ParseToken(report.Token); ok {
				return job{run: asked.Run, answers: []rollout.Answer{{Token: asked, Sent: t.when.Sent.Time(), Report: &report}}}, nil
			}
			if strings.HasPrefix(report.Token, run.CheckTokenPrefix) {
				return job{}, e.OnCheckReport(ctx, report, t.when)
			}
			token = strings.TrimPrefix(report.Token, run.ReadTokenPrefix)
			if token == report.Token {
				t.report = &report
			} else {
				t.reading = new(run.ReadingOf(report, t.when))
			}
		default:
			changed, err := message.Data[api.Changed](d.Event)
			if err != nil {
				return job{}, unreadable(err)
			}
			token = changed.Token
		}
		var known bool
		t.token, known = run.ParseToken(token)
		if !known {
			e.ignore(ctx, "a report with an unknown token", "messageId", d.ID)
			return job{}, nil
		}
		return job{run: t.token.Run, callbacks: []callback{t}}, nil
	})
}

// handle does the jobs of a batch, those for one run together. If that fails
// each is done again by itself, so that none uses up another's deliveries.
func (e *Engine) handle(ctx context.Context, deliveries []Delivery, read func(Delivery) (job, error)) []error {
	jobs, errs := make([]job, len(deliveries)), make([]error, len(deliveries))
	for i, d := range deliveries {
		jobs[i], errs[i] = read(d)
		jobs[i].deliveries = d.Count
	}
	runs := groups(len(jobs), func(i int) string { return jobs[i].run })
	together := lists.Map(runs, func(positions []int) *job {
		if len(positions) == 1 {
			return &jobs[positions[0]]
		}
		all := &job{}
		for _, i := range positions {
			all.add(jobs[i])
		}
		return all
	})
	e.openTogether(ctx, together)
	e.Env.Each(len(runs), func(g int) {
		if len(runs[g]) > 1 && e.perform(ctx, *together[g]) == nil {
			return
		}
		for _, i := range runs[g] {
			errs[i] = e.do(ctx, jobs[i])
		}
	})
	return errs
}

// stalledAfter is the delivery from which a failing message shows on its run.
const stalledAfter = 3

// do performs one message's job, and says on the run if it keeps failing.
func (e *Engine) do(ctx context.Context, j job) error {
	err := e.perform(ctx, j)
	if err == nil {
		return nil
	}
	if j.deliveries >= stalledAfter {
		e.Metrics.Add(metrics.StalledRuns, 1)
		err = errors.Join(err, e.stall(ctx, j.run, err.Error()))
	}
	return &RunError{Run: j.run, Err: err}
}

// RunError is a failure to do a message's work on a run.
type RunError struct {
	Run string
	Err error
}

func (e *RunError) Error() string { return "run " + e.Run + ": " + e.Err.Error() }
func (e *RunError) Unwrap() error { return e.Err }

func (e *Engine) perform(ctx context.Context, j job) error {
	if len(j.answers) > 0 {
		look, err := e.rollouts.Receive(ctx, j.run, j.answers)
		j.reconcileAll = j.reconcileAll || look
		done := !j.reconcileAll && len(j.callbacks) == 0
		if err != nil || done {
			return err
		}
	}
	return e.retry(ctx, func() error {
		s := e.newSession(j)
		err := errors.Join(s.do(ctx), s.endSearches(ctx))
		// The epoch that it starts over in has yet to see what it has written.
		j.visits = slices.Concat(j.visits, s.cache.written)
		j.created, j.opened = "", nil
		return err
	})
}

// stall stores why a run is stalled or, given nothing, that it no longer is.
func (e *Engine) stall(ctx context.Context, name, why string) error {
	return e.retry(ctx, func() error {
		h, err := e.Store.Head(ctx, name)
		if err != nil || !h.Exists() || (h.Stall == "") == (why == "") {
			return err
		}
		h = h.Stalled(why)
		return e.Store.Commit(ctx, store.Change{RunID: h.ID, Head: &h})
	})
}
