package trigger

import (
	"context"
	"fmt"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// stored is where an item is, and the revision at which it was read.
type stored struct {
	key table.Key
	rev string
}

// receipt is how far one firing has come.
type receipt struct {
	stored
	// Done says that nothing more is to be done, whether or not it acted.
	Done bool `json:"done,omitempty"`
	// Tries counts the claims, of which the first was made at Began.
	Tries int      `json:"tries,omitempty"`
	Began run.Time `json:"began,omitempty"`
	// NotBefore is the end of a claim's lease, or of the wait after a failure.
	NotBefore run.Time `json:"notBefore,omitempty"`
	// Replaces names the run that this firing takes the place of.
	Replaces string `json:"replaces,omitempty"`
}

// state is what a trigger has done. It is an item of its own, so that no apply
// of the trigger touches it.
type state struct {
	stored
	// Tick is the latest one that was handed on, and Schedule the schedule that it was of.
	Tick     run.Time `json:"tick,omitempty"`
	Schedule string   `json:"line,omitempty"`
	// LastRun is when it last acted with success.
	LastRun run.Time `json:"lastRun,omitempty"`
	// Started holds its latest applies, oldest first.
	Started []started `json:"started,omitempty"`
	Latest  outcome   `json:"latest,omitzero"`
}

// started is an apply that a trigger has sent, or is about to.
type started struct {
	Run     string   `json:"run"`
	Command string   `json:"command"`
	At      run.Time `json:"at"`
}

// maxStarted keeps a state small.
const maxStarted = 10

// outcome is how one try at a firing went.
type outcome struct {
	At      run.Time   `json:"at"`
	Reason  api.Reason `json:"reason"`
	Message string     `json:"message"`
	// Generation is the trigger's at the time.
	Generation int64 `json:"generation"`
	// Command is the id of the command that it sent, if any.
	Command string `json:"command,omitempty"`

	// again asks for another try, no sooner than after.
	again bool
	after time.Duration
}

func final(reason api.Reason, format string, args ...any) outcome {
	return outcome{Reason: reason, Message: fmt.Sprintf("%.1000s", fmt.Sprintf(format, args...))}
}

func retryable(reason api.Reason, format string, args ...any) outcome {
	o := final(reason, format, args...)
	o.again = true
	return o
}

func (s *stored) place() *stored { return s }

// read returns one item for each key. One that is absent is zero but for its key.
func read[T any, P interface {
	*T
	place() *stored
}](ctx context.Context, t table.Table, keys []table.Key) ([]T, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	items, err := t.Get(ctx, keys...)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", keys[0].PK, err)
	}
	all := make([]T, len(items))
	for i, item := range items {
		*P(&all[i]).place() = stored{key: keys[i], rev: item.Rev}
		if err := table.JSON.Decode(item, &all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (r *Reader) receipts(ctx context.Context, firings ...Firing) ([]receipt, error) {
	keys := lists.Map(firings, func(f Firing) table.Key { return table.Key{PK: "firing#" + f.id(), SK: "-"} })
	return read[receipt](ctx, r.table, keys)
}

// states keys by the time of creation too, so that a trigger inherits nothing
// from a deleted one of its name.
func (r *Reader) states(ctx context.Context, entries ...run.Entry) ([]state, error) {
	keys := lists.Map(entries, func(e run.Entry) table.Key {
		return table.Key{PK: "trigger#" + e.Name, SK: fmt.Sprintf("%x", int64(e.Created))}
	})
	return read[state](ctx, r.table, keys)
}

// put returns the write that replaces an item, and moves the item on to that revision.
func put[P interface{ place() *stored }](h *Handler, v P, expires time.Time) table.Write {
	at := v.place()
	write := table.Put(table.JSON.Item(at.key, h.Env.ID(), v), at.rev)
	write.Item.Expires = expires
	at.rev = write.Item.Rev
	return write
}

// putReceipt has a receipt outlive any message that could name its firing.
func (h *Handler) putReceipt(r *receipt) table.Write {
	return put(h, r, h.Env.Now().Add(run.Retention))
}

// putState returns the writes that store a trigger's state, which lasts as long
// as the trigger. There are none if that has been deleted since e was read.
func (h *Handler) putState(ctx context.Context, e run.Entry, s *state) ([]table.Write, error) {
	if s.rev != "" {
		// A delete of the trigger removes the item, so this write would lose to it.
		return []table.Write{put(h, s, time.Time{})}, nil
	}
	catalog, err := h.Store.Catalog(ctx)
	if err != nil || catalog.Entry(e.Kind, e.Name).Created != e.Created {
		return nil, err
	}
	return []table.Write{put(h, s, time.Time{}), catalog.Check()}, nil
}

func (h *Handler) storeState(ctx context.Context, e run.Entry, s *state) error {
	writes, err := h.putState(ctx, e, s)
	if len(writes) == 0 {
		return err
	}
	return h.Table.Commit(ctx, writes...)
}

// Removal returns the writes that must go with a change of the catalog, so that
// a trigger's state is deleted with it.
func (r *Reader) Removal(ctx context.Context, before, after run.Entry) ([]table.Write, error) {
	if before.Kind != api.KindTrigger || before.Document == nil || after.Document != nil {
		return nil, nil
	}
	states, err := r.states(ctx, before)
	if err != nil {
		return nil, err
	}
	if s := states[0]; s.rev != "" {
		return []table.Write{table.Delete(s.key, s.rev)}, nil
	}
	return []table.Write{table.Check(states[0].key, "")}, nil
}
