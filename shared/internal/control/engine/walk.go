package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/control/work"
	"github.com/cairn/cairn/shared/internal/core/run"
)

const (
	// waveWidth is how many resources are visited at once. A wider fan-out
	// spills to the work queue.
	waveWidth = 32
	// maxVisits is how many one session makes before it passes the rest on.
	maxVisits = 16 * waveWidth
)

// walk is a session's progress through the graph.
//
// A change propagates from a resource to those that wait for it. A resource has one
// if a report about it is at hand, or if it is marked NotifyPending. The mark is
// cleared last of all, so a redelivery finds its way along the same path.
type walk struct {
	todo   []string
	queued map[string]bool
	// reported lists the resources that reports were about, and hasReport holds those for which any was not a mere repeat.
	reported  []string
	hasReport map[string]bool
	// undisturbed holds those of them that need no second reading: see run.Premise.
	undisturbed map[string]bool
	// changedElements has, for each forEach, the instances whose changes it has yet to forward.
	changedElements map[string][]string
	// passing holds each forEach that is visited only for that.
	passing map[string]bool
	// propagated has the revision at which each resource's change was last propagated.
	propagated map[string]string
	// visited holds every resource that was looked at for its own sake, in order.
	visited map[string]bool
	order   []string
	visits  int
	// settledAt is the last phase in which a settled resource's change was propagated.
	settledAt int
	// deferred lists the resources that others have claimed, until deferUntil at most.
	deferred   []string
	deferUntil run.Time
}

func (w *walk) enqueue(keys ...string) {
	for _, key := range keys {
		delete(w.passing, key)
		if !w.queued[key] {
			w.queued[key], w.todo = true, append(w.todo, key)
		}
	}
}

// pinned reports whether the visit to key rests on what only this session
// knows, so that it cannot be passed on.
func (w *walk) pinned(key string) bool { return w.hasReport[key] || len(w.changedElements[key]) > 0 }

func newWalk() walk {
	return walk{
		queued: map[string]bool{}, hasReport: map[string]bool{}, changedElements: map[string][]string{}, passing: map[string]bool{},
		propagated: map[string]string{}, visited: map[string]bool{}, undisturbed: map[string]bool{},
	}
}

// take removes from the queue up to n of the keys that want accepts.
func (w *walk) take(n int, want func(key string) bool) []string {
	var taken []string
	w.todo = slices.DeleteFunc(w.todo, func(key string) bool {
		if len(taken) == n || !want(key) {
			return false
		}
		taken = append(taken, key)
		delete(w.queued, key)
		return true
	})
	return taken
}

// walkGraph visits resources, wave after wave, until no change is left to propagate. A resource
// that fails does not stop the others.
func (s *session) walkGraph(ctx context.Context) error {
	var errs []error
	if err := s.startWalk(ctx); err != nil {
		if errors.Is(err, errOutdated) {
			return err
		}
		errs = append(errs, err)
	}
	for len(s.walk.todo) > 0 {
		wave := s.walk.take(waveWidth, s.walk.pinned)
		withinBudget := s.walk.visits < maxVisits && !s.overBudget() && !s.footprint.full()
		continues := withinBudget || s.walk.visits == 0
		if continues {
			wave = append(wave, s.walk.take(waveWidth, func(string) bool { return true })...)
		} else if s.walk.visits > 2*maxVisits {
			return errors.Join(append(errs, errors.New("its resources keep changing under this handler"))...)
		}
		// What has been passed on once would only come back, in a batch like this one.
		stays := func(key string) bool { return s.walk.pinned(key) || (continues && s.job.names(key)) }
		s.passOn(s.walk.take(len(s.walk.todo), func(key string) bool { return !stays(key) }), 0)
		errs = append(errs, s.out.Send(ctx))
		s.cache.invalidate()
		err := s.wave(ctx, wave, false)
		if errors.Is(err, errOutdated) {
			return err
		}
		errs = append(errs, err)
	}
	// A message that fails comes back by itself. If it sent another as well, they
	// would multiply for as long as a provider's queue is down.
	if cmp.Or(errs...) == nil {
		s.passOn(lists.Union(s.walk.deferred), s.walk.deferUntil.Sub(s.now()))
	}
	return errors.Join(append(errs, s.out.Send(ctx))...)
}

// passOn leaves resources to other handlers, a wave's worth to each.
func (s *session) passOn(keys []string, delay time.Duration) {
	for chunk := range slices.Chunk(keys, waveWidth) {
		s.out.Look(work.Look{Run: s.head.Name, Keys: chunk}, delay)
	}
}

// startWalk queues the job's first visits, and at once makes those that were read ahead.
func (s *session) startWalk(ctx context.Context) error {
	for _, key := range s.walk.reported {
		if err := s.propagate(ctx, s.cache.resources[key]); err != nil {
			return err
		}
	}
	for _, key := range s.walk.reported {
		// What it reads may have changed while it was busy.
		hasParents := s.head.Stage == run.Converge && len(awaited(&s.base, key)) > 0
		if (hasParents && s.walk.hasReport[key]) || !s.head.Settled(s.cache.resources[key]) {
			s.walk.enqueue(key)
		}
	}
	s.walk.enqueue(s.job.visits...)
	if err := s.askAgain(ctx); err != nil {
		return err
	}
	first := s.takeAhead()
	if s.job.reconcileAll {
		inventory, err := s.Store.Inventory(ctx, s.current())
		if err != nil {
			return err
		}
		if inventory.OrderOutdated() {
			// A visit might delete what a late report has shown to be needed. The assessment begins a new epoch, which visits all.
			s.walk.todo = nil
			return nil
		}
		s.walk.enqueue(inventory.Actionable()...)
	}
	return s.wave(ctx, first, true)
}

// propagate queues those that wait for r, if it has a change that they have yet to see.
func (s *session) propagate(ctx context.Context, r *run.Resource) error {
	if !s.walk.visited[r.Key] {
		s.walk.visited[r.Key], s.walk.order = true, append(s.walk.order, r.Key)
	}
	if s.walk.passing[r.Key] && s.head.OwesInstances(r) {
		return nil // its expansion is still going out, and every instance that it reaches comes by here
	}
	changed := (r.NotifyPending || s.walk.hasReport[r.Key]) && s.walk.propagated[r.Key] != r.Rev
	f := s.current()
	// A timer that may have been early for its visit is set again, even if its time has come since. Any other is already running.
	wake := f.Wake(r)
	early := s.started < wake && wake <= s.job.timers[r.Key]
	if wake != 0 && (changed || early) && wake.Sub(f.Now) <= run.MaxDelay {
		s.out.Look(work.Look{Run: s.head.Name, Keys: []string{r.Key}, Timer: wake.Time()}, wake.Sub(f.Now))
	}
	if !changed {
		return nil
	}
	s.walk.propagated[r.Key] = r.Rev
	if err := s.notifyInstances(ctx, r); err != nil || !s.head.Settled(r) {
		return err
	}
	s.walk.settledAt = s.cache.phase
	if a := s.base.Target.Address(r.Key); a.Instance && s.head.Stage == run.Converge && s.base.Target.Declares(r.Key) != nil {
		// Others see an instance through its forEach, which does not change with it.
		s.instanceChanged(a)
		return nil
	}
	s.walk.enqueue(followers(f, r.Key)...)
	return nil
}

// clearNotified clears the marks of the resources whose changes have been propagated.
func (s *session) clearNotified(ctx context.Context) error {
	var notified []run.Resource
	for _, key := range s.walk.order {
		if r := s.cache.resources[key]; r.NotifyPending && s.walk.propagated[key] == r.Rev {
			notified = append(notified, *r)
		}
	}
	return cmp.Or(s.Env.Try(len(notified), func(i int) error {
		notified[i].NotifyPending = false
		// One that has been written since may have changed again, and its writer sees to that.
		return s.writeUnlessChanged(ctx, &notified[i])
	})...)
}

// awaited returns the keys of what the resource at key waits for in this stage.
// An instance waits for what it reads; its forEach has waited for the rest.
func awaited(f *run.Context, key string) []string {
	if f.Head.Stage != run.Converge {
		return f.Order.Dependents(key)
	}
	n := f.Target.Declares(key)
	switch {
	case n == nil:
		return nil
	case f.Target.Address(key).Instance:
		return f.Target.SlotsOf(n.Reads)
	}
	return f.Target.SlotsOf(n.Parents)
}

// followers returns the keys of what waits for the resource at key in this stage.
func followers(f *run.Context, key string) []string {
	if f.Head.Stage != run.Converge {
		return f.Order.Followers(key)
	}
	if n := f.Target.Declares(key); n != nil && !f.Target.Address(key).Instance {
		return f.Target.SlotsOf(n.Children)
	}
	return nil
}
