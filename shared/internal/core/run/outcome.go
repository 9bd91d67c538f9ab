package run

import (
	"cmp"
	"fmt"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/sys/redact"
)

// Reported records a provider's report on r's latest operation.
func (f *Context) Reported(r Resource, report api.Report, when Dating) StepResult {
	s := f.start(r, causeReport)
	op := &s.r.Op
	if !r.traits().Reports || r.Retained || r.ForgetReason != "" {
		return s.finish()
	}
	sent := op.place(when)
	a := AnswerOf(report)
	if err := s.keepState(report, sent); err != nil {
		a = driver.Answer{Status: driver.Failed, Reason: api.ReasonLimitExceeded, Message: err.Error()}
	}
	switch {
	case a.Status == driver.Pending:
		// Notes are ordered among themselves, so that none can outdate an outcome.
		// A coarse clock dates several alike, and a call that was asked for must not be lost.
		asksForCall := sent == op.Noted && a.Again > 0 && op.AgainAt == 0
		if op.Open && (sent > op.Noted || asksForCall) {
			op.Noted, op.Sent, op.Lease = sent, true, 0
			s.answer(a)
		}
	case op.Verb == driver.Delete && (a.Status == driver.Running || r.Destroyed):
		// That it still runs is no answer to a delete, and nothing follows DELETED.
	case sent >= op.Reported, op.Verb == driver.Delete && a.Status == driver.Deleted:
		// A repeated failure must not use up another attempt.
		if a.Status == driver.Failed && op.Reported != 0 && !r.Succeeded {
			a.Retryable = a.Retryable && r.Failure == 0
			if a.Retryable || sent == op.Reported {
				break
			}
		}
		op.Reported, op.Sent = sent, true
		s.answer(a)
	}
	s.noteReport(s.before.Op.Nonce, report, when)
	s.result.Undisturbed = r.Op.Premise != "" && !op.Open && s.r.Settled
	atRest := s.before.Settled && !s.before.Op.Open
	s.result.Repeat = atRest && s.r.Op.Reported > s.before.Op.Reported && s.visible(s.r) == s.visible(&s.before)
	return s.finish()
}

// Observed records what a driver.Observer says of r's latest operation.
func (f *Context) Observed(r Resource, a driver.Answer) StepResult {
	s := f.start(r, causeReport)
	op := &s.r.Op
	if a.Status == driver.Failed && !op.Open && !r.Succeeded && r.Reason != api.ReasonTimeout {
		op.AgainAt = 0
		return s.finish() // this failure is on record
	}
	// The timer that is running stands, or every look would be a change.
	timer := op.AgainAt
	op.Sent, op.Lease = true, 0
	s.answer(a)
	if timer > s.Now && op.AgainAt > timer {
		op.AgainAt = timer
	}
	return s.finish()
}

// Observable reports whether r's latest operation is there to be observed.
func (r *Resource) Observable() bool {
	return r.Observed() && r.Op.Nonce != "" && !r.Destroyed && !r.Retained
}

// answer records what is known of the latest operation.
func (s *step) answer(a driver.Answer) {
	r := s.r
	if a.DriverState != nil {
		r.DriverState.set(a.DriverState)
	}
	r.Op.Protects = a.Protects
	if a.ExternalID != "" && len(a.ExternalID) <= api.MaxExternalIDBytes {
		r.ExternalID = a.ExternalID
	}
	a = s.keepOutputs(a)
	switch a.Status {
	case driver.Pending:
		s.pending(a)
	case driver.Running:
		s.running(a)
		if !r.traits().Reports {
			s.setDrift(a)
		}
	case driver.Failed:
		if a.NeedsReplacement && r.replaceable() {
			s.needsReplacement(a.Message)
			return
		}
		if a.NothingMade && r.Op.Verb == driver.Apply && !r.Succeeded {
			r.MayExist = r.Op.Existed
		} else {
			r.MayExist, r.Destroyed = true, false
		}
		r.Op.close()
		how := Definite
		if a.Reason == api.ReasonOutcomeUnknown {
			// Nothing is tried again or rolled back until a person has looked.
			how, r.Remote.UnknownSequence, r.Remote.UnknownInPass = Indeterminate, r.Op.Sequence, s.Head.Pass
		}
		if a.Reason == api.ReasonNotShown {
			// It has changed nothing, so there is nothing that a rollback may undo.
			how, r.Op.MayDestroy = Indeterminate, Blob{}
		}
		s.retryOrFail(how, a.Retryable, cmp.Or(a.Reason, api.ReasonProviderFailed),
			cmp.Or(a.Message, "provider "+r.Provider+" reported a failure"))
	case driver.Deleted:
		s.deleted(a)
	}
	if r.MayExist {
		r.Expires = 0 // its provider may have taken back that nothing was made
	}
	if a.Again > 0 && (r.Op.Open || r.Succeeded) {
		r.Op.AgainAt = s.Now.Add(a.Again)
	}
}

// keepOutputs stores an answer's outputs. It returns the answer without secrets, or a failure if they are too large.
func (s *step) keepOutputs(a driver.Answer) driver.Answer {
	r := s.r
	if r.Remote.StaleOutputs && (a.Outputs != nil || a.Status == driver.Running) {
		r.Outputs, r.Remote.StaleOutputs = Blob{}, false
	}
	if a.Outputs == nil && !a.Sensitive.IsZero() {
		a.Outputs = r.Outputs.Object() // the marks are about those that it has
	}
	r.DriverHidden = r.DriverHidden.with(a.Sensitive)
	if a.Outputs != nil && a.Status != driver.Deleted {
		outputs := encode(a.Outputs)
		if len(outputs) > api.MaxOutputsBytes {
			a = driver.Answer{Status: driver.Failed, Reason: api.ReasonLimitExceeded, Message: fmt.Sprintf(
				"its outputs are %d bytes, over the limit of %d KiB", len(outputs), api.MaxOutputsBytes>>10)}
		} else {
			replaced := r.known() // its message may tell of the change
			r.Outputs.set(outputs)
			s.stopHidingAll(a)
			r.Hidden = r.Hidden.with(r.DriverHidden.Sensitive()).with(s.Catalog.hidden(r))
			r.hideEchoes()
			if a.Message != "" {
				a.Message = redact.Text(a.Message, append(replaced, r.known()...))
			}
		}
	}
	return a
}

func (s *step) pending(a driver.Answer) {
	r := s.r
	if r.Observed() {
		r.Op.AgainAt = 0
	}
	switch {
	case r.Succeeded && r.Observed():
		r.Unready = true
		if s.current() {
			s.wait(Indeterminate, notReady, cmp.Or(a.Reason, api.ReasonNotReady), a.Message)
		}
	case r.Succeeded:
		// A look for drift could not be had. The physical resource was last seen as declared.
		r.Op.close()
		s.setReason(a.Reason, a.Message)
	case r.Op.Open:
		r.Op.IdleAtGeneration = 0
		if a.NothingMade && !r.Observed() {
			r.Op.IdleAtGeneration = s.Catalog.Entry(api.KindProvider, r.Provider).Generation
			s.result.WatchCatalog = true
		}
		claimed, _ := r.Op.transitions()
		r.Failure = 0
		s.setState(claimed, a.Reason, a.Message)
	}
}

func (s *step) running(a driver.Answer) {
	r := s.r
	if r.Op.Open && !r.Succeeded && !r.Op.Interrupted {
		r.Deadline = r.Op.Deadline // the timeout covers readiness too
	}
	r.Op.close()
	r.MayExist, r.Succeeded, r.Unready, r.Destroyed = true, true, a.Unready, false
	r.LostReason, r.LostInPass = "", 0
	r.ImportSpent = r.ImportSpent || (s.node != nil && s.node.Import != "")
	r.Remote.WasApplied, r.Remote.Applied = r.traits().Reports, Blob{}
	r.Edges.setWords(lists.Without(r.Edges.words(), r.Op.StaleEdges.words()...))
	r.Op.StaleEdges, r.Outdated = Blob{}, a.Outdated
	if a.Repaired != "" {
		s.note(api.ReasonRepaired, clip(r.Redact(a.Repaired)))
	}
	if !s.current() {
		s.showUnrequested(a.Reason, a.Message)
		return
	}
	r.RetryAt = 0
	if r.Failure == Indeterminate {
		r.Failure, r.Deadline = 0, 0
	}
	if a.Unready && s.node.ReadyWhen == "" && r.Failure == 0 {
		s.setState(notReady, cmp.Or(a.Reason, api.ReasonNotReady), a.Message)
	}
	readsOthers := s.node.ReadyWhen != "" && (len(s.node.Reads) > 0 || s.node.Each)
	if r.protectionStale() || readsOthers {
		// The next step tells the driver, and alone sees what a readyWhen may read.
		// A mere repeat must not make a ready resource wait for that.
		r.Settled = r.Settled && !r.protectionStale() && r.Outputs.Sum() == s.before.Outputs.Sum()
		return
	}
	s.checkReady(graph.Scope{Generation: s.Target.Generation}, Cause{a.Reason, a.Message})
	if r.Settled {
		s.setState(becameReady, a.Reason, a.Message)
	}
}

// current reports whether the latest operation is one that this pass wants.
func (s *step) current() bool {
	if s.r.Op.Verb == driver.Apply && s.Head.Stage.removes() && s.Order.Has(s.r.Key) {
		return false
	}
	return s.r.Handled && s.r.Pass == s.Head.Pass && (s.node != nil || s.r.Op.Verb != driver.Apply)
}

// showUnrequested shows the end of an operation that the present pass did not ask for.
func (s *step) showUnrequested(reason api.Reason, message string) {
	switch {
	case s.Head.Stage == Teardown || s.r.Skipped || s.node == nil, s.Order.Has(s.r.Key) && s.Head.Stage == Prune:
		switch {
		case s.r.Failure != 0, s.r.Blocked:
		case s.r.NeedsTeardown():
			s.setState(unwantedEnded, reason, message)
		default:
			s.setState(deleted, "", message) // it made nothing, so no delete will come for it
		}
	case s.r.Failure != 0, s.r.Deadline != 0 && !s.r.Handled:
		// What it shows is about its next operation, not this one.
	case s.r.Succeeded:
		s.setState(foundApplied, reason, message)
	default:
		s.setState(foundUnapplied, reason, message)
	}
}

// retryOrFail follows an operation that failed, was refused or timed out with
// another attempt, if one is due, or else fails the resource.
func (s *step) retryOrFail(how Failure, retryable bool, reason api.Reason, message string) {
	r := s.r
	r.Succeeded = false
	if !s.current() {
		s.showUnrequested(reason, message)
		return
	}
	r.Attempts++
	r.Settled, r.Deadline = false, 0
	// A delete that may be given up is tried until then, whatever went wrong.
	if r.GiveUpAt == 0 && (!retryable || r.Attempts > r.retries()) {
		if r.Attempts > 1 {
			message = fmt.Sprintf("%s (after %d attempts)", message, r.Attempts)
		}
		s.fail(how, operationFailed, reason, message)
		return
	}
	_, released := r.Op.transitions()
	r.Failure, r.RetryAt = 0, s.Now.Add(s.Timing.Backoff(r.Attempts))
	s.setState(released, api.ReasonRetrying, fmt.Sprintf("attempt %d failed: %s", r.Attempts, message))
}

// deleted records that the physical resource is gone, or that its driver has let go of it.
func (s *step) deleted(a driver.Answer) {
	r := s.r
	if r.Destroyed {
		return
	}
	unanswered := r.Op.Open
	r.Op.close()
	if r.Op.Verb == driver.Release {
		s.finishForget()
		return
	}
	message := r.Redact(a.Message)
	r.vanish()
	switch {
	case s.Head.Stage.removes() && r.Op.Verb == driver.Delete && s.Order.Has(r.Key):
		s.markDeleted(a.Reason, message)
	case r.Op.Verb == driver.Delete:
		r.Failure, r.Attempts, r.RetryAt, r.GiveUpAt = 0, 0, 0, 0
		s.setState(deleted, a.Reason, message)
	case r.Policy == api.Protect && (!unanswered || r.Op.Existed):
		r.LostReason, r.LostInPass, r.Settled = api.ReasonVanished, s.Head.Pass, false
		s.setState(vanished, api.ReasonVanished, "its provider says that it is gone")
	case unanswered:
		s.retryOrFail(Definite, true, api.ReasonVanished, "its provider answered an apply with DELETED")
	default:
		r.Settled, r.Failure, r.Deadline = r.Skipped, 0, 0
		s.setState(vanished, api.ReasonVanished, "its provider says that it is gone")
	}
}

// stopHidingAll takes back a driver's word that all outputs are sensitive, once it gives new ones without it.
// That is for an object which followed another resource's spec for a while. A queue provider need not repeat itself.
func (s *step) stopHidingAll(a driver.Answer) {
	if r := s.r; r.Observed() && r.DriverHidden.All && a.Status == driver.Running && !a.Sensitive.All && s.node != nil {
		r.DriverHidden, r.Hidden = Hidden{}.with(a.Sensitive), Hidden{}.with(s.node.Sensitive)
	}
}
