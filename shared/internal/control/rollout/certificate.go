package rollout

import (
	"fmt"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/core/descriptor"
	"github.com/cairn/cairn/shared/internal/core/run"
)

// Answer is a participant's message about a rollout. With neither a Certificate
// nor a Report, it says that another process waits to take the participant's place.
type Answer struct {
	Token       Token
	Sent        time.Time
	Certificate *api.Certificate
	Report      *api.Report
}

// Certifies reports whether the answer is a certificate, full or plain.
func (a Answer) Certifies() bool {
	return a.Certificate != nil || (a.Report != nil && a.Report.Status == api.Running)
}

// Refuses reports whether the answer is a refusal. DELETED is no answer to a check,
// and counts as one so that the rollout need not wait for its deadline to say so.
func (a Answer) Refuses() bool {
	return a.Report != nil && (a.Report.Status == api.Failed || a.Report.Status == api.Deleted)
}

// Seat returns the position in the roster that a token was made for.
func (s *State) Seat(t Token) (int, error) {
	r := &s.Head.Rollout
	seat, seated := descriptor.Seat(s.Descriptor, t.Provider)
	if t.Rollout != r.ID || !t.signedWith(r.Secret) || !seated {
		return 0, refuse(api.ReasonConflict, "the operation is unknown")
	}
	return seat, nil
}

// Verify returns what a certifying answer is to be recorded as, or nil if its
// participant has certified already. present is the participant's boot id and
// term now.
func (s *State) Verify(a Answer, present api.ApplierLease) (*api.RecordedCertificate, error) {
	if c := a.Certificate; c != nil && c.Protocol != api.RolloutProtocol {
		return nil, refuse(api.ReasonProtocol, "version %d is unknown: this stack speaks %d", c.Protocol, api.RolloutProtocol)
	}
	i, err := s.Seat(a.Token)
	if err != nil {
		return nil, err
	}
	seat, c := s.Descriptor.Roster[i], a.Certificate
	switch {
	case byApplier(seat.Driver) && (c == nil || a.Token.Index != wholeShare):
		return nil, refuse(api.ReasonProtocol, "an applier certifies its whole share, with its term")
	case c == nil:
		c = new(descriptor.Certify(s.Descriptor, i, seat.Share, ""))
	}
	if err := s.matches(*c, seat); err != nil {
		return nil, err
	}
	switch earlier := s.certificate(seat.Provider); {
	case earlier != nil && earlier.Boot == c.Boot && earlier.Term == c.Term:
		return nil, nil //nolint:nilnil // a repeat succeeds, and leaves nothing to record
	case earlier != nil || c.Term != present.Term || c.Boot != present.Boot || c.Term == 0:
		return nil, refuse(api.ReasonFenced, "term %d is stale: provider %s is in term %d", c.Term, seat.Provider, present.Term)
	case !s.Head.Rollout.Phase.Open() || !a.Sent.Before(seat.Deadline):
		return nil, refuse(api.ReasonConflict, "it is too late: the deadline was %s", seat.Deadline.Format(time.RFC3339))
	}
	return &api.RecordedCertificate{
		Provider: seat.Provider, Protocol: c.Protocol, Descriptor: c.Descriptor, Boot: c.Boot, Term: c.Term,
		Plain: a.Certificate == nil, Unchecked: s.redacted(i, c.Unchecked),
	}, nil
}

// matches refuses a certificate that is not about this rollout as it was admitted.
func (s *State) matches(c api.Certificate, seat api.Seat) error {
	r, d := &s.Head.Rollout, s.Descriptor
	noApplier := byApplier(seat.Driver) && seat.Boot == ""
	switch {
	case c.Rollout != r.ID:
		return refuse(api.ReasonConflict, "the operation is unknown")
	case r.Phase == api.RolloutAborted && r.Fence == d.FencingToken:
		return refuse(api.ReasonFenced, "the rollout was aborted (%s)", r.Cause.Reason)
	case r.Phase == api.RolloutAborted || c.FencingToken != d.FencingToken:
		return refuse(api.ReasonFenced, "it is for fencing token %d, and %s leads with %d", c.FencingToken, who(r.Leader), r.Fence)
	case c.Target != d.Target.Digest:
		return refuse(api.ReasonConflict, "it is for another plan")
	case c.Roster != descriptor.RosterDigest(d):
		return refuse(api.ReasonConflict, "it is for another roster")
	case c.Descriptor != s.find(api.RecordAdmit).Descriptor:
		return refuse(api.ReasonConflict, "the digest of its descriptor diverges")
	case !noApplier && c.Boot != seat.Boot:
		return refuse(api.ReasonFenced, "its boot id is not on the roster")
	case !noApplier && c.Term != seat.Term:
		return refuse(api.ReasonFenced, "term %d is stale: the roster has term %d", c.Term, seat.Term)
	}
	return nil
}

// NeedsShares reports whether the answer holds or asks for text, which takes a
// reading with the shares for as long as the rollout is open.
func (a Answer) NeedsShares() bool {
	return a.Refuses() || (a.Certificate != nil && len(a.Certificate.Unchecked) > 0)
}

func (s *State) redacted(seat int, unchecked []api.Unchecked) []api.Unchecked {
	if len(unchecked) == 0 {
		return nil
	}
	known := secrets(s.shares[seat])
	return descriptor.Bounded(lists.Map(unchecked, func(u api.Unchecked) api.Unchecked {
		return api.Unchecked{Resource: run.Redact(u.Resource, known), Why: run.Redact(u.Why, known)}
	}))
}

// record returns the record that appends c.
func (s *State) record(c api.RecordedCertificate, sent time.Time) api.RolloutRecord {
	c.Sequence = s.last + 1
	// The time is the message's, so that two handlers of one message make one record.
	return chained(api.RolloutRecord{Kind: api.RecordCertificate, Time: sent.UTC(), Certificate: &c}, &s.Head.Rollout, s.last, s.tip)
}

// AbortCause returns the cause for which a refusal, or word of a restart, aborts the rollout.
func (s *State) AbortCause(a Answer) (run.Cause, error) {
	seat, err := s.Seat(a.Token)
	switch phase := s.Head.Rollout.Phase; {
	case err != nil:
		return run.Cause{}, err
	case phase == api.RolloutAborted:
		return run.Cause{}, refuse(api.ReasonFenced, "the rollout was aborted (%s)", s.Head.Rollout.Cause.Reason)
	case !phase.Open():
		return run.Cause{}, refuse(api.ReasonConflict, "it is too late: the rollout has been cut")
	case a.Report == nil:
		return restarted(s.Descriptor.Roster[seat]), nil
	}
	what, known := "its share", secrets(s.shares[seat])
	if a.Token.Index != wholeShare {
		e := s.shares[seat][a.Token.Index]
		what, known = e.Name, append(known, run.Concealed(a.Report.Outputs, e.Hidden)...)
	}
	message := fmt.Sprintf("provider %s refused %s", a.Token.Provider, what)
	if a.Report.Status == api.Deleted {
		message += ": it answered DELETED to a prepare request, which must change nothing and takes RUNNING or FAILED"
	} else if a.Report.Message != "" {
		message += ": " + run.Redact(a.Report.Message, known)
	}
	return run.Cause{Reason: api.ReasonRefused, Message: message}, nil
}

func restarted(seat api.Seat) run.Cause {
	message := "the registration of provider " + seat.Provider + " changed before the cut"
	if byApplier(seat.Driver) {
		message = "the applier of provider " + seat.Provider + " was replaced before the cut"
	}
	return run.Cause{Reason: api.ReasonParticipantRestarted, Message: message}
}
