package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/control/work"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/ambient"
	"github.com/cairn/cairn/shared/internal/sys/queue"
	"github.com/cairn/cairn/shared/internal/sys/retry"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// causeRollout stands in history for what a rollout does unasked.
const causeRollout = "rollout"

// Coordinator loads, decides, commits and sends for rollouts. It is safe for concurrent use.
type Coordinator struct {
	*work.Base
	Ledger *Ledger
	Asker  Asker
}

// errHeadChanged has a call start over after a change of its own.
var errHeadChanged = fmt.Errorf("the run's head was %w", store.ErrMoved)

// Retry calls try until lost says that its error is not that of losing to another
// writer. Past its bounds it gives up as Contended, and is safe to repeat.
func Retry(ctx context.Context, env ambient.Env, lost func(error) bool, try func() error) error {
	policy := retry.Policy{While: lost, Tries: 16, Within: 15 * time.Second, Pause: func(try int, jitter byte) time.Duration {
		return min(10*time.Millisecond<<(try-1), 2*time.Second) * time.Duration(jitter) / 255
	}}
	attempts := 0
	err := policy.Do(ctx, env, func() error { attempts++; return try() })
	if lost(err) {
		return refuse(api.ReasonContended, "other writers came first in each of %d attempts", attempts)
	}
	return err
}

func (co *Coordinator) retry(ctx context.Context, try func() error) error {
	return Retry(ctx, co.Env, func(err error) bool { return table.Lost(err) || errors.Is(err, store.ErrMoved) }, try)
}

// session is one reading of a run's rollout. It is good for one change to the head.
type session struct {
	*Coordinator
	*State
	catalog *store.Catalog
}

func (co *Coordinator) newSession(ctx context.Context, v store.View, depth Depth) (*session, error) {
	f, err := co.RunContext(ctx, v)
	if err != nil {
		return nil, err
	}
	state, err := co.Ledger.Read(ctx, &f, depth)
	return &session{Coordinator: co, State: state, catalog: v.Catalog}, err
}

// reread reads the rollout again, under the same head.
func (s *session) reread(ctx context.Context, depth Depth) (err error) {
	s.State, err = s.Ledger.Read(ctx, s.Context, depth)
	return err
}

// Advance takes a run's rollout as far as it can go, and reports whether it changed the head.
// The engine does this before every fence, so no teardown gets past a rollout.
func (co *Coordinator) Advance(ctx context.Context, name string) (moved bool, err error) {
	err = co.retry(ctx, func() error {
		for {
			v, err := co.Store.Load(ctx, store.Want{Run: name, Catalog: true})
			if err != nil || !v.Head.Rollout.Pending() {
				return err
			}
			s, err := co.newSession(ctx, v, Brief)
			if err != nil {
				return err
			}
			changed, err := s.advance(ctx)
			if err != nil || !changed {
				return err
			}
			moved = true
		}
	})
	return moved, err
}

// advance does the next thing that the rollout calls for, and reports whether there was one.
func (s *session) advance(ctx context.Context) (bool, error) {
	r := &s.Head.Rollout
	if r.CleanupPending {
		return true, s.cleanUp(ctx)
	}
	if s.Head.Suspended() {
		return false, nil
	}
	inviting, cutting := r.Phase == api.RolloutPlanned, !r.Manual && len(s.Awaited()) == 0 && r.Approval.Cleared()
	if inviting || cutting {
		if err := s.reread(ctx, Thorough); err != nil {
			return false, err
		}
	}
	if why := s.Obstacle(); why.Reason != "" {
		return true, s.abort(ctx, why)
	}
	if r.Approval.Asking && !inviting {
		if ruled, err := s.hearProviders(ctx); err != nil || ruled {
			return ruled, err
		}
	}
	if cutting {
		if stands, err := s.confirm(ctx); err != nil || !stands {
			return true, err
		}
		step, err := s.cut(ctx, run.Command{Type: api.EventRolloutCut, SendOrder: run.SendOrder{ID: r.ID}})
		if err != nil {
			return false, err
		}
		return true, s.commit(ctx, step, store.Change{})
	}
	if inviting {
		err := s.invite(ctx)
		if errors.Is(err, queue.ErrRefused) {
			return true, s.abort(ctx, undeliverable(err))
		}
		if err != nil {
			return false, err
		}
	}
	head, changed := s.Wait()
	if !changed {
		return false, nil
	}
	return true, s.commit(ctx, Step{Head: head}, store.Change{})
}

// cut needs a thorough reading that shows no obstacle, and that has been confirmed.
func (s *session) cut(ctx context.Context, c run.Command) (Step, error) {
	if awaited := s.Awaited(); len(awaited) > 0 {
		return Step{}, refuse(api.ReasonConflict, "there is no certificate yet from %s", names(awaited))
	}
	target, err := s.Store.Target(ctx, s.Head.ID, s.Head.Rollout.Target)
	if err != nil {
		return Step{}, err
	}
	if s.Head.Rollout.Held() {
		return s.release(ctx, c, target)
	}
	return s.Commit(c, s.Cut(c, &target.Run), s.catalog), nil
}

func (s *session) abort(ctx context.Context, why run.Cause) error {
	return s.commit(ctx, s.Abort(why, causeRollout), store.Change{})
}

// commit stores a step, with the rest of a command's change if it is one's.
func (s *session) commit(ctx context.Context, step Step, change store.Change) error {
	before := s.Head.Rollout
	if change.Head == nil {
		change.RunID, change.Head = step.Head.ID, &step.Head
	}
	h := change.Head
	r := &h.Rollout
	if step.Resource != nil {
		change.Resources = []*run.Resource{step.Resource}
	}
	if r.Waits() && !before.Waits() {
		var err error
		change.Finish, err = s.announceWait(ctx, h)
		if err != nil {
			return err
		}
	}
	if before.Phase.Open() && r.Phase == api.RolloutAborted && r.ShowAbort {
		finish, err := s.NewFinish(ctx, h, nil)
		if err != nil {
			return err
		}
		change.Finish = finish
		if finish != nil {
			finish.Depth, finish.Run.Phase = r.Depth, r.Outcome()
			r.ShowAborted(&finish.Run)
		}
	}
	change.Writes = s.Ledger.Writes(step)
	if err := s.Store.Commit(ctx, change); err != nil {
		return fmt.Errorf("write rollout %s: %w", r.ID, err)
	}
	if r.ID != before.ID || r.Phase != before.Phase {
		s.Log.InfoContext(ctx, "rollout moved", "run", h.Name, "rollout", r.ID, "generation", r.Target.Generation,
			"phase", r.Phase, "reason", r.Cause.Reason)
	}
	return nil
}

// cleanUp lets go of those who waited for a rollout that has ended.
func (s *session) cleanUp(ctx context.Context) error {
	head := *s.Head
	// A pin that damage hides here goes when its applier's successor asks.
	appliers := lists.Filter(s.Descriptor.Roster, func(seat api.Seat) bool { return byApplier(seat.Driver) })
	err := cmp.Or(s.Env.Try(len(appliers), func(i int) error {
		return s.Ledger.Applier(appliers[i].Provider).Dismiss(ctx, head.Rollout.ID)
	})...)
	if err == nil && head.Awaited && head.Rollout.Phase == api.RolloutAborted {
		err = s.answerAborted(ctx)
	}
	if err != nil {
		return err
	}
	head.Rollout.CleanupPending, head.FollowUpPending = false, true
	return s.commit(ctx, Step{Head: head}, store.Change{})
}

// answerAborted tells the senders of the candidate that it changed nothing. The
// run may well be READY, so the answer's receipt is what has to say so.
func (s *session) answerAborted(ctx context.Context) error {
	r := &s.Head.Rollout
	replies, err := s.Store.Replies(ctx, s.Head)
	if err != nil {
		return err
	}
	inventory, err := s.Store.Inventory(ctx, s.Context)
	if err != nil {
		return err
	}
	status, err := s.Store.Status(ctx, inventory)
	if err != nil {
		return err
	}
	r.ShowAborted(&status)
	replies = slices.DeleteFunc(replies, func(reply store.Reply) bool { return reply.Rollout != r.ID })
	for i := range replies {
		replies[i].Message = status.Message
	}
	return s.AnswerAll(ctx, replies, status, api.Rejected)
}
