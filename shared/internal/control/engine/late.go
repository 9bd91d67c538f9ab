package engine

import (
	"context"
	"errors"

	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
)

// The I/O for run/late.go.

// reopen has the whole run looked at after a late report, which may have left
// something to delete where nobody is going to look.
func (s *session) reopen(ctx context.Context) error {
	s.job.reconcileAll = true
	if !s.head.Deleting {
		return nil
	}
	// DELETED is final. A handler that is about to write it, from an inventory
	// without what was just recorded, must lose.
	head := s.head
	if err := s.Store.Commit(ctx, store.Change{RunID: head.ID, Head: &head}); err != nil {
		return err
	}
	s.head, s.base.Head = head, &head
	return nil
}

// recordAfterDeletion takes a report on a run that is gone. No delete can follow, so
// what it says may exist goes into the history that the run's name leads to.
func (s *session) recordAfterDeletion(ctx context.Context, t callback) error {
	if t.report == nil {
		return nil
	}
	r, err := s.loadDeleted(ctx, t.token, t.token.Key)
	if err != nil {
		return err
	}
	if key := r.KeyOf(t.token); key != r.Key {
		r, err = s.loadDeleted(ctx, t.token, key)
		if err != nil {
			return err
		}
	}
	id, event := r.LeftBehind(t.token, *t.report, t.when, s.now())
	if id == "" || s.head.ID == "" {
		s.ignoreStale(ctx, t)
		return nil
	}
	s.Log.WarnContext(ctx, "a report after its run's deletion says that a resource may exist", "run", t.token.Run, "resource", r.Name, "resourceId", id)
	return s.Store.NoteOnce(ctx, s.head.ID, id, r.Name, event)
}

// loadDeleted reads an item of a deleted run, whose parts expire one by one.
func (s *session) loadDeleted(ctx context.Context, t run.Token, key string) (*run.Resource, error) {
	v, err := s.Store.Load(ctx, store.Want{RunID: t.RunID, Keys: []string{key}})
	if err != nil {
		return nil, err
	}
	r := v.Resources[0]
	err = s.Store.Fill(ctx, t.RunID, &r.FailedApplies)
	if errors.Is(err, store.ErrMoved) {
		return &run.Resource{Key: key}, nil
	}
	return r, err
}
