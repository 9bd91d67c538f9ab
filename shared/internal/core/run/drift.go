package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/sys/redact"
)

// Drift is what reads have found since the last operation was sealed.
//
// A read is no operation: it changes nothing, so it needs no claim, and one that
// is lost is made good by the next. It is about the last apply, and its answer
// counts only while that is the latest operation and stands as a success.
type Drift struct {
	// Summary, if set, is how the physical resource has differed from its spec since FoundInPass.
	Summary     string `cbor:"1,keyasint,omitempty"`
	Gone        bool   `cbor:"2,keyasint,omitempty"`
	FoundInPass int64  `cbor:"3,keyasint,omitempty"`
	// Problem is why the last read could not tell.
	Problem string `cbor:"4,keyasint,omitempty"`
	// ReadAt is when the last periodic read began, and AgainAt when it is to be sent again.
	ReadAt  Time `cbor:"5,keyasint,omitempty"`
	AgainAt Time `cbor:"6,keyasint,omitempty"`
	// AnsweredAt is when the latest answer was sent.
	AnsweredAt Time `cbor:"7,keyasint,omitempty"`
}

// drifted reports whether a difference is on record that an apply would undo.
func (p *Physical) drifted() bool { return p.Succeeded && p.Drift.Summary != "" }

// onDrift returns what n, which may be nil, asks for, or else the driver's default.
func (p *Physical) onDrift(n *graph.Node) api.OnDrift {
	switch {
	case n == nil:
		return api.DriftReport
	case p.traits().Reports:
		return cmp.Or(n.OnDrift, api.DriftReport)
	default:
		return cmp.Or(n.OnDrift, api.DriftRepair)
	}
}

// leavesDrift reports whether a driver that repairs of its own accord is to be told not to.
func (p *Physical) leavesDrift(n *graph.Node) bool {
	return !p.traits().Reports && n != nil && n.OnDrift == api.DriftReport
}

// needsReapply reports whether the spec that p has must be applied again: to
// repair it, or to tell its driver of a new onDrift. asked says that a command
// has come since any drift was found.
func (p *Physical) needsReapply(n *graph.Node, asked bool) bool {
	madeAnewUnasked := p.Drift.Gone && p.Policy == api.Protect
	repairs := asked || (p.onDrift(n) == api.DriftRepair && !madeAnewUnasked)
	return (p.drifted() && repairs) || (p.Succeeded && p.Op.LeavesDrift != p.leavesDrift(n))
}

// mustReapply is needsReapply in the present pass. A rollback repairs nothing that was only reported.
func (s *step) mustReapply() bool {
	h := s.Head
	return s.r.needsReapply(s.node, h.Pass == h.CommandPass && s.r.Drift.FoundInPass < h.Pass)
}

// reportedGone reports whether a queue provider has said that the physical resource
// is no more, which has only been shown so far. Its repair makes another.
func (p *Physical) reportedGone() bool { return p.drifted() && p.Drift.Gone && p.traits().Reports }

// vanish records that the physical resource is no more.
func (p *Physical) vanish() {
	p.MayExist, p.Succeeded, p.Destroyed, p.Outputs, p.Drift = false, false, true, Blob{}, Drift{}
}

// nextRead returns when r's provider is next asked about it, if it ever is.
func (f *Context) nextRead(r *Resource) Time {
	if !r.Succeeded || !r.traits().Reports {
		return 0
	}
	p := f.Catalog.Provider(r.Provider)
	if p == nil || !p.Can(api.CapabilityRead) {
		return 0
	}
	last := max(r.Op.At, r.Op.Reported, r.Drift.ReadAt)
	return earliest(r.Drift.AgainAt, last.Add(p.Resync.Or(api.DefaultResync)))
}

// resync sends the periodic read, or repeats the last one while that is within its deadline.
func (s *step) resync() {
	d := &s.r.Drift
	if !d.AgainAt.Reached(s.Now) || d.ReadAt.Add(s.r.timeout()).Reached(s.Now) {
		d.ReadAt = s.Now
	}
	d.AgainAt = 0
	s.result.Action = Resync
}

// ResyncRequest returns the read that a Resync action sends. r's blobs must be filled in.
func (f *Context) ResyncRequest(r *Resource) driver.Request {
	request := f.readRequest(r)
	at := r.Drift.ReadAt
	request.ID, request.Time = fmt.Sprintf("%s-read-%d", r.ID, at), at.Time()
	request.Round = int(f.Now) // any that is new gets a repeat past a FIFO queue's memory
	request.Deadline, request.Token = at.Add(r.timeout()).Time(), ReadTokenPrefix+request.Token
	return request
}

// readRequest returns the last apply's request as a read, with all that has been reported since.
func (f *Context) readRequest(r *Resource) driver.Request {
	request := f.Request(r)
	request.Verb, request.Name = driver.Read, r.Name
	request.Import, request.Release, request.MayDestroy = "", false, nil
	request.Outputs, request.State, request.Protect = r.Outputs.Object(), r.Remote.State.Data, r.Policy == api.Protect
	return request
}

// Reading is the answer to a read.
type Reading struct {
	driver.Answer
	// State is a queue provider's.
	State []byte
	Dating
}

// ReadAnswered records the answer to a read of r's latest operation.
func (f *Context) ReadAnswered(r Resource, reading Reading) StepResult {
	s := f.start(r, causeRead)
	d, a := &s.r.Drift, reading.Answer
	reading.Sent = s.r.Op.place(reading.Dating)
	if !r.Succeeded || r.ForgetReason != "" || reading.Sent < max(d.AnsweredAt, r.Op.Reported) {
		return s.finish()
	}
	if a.Status == driver.Pending {
		if a.Again > 0 {
			d.AgainAt = s.Now.Add(a.Again)
		}
		return s.finish()
	}
	d.AnsweredAt, d.AgainAt, d.Problem = reading.Sent, 0, ""
	if err := s.keepState(api.Report{State: reading.State}, reading.Sent); err != nil {
		a = driver.Answer{Status: driver.Failed, Message: err.Error()}
	}
	switch reports := r.traits().Reports; {
	case a.Status == driver.Failed:
		d.Problem = clip(s.redact(a, cmp.Or(a.Message, "its provider reported a failure")))
	case reports && a.Status == driver.Deleted && r.onDrift(s.node) == api.DriftRepair:
		s.r.Op.Reported = reading.Sent // so that no repeat of an earlier report undoes it
		s.deleted(a)
	case reports && a.Status == driver.Running && len(a.Changes) == 0:
		// Outputs count only without drift, which must not spread to dependents unasked.
		s.r.Op.Reported = reading.Sent
		s.answer(a)
		s.setDrift(a)
	default:
		s.setDrift(a)
	}
	return s.finish()
}

// setDrift records how a says that the physical resource differs, or that it does not.
func (s *step) setDrift(a driver.Answer) {
	r, d := s.r, &s.r.Drift
	changes := a.Changes
	if !r.traits().Reports {
		changes = slices.DeleteFunc(slices.Clone(changes), func(c api.ProviderChange) bool { return c.Action == api.ChangeDelete })
	}
	isNew := d.Summary == ""
	d.Gone, d.Summary = a.Status == driver.Deleted, clip(s.redact(a, summarize(changes)))
	if d.Gone {
		d.Summary = "it is gone"
	}
	switch {
	case d.Summary == "":
		d.FoundInPass = 0
	case isNew:
		d.FoundInPass = s.Head.Pass
		s.note(api.ReasonDrifted, d.Summary)
	}
	if d.Summary != "" && s.Head.Stage == Converge && s.current() && s.mustReapply() {
		r.Settled = false
	}
}

// redact returns text without the secrets that the resource knows, or that a brings.
func (s *step) redact(a driver.Answer, text string) string {
	if text == "" {
		return ""
	}
	secrets, hidden := s.Catalog.Sensitive(*s.r)
	return redact.Text(text, append(secrets, Concealed(a.Outputs, hidden.Union(a.Sensitive))...))
}

// summarize returns changes as one line.
func summarize(changes []api.ProviderChange) string {
	parts := lists.Map(changes, func(c api.ProviderChange) string {
		return cmp.Or(strings.Trim(c.Path+": "+c.Message, ": "), string(c.Action), "it differs")
	})
	return strings.Join(lists.Abridge(parts, 3, "and %d more"), "; ")
}

// explainDrift returns what reads have to say of a resource that is otherwise well.
func (p *Physical) explainDrift() Cause {
	switch {
	case p.drifted():
		return Cause{api.ReasonDrifted, p.Drift.Summary}
	case p.Succeeded && p.Drift.Problem != "":
		return Cause{Message: "could not look for drift: " + p.Drift.Problem}
	}
	return Cause{}
}

// maxDrifted is how many drifted resources a head names.
const maxDrifted = 3

// driftedNames returns what Head.Drifted should be.
func (s *Inventory) driftedNames() []string {
	var names []string
	for _, r := range s.filter(func(r *Resource) bool { return r.drifted() && s.wanted(r) && !s.Head.Deleting }) {
		if len(names) == maxDrifted {
			return append(names, "others")
		}
		names = append(names, r.Name)
	}
	return names
}

// missesDrift reports whether the head has yet to hear that r has drifted, or no longer has.
func (h *Head) missesDrift(r *Resource) bool {
	if slices.Contains(h.Drifted, r.Name) {
		return !r.drifted()
	}
	return r.drifted() && len(h.Drifted) <= maxDrifted && h.Stage == Converge
}

// ReadingOf returns a queue provider's report on a read.
func ReadingOf(report api.Report, when Dating) Reading {
	return Reading{Answer: AnswerOf(report), State: report.State, Dating: when}
}
