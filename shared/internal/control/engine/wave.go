package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/lang/policy"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// visit is one resource's part in a wave.
type visit struct {
	// found is the resource as it was read, and r as it is now.
	found *run.Resource
	r     run.Resource
	deps  run.Deps
	step  run.StepResult
	// suspect has the parents to confirm before a drastic step: see torn.go.
	suspect []*run.Resource
	// again says that the decision must be made anew from a fresh reading.
	again bool
	// begun says that a decision has been made. A visit without one is passed on.
	begun bool
	err   error
}

// wave decides about several resources, commits the decisions and dispatches
// what they claimed. ahead says that they were read before the session's last
// write: see ahead.go.
func (s *session) wave(ctx context.Context, keys []string, ahead bool) error {
	if len(keys) == 0 {
		return nil
	}
	s.walk.visits += len(keys)
	visits, err := s.loadWave(ctx, keys)
	if err != nil {
		return err
	}
	s.nameBatch(visits)
	s.Env.Each(len(visits), func(i int) {
		v := visits[i]
		v.err = s.decide(ctx, v)
		if table.Lost(v.err) || errors.Is(v.err, store.ErrMoved) {
			v.again, v.err, v.step = true, nil, run.StepResult{}
		}
	})
	visits = slices.DeleteFunc(visits, func(v *visit) bool { return !v.begun })
	begun := lists.Map(visits, func(v *visit) string { return v.found.Key })
	s.passOn(lists.Filter(keys, func(key string) bool { return !slices.Contains(begun, key) }), 0)
	s.rememberClaims(visits)
	s.dispatch(ctx, visits)

	var changed []*run.Resource
	var errs []error
	for _, v := range visits {
		errs = append(errs, v.err)
		if v.r.Rev != v.found.Rev {
			changed = append(changed, &v.r)
		}
	}
	if err := s.cache.wrote(&s.head, changed...); err != nil {
		return err
	}
	errs = append(errs, s.watchCatalog(ctx, visits))
	for _, v := range visits {
		errs = append(errs, s.follow(ctx, v, ahead))
	}
	return worstError(errs)
}

// worstError returns errOutdated if that is among errs, and otherwise the first.
func worstError(errs []error) error {
	if slices.ContainsFunc(errs, func(err error) bool { return errors.Is(err, errOutdated) }) {
		return errOutdated
	}
	return cmp.Or(errs...)
}

// follow queues what comes of a visit.
func (s *session) follow(ctx context.Context, v *visit, ahead bool) error {
	r, f := s.cache.resources[v.r.Key], s.current()
	wrote := v.r.Rev != v.found.Rev
	// After any outcome the inputs are read again, since a handler that changed
	// them meanwhile may have found nothing to do here. One that met a claim for an
	// outside policy comes back by itself, so that takes another visit only if it has emptied the slot.
	reread := wrote && (v.deps.Opinions == nil || s.untouched(r)) && !f.Busy(r) && (s.head.Stage == run.Converge || !s.head.Settled(r))
	unconfirmed := ahead && !wrote && !s.walk.undisturbed[r.Key]
	if v.err == nil && (v.again || reread || unconfirmed) {
		s.walk.enqueue(r.Key)
	}
	if v.step.Action == run.Defer {
		s.walk.deferred, s.walk.deferUntil = append(s.walk.deferred, r.Key), max(s.walk.deferUntil, v.step.Until)
	}
	if !v.again && v.err == nil {
		s.forward(r)
	}
	return s.propagate(ctx, r)
}

// decide makes and commits the decision about one resource. It runs in a write phase.
func (s *session) decide(ctx context.Context, v *visit) error {
	for {
		if !s.next(v) {
			return nil
		}
		if v.step.Action == run.ReadRun {
			source, err := s.source(ctx, v.r.Key, v.step.Run, v.step.Watching)
			if err != nil {
				return err
			}
			v.deps.Source = &source
			continue
		}
		if err := s.commitVisit(ctx, v); err != nil {
			v.step = run.StepResult{}
			return err
		}
		var err error
		switch v.step.Action {
		case run.AskPolicies:
			err = s.askPolicies(ctx, v)
			if err == nil {
				continue
			}
		case run.Observe:
			v.r, err = s.observe(ctx, v.r, false)
		case run.None, run.Dispatch, run.Resync, run.Defer, run.ReadRun:
		}
		return err
	}
}

// commitVisit stores a visit's decision, after what must come before that.
func (s *session) commitVisit(ctx context.Context, v *visit) error {
	if s.head.Unreserved(&v.r, v.step) {
		if err := s.reserve(ctx, v.step.Resource.Provider); err != nil {
			return err
		}
	}
	if !v.step.Changed {
		return nil
	}
	if v.step.Drastic {
		if err := s.confirm(ctx, v.suspect); err != nil {
			return err
		}
	}
	if err := s.commit(ctx, &v.r, &v.step); err != nil {
		return err
	}
	v.r = v.step.Resource
	return nil
}

// askPolicies gathers the opinions of the outside policies, or releases the claim.
func (s *session) askPolicies(ctx context.Context, v *visit) error {
	q := v.step.Question
	v.deps.Opinions = make([]policy.Opinion, len(q.Verdict.Outside))
	for i, p := range q.Verdict.Outside {
		var cause error
		v.deps.Opinions[i], cause = s.Outside.Ask(ctx, p, q.Facts, q.Verdict)
		if cause == nil {
			continue
		}
		release := s.current().PoliciesUnanswered(v.r, cause)
		if err := s.commit(ctx, &v.r, &release); err != nil {
			s.lostRelease(ctx, &v.r, err)
		} else {
			v.r = release.Resource
		}
		return fmt.Errorf("%s: %w", v.r.Name, cause)
	}
	return nil
}

// watchCatalog has the run woken by a change to the catalog if a visit waits for
// one, and visits again if one has come since the catalog was read.
func (s *session) watchCatalog(ctx context.Context, visits []*visit) error {
	waiting := lists.Filter(visits, func(v *visit) bool { return v.step.WatchCatalog })
	if len(waiting) == 0 {
		return nil
	}
	if err := s.Store.Watch(ctx, store.Watch{Topic: store.TopicCatalog, Run: s.head.Name, RunID: s.head.ID}); err != nil {
		return err
	}
	catalog, err := s.Store.Catalog(ctx)
	if err != nil || catalog.Rev == s.catalog.Rev {
		return err
	}
	s.catalog, s.base.Catalog = catalog, catalog.Catalog
	for _, v := range waiting {
		v.again = true
	}
	return nil
}
