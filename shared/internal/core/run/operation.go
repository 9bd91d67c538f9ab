package run

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
)

// seal opens a new operation and claims it. The one write that stores this
// fixes the request's content and admits that the physical resource may exist.
func (s *step) seal(verb driver.Verb) {
	r := s.r
	// A wait for the provider counts against the operation that follows it.
	deadline := s.Now.Add(r.timeout())
	if r.Deadline > s.Now && !r.Succeeded {
		deadline = r.Deadline
	}
	before := r.Op
	r.Op = Op{
		Nonce: s.NewID(), Verb: verb, Sequence: r.Op.Sequence + 1, At: s.Now, Deadline: deadline,
		Name: r.Name, Existed: r.MayExist, Open: true, Rollback: s.Head.undoing() && r.Observed(),
	}
	if r.traits().Reports {
		s.sealRemote(before)
		r.Op.AfterSuccess, r.Op.Premise = r.Succeeded, s.deps.Premise
	}
	r.Op.LeavesDrift, r.Drift = r.leavesDrift(s.node), Drift{}
	r.MayExist, r.Succeeded, r.Unready = true, false, false
	r.Settled, r.Deadline, r.PolicyLease = false, 0, 0
	s.claim()
}

// claim takes the right to dispatch the open operation.
func (s *step) claim() {
	r := s.r
	r.Op.Sent, r.Op.AgainAt, r.Op.Lease = false, 0, s.Now.Add(s.Timing.Lease())
	r.Op.Claims++
	if r.traits().Reports {
		r.Op.Batch = s.deps.Batch
	}
	if p := s.Catalog.Provider(r.Provider); p != nil && r.Op.Queue == nil && r.traits().Reports {
		r.Op.Queue = new(p.Queue)
	}
	claimed, _ := r.Op.transitions()
	starts := r.State != claimed.To && !r.Succeeded
	if starts || s.consumed != nil {
		s.setState(claimed, "", "")
	}
	s.result.Action = Dispatch
}

// transitions returns those of a resource whose operation is claimed, and released.
func (o Op) transitions() (claimed, released *Transition[api.State]) {
	if o.Verb == driver.Apply {
		return applyClaimed, applyReleased
	}
	return deleteClaimed, deleteReleased
}

// close ends the operation. Its token stays good for later reports.
func (o *Op) close() {
	o.Open, o.AfterSuccess, o.Lease, o.AgainAt, o.IdleAtGeneration = false, false, 0, 0, 0
	o.Queue, o.Batch, o.Premise = nil, "", ""
	o.Outputs, o.Previous, o.State, o.Protect = Blob{}, Blob{}, Blob{}, false
}

// checkOperation looks after the latest operation, in any stage, and reports whether that
// is all that can be done for the resource now.
func (s *step) checkOperation() bool {
	r, op := s.r, &s.r.Op
	provider := s.Catalog.Entry(api.KindProvider, r.Provider)
	s.result.WatchCatalog = op.IdleAtGeneration != 0
	switch {
	case op.Open && !op.Sent && op.Lease > s.Now:
		s.result.Action, s.result.Until = Defer, op.Lease
	case op.Open && op.Verb != driver.Release && (r.ForgetReason != "" || r.GiveUpAt.Reached(s.Now) || provider.Forced):
		op.close() // nobody is waiting for its outcome any more
		return false
	case op.Open && op.Deadline.Reached(s.Now):
		s.timeOut()
		return false
	case op.Open && !op.Sent:
		if r.Failure != 0 {
			return true // it was refused, and an earlier try may yet be answered
		}
		s.cause = causeRetry
		s.claim()
	case op.AgainAt.Reached(s.Now) && s.Wake(r) != 0 && r.Observed():
		s.result.Action = Observe
	case op.AgainAt.Reached(s.Now) && s.Wake(r) != 0, op.IdleAtGeneration != 0 && op.IdleAtGeneration != provider.Generation:
		s.redispatch()
	case s.nextRead(r).Reached(s.Now) && s.Wake(r).Reached(s.Now):
		s.resync()
	default:
		return r.inFlight()
	}
	return true
}

// redispatch has the same request dispatched once more.
func (s *step) redispatch() {
	op := &s.r.Op
	if !op.Open {
		op.Open, op.Deadline = true, s.Now.Add(s.r.timeout())
	}
	op.Round++
	op.IdleAtGeneration = 0
	s.claim()
}

// timeOut ends an operation that had no outcome by its deadline.
func (s *step) timeOut() {
	r := s.r
	r.Op.close()
	if r.Succeeded {
		r.Op.AgainAt = s.Now // only a look for drift went astray
		return
	}
	s.cause = causeDeadline
	if r.Op.Interrupted && r.Failure == 0 && s.current() {
		s.askAgain()
		return
	}
	message := fmt.Sprintf("provider %s has not answered in %s", r.Provider, api.Duration(r.timeout()))
	if r.Message != "" {
		message += "; the last word was: " + r.Message
	}
	s.retryOrFail(Indeterminate, false, api.ReasonTimeout, message)
}

// Request returns what r's driver is given for its latest operation. Its blobs
// must be filled in. A provider that no longer exists has only its name.
func (f *Context) Request(r *Resource) driver.Request {
	op, held := r.Op, r.secrets()
	provider := api.Provider{Name: r.Provider, Driver: r.Driver}
	if p := f.Catalog.Provider(r.Provider); p != nil {
		provider = *p
	}
	if op.Queue != nil {
		provider.Queue = *op.Queue
	}
	outputs, previous := r.Outputs, api.Object(nil)
	if r.traits().Reports {
		outputs = op.Outputs
		if applied := r.appliedSpec(); !applied.IsZero() {
			previous = lists.OrEmpty(applied.Object())
		}
	}
	var onDrift api.OnDrift
	if op.LeavesDrift {
		onDrift = api.DriftReport
	}
	token := Token{Run: f.Head.Name, RunID: f.Head.ID, Key: Parse(r.Key).Base, Ordinal: r.Ordinal, Nonce: op.Nonce}
	return driver.Request{
		ID: r.ID + "-" + strconv.FormatInt(op.Sequence, 10), Time: op.At.Time(), Verb: op.Verb, Round: op.Round,
		RunID: f.Head.ID, Provider: provider, Adopt: r.Adopt, DeletionPolicy: r.Policy, OnDrift: onDrift,
		Secrets: held.Values, SecretFields: held.fields().Names, DriverState: r.DriverState.Data, Detaches: !op.StaleEdges.IsZero(),
		Restore: r.Provisional && (op.Verb == driver.Delete || r.ForgetReason == api.ReasonRetained), Rollback: op.Rollback,
		Request: api.Request{
			ResourceID: r.ID, Run: f.Head.Name, Name: op.Name, Type: r.Type, Sequence: op.Sequence,
			Deadline: op.Deadline.Time(), Spec: lists.OrEmpty(r.Spec.Object()), Outputs: outputs.Object(), Token: token.String(),
			Import: op.Import, Release: op.Verb == driver.Release && r.traits().Reports,
			PreviousSpec: previous, State: op.State.Data, Protect: op.Protect, RetriedAfter: r.Remote.RetriedAfter,
			MayDestroy: decode[[]api.ProviderChange](op.MayDestroy),
		},
	}
}

// Dispatched records what came of dispatching the operation that claim holds. r
// is the resource as it is now. It reports false, and changes nothing, if the
// operation has moved on without that claim.
func (f *Context) Dispatched(r Resource, claim Op, result driver.Result) (StepResult, bool) {
	s := f.start(r, causeDispatch)
	op := &s.r.Op
	current := op.Nonce == claim.Nonce && op.Round == claim.Round && !op.Sent
	// An outcome that comes after the deadline still counts. An error does not.
	lateError := result.Err != nil && (!op.Open || op.Claims != claim.Claims)
	if !current || lateError {
		return s.finish(), false
	}
	op.Lease = 0
	_, released := op.transitions()
	var refusal *driver.RefusalError
	switch {
	case result.Err == nil:
		op.MarkSent()
		op.Previous = Blob{}
		// An earlier claimer may have got further than this one knows.
		result.NothingMade = result.NothingMade && (op.Claims == op.Round+1 || result.Status == driver.Pending)
		s.answer(result.Answer)
	case s.r.Succeeded:
		op.close()
		op.Sent, op.AgainAt = true, s.Now.Add(s.Timing.CheckInterval())
		s.setReason(api.ReasonDispatchFailed, result.Err.Error())
	case errors.As(result.Err, &refusal):
		if op.Claims == 1 {
			// The only try was refused, so the request is certainly nowhere.
			s.r.MayExist = op.Existed
			if !op.Previous.IsZero() {
				s.r.Spec = op.Previous
			}
			op.close()
		}
		s.retryOrFail(Definite, false, refusal.Reason, refusal.Error())
		if s.r.Failure != 0 {
			s.r.State, s.r.History = s.before.State, s.before.History
			s.setState(released, refusal.Reason, refusal.Error())
		}
	default:
		s.setState(released, api.ReasonDispatchFailed, result.Err.Error())
	}
	return s.finish(), true
}
