package run

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
)

// A request can be delivered twice, and its deliveries can end differently: one says
// that nothing was made, or nothing at all, and the other makes it after the run has
// moved on. So a resource remembers each apply that ended without success. A report
// on one of those that says that something may exist leads to a delete, whatever has
// become of the slot. An apply that succeeded needs no memory: its provider knows
// what it made, and the delete that follows covers it.

// failedApply is what is remembered of one physical resource whose applies have not succeeded.
type failedApply struct {
	Nonces []string `cbor:"1,keyasint"`
	// Last is the physical resource as it last was, as far as a delete needs it.
	Last Physical `cbor:"2,keyasint"`
	// FailedAt is when the latest of the applies ended, and GoneAt when its provider last sent DELETED.
	FailedAt Time `cbor:"3,keyasint"`
	GoneAt   Time `cbor:"4,keyasint,omitempty"`
	// FailedBeside and GoneBeside are the misdated reports, if any, from which those two times are reckoned.
	FailedBeside Dating `cbor:"10,keyasint,omitzero"`
	GoneBeside   Dating `cbor:"11,keyasint,omitzero"`
	// Vanished says that it went unasked, so that there is no delete for a report to cross.
	Vanished bool `cbor:"9,keyasint,omitempty"`
	// Described says that it had outputs or state, for a delete to carry.
	Described bool `cbor:"5,keyasint,omitempty"`
	// DeleteAgain says that a report has crossed the delete that is in flight.
	DeleteAgain bool `cbor:"6,keyasint,omitempty"`
	// MovedTo, if set, is the ordinal of the retired item that has taken it over.
	MovedTo int `cbor:"7,keyasint,omitempty"`
	// Outputs are a late report's, for a delete that has no others. Nothing else may go by them.
	Outputs []byte `cbor:"8,keyasint,omitempty"`
}

// The newest of each are remembered, for no longer than Retention.
const (
	maxFailedApplies = 8
	maxNonces        = 64
)

type failedApplies []failedApply

func (r *Resource) failedApplies() (all failedApplies) {
	if r.FailedApplies.IsZero() {
		return nil
	}
	if err := cbor.Unmarshal(r.FailedApplies.Data, &all); err != nil {
		panic(fmt.Errorf("decode the failed applies of %s: %w", r.Key, err)) // a bug, as in decode
	}
	return all
}

func (r *Resource) setFailedApplies(all failedApplies) {
	if len(all) == 0 {
		r.FailedApplies = Blob{}
		return
	}
	data, err := cbor.Marshal(all[max(len(all)-maxFailedApplies, 0):])
	if err != nil {
		panic(fmt.Errorf("encode the failed applies of %s: %w", r.Key, err))
	}
	r.FailedApplies.set(data)
}

func (all failedApplies) find(match func(failedApply) bool) *failedApply {
	if i := slices.IndexFunc(all, match); i >= 0 {
		return &all[i]
	}
	return nil
}

func (all failedApplies) withID(id string) *failedApply {
	return all.find(func(f failedApply) bool { return f.Last.ID == id })
}

func (all failedApplies) withNonce(nonce string) *failedApply {
	return all.find(func(f failedApply) bool { return slices.Contains(f.Nonces, nonce) })
}

// keep notes p as the latest state of the physical resource.
func (f *failedApply) keep(p Physical) {
	f.Described = len(f.Outputs) > 0 || !p.Outputs.IsZero() || !p.Remote.State.IsZero()
	last := Resource{Physical: p}
	last.MayExist, last.Destroyed, last.Op = true, false, Op{Sequence: p.Op.Sequence}
	needed := []*Blob{&last.Spec, &last.Secrets, &last.Edges, &last.Outputs, &last.Remote.State, &last.Remote.Applied}
	for _, b := range last.Blobs() {
		*b = Blob{Data: b.Data}
		if !slices.Contains(needed, b) {
			b.Data = nil
		}
	}
	f.Last = last.Physical
}

func (f *failedApply) keepOutputs(outputs api.Object) {
	if data := encode(outputs); len(data) <= api.MaxOutputsBytes {
		f.Outputs = data
	}
}

// trackFailedApplies brings the resource's memory in line with the step so far.
func (s *step) trackFailedApplies() {
	r, all := s.r, s.r.failedApplies()
	applied, replaced := &r.Physical, r.Op.Nonce != s.before.Op.Nonce
	if replaced {
		applied = &s.before.Physical
	}
	op := applied.Op
	ended := op.Verb == driver.Apply && op.Nonce != "" && (replaced || !op.Open)
	if ended && !applied.Succeeded && applied.traits().Reports && all.withNonce(op.Nonce) == nil {
		if all.withID(applied.ID) == nil {
			all = append(all, failedApply{})
			all[len(all)-1].keep(*applied)
		}
		f := all.withID(applied.ID)
		f.Nonces = append(f.Nonces[max(len(f.Nonces)+1-maxNonces, 0):], op.Nonce)
		f.FailedAt, f.FailedBeside = cmp.Or(op.Reported, s.Now), op.Misdated
		if applied.Destroyed {
			f.Vanished, f.GoneAt = true, s.Now
		}
	}
	if f := all.withID(r.ID); f != nil && !r.Destroyed {
		f.keep(r.Physical)
		if replaced && r.Op.Verb == driver.Delete && r.Op.Outputs.IsZero() {
			r.Op.Outputs.set(f.Outputs)
		}
	}
	givenUp := r.Retained || r.ForgetReason != "" || r.leftBehind()
	all = slices.DeleteFunc(all, func(f failedApply) bool {
		settled := f.Last.ID == r.ID && (r.Succeeded || givenUp)
		old := f.FailedAt.Add(Retention).Reached(s.Now) && !slices.Contains(f.Nonces, r.Op.Nonce)
		return settled || old
	})
	r.setFailedApplies(s.followSwap(all))
}

// followSwap has the memory of a physical resource go with it when it is retired
// or brought back, and returns what is the slot's.
func (s *step) followSwap(all failedApplies) failedApplies {
	swapped := s.result.Swapped
	if swapped == nil || !swapped.FailedApplies.IsZero() {
		return all
	}
	if f := all.withID(swapped.ID); f != nil {
		swapped.setFailedApplies(failedApplies{*f})
		return slices.DeleteFunc(all, func(f failedApply) bool { return f.Last.ID == swapped.ID })
	}
	for _, old := range s.deps.Retired {
		if old.Key == swapped.Key && old.ID == s.r.ID {
			all = append(all, old.failedApplies()...)
		}
	}
	return all
}

// KeyOf returns the key of the item that a report with token t is for, if r is in
// the token's slot. r.FailedApplies must be filled in.
func (r *Resource) KeyOf(t Token) string {
	f := r.failedApplies().withNonce(t.Nonce)
	switch {
	case f != nil && f.MovedTo != 0:
		return RetiredKey(t.Key, f.MovedTo)
	case f != nil || r.Ordinal == t.Ordinal:
		return t.Key
	}
	return RetiredKey(t.Key, t.Ordinal)
}

// saysMayExist reports whether a report says that the physical resource may exist, and nothing known is later.
func (f *failedApply) saysMayExist(report api.Report, when Dating) bool {
	sinceGone := when.beside(f.GoneBeside) > f.GoneAt
	switch a := AnswerOf(report); {
	case a.Status == driver.Deleted || (a.NothingMade && len(a.Outputs) == 0):
		return false
	case a.Status == driver.Pending:
		// An earlier note is of the delivery that has failed.
		return sinceGone && when.beside(f.FailedBeside) > f.FailedAt
	default:
		return sinceGone || (f.learns(report) && !f.Vanished)
	}
}

// learns reports whether a report tells what a delete sent so far has lacked.
func (f *failedApply) learns(report api.Report) bool {
	return !f.Described && report.Status != api.Provisioning && (len(report.Outputs) > 0 || report.State != nil)
}

// ReportedLate records a report on an earlier operation than r's latest.
func (f *Context) ReportedLate(r Resource, nonce string, report api.Report, when Dating) StepResult {
	s := f.start(r, causeReport)
	s.noteReport(nonce, report, when)
	return s.finish()
}

// noteReport sees to it that what a report says may exist is deleted in the end,
// whatever else has been made of the report.
func (s *step) noteReport(nonce string, report api.Report, when Dating) {
	s.trackFailedApplies()
	r, all := s.r, s.r.failedApplies()
	f := all.withNonce(nonce)
	switch gone := all.withID(r.ID); {
	case gone != nil && r.Destroyed && !s.before.Destroyed:
		gone.GoneAt, gone.GoneBeside = when.Sent, when
		if gone.DeleteAgain {
			s.revive(gone, api.Report{})
		}
	case f == nil || f.MovedTo != 0:
		s.result.Late = f != nil
	case s.before.Succeeded && nonce == r.Op.Nonce:
		r.Op.Existed = true // no repeat of this failure can say that nothing was made
	case !f.saysMayExist(report, when):
		// It may have said so the first time, to a handler that died once it had stored that.
		s.result.Late = Parse(r.Key).Retired && r.MayExist
	case f.Last.ID == r.ID && !r.Destroyed:
		s.result.Late = !s.before.MayExist || s.before.failedApplies().withNonce(nonce) != nil
		if r.Op.Open && r.Op.Verb == driver.Delete {
			madeSince := report.Status == api.Running && when.Sent > r.Op.At
			f.DeleteAgain = f.DeleteAgain || madeSince || f.learns(report)
		}
		if nonce != r.Op.Nonce && report.Outputs != nil && report.Status != api.Provisioning {
			f.keepOutputs(report.Outputs)
			report.Outputs, report.Sensitive = nil, nil
		}
		s.markMayExist(report)
	default:
		s.result.Late = true
		s.revive(f, report)
	}
	// A success leaves no memory of the failure that it takes back.
	s.result.Late = s.result.Late || (r.MayExist && !s.before.MayExist)
	r.setFailedApplies(all)
}

// markMayExist keeps what a late report says of the physical resource that the step is about.
func (s *step) markMayExist(report api.Report) {
	r := s.r
	if !r.MayExist {
		s.note(api.ReasonLateReport, "another answer to its apply says that it may exist")
	}
	r.MayExist, r.Expires = true, 0
	if report.Status == api.Provisioning {
		return // its own outcome may yet say that nothing was made
	}
	r.Op.Existed = true
	if r.ExternalID == "" && len(report.ExternalID) <= api.MaxExternalIDBytes {
		r.ExternalID = report.ExternalID
	}
	if r.Remote.State.IsZero() && len(report.State)+r.Spec.Len() <= maxStateAndSpec {
		r.Remote.State.set(report.State)
	}
	if r.Outputs.IsZero() || r.Remote.StaleOutputs {
		s.keepOutputs(AnswerOf(report))
	}
}

// revive gives a physical resource that was thought gone an item again, to be
// pruned from. The slot is left as it is, since it may hold another by now.
func (s *step) revive(f *failedApply, report api.Report) {
	own := s
	found := f.Last
	found.Op.Sequence = max(found.Op.Sequence, s.r.Op.Sequence)
	if found.Policy == api.Protect {
		found.Policy = api.Retain // no document could lift its protection
	}
	// What the report says is later than what the last delete carried.
	if report.State != nil {
		found.Remote.State = Blob{}
	}
	if len(report.Outputs) > 0 {
		found.Outputs = Blob{}
	}
	f.DeleteAgain = false
	if Parse(s.r.Key).Retired {
		found.Ordinal = s.r.Ordinal
	} else {
		s.r.LastOrdinal++
		found.Ordinal = s.r.LastOrdinal
		own = s.start(Resource{Key: RetiredKey(s.r.Key, found.Ordinal), Name: s.r.Name, Epoch: s.r.Epoch, State: api.Deleted}, s.cause)
		own.r.setFailedApplies(failedApplies{*f})
		s.result.Swapped = own.r
		*f = failedApply{Nonces: f.Nonces, Last: Physical{ID: f.Last.ID}, FailedAt: f.FailedAt, MovedTo: found.Ordinal}
	}
	own.r.Physical, own.r.Progress = found, Progress{Pass: own.r.Pass}
	own.markMayExist(report)
	own.setState(foundLate, api.ReasonLateReport, "a late answer to its apply says that it may exist, so it is removed")
}

// LeftBehind returns the history entry for a report that comes after its run was deleted, if the report
// says that something may exist. r is the item that it is for, with FailedApplies filled in.
func (r *Resource) LeftBehind(t Token, report api.Report, when Dating, now Time) (resourceID string, e Event) {
	left := r.Physical
	switch f := r.failedApplies().withNonce(t.Nonce); {
	case f != nil && f.saysMayExist(report, when):
		left = f.Last
	case r.Op.Nonce == t.Nonce && r.NeedsTeardown() && report.Status != api.Deleted:
		// It was recorded by a handler that had yet to hear of the deletion.
	default:
		return "", Event{}
	}
	return left.ID, Event{
		At: now, Generation: left.CreatedIn, From: string(api.Deleted), To: string(api.Deleted), Reason: api.ReasonLateReport, Cause: causeReport,
		Message: fmt.Sprintf("provider %s reported %s after the run was deleted: the %s with resourceId %s may still exist, and is left behind",
			left.Provider, report.Status, left.Type, left.ID),
	}
}
