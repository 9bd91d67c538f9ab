package run

import (
	"reflect"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// A READY run in which a few resources are being updated needs no inventory to leave its
// phase, nor to come back to it. All the others were settled, and whoever changes one of
// them goes on treating the run as READY: it adds that one to the few, or calls for an
// inventory, which puts an end to the Unrest.

// maxUnrest is how many resources are few.
const maxUnrest = 16

// Unrest says that only some resources keep a run from being READY as it was.
type Unrest struct {
	Keys  []string `cbor:"1,keyasint,omitempty"`
	Epoch int64    `cbor:"2,keyasint,omitempty"`
	// Due is the head's when it was last READY, and so stands for the timers of all the others.
	Due Time `cbor:"3,keyasint,omitempty"`
}

// IsZero reports whether there is no unrest.
func (u Unrest) IsZero() bool { return len(u.Keys) == 0 }

// Few returns the keys of the resources on which alone the run is to be assessed, given all
// that a handler has seen, and reports whether those are enough. With none, nothing is to be done.
// changed is as for NeedsInventory.
func (f *Context) Few(seen []*Resource, changed func(*Resource) bool) (keys []string, enough bool) {
	h := f.Head
	if h.FollowUpPending || !f.restsButForFew() {
		return nil, false
	}
	ready := f.whenReady()
	for _, r := range seen {
		if f.beingUpdated(r) || slices.Contains(h.Unrest.Keys, r.Key) {
			keys = append(keys, r.Key)
		} else if ready.NeedsInventory(r, changed(r)) {
			return nil, false
		}
	}
	if len(keys) == 0 {
		return nil, true
	}
	keys = lists.Union(keys, h.Unrest.Keys)
	return keys, len(keys) <= maxUnrest
}

// restsButForFew reports whether the run is READY with nothing else under way, or would be without its Unrest.
func (f *Context) restsButForFew() bool {
	h := f.Head
	ready := h.Phase == api.PhaseReady
	if !h.Unrest.IsZero() {
		ready = h.Unrest.Epoch == h.Epoch
	}
	held := h.Fencing || h.Awaited || h.Suspended() || h.Rollout.Pending() || h.Expiry.Reached(f.Now)
	return ready && !held && h.Reason == "" && len(h.Drifted) == 0
}

// whenReady returns the context as it would be without the head's Unrest.
func (f *Context) whenReady() *Context {
	ready, h := *f, *f.Head
	if !h.Unrest.IsZero() {
		h.Phase, h.Due = api.PhaseReady, h.Unrest.Due
	}
	ready.Head = &h
	return &ready
}

// beingUpdated reports whether r is declared, has had its request, and is sure to settle or to fail.
func (f *Context) beingUpdated(r *Resource) bool {
	underWay := r.Pass == f.Head.Pass && r.Handled && !r.Settled && r.Failure == 0
	return underWay && !r.IsEach() && !r.drifted() && f.Target.Declares(r.Key) != nil
}

// AssessFew is Assess for an inventory of only the resources that Few named. It reports false if they are not enough.
func (s *Inventory) AssessFew() (a Assessment, enough bool) {
	h, ready := *s.Head, s.whenReady()
	updating := s.filter(s.beingUpdated)
	for _, r := range s.Resources {
		if h.Outdated(r) || (!s.beingUpdated(r) && (!h.Settled(r) || ready.NeedsInventory(r, true))) {
			return a, false
		}
	}
	if len(updating) == 0 && h.Unrest.IsZero() {
		return Assessment{Head: h}, true
	}
	h.Unrest = Unrest{Keys: lists.Map(s.Resources, func(r *Resource) string { return r.Key }), Epoch: h.Epoch, Due: ready.Head.Due}
	if len(updating) > 0 {
		h.setPhase(s.Now, converging, Cause{}, causeResources)
	} else if h.Phase != api.PhaseReady {
		h.setPhase(s.Now, converged, Cause{}, causeResources)
	}
	h.Due = earliest(h.Due, s.due(&h))
	a.Changed = !reflect.DeepEqual(&h, s.Head)
	h.FollowUpPending = h.FollowUpPending || a.Changed
	a.Head = h
	return a, true
}
