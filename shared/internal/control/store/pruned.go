package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// The items of run/pruned.go.

// putAwayAtOnce is how many resources go in one transaction, at up to three writes each.
const putAwayAtOnce = table.MaxTransactionItems / 3

func markerKey(id, key string) table.Key { return RunKey(id, skMarker+key) }

// PutAway replaces the items of pruned resources by markers and segments of history.
// One that has been written since it was read stays, and so may others.
func (s *Store) PutAway(ctx context.Context, id string, pruned []*run.Resource) error {
	batches := slices.Collect(slices.Chunk(pruned, putAwayAtOnce))
	err := errors.Join(s.env.Try(len(batches), func(i int) error { return UnlessLost(s.putAway(ctx, id, batches[i])) })...)
	if err != nil {
		return fmt.Errorf("put away what was pruned: %w", err)
	}
	return nil
}

func (s *Store) putAway(ctx context.Context, id string, pruned []*run.Resource) error {
	// An older release makes an item without regard to its marker.
	markers, err := s.table.Get(ctx, lists.Map(pruned, func(r *run.Resource) table.Key { return markerKey(id, r.Key) })...)
	if err != nil {
		return err
	}
	var writes []table.Write
	for i, r := range pruned {
		writes = append(writes, table.Delete(RunKey(id, skResource+r.Key), r.Rev))
		if len(r.History) > 0 {
			writes = append(writes, s.putSegment(id, segment{r.Name, r.History}))
		}
		if !run.Parse(r.Key).Retired {
			marker := s.newItem(markers[i].Key, r.Marker())
			marker.Expires = r.Expires.Time()
			writes = append(writes, table.Put(marker, markers[i].Rev))
		}
	}
	return s.table.Commit(ctx, writes...)
}

// guards returns the conditions that the items which a change makes have no markers.
func (c Change) guards() []table.Write {
	var checks []table.Write
	for _, r := range c.Resources {
		if r.Rev == "" && r.Guarded {
			checks = append(checks, table.Check(markerKey(c.RunID, r.Key), ""))
		}
	}
	return checks
}

// bringBack turns the markers that guards have met into items again, for their writer to find.
func (s *Store) bringBack(ctx context.Context, guards []table.Write) error {
	markers, err := s.table.Get(ctx, lists.Map(guards, func(w table.Write) table.Key { return w.Item.Key })...)
	if err != nil {
		return fmt.Errorf("read what was pruned: %w", err)
	}
	for _, marker := range lists.Filter(markers, table.Item.Exists) {
		item := marker
		item.SK, item.Rev = skResource+marker.SK[len(skMarker):], s.env.ID()
		if err := UnlessLost(s.table.Commit(ctx, table.Put(item, ""), table.Delete(marker.Key, marker.Rev))); err != nil {
			return fmt.Errorf("bring back what was pruned: %w", err)
		}
	}
	return nil
}
