package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/control/work"
	"github.com/cairn/cairn/shared/internal/core/run"
)

// When the last members of a wide join settle together, each of their handlers would read
// all the others. So a long search is made under a lease, and whoever meets the lease leaves
// the answer to its holder:
//
//   - A no may rest on a member whose handler has just left. The holder gives the lease up
//     and then reads that member again, so one of the two always sees the other.
//   - A yes leads to a write, after which the members' outputs are read anew. That holds only
//     for a join that has yet to open, so no other takes the lease.
//
// In case the holder dies, whoever leaves sends itself a message for when the lease ends.

// A search needs the lease once it has passed longSearch members of a join of wideSearch or more.
const (
	longSearch = 24
	wideSearch = 64
)

// takeSearch reports whether the session has, or has now taken, the lease on j's search.
func (s *session) takeSearch(ctx context.Context, j join) (bool, error) {
	if s.searches[j.name] != nil {
		return true, nil
	}
	lease, err := s.Store.TakeSearch(ctx, &s.head, j.name, s.now().Add(s.Timing.Lease()))
	switch {
	case err != nil:
		return false, err
	case lease == nil:
		s.leftJoins = append(s.leftJoins, j.asker)
		return false, nil
	}
	s.searches[j.name] = lease
	return true, nil
}

// confirmNo ends a search that has found some members unsettled, and asks again if it held the lease.
func (s *session) confirmNo(ctx context.Context, j join, found []*run.Resource) (bool, error) {
	if s.searches[j.name] == nil {
		return false, nil
	}
	if err := s.endSearch(ctx, j.name); err != nil {
		return false, err
	}
	for _, r := range found {
		if !s.head.Settled(r) {
			s.cache.forget(r.Key)
		}
	}
	return s.allSettled(ctx, j)
}

// endSearch gives up the lease on a join's search.
func (s *session) endSearch(ctx context.Context, name string) error {
	lease := s.searches[name]
	delete(s.searches, name)
	return s.Store.EndSearch(ctx, lease)
}

// endSearches gives up the leases of the searches that ended in a yes, once that has been acted on.
func (s *session) endSearches(ctx context.Context) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(s.searches)) {
		errs = append(errs, s.endSearch(ctx, name))
	}
	return errors.Join(errs...)
}

// askLater has the joins that the session has left to others asked again when their leases have ended.
func (s *session) askLater(ctx context.Context) error {
	if len(s.leftJoins) == 0 {
		return nil
	}
	return s.Outbox().Look(work.Look{Run: s.head.Name, Joins: lists.Union(s.leftJoins)}, s.Timing.Lease()).Send(ctx)
}

// askAgain queues those of the job's joins that have not opened since they were left.
func (s *session) askAgain(ctx context.Context) error {
	if slices.Contains(s.job.joins, theRun) {
		s.walk.settledAt = s.cache.phase
	}
	askers, err := s.get(ctx, lists.Filter(s.job.joins, func(asker string) bool { return asker != theRun })...)
	for _, r := range askers {
		if s.untouched(r) || (s.head.Expanded(r) && !s.head.Settled(r)) {
			s.walk.enqueue(r.Key)
		}
	}
	return err
}

// untouched reports whether this pass has yet to decide anything about r.
func (s *session) untouched(r *run.Resource) bool {
	return !s.head.Settled(r) && (r.Pass != s.head.Pass || r.Progress == run.Progress{Pass: r.Pass})
}
