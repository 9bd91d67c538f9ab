package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/control/work"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/metrics"
)

// updateHead brings the run's head in line with what the session has seen, if that
// calls for it. The head is read after the session's last write, and whoever
// changes the head reads all the resources after that, so one of the two always
// sees the other. Only writes that are routine can do without.
func (s *session) updateHead(ctx context.Context) error {
	if s.cache.headStale() && s.eventful.Load() {
		if err := s.read(ctx, nil); err != nil {
			return err
		}
	}
	if !s.job.reconcileAll {
		if done, err := s.assessFew(ctx); done || err != nil {
			return err
		}
	}
	needed, err := s.needsInventory(ctx)
	if err != nil || !needed {
		return err
	}
	if s.cache.headStale() {
		return s.assessRun(ctx, s.head.Name, nil)
	}
	return s.assessRun(ctx, s.head.Name, &store.View{Head: s.head, Catalog: s.catalog})
}

func (s *session) needsInventory(ctx context.Context) (bool, error) {
	h, f := &s.head, s.current()
	switch {
	case h.FollowUpPending:
		return true, nil
	case !h.Exists() || h.Fencing:
		return false, nil
	case s.job.reconcileAll, !h.Unrest.IsZero():
		return true, nil
	case slices.ContainsFunc(s.walk.order, func(key string) bool {
		return f.NeedsInventory(s.cache.resources[key], s.walk.propagated[key] != "")
	}):
		return true, nil
	case s.walk.settledAt == 0 || h.Phase.AtRest():
		return false, nil
	case s.settledTheEnd():
		return true, nil
	}
	// The stage's completion is a join of all its members. Only what has been seen
	// since this session's last change is proof that another is still to come.
	s.cache.readSince = s.walk.settledAt + 1
	if h.Stage != run.Converge {
		return s.allSettled(ctx, completion(f.Order.Keys))
	}
	settled, err := s.allSettled(ctx, completion(f.Target.Slots))
	if err != nil || !settled {
		return false, err
	}
	return s.visitedInstancesSettled(ctx)
}

// settledTheEnd reports whether the session has settled a resource that waits for all the
// others. The inventory then follows at once, as they are hardly worth asking first.
func (s *session) settledTheEnd() bool {
	t := s.base.Target
	if s.head.Stage != run.Converge || len(t.Slots) == 0 {
		return false
	}
	end := t.Slots[len(t.Slots)-1]
	return slices.Contains(s.cache.written, end) && s.head.Settled(s.cache.resources[end]) && t.HasOneEnd()
}

// assessRun assesses a run until a new inventory confirms its head, and follows up any
// change. known, if set, is a reading of the head and the catalog to start from.
func (e *Engine) assessRun(ctx context.Context, name string, known *store.View) error {
	return e.retry(ctx, func() error {
		v := known
		known = nil // a second try reads anew
		var recent *store.Catalog
		if v == nil {
			loaded, err := e.Store.Load(ctx, store.Want{Run: name, Catalog: true})
			if err != nil || loaded.Head.ID == "" {
				return err
			}
			v, recent = &loaded, loaded.Catalog
		}
		for range maxTries {
			inventory, err := e.inventory(ctx, *v)
			if err != nil {
				return err
			}
			changed, err := e.assess(ctx, inventory, v, recent)
			if err != nil {
				return err
			}
			if !changed {
				if err := e.followUp(ctx, inventory); err != nil {
					return err
				}
				return e.tidy(ctx, inventory)
			}
		}
		return errOutdated
	})
}

// inventory reads all that an assessment of the run needs. There is nothing to
// assess before the fence is complete, or after the run is deleted.
func (e *Engine) inventory(ctx context.Context, v store.View) (*run.Inventory, error) {
	f, err := e.RunContext(ctx, v)
	if err != nil {
		return nil, err
	}
	finished := !v.Head.Exists() && !v.Head.Awaited
	if v.Head.Fencing || finished {
		return f.Inventory(nil), nil
	}
	inventory, err := e.Store.Inventory(ctx, &f)
	if err != nil || !v.Head.Exists() {
		return inventory, err
	}
	inventory.Now = e.now() // or history could have the run's change before its cause
	if slices.ContainsFunc(inventory.Resources, v.Head.Outdated) {
		return nil, errOutdated
	}
	return inventory, e.Store.Fill(ctx, v.Head.ID, inventory.OutputBlobs()...)
}

// assess commits what the inventory says of the run into v, and reports whether that was a change.
// recent is the catalog if it was read for this assessment.
func (e *Engine) assess(ctx context.Context, inventory *run.Inventory, v *store.View, recent *store.Catalog) (bool, error) {
	if v.Head.Fencing || !v.Head.Exists() {
		return false, nil
	}
	if inventory.ExpiryIsGated() {
		if moved, err := e.rollouts.Expire(ctx, *v); err != nil || moved {
			return false, cmp.Or(err, errOutdated)
		}
	}
	good, err := e.Store.Target(ctx, v.Head.ID, v.Head.LastGood)
	if err != nil {
		return false, err
	}
	a := inventory.Assess(good)
	if !a.Changed {
		return false, nil
	}
	head := a.Head
	change := store.Change{RunID: head.ID, Head: &head}
	if a.Finished {
		change.Finish, err = e.NewFinish(ctx, &head, recent)
		if err != nil {
			return false, err
		}
	}
	if head.Phase == api.PhaseDeleted {
		change.Tombstone = &store.Tombstone{Run: head.Name, RunID: head.ID, Due: e.now().Add(e.Timing.CheckInterval())}
	}
	if err := e.Store.Commit(ctx, change); err != nil {
		return false, fmt.Errorf("write the run's head: %w", err)
	}
	e.logMove(ctx, &v.Head, &head)
	if head.Stall != "" {
		e.Metrics.Add(metrics.StalledRuns, 1)
	}
	v.Head = head
	return true, nil
}

func (e *Engine) logMove(ctx context.Context, from, to *run.Head) {
	if to.Phase != from.Phase {
		e.Log.InfoContext(ctx, "run moved", "run", to.Name, "generation", to.Latest.Generation, "phase", to.Phase, "reason", to.Reason)
	}
}

// followUp tells whoever waits of the head's last change, if that is still pending.
func (e *Engine) followUp(ctx context.Context, inventory *run.Inventory) error {
	h := inventory.Head
	if !h.FollowUpPending {
		return nil
	}
	out := e.Outbox()
	if h.Unstarted {
		out.Look(work.Look{Run: h.Name}, 0)
	}
	for _, id := range h.Finishes {
		work.Post(out, EventFinish, 0, Record{id})
	}
	var errs []error
	if h.Phase.AtRest() {
		errs = append(errs, e.notify(ctx, out, store.TopicRun(h.Name)))
	}
	if h.Resting() {
		errs = append(errs, e.answerAwaited(ctx, inventory))
	}
	if err := errors.Join(append(errs, out.Send(ctx))...); err != nil {
		return err
	}
	done := inventory.FollowedUp()
	if !h.Exists() {
		return e.Store.Bury(ctx, done)
	}
	return e.Store.Commit(ctx, store.Change{RunID: done.ID, Head: &done})
}

// answerAwaited answers the commands that have waited for the run to come to rest.
func (e *Engine) answerAwaited(ctx context.Context, inventory *run.Inventory) error {
	if !inventory.Head.Awaited {
		return nil
	}
	replies, err := e.Store.Replies(ctx, inventory.Head)
	if err != nil || len(replies) == 0 {
		return err
	}
	status, err := e.Store.Status(ctx, inventory)
	if err != nil {
		return err
	}
	return e.AnswerAll(ctx, replies, status, api.Accepted)
}

// notify has the watchers of a topic looked at.
func (e *Engine) notify(ctx context.Context, out *work.Outbox, topic string) error {
	watches, err := e.Store.Watches(ctx, topic)
	for _, w := range watches {
		look := work.Look{Run: w.Run}
		if w.Key != "" {
			look.Keys = []string{w.Key}
		}
		out.Look(look, 0)
	}
	return err
}
