package engine

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/control/work"
	"github.com/cairn/cairn/shared/internal/core/run"
)

// session does one job under one epoch of its run. It alternates between phases
// that read, which run on one goroutine, and phases that write, which run
// concurrently and leave the session alone until they are over.
type session struct {
	*Engine
	job     job
	started run.Time
	out     *work.Outbox

	head    run.Head
	catalog *store.Catalog
	base    run.Context

	cache     resourceCache
	walk      walk
	footprint footprint
	// searches has the leases that it holds, by join, and leftJoins who asked of each join that it left to another.
	searches  map[string]*store.Search
	leftJoins []string
	// eventful says that it has written something that is not run.Context.Routine.
	eventful atomic.Bool
}

func (e *Engine) newSession(j job) *session {
	return &session{Engine: e, job: j, started: e.now(), out: e.Outbox(), cache: newResourceCache(), walk: newWalk(), searches: map[string]*store.Search{}}
}

// current returns the context of a decision that is made now.
func (s *session) current() *run.Context {
	f := s.base
	f.Now = s.now()
	return &f
}

// do does the job.
func (s *session) do(ctx context.Context) error {
	if err := s.openAndRecord(ctx); err != nil {
		return err
	}
	if s.head.Rollout.Pending() && s.job.reconcileAll {
		if moved, err := s.rollouts.Advance(ctx, s.head.Name); err != nil || moved {
			return cmp.Or(err, errOutdated)
		}
	}
	if s.head.Exists() && s.head.Fencing && s.job.reconcileAll {
		if err := s.fence(ctx); err != nil {
			return err
		}
	}
	var walkErr error
	if s.head.Exists() && !s.head.Fencing {
		// One resource's error must not keep the others' changes from the run.
		walkErr = s.walkGraph(ctx)
		if errors.Is(walkErr, errOutdated) {
			return walkErr
		}
	}
	if err := errors.Join(walkErr, s.updateHead(ctx)); err != nil {
		return err
	}
	if err := s.askLater(ctx); err != nil {
		return err
	}
	if err := s.clearNotified(ctx); err != nil {
		return err
	}
	if s.head.Stall != "" && (s.job.reconcileAll || s.job.deliveries > 1) {
		return s.stall(ctx, s.head.Name, "")
	}
	return nil
}

// open reads the head and the catalog and, in the same request, the resources that the job is likely to visit.
func (s *session) open(ctx context.Context) error {
	v, err := s.loadUnless(ctx, s.job.opened, s.opening(&s.job))
	if err != nil {
		return err
	}
	if err := s.setHead(ctx, v); err != nil || v.Head.ID != s.job.incarnation() {
		return err
	}
	return s.cache.put(&s.head, v.Resources...)
}

// setHead makes a head that was just read or written the session's own.
func (s *session) setHead(ctx context.Context, v store.View) error {
	if v.Catalog != nil {
		s.catalog = v.Catalog
	}
	s.head = v.Head
	s.cache.readHead()
	base, err := s.RunContext(ctx, store.View{Head: v.Head, Catalog: s.catalog})
	if err != nil {
		return err
	}
	s.base = base
	if s.head.Exists() {
		s.heads.Put(s.head.ID, &run.Head{Latest: run.StoredTarget{Body: run.Blob{Key: s.head.Target().Body.Key}},
			Stage: s.head.Stage, Order: s.head.Order}, 1024)
	}
	return nil
}
