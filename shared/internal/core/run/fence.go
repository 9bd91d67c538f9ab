package run

import (
	"cmp"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
)

// Unfenced returns the keys that the head's epoch must still be stamped on before
// anything may start under it. active is the target of Head.Active.
//
// A handler of an older epoch may be about to claim any resource of that target,
// whether it has an item yet or not. So every one of them gets an item, stamped
// with the new epoch, and that handler's conditional write loses.
func (s *Inventory) Unfenced(active *Target) []string {
	keys := slices.Clone(active.Slots)
	for _, r := range s.Resources {
		if r.Expires == 0 {
			keys = append(keys, r.Key)
		}
		if a := Parse(r.Key); r.IsEach() && !a.Retired {
			for _, element := range s.expansion(r.Key).elements() {
				keys = append(keys, instanceKey(s.expansion(r.Key).Moved, a.Slot, element))
			}
		}
	}
	return lists.Filter(lists.Union(keys), func(key string) bool { return s.Get(key).Epoch < s.Head.Epoch })
}

// Stamp returns one of Unfenced as the new epoch finds it. Calls may be concurrent.
func (s *Inventory) Stamp(key string, active *Target) Resource {
	found := *s.Get(key)
	if found.Rev == "" {
		active.syncDeclared(&found)
	}
	st := s.start(found, causeRun)
	r := st.r
	r.Epoch, r.PolicyLease = s.Head.Epoch, 0
	if !s.Head.InPlace || found.Rev == "" {
		s.changeCourse(st, &found)
	}
	// The new epoch visits whatever can move, so only a timer can still be pending.
	r.NotifyPending = s.Wake(r) != 0
	if s.Head.SuspensionPending && !s.Head.Suspended() {
		st.takeUp()
	}
	return *r
}

// changeCourse brings a resource, which the fence has found as found, in line with the new stage and target.
func (s *Inventory) changeCourse(st *step, found *Resource) {
	r := st.r
	r.Provisional = s.Head.provisional(found)
	s.Target.syncDeclared(r)
	asking := found.PolicyLease != 0
	removing := s.Head.Stage == Teardown || (s.Head.Stage == Prune && !s.wanted(r))
	if removing {
		r.Handled = false
	}
	// The blobs are not filled in, so the messages here must hold no user's text.
	switch {
	case r.Op.Open || r.Retained || r.ForgetReason != "", r.LostReason != "" && r.NeedsTeardown():
	case removing && r.NeedsTeardown():
		r.Failure, r.RetryAt, r.Deadline = 0, 0, 0
		st.setState(unwanted, "", "")
	case s.Head.Stage == Teardown && r.Expires == 0:
		st.markDeleted("", "")
	case removing, st.node == nil && !r.NeedsTeardown():
		r.Expires = cmp.Or(r.Expires, s.Now.Add(Retention))
	case st.node == nil:
	case asking, r.Pass != found.Pass && r.State != api.Running && r.State != api.Deleted:
		if r.Succeeded && !r.Unready {
			st.setState(foundApplied, "", "")
		} else {
			st.setState(foundUnapplied, "", "")
		}
	}
}

// provisional reports whether r, as a fence finds it, still is. What was applied
// for a generation that became READY is the run's own from then on. No write
// marks that moment, but nothing is removed before the next fence.
func (h *Head) provisional(r *Resource) bool {
	ready := !h.LastGood.IsZero() && h.Active.Generation == h.LastGood.Generation
	owned := ready && r.Handled && r.Op.Verb == driver.Apply
	return r.Provisional && !owned
}

// Activate returns the head once nothing is left Unfenced.
func (s *Inventory) Activate() Head {
	h := *s.Head
	h.Fencing, h.Active, h.SuspensionPending, h.InPlace = false, h.Target(), false, false
	if s.Head.InPlace {
		h.FollowUpPending = h.FollowUpPending || h.Awaited // a run at rest may have no change to come
		return h
	}
	var order Order
	switch h.Stage {
	case Converge:
		return h
	case Drain:
		for _, r := range s.Resources {
			if r.Op.Open {
				order.Keys = append(order.Keys, r.Key)
			}
		}
	case Prune:
		h.FirstPrune = earliest(h.FirstPrune, s.Now)
		// Something may have moved between the decision to prune and the fence.
		// Then nothing is pruned, and the next pass decides again.
		order = s.removalOrder(s.prunable(s.tally()))
	case Teardown:
		order = s.removalOrder(s.filter((*Resource).NeedsTeardown))
	}
	h.Order = Blob{Data: encode(order)}
	return h
}
