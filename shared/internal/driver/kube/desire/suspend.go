package desire

import (
	"context"
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// suspendedItem lists the runs whose objects the applier leaves as they are. One write
// therefore stops all of a run's desires, deletes included. There is no item while it is empty.
type suspendedItem struct {
	RunIDs []string `json:"runIds"`
}

func (s *Store) suspendedKey() table.Key { return table.Key{PK: s.partition(desires), SK: "suspended"} }

// SetSuspended stores whether a run is suspended, on condition of guard.
func (s *Store) SetSuspended(ctx context.Context, runID string, suspended bool, guard table.Write) error {
	key := s.suspendedKey()
	items, err := s.table.Get(ctx, key)
	if err != nil {
		return fmt.Errorf("read the suspended runs: %w", err)
	}
	var stored suspendedItem
	if err := decode(items[0], &stored); err != nil || slices.Contains(stored.RunIDs, runID) == suspended {
		return err
	}
	stored.RunIDs = slices.DeleteFunc(stored.RunIDs, func(id string) bool { return id == runID })
	if suspended {
		stored.RunIDs = append(stored.RunIDs, runID)
	}
	write := table.Put(s.item(key, stored), items[0].Rev)
	if len(stored.RunIDs) == 0 {
		write = table.Delete(key, items[0].Rev)
	}
	if err := s.table.Commit(ctx, write, guard); err != nil {
		return fmt.Errorf("write the suspended runs: %w", err)
	}
	return nil
}

// LoadToAct is Load for an applier: it also sets Slot.Suspended, in the same request.
func (s *Store) LoadToAct(ctx context.Context, ids ...ID) ([]Slot, error) {
	slots, items, err := s.load(ctx, ids, s.suspendedKey())
	if err != nil {
		return nil, err
	}
	var stored suspendedItem
	if err := decode(items[0], &stored); err != nil {
		return nil, err
	}
	for i, slot := range slots {
		slots[i].Suspended = slices.ContainsFunc(slot.actsFor(), func(o Owner) bool { return slices.Contains(stored.RunIDs, o.RunID) })
	}
	return slots, nil
}

// actsFor returns those on whose behalf the applier would next write to the target.
func (s Slot) actsFor() []Owner {
	switch {
	case s.Deleting():
		return s.Delete.Owners
	case s.Apply != nil:
		return []Owner{s.Apply.Active().Owner}
	}
	return nil
}

// SlotsOf returns the slots that a run waits on.
func (s *Store) SlotsOf(ctx context.Context, runID string) ([]ID, error) {
	entries, err := s.Page(ctx, "", 0)
	waiting := lists.Filter(entries, func(e Entry) bool { return e.RunID == runID })
	return lists.Map(waiting, func(e Entry) ID { return e.ID }), err
}
