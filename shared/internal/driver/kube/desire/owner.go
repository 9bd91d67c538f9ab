package desire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// intent is what an owner's latest operation asked for. At one sequence, a later intent wins.
type intent uint8

const (
	hold intent = iota + 1
	// Remove has the resource's objects deleted, unless another resource still claims them.
	Remove
	// Release leaves its objects. It needs no applier, unless there may be an object to put back.
	Release
)

const (
	// ledgerLife is how long a finished ledger goes on refusing late dispatches.
	ledgerLife = 7 * 24 * time.Hour
	// removedKept bounds ledger.Removed.
	removedKept = 8
)

// ledger records the slots that one resource is in. It changes in the same
// transaction as they do, so no lost answer can orphan a desire, and it fences
// the resource's earlier operations.
type ledger struct {
	Sequence int64  `json:"seq"`
	Intent   intent `json:"intent"`
	Current  ID     `json:"current,omitempty"`
	// Former are the slots that the resource is leaving.
	Former []ID `json:"former,omitempty"`
	// Removed are the last slots in which its object was confirmed gone.
	Removed []ID `json:"removed,omitempty"`
	// Restore is the removal's Delete.Restore, and Released what the applier said if it put the object back.
	Restore  bool   `json:"restore,omitempty"`
	Released string `json:"released,omitempty"`

	rev string
}

// behind reports whether the operation is newer than any that the ledger has recorded.
func (l ledger) behind(o Owner, i intent) bool {
	return cmp.Or(cmp.Compare(l.Sequence, o.Sequence), cmp.Compare(l.Intent, i)) < 0
}

// movedTo records an operation that wants the given slot, or none, and leaves all others.
func (l ledger) movedTo(id ID, o Owner, i intent) ledger {
	l.Former = lists.Without(append(slices.Clone(l.Former), l.Current), id, "")
	l.Removed = lists.Without(l.Removed, id)
	l.Sequence, l.Intent, l.Current = o.Sequence, i, id
	l.Restore, l.Released = false, ""
	return l
}

// left records that the resource is out of a former slot.
func (l ledger) left(slot Slot, o Owner) ledger {
	l.Former = lists.Without(l.Former, slot.ID)
	switch answer := slot.DeleteCondition(); {
	case !slot.Removing(o) || !slot.deleted():
	case answer.Reason == api.ReasonReleased:
		l.Released = answer.Message
	default:
		l.Removed = append(l.Removed[max(0, len(l.Removed)+1-removedKept):], slot.ID)
	}
	return l
}

func (l ledger) finished() bool { return l.Current == "" && len(l.Former) == 0 }

func (s *Store) ledgerKey(o Owner) table.Key {
	return table.Key{PK: s.partition(owners), SK: o.ResourceID}
}

func (s *Store) putLedger(o Owner, l ledger) table.Write {
	item := s.item(s.ledgerKey(o), l)
	if l.finished() {
		item.Expires = s.env.Now().Add(ledgerLife)
	}
	return table.Put(item, l.rev)
}

func (s *Store) loadLedger(ctx context.Context, o Owner, ids ...ID) (ledger, []Slot, error) {
	slots, items, err := s.load(ctx, ids, s.ledgerKey(o))
	if err != nil {
		return ledger{}, nil, err
	}
	l := ledger{rev: items[0].Rev}
	return l, slots, decode(items[0], &l)
}

// Want is what an operation asks for: with a Manifest, that the target exist;
// without one, only a mirror of it.
type Want struct {
	Target   Target
	Manifest *Manifest
	// Adopt, Report and Rollback go into the Claim.
	Adopt, Report, Rollback bool
	// Policy says whether the object, and one that it takes the place of, is protected.
	// A retained one is never replaced here: its successor is another resource.
	Policy api.DeletionPolicy
	// Round orders the Posts of one operation, between which only Policy may change.
	Round int
}

// ErrProtected says that a Post would replace a protected object.
var ErrProtected = errors.New("the resource is protected")

// SlotID returns the slot that the owner's want goes into.
func (w Want) SlotID(o Owner) ID {
	if w.Manifest == nil {
		return w.Target.slotID(o.ResourceID)
	}
	return w.Target.slotID("")
}

// View is how one operation stands.
type View struct {
	// Stale says that the operation is not the resource's latest. Nothing else is set.
	Stale bool
	// Current is the slot that a Post asked for.
	Current Slot
	// Leaving are the slots in which a removal waits for the applier.
	Leaving []Slot
	// Changed are the slots that the call wrote to. The applier must be woken for them.
	Changed []ID
	// Released is what the applier said of an object that it put back in place of deleting it.
	Released string
}

// Post stores what the operation wants. What the resource had before under
// another target is removed once this is in place. It changes nothing if it
// returns ErrProtected, or a *ConflictError because another run owns the target.
func (s *Store) Post(ctx context.Context, o Owner, w Want) (View, error) {
	id := w.SlotID(o)
	for range attempts {
		l, slots, err := s.loadLedger(ctx, o, id)
		if err != nil {
			return View{}, err
		}
		if !l.behind(o, hold) {
			// No wake is owed: an applier reads a slot again before it acts on it.
			if after := slots[0].protecting(o, w.Policy == api.Protect, w.Round); !after.sameDesires(slots[0]) {
				if err := s.table.Commit(ctx, s.writes(slots[0], after)...); table.Lost(err) {
					continue
				} else if err != nil {
					return View{}, fmt.Errorf("change the protection of %s: %w", w.Target, err)
				}
			}
			return s.settle(ctx, o, hold, id)
		}
		if err := s.checkProtection(ctx, l, id, w); err != nil {
			return View{}, err
		}
		after, writes, err := s.posting(slots[0], o, w)
		if err != nil {
			return View{}, err
		}
		l = l.movedTo(id, o, hold)
		switch err := s.table.Commit(ctx, append(writes, s.putLedger(o, l))...); {
		case err == nil:
			return View{Current: after, Changed: []ID{id}}, nil
		case !table.Lost(err):
			return View{}, fmt.Errorf("post the desires for %s: %w", w.Target, err)
		}
	}
	return View{}, fmt.Errorf("post the desires for %s: %w", w.Target, errContended)
}

func (s *Store) checkProtection(ctx context.Context, l ledger, id ID, w Want) error {
	if w.Policy != api.Protect || l.Current == "" || l.Current == id {
		return nil
	}
	slots, err := s.Load(ctx, l.Current)
	if err != nil {
		return err
	}
	// A manifest that the server has only ever refused has made nothing to protect.
	if old := slots[0]; old.Apply != nil && (old.Status.Mirror.Follows > 0 || old.ApplyCondition().Status != api.ConditionFalse) {
		return fmt.Errorf("%w, and %s would replace %s: change its deletionPolicy first", ErrProtected, w.Target, old.Read.Target)
	}
	return nil
}

func (s *Store) posting(slot Slot, o Owner, w Want) (Slot, []table.Write, error) {
	if w.Manifest == nil {
		after := slot.reading(o, w.Target)
		return after, s.writes(slot, after), nil
	}
	data, err := api.Marshal(w.Manifest)
	if err != nil {
		return slot, nil, fmt.Errorf("encode the manifest of %s: %w", w.Target, err)
	}
	payload, parts := pack(data, s.env.ID)
	after, err := slot.claiming(Claim{
		Owner: o, Target: w.Target, Manifest: payload, Adopt: w.Adopt, Report: w.Report, Rollback: w.Rollback,
		Protect: w.Policy == api.Protect, Retain: w.Policy == api.Retain, Round: w.Round,
	})
	if err != nil {
		return slot, nil, err
	}
	return after, append(s.writes(slot, after), payload.puts(s.partition(desires), parts)...), nil
}

// Review returns how a Post stands, and removes what it replaced when that is due.
func (s *Store) Review(ctx context.Context, o Owner, w Want) (View, error) {
	return s.settle(ctx, o, hold, w.SlotID(o))
}

// Check asks the applier for a fresh look at what a Post stored, once for each time given.
// The answer is in when Slot.Checked says so.
func (s *Store) Check(ctx context.Context, o Owner, w Want, at time.Time) (View, error) {
	for range attempts {
		slots, err := s.Load(ctx, w.SlotID(o))
		if err != nil {
			return View{}, err
		}
		before, after := slots[0], slots[0].checking(at)
		// Only the sequence need match: a check may have a token of its own.
		if !slices.ContainsFunc(before.Owners(), func(other Owner) bool { return other.is(o) && other.Sequence == o.Sequence }) {
			return View{Stale: true}, nil
		}
		if after.sameDesires(before) {
			return View{Current: before}, nil
		}
		if err := s.table.Commit(ctx, s.writes(before, after)...); !table.Lost(err) {
			return View{Current: after, Changed: []ID{after.ID}}, err
		}
	}
	return View{}, fmt.Errorf("ask for a look at %s: %w", w.Target, errContended)
}

// ReviewWithdrawal returns how a Withdraw stands, and cleans up what the applier has confirmed.
func (s *Store) ReviewWithdrawal(ctx context.Context, o Owner, i intent) (View, error) {
	return s.settle(ctx, o, i)
}

// Withdraw takes back the resource's desires, as Remove or Release says. With restore, an
// object that was taken over is put back instead. It is done when View.Leaving is empty.
func (s *Store) Withdraw(ctx context.Context, o Owner, i intent, restore bool) (View, error) {
	for range attempts {
		l, _, err := s.loadLedger(ctx, o)
		if err == nil && l.behind(o, i) {
			l = l.movedTo("", o, i)
			l.Restore = restore
			err = s.table.Commit(ctx, s.putLedger(o, l))
		}
		if err == nil {
			return s.settle(ctx, o, i)
		}
		if !table.Lost(err) {
			return View{}, fmt.Errorf("withdraw the desires of %s: %w", o.Name, err)
		}
	}
	return View{}, fmt.Errorf("withdraw the desires of %s: %w", o.Name, errContended)
}

// settle takes the resource out of its former slots, as far as that can be done
// now. It looks again after each step, so a confirmation that comes quickly is
// cleaned up in the same call. Every step is conditional on the ledger, so an
// operation that has been superseded changes nothing.
func (s *Store) settle(ctx context.Context, o Owner, i intent, current ...ID) (View, error) {
	var changed []ID
	for lost := 0; lost < attempts; {
		l, view, err := s.survey(ctx, o, i, current)
		view.Changed = changed
		if err != nil || view.Stale {
			return view, err
		}
		id, next, writes := s.nextStep(o, l, view)
		if writes == nil {
			return view, nil
		}
		switch err := s.table.Commit(ctx, writes...); {
		case err == nil:
			changed = append(lists.Without(changed, id), id)
			if next.finished() {
				return View{Changed: changed, Released: next.Released}, nil
			}
		case table.Lost(err):
			lost++
		default:
			return View{}, fmt.Errorf("clean up the desires of %s: %w", o.Name, err)
		}
	}
	return View{}, fmt.Errorf("clean up the desires of %s: %w", o.Name, errContended)
}

// survey reads the ledger and its slots. View.Leaving holds the former slots that are due.
func (s *Store) survey(ctx context.Context, o Owner, i intent, current []ID) (ledger, View, error) {
	l, slots, err := s.loadLedger(ctx, o, current...)
	if err != nil {
		return l, View{}, err
	}
	if l.Sequence != o.Sequence || l.Intent != i {
		return l, View{Stale: true}, nil
	}
	view := View{Released: l.Released}
	if i == hold {
		view.Current = slots[0]
		if !slices.Contains(view.Current.Owners(), o) {
			return l, View{Stale: true}, nil // the ledger was read on the other side of a change
		}
		// The old object serves until the new one exists.
		if view.Current.Apply != nil && !view.Current.Landed() {
			return l, view, nil
		}
	}
	if len(l.Former) > 0 {
		view.Leaving, err = s.Load(ctx, l.Former...)
	}
	return l, view, err
}

// nextStep returns the first transaction that moves a former slot on, with the
// ledger after it, or none if each of them waits for the applier.
func (s *Store) nextStep(o Owner, l ledger, view View) (ID, ledger, []table.Write) {
	for _, before := range view.Leaving {
		after := before.leaving(o, Removal{Restore: l.Restore, Keep: l.Intent == Release})
		restores := l.Restore && before.mayRestore(o)
		drops := l.Intent == Release && !restores
		if drops {
			after = before.releasing(o)
		}
		var writes []table.Write
		if !after.sameDesires(before) {
			writes = s.writes(before, after)
		}
		switch {
		case drops || !after.awaited(o):
			l = l.left(before, o)
			return before.ID, l, append(writes, s.putLedger(o, l))
		case writes != nil:
			return before.ID, l, append(writes, table.Check(s.ledgerKey(o), l.rev))
		}
	}
	return "", l, nil
}

// Unwanted reports whether the claim's object was confirmed gone and nobody has
// asked for it since. An applier that has lost its lease asks this of an object
// that it created, because it may have been paused just before doing so.
func (s *Store) Unwanted(ctx context.Context, c Claim) (bool, error) {
	id := c.Target.slotID("")
	l, slots, err := s.loadLedger(ctx, c.Owner, id)
	if err != nil {
		return false, err
	}
	slot := slots[0]
	return slot.Apply == nil && (slot.Removing(c.Owner) || slices.Contains(l.Removed, id)), nil
}
