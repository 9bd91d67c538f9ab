package rollout

import (
	"fmt"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/core/descriptor"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// State is a run's latest rollout, as one reading found it.
type State struct {
	*run.Context
	Descriptor api.Descriptor
	// Records is the part of the log that was read.
	Records []api.RolloutRecord
	// Damage says where the reading found faults. With any, all that can be decided is an abort.
	Damage []string

	// last and tip are the place and the hash of the log's last record.
	last int64
	tip  string
	// shares is nil unless the reading was asked for them.
	shares [][]entry
	// plan and basis are what the policies ruled on, if they have and the reading was thorough.
	plan  *api.Plan
	basis api.PlanBasis
}

// entry is a proposal, with what goes along with it and is not certified.
type entry struct {
	api.Proposal
	Sequence int64         `json:"sequence,omitempty"`
	Outputs  api.Object    `json:"outputs,omitzero"`
	Secrets  []string      `json:"secrets,omitempty"`
	Hidden   api.Sensitive `json:"hidden,omitzero"`
}

func proposals(share []entry) []api.Proposal {
	return lists.Map(share, func(e entry) api.Proposal { return e.Proposal })
}

func secrets(share []entry) []string {
	return lists.Union(lists.Map(share, func(e entry) []string { return e.Secrets })...)
}

// Step is a decision. What it changes is stored all or nothing.
type Step struct {
	Head    run.Head
	Records []api.RolloutRecord
	// Resource is set by the cut of an abandon.
	Resource *run.Resource
	// guards are the conditions that it rests on, beside the head's and the log's.
	guards []table.Write
}

// RefusalError says why a certificate or a command was not taken. Nothing was appended.
type RefusalError struct {
	// Reason is Protocol, Conflict, Fenced or Contended.
	Reason  api.Reason
	Message string
}

func (r *RefusalError) Error() string { return string(r.Reason) + ": " + r.Message }

func refuse(reason api.Reason, format string, args ...any) error {
	return &RefusalError{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// chained returns r as the record after the one at last, whose hash is tip.
func chained(r api.RolloutRecord, of *run.Rollout, last int64, tip string) api.RolloutRecord {
	r.Sequence, r.Previous = last+1, tip
	r.Rollout, r.FencingToken, r.Leader = of.ID, of.Fence, of.Leader
	return r
}

func hash(r api.RolloutRecord) string { return descriptor.Sum(descriptor.Canonical(r)) }

// step returns the step that stores head with records, the last of which it anchors.
func (s *State) step(head run.Head, records ...api.RolloutRecord) Step {
	r := &head.Rollout
	r.Last, r.Tip = s.last, s.tip
	for i, record := range records {
		record.Time = s.Now.Time()
		records[i] = chained(record, r, r.Last, r.Tip)
		r.Last, r.Tip = records[i].Sequence, hash(records[i])
	}
	return Step{Head: head, Records: records}
}

// find returns the rollout's first record of a kind, or the zero record.
func (s *State) find(kind api.RecordKind) api.RolloutRecord {
	record, _ := lists.Find(s.Records, func(r api.RolloutRecord) bool { return r.Kind == kind && r.Rollout == s.Head.Rollout.ID })
	return record
}

// certificate returns a participant's certificate, or nil.
func (s *State) certificate(provider string) *api.RecordedCertificate {
	record, _ := lists.Find(s.Records, func(r api.RolloutRecord) bool {
		return r.Certificate != nil && r.Certificate.Provider == provider && r.Rollout == s.Head.Rollout.ID
	})
	return record.Certificate
}

// Awaited returns the seats that have yet to certify.
func (s *State) Awaited() []api.Seat {
	return lists.Filter(s.Descriptor.Roster, func(seat api.Seat) bool { return s.certificate(seat.Provider) == nil })
}

// Status returns the rollout as users see it. It must have no Damage.
func (s *State) Status() api.RolloutStatus {
	r, admission := &s.Head.Rollout, s.find(api.RecordAdmit)
	status := api.RolloutStatus{
		Name: s.Head.Name, RolloutSummary: s.Head.RolloutSummary(), CommandID: admission.CommandID,
		ParentGeneration: r.Parent.Generation, Cut: api.CutAuto, Leader: r.Leader, FencingToken: r.Fence,
		Descriptor: admission.Descriptor, Unchecked: admission.Unchecked, Plan: s.plan,
	}
	if r.Manual {
		status.Cut = api.CutManual
	}
	status.Participants = lists.Map(s.Descriptor.Roster, func(seat api.Seat) api.Participant {
		return api.Participant{Seat: seat, Certificate: s.certificate(seat.Provider)}
	})
	if awaited := s.Awaited(); r.Phase.Open() && status.Reason == api.ReasonWaitingForCertificates && len(awaited) > 0 {
		status.Message += " by " + names(awaited)
	}
	return status
}
