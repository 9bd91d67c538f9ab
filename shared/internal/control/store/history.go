package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// segment is history that has outgrown its item. It is immutable.
type segment struct {
	Resource string      `cbor:"1,keyasint,omitempty"`
	Events   []run.Event `cbor:"2,keyasint"`
}

// maxRecent is about how many bytes of history stay inside an item, where they
// cost no write of their own.
const maxRecent = 512

// spill empties a history that is too long, and returns the write of its segment.
func (s *Store) spill(id, resource string, history *[]run.Event) []table.Write {
	size := 0
	for _, e := range *history {
		size += 24 + len(e.From) + len(e.To) + len(e.Reason) + len(e.Message) + len(e.Cause) + len(e.Actor) + len(e.Sender)
		size += lists.Sum(e.Consumed, func(field string) int { return len(field) + 1 })
	}
	if size <= maxRecent {
		return nil
	}
	put := s.putSegment(id, segment{resource, *history})
	*history = nil
	return []table.Write{put}
}

// A segment lasts for historyLife, or until historyGenerations have come after its last
// entry's. The first release wrote its own under other keys, and those last as long as their run.
const (
	historyLife        = 90 * 24 * time.Hour
	historyGenerations = 100
	skSegment          = skHistory + "t"
)

func (s *Store) putSegment(id string, seg segment) table.Write {
	now := s.now()
	item := s.newItem(RunKey(id, skSegment+sortable(now)+s.env.ID()), seg)
	item.Expires = now.Add(historyLife).Time()
	return table.Put(item, "")
}

// TrimHistory deletes the segments of old generations, oldest first. It reports whether it
// stopped at the given time with more to do.
func (s *Store) TrimHistory(ctx context.Context, h *run.Head, until run.Time) (more bool, err error) {
	oldest := h.Latest.Generation - historyGenerations + 1
	if oldest <= 1 {
		return false, nil
	}
	kept := func(e run.Event) bool { return e.Generation >= oldest }
	for limit := 4; ; limit = min(4*limit, pageSize) {
		items, err := s.table.Query(ctx, table.Query{PK: pkRun + h.ID, Prefix: skSegment, Limit: limit})
		if err != nil {
			return false, fmt.Errorf("read old history: %w", err)
		}
		var deletes []table.Write
		for _, item := range items {
			seg, err := decode[segment](item)
			if err != nil {
				return false, err
			}
			if slices.ContainsFunc(seg.Events, kept) {
				break
			}
			deletes = append(deletes, table.Delete(item.Key, item.Rev))
		}
		if err := s.commitEach(ctx, deletes...); err != nil {
			return false, fmt.Errorf("delete old history: %w", err)
		}
		more = len(deletes) == limit
		if !more || until.Reached(s.now()) {
			return more, nil
		}
	}
}

// History returns every transition that is kept of a run and of its resources, oldest first.
func (s *Store) History(ctx context.Context, h *run.Head) ([]api.Transition, error) {
	// The items go first: what is spilled meanwhile is then seen twice, not missed.
	resources, err := s.Resources(ctx, h.ID)
	if err != nil {
		return nil, err
	}
	all := []api.Transition{}
	type identity struct {
		at               int64
		resource, to, by string
		reason           api.Reason
	}
	spilled := map[identity]bool{}
	identify := func(t api.Transition) identity {
		return identity{t.Time.UnixNano(), t.Resource, t.To, t.Cause, t.Reason}
	}
	segments, err := list(ctx, s, pkRun+h.ID, skHistory, decode[segment])
	if err != nil {
		return nil, err
	}
	for _, seg := range segments {
		for _, t := range run.Transitions(seg.Resource, seg.Events) {
			all, spilled[identify(t)] = append(all, t), true
		}
	}
	recent := run.Transitions("", h.History)
	for _, r := range resources {
		recent = append(recent, run.Transitions(r.Name, r.History)...)
	}
	all = append(all, slices.DeleteFunc(recent, func(t api.Transition) bool { return spilled[identify(t)] })...)
	slices.SortStableFunc(all, func(a, b api.Transition) int { return a.Time.Compare(b.Time) })
	return all, nil
}

// NoteOnce adds an entry to a run's history, unless one has been added under id. It
// expires by itself, as the run may have been expired already.
func (s *Store) NoteOnce(ctx context.Context, runID, id, resource string, e run.Event) error {
	item := s.newItem(RunKey(runID, skHistory+"note-"+id), segment{resource, []run.Event{e}})
	item.Expires = e.At.Add(run.Retention).Time()
	return s.commitEach(ctx, table.Put(item, ""))
}
