package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/core/descriptor"
	"github.com/cairn/cairn/shared/internal/core/run"
)

// submission is an apply that is to become a rollout.
type submission struct {
	run.Command
	Document *api.Run
	Target   run.StoredTarget
	Ops      []plannedOp
	// Leases has the lease of each applier that Ops ask anything of.
	Leases map[string]api.ApplierLease
	// Approval is set if Policies with an approval are to rule on it. It need then be no apply.
	Approval run.Approval
}

// Busy is the refusal of any document but the candidate's while the head's rollout is open.
func Busy(h *run.Head) error {
	if h.Rollout.Waits() {
		return refuse(api.ReasonConflict, "%s", h.Waiting().Message)
	}
	return refuse(api.ReasonConflict, "generation %d of run %s is still being rolled out, led by %s: wait for it, or end it with `cairn rollout abort %[2]s`",
		h.Rollout.Target.Generation, h.Name, who(h.Rollout.Leader))
}

// MayAdmit refuses an apply that must wait for the open rollout, or whose sender has been fenced.
func (s *State) MayAdmit(c run.Command) error {
	switch r := &s.Head.Rollout; {
	case !s.Head.Exists():
	case r.Phase.Open():
		return Busy(s.Head)
	case c.SendOrder.Time < r.Led:
		return refuse(api.ReasonFenced, "it was sent before %s took over with fencing token %d", who(r.Leader), r.Fence)
	}
	return nil
}

// Admit stages a submission and freezes its roster. That authorises nothing.
func (s *State) Admit(sub submission) (Step, error) {
	r := run.Rollout{
		ID: s.NewID(), Secret: s.NewID() + s.NewID(), Target: sub.Target, Approval: sub.Approval,
		Manual: sub.Document.Cut == api.CutManual && (!s.Head.Exists() || sub.Target.Generation != s.Head.Latest.Generation),
		Leader: descriptor.Clip(sub.Actor), Fence: 1, Led: sub.SendOrder.Time, First: s.last + 1,
	}
	if s.Head.Exists() {
		r.Fence += s.Head.Rollout.Fence
	}
	if !r.Applies() && r.Approval.Action != api.HeldDelete {
		r.Led = s.Head.Rollout.Led // it is no reason to fence an apply that is still on its way
	}
	byProvider, unchecked := s.assign(sub.Ops)
	var roster []api.Seat
	var shares [][]entry
	for _, provider := range slices.Sorted(maps.Keys(byProvider)) {
		roster = append(roster, s.seat(provider, byProvider[provider], sub.Leases[provider]))
		shares = append(shares, s.share(&r, roster[len(roster)-1], byProvider[provider]))
	}
	// Participants hash what they have decoded, so what is hashed here has been decoded too.
	var decoded [][]entry
	if err := json.Unmarshal(descriptor.Canonical(shares), &decoded); err != nil {
		return Step{}, fmt.Errorf("encode the shares: %w", err)
	}
	r.Shares.Data = descriptor.Canonical(decoded)
	if r.Shares.Len() > api.MaxRolloutBytes {
		return Step{}, refuse(api.ReasonLimitExceeded, "the changes to certify come to %d bytes, over the limit of %d MiB",
			r.Shares.Len(), api.MaxRolloutBytes>>20)
	}
	for i := range roster {
		roster[i].Share = descriptor.NewTree(proposals(decoded[i])).Root()
	}
	r.Deadline = firstDeadline(roster)
	head, err := s.Candidate(sub.Command, sub.Document, r)
	if err != nil {
		return Step{}, err
	}
	canonical := descriptor.Canonical(describe(&head, r.Fence, roster))
	head.Rollout.Descriptor = run.Blob{Data: canonical}
	return s.step(head, api.RolloutRecord{
		Kind: api.RecordAdmit, CommandID: descriptor.Clip(sub.SendOrder.ID), Descriptor: descriptor.AddressOf(canonical), Unchecked: descriptor.Bounded(unchecked),
	}), nil
}

// describe returns the descriptor of the head's rollout, as admitted under fence.
func describe(h *run.Head, fence int64, roster []api.Seat) api.Descriptor {
	r := &h.Rollout
	digest := func(p run.StoredTarget) api.PlanDigest {
		return api.PlanDigest{Generation: p.Generation, Digest: keyed(r.Secret, p.Body.Sum())}
	}
	return api.Descriptor{
		Protocol: api.RolloutProtocol, Rollout: r.ID, Run: h.Name, RunID: h.ID, FencingToken: fence,
		Parent: digest(r.Parent), Target: digest(r.Target), Roster: append([]api.Seat{}, roster...),
	}
}

// assign gives each operation to its participant, and lists what none will see in full.
func (s *State) assign(ops []plannedOp) (map[string][]plannedOp, []api.Unchecked) {
	byProvider := map[string][]plannedOp{}
	var unchecked []api.Unchecked
	for _, p := range ops {
		why := p.unchecked
		if why == "" {
			byProvider[p.provider] = append(byProvider[p.provider], p)
			if len(p.Unknown) > 0 && !byApplier(s.Catalog.Provider(p.provider).EffectiveDriver()) { // an applier says so itself
				why = run.Redact(descriptor.UnknownFields(p.Unknown), p.Secrets)
			}
		}
		if why != "" {
			unchecked = append(unchecked, api.Unchecked{Resource: p.Name, Why: why})
		}
	}
	return byProvider, unchecked
}

// seat returns a participant's seat, but for the digest of its share. Its deadline
// is the shortest timeout among its resources.
func (s *State) seat(provider string, ops []plannedOp, lease api.ApplierLease) api.Seat {
	entry := s.Catalog.Entry(api.KindProvider, provider)
	shortest := slices.MinFunc(ops, func(a, b plannedOp) int { return cmp.Compare(a.timeout, b.timeout) })
	seat := api.Seat{
		Provider: provider, Driver: entry.Document.Provider.EffectiveDriver(), Term: entry.Generation,
		Deadline: s.Now.Add(shortest.timeout).Time(), Resources: len(ops),
	}
	if byApplier(seat.Driver) {
		seat.Term = lease.Term
		if lease.Alive(s.Now.Time()) {
			seat.Boot = lease.Boot
		}
	}
	return seat
}

func (s *State) share(r *run.Rollout, seat api.Seat, ops []plannedOp) []entry {
	share := make([]entry, len(ops))
	for i, p := range ops {
		e := p.entry
		e.Token = Token{Run: s.Head.Name, Rollout: r.ID, Provider: seat.Provider, Index: i}.sign(r.Secret)
		if byRequest(seat.Driver) {
			// A higher sequence would have the provider drop the live operation as overtaken.
			e.Sequence, e.Adopt = max(p.Sequence, 1), false
		} else {
			e.Sequence = 0
		}
		if e.ResourceID == "" {
			e.ResourceID = s.NewID()
		}
		e.Spec = lists.OrEmpty(e.Spec)
		share[i] = e
	}
	return share
}

func firstDeadline(seats []api.Seat) run.Time {
	if len(seats) == 0 {
		return 0
	}
	return run.At(slices.MinFunc(seats, func(a, b api.Seat) int { return a.Deadline.Compare(b.Deadline) }).Deadline)
}
