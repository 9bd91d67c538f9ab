package engine

import (
	"context"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
)

// The I/O for run/unrest.go.

// assessFew brings the head in line with the session by reading only a few resources, and
// reports whether that could be done. Like any change, each is checked by a second reading.
func (s *session) assessFew(ctx context.Context) (done bool, err error) {
	seen := lists.Map(s.walk.order, func(key string) *run.Resource { return s.cache.resources[key] })
	keys, enough := s.current().Few(seen, func(r *run.Resource) bool { return s.walk.propagated[r.Key] != "" })
	if !enough || len(keys) == 0 {
		return enough, nil
	}
	for range maxTries {
		v, err := s.Store.Load(ctx, store.Want{RunID: s.head.ID, Keys: keys})
		if err != nil {
			return false, err
		}
		few := s.current().Inventory(v.Resources)
		a, enough := few.AssessFew()
		if !enough {
			return false, nil
		}
		if !a.Changed {
			return true, s.followUp(ctx, few)
		}
		if err := s.Store.Commit(ctx, store.Change{RunID: s.head.ID, Head: &a.Head}); err != nil {
			return false, err
		}
		s.logMove(ctx, &s.head, &a.Head)
		s.head, s.base.Head = a.Head, &a.Head
	}
	return false, nil
}
