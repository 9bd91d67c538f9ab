package engine

import (
	"context"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
)

// A read is no snapshot. A parent that was read together with a resource, or before it, may be older
// than what another handler has already made of that resource, and the resource's own revision does not
// show that. An update from such a parent is made again at its outcome. A drastic step cannot be
// taken back, so it waits until the parent has been read once more.

// suspectParents returns the parents of a visit that may be older than its resource.
func (s *session) suspectParents(v *visit) []*run.Resource {
	r := v.found
	if s.head.Stage != run.Converge || !v.deps.AllSettled || s.untouched(r) {
		return nil
	}
	parents := slices.Concat(v.deps.Awaited, v.deps.Inputs.Resources())
	if a := s.base.Target.Address(r.Key); a.Instance {
		parents = append(parents, s.cache.resources[a.Slot])
	}
	return lists.Filter(parents, func(p *run.Resource) bool { return s.cache.seenAt[p.Key] <= s.cache.seenAt[r.Key] })
}

// confirm returns store.ErrMoved unless the resources are still as they were read. It is safe in a write phase.
func (s *session) confirm(ctx context.Context, resources []*run.Resource) error {
	for read := range slices.Chunk(resources, readAtOnce) {
		keys := lists.Map(read, func(r *run.Resource) string { return r.Key })
		latest, err := s.Store.Load(ctx, store.Want{RunID: s.head.ID, Keys: keys})
		if err != nil {
			return err
		}
		if run.Premise(latest.Resources) != run.Premise(read) {
			return store.ErrMoved
		}
	}
	return nil
}
