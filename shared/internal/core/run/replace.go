package run

import (
	"cmp"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
)

// prepareSlot carries out what decideChange says of want, up to the apply. It
// reports whether the slot is ready for that. If not, a later step goes on.
//
// What a replacement displaces is retired to an item of its own, where it is
// pruned with everything else, or from where a rollback brings it back.
func (s *step) prepareSlot(want desired) bool {
	r := s.r
	r.Retired = remaining(s.deps.Retired)
	r.ImportSpent = r.ImportSpent || (s.node.Import != "" && r.hasHadOne(s.deps.Retired))
	if r.Retained {
		r.takeUpRetained()
	}
	if r.LostReason != "" {
		r.LostReason, r.LostInPass = "", 0
		s.Target.syncDeclared(r) // what was abandoned may be of another type
	}

	c := decideChange(&r.Physical, s.deps.Retired, want)
	if c.replaces() && !s.wasShown() {
		r.Handled = false
		s.fail(Indeterminate, applyRefused, api.ReasonNotShown, notShown("replaced ("+c.why+")"))
		return false
	}
	s.result.Drastic = c.replaces() || c.kind == restore
	switch c.kind {
	case keep, update:
		return true
	case rerun:
		r.CreatedIn = want.generation
		return true
	case create:
		s.allocate(want)
		return true
	case refuse:
		s.refuse(c.reason, c.why)
	case restore:
		s.restore(*c.retired)
	case replaceNewFirst:
		s.retire(c)
	case replaceOldFirst:
		if !s.deleteOnHold() {
			s.startDelete()
		}
	}
	return false
}

// takeUpRetained has the run answer again for what it had left in place.
func (p *Physical) takeUpRetained() { p.Retained, p.Succeeded, p.Provisional = false, false, true }

// remaining returns the ordinals of those retired resources that may still exist.
func remaining(retired []Resource) (ordinals []int) {
	for _, old := range retired {
		if old.NeedsTeardown() || old.Retained {
			ordinals = append(ordinals, old.Ordinal)
		}
	}
	return ordinals
}

// dueForReplacement reports whether what the slot holds may have to give way
// although its spec is the one that is wanted.
func (s *step) dueForReplacement() bool {
	r, want := s.r, s.desire(s.node, s.r.Name)
	want.provider, want.spec = r.Provider, r.Spec
	return r.MayExist && !r.Handled && (want.anew(&r.Physical) || want.predecessor(&r.Physical, s.deps.Retired) != nil)
}

// replaceable reports whether a provider's needsReplacement makes sense of the
// latest operation. What a create or an import lacks, a second one would too.
func (p *Physical) replaceable() bool {
	return p.Op.Verb == driver.Apply && p.Op.Existed && p.Op.Import == ""
}

// needsReplacement notes that the provider changed nothing, so that the physical
// resource is as its last apply left it. The next step replaces it.
func (s *step) needsReplacement(message string) {
	r := s.r
	if r.CannotBecome != "" {
		return // a repeat
	}
	r.CannotBecome = r.Spec.Sum()
	if !r.Remote.Applied.IsZero() {
		r.Spec, r.Remote.Applied, r.Succeeded = r.Remote.Applied, Blob{}, r.Op.AfterSuccess
	}
	r.Op.close()
	r.RenderHash, r.Op.StaleEdges = "", Blob{} // it depends on all that it did
	if !s.current() {
		s.showUnrequested(api.ReasonReplacing, message)
		return
	}
	r.Progress = Progress{Pass: r.Pass}
	s.setState(replacementNeeded, api.ReasonReplacing, cmp.Or(message, "its provider cannot change it in place"))
}

// allocate readies an empty slot for a new physical resource.
func (s *step) allocate(want desired) {
	r := s.r
	if r.Provider != want.provider {
		r.Destroyed = true
	}
	r.resetTo(want.typ)
	r.Provider, r.Driver = want.provider, ""
	if p := s.Catalog.Provider(want.provider); p != nil {
		r.Driver = p.EffectiveDriver()
	}
	_, _, r.Lifecycle = s.Target.declared(s.node, r.Key)
}

// retire moves the physical resource to an item of its own and leaves the slot empty.
func (s *step) retire(c change) {
	r := s.r
	r.Superseded = c.sameKind
	s.result.Swapped = &Resource{
		Key: RetiredKey(r.Key, r.Ordinal), Name: r.Name, Epoch: r.Epoch, Physical: r.Physical,
		State: retired.after(""), Reason: api.ReasonReplacing, Since: s.Now,
		Message: "it is deleted once its replacement and everything else are ready",
	}
	// A physical resource that was brought back left an empty item behind, which this one overwrites.
	if i := slices.IndexFunc(s.deps.Retired, func(old Resource) bool { return old.Key == s.result.Swapped.Key }); i >= 0 {
		s.result.Swapped.Rev, s.result.Swapped.History = s.deps.Retired[i].Rev, s.deps.Retired[i].History
	}
	if !c.final {
		r.Retired = append(slices.Clip(r.Retired), r.Ordinal)
	}
	r.LastOrdinal++
	r.Physical, r.Progress = Physical{Ordinal: r.LastOrdinal}, Progress{Pass: r.Pass}
	s.Target.syncDeclared(r)
	s.setState(replaced, api.ReasonReplacing, c.why)
}

// restore moves a retired physical resource back into the empty slot.
func (s *step) restore(old Resource) {
	r := s.r
	r.Physical, r.Progress = old.Physical, Progress{Pass: r.Pass}
	r.Superseded = false
	// If its replacement turned out to be the same thing, that has changed it.
	if r.ExternalID != "" && slices.ContainsFunc(s.deps.Retired, func(other Resource) bool {
		return other.Key != old.Key && other.MayExist && other.ExternalID == r.ExternalID
	}) {
		r.Succeeded = false
	}
	r.Retired = slices.DeleteFunc(r.Retired, func(ordinal int) bool { return ordinal == old.Ordinal })
	s.Target.syncDeclared(r)
	s.result.Swapped = &Resource{
		Key: old.Key, Rev: old.Rev, Name: old.Name, Epoch: r.Epoch, State: restored.after(old.State),
		History: old.History, Expires: s.Now.Add(Retention),
	}
	s.setState(replaced, api.ReasonReplacing, "the thing that it replaced is back in its place")
}

// RetiredKeys returns the keys of the items that Deps.Retired must hold for r.
func (r *Resource) RetiredKeys() []string {
	if r.LastOrdinal == 0 {
		return nil
	}
	ordinals := append([]int{r.Ordinal}, r.Retired...)
	return lists.Map(ordinals, func(ordinal int) string { return RetiredKey(r.Key, ordinal) })
}
