package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/sys/metrics"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// record stores the job's reports. Those that wait for a resource are notified
// whether its report changed it or not: unless it is newer than all before it, it may
// be the redelivery that has to finish what an earlier handler began.
func (s *session) record(ctx context.Context) error {
	var callbacks []callback
	var keys []string
	for _, t := range s.job.callbacks {
		if t.token.RunID != s.head.ID || !s.head.Exists() {
			if err := s.recordAfterDeletion(ctx, t); err != nil {
				return err
			}
			continue
		}
		callbacks, keys = append(callbacks, t), append(keys, t.token.Key)
	}
	slots, err := s.get(ctx, keys...)
	if err != nil {
		return err
	}
	for i, t := range callbacks {
		slot := *slots[i]
		if err := s.Store.Fill(ctx, s.head.ID, &slot.FailedApplies); err != nil {
			return err
		}
		if key := slot.KeyOf(t.token); key != keys[i] {
			// An earlier delivery may have retired the thing and died before replacing it.
			s.walk.enqueue(keys[i])
			keys[i] = key
		}
	}
	found, err := s.get(ctx, keys...)
	if err != nil {
		return err
	}
	byKey := groups(len(keys), func(i int) string { return keys[i] })
	results := make([]*run.Resource, len(byKey))
	effects := make([]effect, len(callbacks))
	errs := s.Env.Try(len(byKey), func(g int) error {
		positions := byKey[g]
		slices.SortStableFunc(positions, func(a, b int) int { return callbacks[a].when.Compare(callbacks[b].when) })
		r, err := s.filled(ctx, found[positions[0]])
		for _, i := range positions {
			if err == nil {
				r, effects[i], err = s.recordOne(ctx, r, callbacks[i])
			}
			if err == nil && effects[i] != late && !r.Matches(callbacks[i].token) {
				err = s.checkUnmoved(ctx, slots[i])
			}
		}
		results[g] = &r
		return err
	})
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if slices.Contains(effects, late) {
		if err := s.reopen(ctx); err != nil {
			return err
		}
	}
	// Even what was only read again counts as written: it was read after the head.
	changed := lists.Filter(results, func(r *run.Resource) bool { return r.Rev != s.cache.resources[r.Key].Rev })
	for g, r := range results {
		s.walk.reported = append(s.walk.reported, r.Key)
		s.walk.undisturbed[r.Key] = effects[byKey[g][len(byKey[g])-1]] == undisturbed
		s.walk.hasReport[r.Key] = slices.ContainsFunc(byKey[g], func(i int) bool { return effects[i] != repeat })
	}
	return s.cache.wrote(&s.head, changed...)
}

// checkUnmoved tells a report whose thing is nowhere from one whose thing was retired,
// or brought back, since slot was read to find it. It is safe in a write phase.
func (s *session) checkUnmoved(ctx context.Context, slot *run.Resource) error {
	latest, err := s.reread(ctx, slot.Key)
	if err == nil && latest.Rev != slot.Rev {
		return store.ErrMoved
	}
	return err
}

func (s *session) ignoreStale(ctx context.Context, t callback) {
	if t.report == nil {
		return // an applier's word only asks for a look, and a read may be overtaken at any time
	}
	s.ignore(ctx, "a report with a stale token", "run", t.token.Run, "resource", t.token.Key)
}

// effect is what a callback asks of the rest of its session.
type effect uint8

const (
	// news has those who wait for its resource notified.
	news effect = iota
	// undisturbed, repeat and late are as in run.StepResult.
	undisturbed
	repeat
	late
)

// recordOne returns r after one callback.
func (s *session) recordOne(ctx context.Context, r run.Resource, t callback) (run.Resource, effect, error) {
	// Until it is acknowledged the report's own message stands for the notification, which
	// saves marking that as pending. During a fence it is acknowledged before any is made.
	reportsUnacked := !s.head.Fencing
	if t.reading != nil {
		r, err := s.recordReading(ctx, r, t, reportsUnacked)
		return r, news, err
	}
	if t.report == nil && r.Op.Nonce == t.token.Nonce {
		r, err := s.observe(ctx, r, reportsUnacked)
		return r, news, err
	}
	var step run.StepResult
	var held, old bool
	r, err := s.update(ctx, r, reportsUnacked, func(r run.Resource) (run.StepResult, error) {
		held, old = r.MayExist, r.Op.Nonce != t.token.Nonce
		switch {
		case t.report == nil:
		case !old:
			step = s.current().Reported(r, *t.report, t.when)
		default:
			step = s.current().ReportedLate(r, t.token.Nonce, *t.report, t.when)
		}
		return step, nil
	})
	revived := step.Swapped != nil || r.MayExist != held
	if err == nil && old && !revived {
		s.ignoreStale(ctx, t)
	}
	switch {
	case step.Late:
		return r, late, err
	case step.Repeat:
		return r, repeat, err
	case step.Undisturbed:
		return r, undisturbed, err
	}
	return r, news, err
}

// maxObservations bounds the looks that one message spends on a thing that keeps
// changing. Each change brings a message of its own.
const maxObservations = 4

// observe records how a driver.Observer says that r's operation stands. It
// looks again after each write, which may have overwritten a later observation.
func (s *session) observe(ctx context.Context, r run.Resource, reportsUnacked bool) (run.Resource, error) {
	observer, ok := s.Drivers[r.Driver].(driver.Observer)
	nonce := r.Op.Nonce // a later operation may not have been dispatched yet
	for i, changed := 0, ok; changed && i < maxObservations; i++ {
		var err error
		r, err = s.update(ctx, r, reportsUnacked, func(r run.Resource) (run.StepResult, error) {
			changed = false
			if !r.Observable() || r.Op.Nonce != nonce {
				return run.StepResult{}, nil
			}
			answer, err := observer.Observe(ctx, s.current().Request(&r))
			if err != nil {
				return run.StepResult{}, fmt.Errorf("observe %s: %s", r.Name, r.Redact(err.Error()))
			}
			step := s.current().Observed(r, answer)
			changed = step.Changed
			return step, nil
		})
		if err != nil {
			return r, err
		}
	}
	return r, nil
}

// update commits what decide makes of r, and decides again if another writer
// came first. It returns r as it then is. It is safe in a write phase.
func (s *session) update(ctx context.Context, r run.Resource, reportsUnacked bool, decide func(run.Resource) (run.StepResult, error)) (run.Resource, error) {
	for tries := 1; ; tries++ {
		if s.head.Outdated(&r) {
			return r, errOutdated
		}
		step, err := decide(r)
		if err != nil || !step.Changed {
			return r, err
		}
		if reportsUnacked {
			step.Resource.NotifyPending = r.NotifyPending
		}
		err = s.commit(ctx, &r, &step)
		if err == nil {
			return step.Resource, nil
		}
		if !table.Lost(err) || tries == maxTries {
			return r, err
		}
		latest, err := s.reread(ctx, r.Key)
		if err != nil {
			return r, err
		}
		r = latest
	}
}

// commit stores a decision about the resource that was found as before. It is safe in a write phase.
func (s *session) commit(ctx context.Context, before *run.Resource, step *run.StepResult) error {
	holders, err := s.holderWrites(ctx, before, step)
	if err != nil {
		return err
	}
	r := &step.Resource
	change := store.Change{RunID: s.head.ID, Resources: []*run.Resource{r}, Writes: holders}
	if step.Swapped != nil {
		change.Resources = append(change.Resources, step.Swapped)
	}
	if !s.current().Routine(before, step) {
		s.eventful.Store(true)
	}
	if err := s.Store.Commit(ctx, change); err != nil {
		return fmt.Errorf("write %s: %w", r.Name, err)
	}
	if r.State == before.State && r.Reason == before.Reason {
		return nil
	}
	switch {
	case r.Failure != 0:
		s.Metrics.Add(metrics.Failures, 1)
	case r.Reason != "" && r.State != api.Running && r.State != api.Deleted && r.State != api.Skipped:
		s.Metrics.Add(metrics.Waits, 1)
	}
	s.Log.DebugContext(ctx, "resource moved", "run", s.head.Name, "resource", r.Name, "resourceId", r.ID,
		"state", r.State, "reason", r.Reason)
	return nil
}

// writeUnlessChanged stores r, unless another writer has come first. It is safe in a write phase.
func (s *session) writeUnlessChanged(ctx context.Context, r *run.Resource) error {
	return store.UnlessLost(s.Store.Commit(ctx, store.Change{RunID: s.head.ID, Resources: []*run.Resource{r}}))
}
