package run

import (
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/graph"
)

// Inventory is a reading of all of a run's resources. Decisions about the run as a
// whole are made from one. It is not a snapshot, so a change based on it
// is checked against a second one (see Head.FollowUpPending).
type Inventory struct {
	*Context
	Resources []*Resource

	byKey      map[string]*Resource
	expansions map[string]*Expansion
}

// Inventory starts an inventory of resources, which are in order of key.
func (f *Context) Inventory(resources []*Resource) *Inventory {
	byKey := lists.ByKey(resources, func(r *Resource) string { return r.Key })
	return &Inventory{Context: f, Resources: resources, byKey: byKey, expansions: map[string]*Expansion{}}
}

// StructureBlobs returns the blobs to fill in before anything else is asked of the inventory.
func (s *Inventory) StructureBlobs() []*Blob {
	var blobs []*Blob
	for _, r := range s.Resources {
		blobs = append(blobs, &r.Edges)
		if r.IsEach() {
			blobs = append(blobs, &r.Spec)
		}
	}
	return blobs
}

// Get returns the resource at key. One without an item has only its Key.
func (s *Inventory) Get(key string) *Resource {
	if r := s.byKey[key]; r != nil {
		return r
	}
	return &Resource{Key: key}
}

func (s *Inventory) filter(keep func(*Resource) bool) []*Resource {
	return lists.Filter(s.Resources, keep)
}

func (s *Inventory) expansion(slot string) *Expansion {
	if !s.Get(slot).IsEach() {
		return &Expansion{}
	}
	if s.expansions[slot] == nil {
		s.expansions[slot] = s.Get(slot).Expansion()
	}
	return s.expansions[slot]
}

// instances returns the instances of the forEach in slot, once this pass has expanded it.
func (s *Inventory) instances(slot string) []*Resource {
	if !s.Head.Expanded(s.Get(slot)) {
		return nil
	}
	return lists.Map(s.expansion(slot).Keys, s.Get)
}

// declared returns the target's resources and their instances, parents first.
func (s *Inventory) declared() []*Resource {
	all := make([]*Resource, 0, len(s.Target.Slots))
	for _, slot := range s.Target.Slots {
		all = append(append(all, s.instances(slot)...), s.Get(slot))
	}
	return all
}

// wanted reports whether the target wants r to exist, as far as this pass knows.
func (s *Inventory) wanted(r *Resource) bool {
	a := s.Target.Address(r.Key)
	skipped := r.Pass == s.Head.Pass && r.Skipped
	if skipped || s.Target.Declares(r.Key) == nil {
		return false
	}
	return !a.Instance || (s.Head.Expanded(s.Get(a.Slot)) && s.expansion(a.Slot).Item(a.Element) != nil)
}

// tally is how the target stands.
type tally struct {
	// failed is the worst failure, and the first of those.
	failed *Resource
	// blocked says that a failure keeps its dependents waiting.
	blocked   bool
	unsettled *Resource
	leftovers []*Resource
	count     int
}

func (s *Inventory) tally() tally {
	t := tally{leftovers: s.filter(func(r *Resource) bool { return r.NeedsTeardown() && !s.wanted(r) })}
	for _, r := range s.declared() {
		if r.Pass != s.Head.Pass || (!r.Settled && !s.Head.passesOver(r)) {
			t.unsettled, t.blocked = r, t.blocked || s.Head.failure(r) != 0
		}
		if !r.IsEach() {
			t.count++
		}
		t.failed = s.worseFailure(t.failed, r)
	}
	return t
}

func (s *Inventory) worseFailure(failed, r *Resource) *Resource {
	switch how := s.Head.failure(r); {
	case how == 0:
	case failed == nil, how > failed.Failure, how == failed.Failure && r.Since < failed.Since:
		return r
	}
	return failed
}

// prunable returns the leftovers that may be deleted now.
func (s *Inventory) prunable(t tally) []*Resource {
	switch {
	case t.unsettled != nil:
		return nil
	case t.failed == nil && s.detached(t.leftovers):
		return t.leftovers
	case t.failed == nil:
		return nil
	}
	// A rollback that has failed in part undoes only what the failed generation
	// made, and nothing that the rest may still depend on.
	undone := map[*Resource]bool{}
	for _, r := range t.leftovers {
		undone[r] = r.CreatedIn > s.Head.LastGood.Generation || r.IsEach() || !r.MayExist
	}
	all := s.filter((*Resource).NeedsTeardown)
	parents := s.links(all)
	var spare func(i int)
	spare = func(i int) {
		for _, p := range parents[i] {
			if undone[all[p]] {
				undone[all[p]] = false
				spare(p)
			}
		}
	}
	for i, r := range all {
		if !undone[r] {
			spare(i)
		}
	}
	return s.filter(func(r *Resource) bool { return undone[r] })
}

// detached reports whether nothing that is wanted still depends on a leftover.
func (s *Inventory) detached(leftovers []*Resource) bool {
	removed := lists.ByKey(leftovers, (*Resource).identity)
	return !slices.ContainsFunc(s.Resources, func(r *Resource) bool {
		return s.wanted(r) && slices.ContainsFunc(r.Edges.words(), func(identity string) bool { return removed[identity] != nil })
	})
}

// inputs returns the given nodes as inputs.
func (s *Inventory) inputs(nodes []int) Inputs {
	in := make(Inputs, len(nodes))
	for i, n := range nodes {
		slot := s.Target.Slots[n]
		in[i] = Input{Node: s.Target.Nodes[n], Resource: s.Get(slot)}
		if s.Head.Expanded(in[i].Resource) {
			in[i].Expansion, in[i].Instances = s.expansion(slot), s.instances(slot)
		}
	}
	return in
}

// OutputBlobs returns the blobs to fill in, after StructureBlobs, before Assess.
func (s *Inventory) OutputBlobs() []*Blob {
	if s.Head.Stage != Converge {
		return nil
	}
	return s.inputs(s.Target.OutputReads).Blobs()
}

// Actionable returns the keys of the resources that a visit may move on.
func (s *Inventory) Actionable() []string {
	if s.Head.Suspended() {
		return nil
	}
	var keys []string
	for _, r := range s.Resources {
		stuck := r.Op.Open && (!r.Op.Sent || r.Op.IdleAtGeneration != 0 || s.Catalog.Entry(api.KindProvider, r.Provider).Forced)
		if stuck || r.NotifyPending || r.ForgetReason != "" || s.timer(r).Reached(s.Now) {
			keys = append(keys, r.Key)
		}
	}
	allSettled := func(keys []string) bool {
		return !slices.ContainsFunc(keys, func(key string) bool { return !s.Head.Settled(s.Get(key)) })
	}
	switch {
	case s.Head.Stage == Converge:
		for _, r := range s.declared() {
			n := s.Target.Declares(r.Key)
			if !s.Head.Settled(r) && !s.Busy(r) && (s.Target.Address(r.Key).Instance || allSettled(s.Target.SlotsOf(n.Parents))) {
				keys = append(keys, r.Key)
			}
		}
	case s.Head.Stage.removes():
		for _, key := range s.Order.Keys {
			if r := s.Get(key); r.NeedsTeardown() && !s.Busy(r) && allSettled(s.Order.Dependents(key)) {
				keys = append(keys, r.Key)
			}
		}
	}
	return lists.Unique(keys)
}

// timer returns the next time at which r needs a look.
func (s *Inventory) timer(r *Resource) Time {
	if s.Head.Stage == Converge && !r.Op.Open && !s.wanted(r) {
		return 0
	}
	return earliest(s.Wake(r), s.deadline(r))
}

// Protected returns the protected resources for which removed holds, by name.
func (s *Inventory) Protected(removed func(*Resource) bool) []string {
	var names []string
	for _, found := range s.Resources {
		r := *found
		s.Target.syncDeclared(&r) // the last apply may not have reached it yet
		if r.Policy == api.Protect && r.MayExist && !r.Retained && r.ForgetReason == "" && removed(&r) {
			names = append(names, r.Name)
		}
	}
	return names
}

// Providers returns the providers that may hold something of the run's.
func (s *Inventory) Providers() []string {
	held := s.filter(func(r *Resource) bool { return r.Provider != "" && r.MayExist && !r.Retained })
	return lists.Unique(lists.Map(held, func(r *Resource) string { return r.Provider }))
}

func everything(*Resource) bool { return true }

// NeedsInventory reports whether r, as a handler has just seen it, calls for an inventory.
// changed says that the handler passes on a change of it. That every member has settled is
// the other call for one, and the handler's to find out.
func (f *Context) NeedsInventory(r *Resource, changed bool) bool {
	h := f.Head
	if due := earliest(f.deadline(r), f.longWake(r)); due != 0 && (h.Due == 0 || due < h.Due) {
		return true
	}
	if h.missesDrift(r) {
		return true
	}
	if h.Suspended() {
		return false
	}
	if r.Key == h.FailedKey {
		return h.failure(r) == 0
	}
	if h.Stage != Converge {
		return f.retainedLate(r) || (h.Phase.AtRest() && f.Order.Has(r.Key) && (changed || !h.Settled(r)))
	}
	n := f.Target.Declares(r.Key)
	switch how := h.failure(r); {
	case n == nil:
		return changed && r.NeedsTeardown() && h.Phase.AtRest() && h.Phase != api.PhaseFailed
	case how != 0:
		return h.Phase != api.PhaseFailed || (how == Definite && !h.pastRollback())
	case h.Phase == api.PhaseFailed:
		return changed && h.FailedKey == "" && f.Target.FeedsOutputs(n)
	case h.Phase.AtRest():
		unsettled := r.Rev != "" && r.Expires == 0 && !h.Settled(r)
		return unsettled || (changed && f.showsInRun(n, r))
	}
	return false
}

// showsInRun reports whether a change to a settled resource can change the run's
// outputs or leave something to prune.
func (f *Context) showsInRun(n *graph.Node, r *Resource) bool {
	return f.Target.FeedsOutputs(n) || r.IsEach() || (r.Skipped && r.NeedsTeardown()) || len(r.Retired) > 0
}

// longWake returns r's wake if it is too far off for a delayed message.
func (f *Context) longWake(r *Resource) Time {
	if wake := f.Wake(r); wake.Sub(f.Now) > MaxDelay {
		return wake
	}
	return 0
}
