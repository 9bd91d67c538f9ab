package trigger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/control/work"
	"github.com/cairn/cairn/shared/internal/core/run"
)

// Finished hands a finish record to each trigger that it matches and that is
// not seeing to it. The record stays, and the sweeper brings it back, until
// every one of them is done.
func (h *Handler) Finished(ctx context.Context, id string) error {
	if err := h.retry(ctx, func() error { return h.fanOut(ctx, id) }); err != nil {
		return fmt.Errorf("hand finish %s to its triggers: %w", id, err)
	}
	return nil
}

func (h *Handler) fanOut(ctx context.Context, id string) error {
	finish, found, err := h.Store.Finish(ctx, id)
	if err != nil || !found {
		return err
	}
	// The triggers are chosen once, so that an edit does not make one fire for an old finish.
	first := finish.Triggers == nil
	if first {
		catalog, err := h.Store.Catalog(ctx)
		if err != nil {
			return err
		}
		finish.Triggers = matchingTriggers(catalog.Catalog, finish)
	}
	firings := firingsOf(finish)
	receipts, err := h.reader.receipts(ctx, firings...)
	if err != nil {
		return err
	}
	if allDone(receipts) {
		return h.Store.RemoveFinish(ctx, finish)
	}
	now := h.now()
	if first || finish.Due.Reached(now) {
		// The longer a receiver is down, the less often this second line looks.
		finish.Due = now.Add(max(h.Timing.CheckInterval(), min(now.Sub(finish.Time)/4, time.Hour)))
		if err := h.Store.KeepFinish(ctx, finish); err != nil {
			return err
		}
	}
	var overdue []Firing
	for i, r := range receipts {
		if !r.Done && (r.Tries == 0 || r.NotBefore.Add(h.Timing.CheckInterval()).Reached(now)) {
			overdue = append(overdue, firings[i])
		}
	}
	return work.Post(h.Outbox(), EventFire, 0, overdue...).Send(ctx)
}

// removeIfDone removes a finish record if all its firings are done. Each of them writes
// its receipt and then calls this, so the last always sees the rest.
func (h *Handler) removeIfDone(ctx context.Context, finish store.Finish) error {
	receipts, err := h.reader.receipts(ctx, firingsOf(finish)...)
	if err != nil || !allDone(receipts) {
		return err
	}
	return h.Store.RemoveFinish(ctx, finish)
}

func allDone(receipts []receipt) bool {
	return !slices.ContainsFunc(receipts, func(r receipt) bool { return !r.Done })
}

func firingsOf(finish store.Finish) []Firing {
	return lists.Map(finish.Triggers, func(name string) Firing { return Firing{Trigger: name, Finish: finish.ID} })
}

// matchingTriggers names the triggers that a finish matches.
func matchingTriggers(catalog *run.Catalog, finish store.Finish) []string {
	var names []string
	for _, e := range catalog.Of(api.KindTrigger) {
		if enabled(e, finish.Time) && selects(e.Document.Trigger.On.Run, finish.Run) {
			names = append(names, e.Name)
		}
	}
	return names
}

func selects(s *api.RunSelector, status api.RunStatus) bool {
	if !s.Picks(status.Name, status.Labels) {
		return false
	}
	byDefault := len(s.Phases) == 0 && status.Phase == api.PhaseReady
	return byDefault || slices.Contains(s.Phases, status.Phase)
}
