package desire

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// ErrOutdated says that a slot changed after it was loaded. Load it again and start over.
var ErrOutdated = errors.New("the desires changed during the pass")

// Session is an applier's side of the store for one term.
//
// An applier calls Survey once and then, for each slot that it returned or that
// a wake names: Store.Load, act on the cluster, Publish. It works on one slot
// serially, and starts over after any error. It acts on a delete if
// Slot.Deleting, and only otherwise on an apply.
//
// Calls of Publish should not overlap: each checks the term, and DynamoDB lets
// only one transaction at a time do that. Anything else may be concurrent.
type Session struct {
	store     *Store
	candidate Candidate
	term      int64
	termRev   string
	tookOver  bool

	mu      sync.Mutex
	beatRev string
	expires time.Time
	serial  int64
	// inherited is the last holder's heartbeat.FirstUnsent, until Survey has made it good.
	inherited *Stamp
	// unsent holds the slots whose status may have been written without news of it being sent.
	unsent map[ID]Stamp
}

// firstUnsent returns what heartbeat.FirstUnsent is now. The caller holds mu.
func (s *Session) firstUnsent() Stamp {
	if s.inherited != nil {
		return *s.inherited
	}
	first := Stamp{Term: s.term, Serial: s.serial + 1}
	for _, stamp := range s.unsent {
		if stamp.before(first) {
			first = stamp
		}
	}
	return first
}

// Survey returns every slot's ID, and sends the news that earlier holders may have died owing.
func (s *Session) Survey(ctx context.Context) ([]ID, error) {
	s.mu.Lock()
	from := s.firstUnsent()
	s.mu.Unlock()
	var ids []ID
	err := s.store.each(ctx, func(slots []Slot) error {
		for _, slot := range slots {
			ids = append(ids, slot.ID)
		}
		told := func(slot Slot) bool { return slot.revs.status == "" || slot.Status.Stamp.before(from) }
		return errors.Join(s.announce(ctx, slices.DeleteFunc(slots, told))...)
	})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inherited = nil
	return ids, nil
}

// Publish stores reports on different slots and sends news of what changed. It
// returns one error or nil for each: ErrFenced, ErrOutdated, or one worth
// another try. An unchanged status is not written, but every pass should end
// here, because news that an earlier one failed to send is sent now.
func (s *Session) Publish(ctx context.Context, reports ...Report) []error {
	errs := make([]error, len(reports))
	var pending []update
	for i, r := range reports {
		writes, err := s.statusWrites(r)
		errs[i] = err
		if writes != nil {
			pending = append(pending, update{report: i, writes: writes})
		}
	}
	for len(pending) > 0 {
		n := fitting(pending)
		s.commit(ctx, pending[:n], errs)
		pending = pending[n:]
	}
	s.sendUnsent(ctx, reports, errs)
	return errs
}

// update is one report's part of a transaction.
type update struct {
	report int
	writes []table.Write
}

func (s *Session) statusWrites(r Report) ([]table.Write, error) {
	slot := r.Slot
	if slot.Read == nil {
		return nil, nil
	}
	next := r.status()
	mirror, mirrorErr := r.mirror(&next, s.store.env.ID)
	prior, priorErr := r.prior(&next, s.store.env.ID)
	if err := errors.Join(mirrorErr, priorErr); err != nil {
		return nil, fmt.Errorf("encode the mirror of %s: %w", slot.Read.Target, err)
	}
	if reflect.DeepEqual(next, slot.Status) {
		return nil, nil
	}
	next.Stamp = s.noteUnsent(slot.ID)
	keys := s.store.slotKeys(slot.ID)
	return slices.Concat(
		[]table.Write{table.Check(keys[2], slot.revs.read), table.Put(s.store.item(keys[3], next), slot.revs.status)},
		next.Mirror.Object.replaces(slot.Status.Mirror.Object, keys[3].PK, mirror),
		next.Prior.Object.replaces(slot.Status.Prior.Object, keys[3].PK, prior),
	), nil
}

// noteUnsent notes that news is due before the write, which may land even if it returns an error.
func (s *Session) noteUnsent(id ID) Stamp {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serial++
	stamp := Stamp{Term: s.term, Serial: s.serial}
	if _, already := s.unsent[id]; !already {
		s.unsent[id] = stamp
	}
	return stamp
}

// fitting returns how many updates go into one transaction, beside the check of the term.
func fitting(updates []update) int {
	// The other half is for keys, and for the chunks that are removed.
	const maxBytes = table.MaxTransactionBytes / 2
	items, size := 1, 0
	for n, u := range updates {
		items += len(u.writes)
		size += lists.Sum(u.writes, func(w table.Write) int { return len(w.Item.Data) })
		if n > 0 && (items > table.MaxTransactionItems || size > maxBytes) {
			return n
		}
	}
	return len(updates)
}

// commit writes the updates in one transaction, and again without those that lost.
func (s *Session) commit(ctx context.Context, updates []update, errs []error) {
	for len(updates) > 0 {
		writes := []table.Write{table.Check(s.store.termKey(), s.termRev)}
		reportAt := []int{-1}
		for _, u := range updates {
			writes = append(writes, u.writes...)
			reportAt = append(reportAt, slices.Repeat([]int{u.report}, len(u.writes))...)
		}
		err := s.store.table.Commit(ctx, writes...)
		var lost *table.ConditionError
		switch {
		case err == nil:
			return
		case !errors.As(err, &lost) || len(lost.Failed) == 0:
			err = fmt.Errorf("write statuses: %w", err)
		case slices.Contains(lost.Failed, 0):
			err = ErrFenced
		default:
			for _, position := range lost.Failed {
				errs[reportAt[position]] = ErrOutdated
			}
			updates = slices.DeleteFunc(slices.Clone(updates), func(u update) bool { return errs[u.report] != nil })
			continue
		}
		for _, u := range updates {
			errs[u.report] = err
		}
		return
	}
}

// sendUnsent sends the news that is owed for the reports that did not fail.
func (s *Session) sendUnsent(ctx context.Context, reports []Report, errs []error) {
	var slots []Slot
	var at []int
	s.mu.Lock()
	for i, r := range reports {
		if _, unsent := s.unsent[r.Slot.ID]; unsent && errs[i] == nil {
			slots, at = append(slots, r.Slot), append(at, i)
		}
	}
	s.mu.Unlock()
	sent := s.announce(ctx, slots)
	s.mu.Lock()
	defer s.mu.Unlock()
	for n, err := range sent {
		errs[at[n]] = err
		if err == nil {
			delete(s.unsent, slots[n].ID)
		}
	}
}

// announce tells the owners of each slot to look again, and returns one error or nil for each slot.
func (s *Session) announce(ctx context.Context, slots []Slot) []error {
	errs := make([]error, len(slots))
	var out []queue.Outgoing
	var slotAt []int
	for i, slot := range slots {
		for _, o := range slot.Owners() {
			body, err := message.Write(s.store.event(s.candidate.Stack, api.EventResourceChanged), api.Changed{Token: o.Token})
			if err != nil {
				errs[i] = err
				continue
			}
			out, slotAt = append(out, queue.Outgoing{Queue: s.candidate.Stack.Callbacks(), Body: body}), append(slotAt, i)
		}
	}
	if len(out) == 0 {
		return errs
	}
	for n, err := range s.candidate.Sender.Send(ctx, out...) {
		if err != nil {
			errs[slotAt[n]] = fmt.Errorf("send news to %s: %w", out[n].Queue, err)
		}
	}
	return errs
}
