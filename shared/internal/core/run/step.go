package run

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/policy"
)

// Context is what every decision about a run is made against.
type Context struct {
	Now    Time
	Timing Timing
	NewID  func() string

	Head    *Head
	Target  *Target
	Catalog *Catalog
	// Order is the head's, in a stage that has one.
	Order *Order
}

// Deps is what a decision about one resource sees of the others.
type Deps struct {
	// AllSettled says that all that the resource waits for in this stage is settled.
	// Awaited is those resources, and is complete only if they are.
	AllSettled bool
	Awaited    []*Resource
	// Inputs are the parents whose outputs it reads.
	Inputs Inputs
	// Expansion is that of the forEach that it is, or is an instance of.
	Expansion *Expansion
	// InstancesSettled is for a forEach: whether all of Expansion's are, or were when it settled.
	InstancesSettled bool
	// Retired are the physical resources that it has replaced.
	Retired []Resource
	// Premise is that of its parents, if it has one. It is set even for a resource that is busy.
	Premise string
	// Batch, if set, is the one that a claim joins.
	Batch string

	// Source answers a ReadRun, and Opinions an AskPolicies.
	Source   *Source
	Opinions []policy.Opinion
}

// Source is another run, as a run.read finds it.
type Source struct {
	// Head has its outputs filled in.
	Head Head
	// Cycle, if set, is the runs that read each other, from this one round to itself.
	Cycle []string
}

// Action is what the engine does once a result is committed.
type Action uint8

const (
	// None is nothing.
	None Action = iota
	// Dispatch hands the claimed operation to its driver.
	Dispatch
	// Observe asks the driver how the operation stands.
	Observe
	// Resync hands the periodic read to its driver.
	Resync
	// AskPolicies puts Question to the outside policies, then decides again with their opinions.
	AskPolicies
	// ReadRun looks up the run named Run, then decides again with it as the Source.
	ReadRun
	// Defer comes back at Until. Someone else's claim is not finished, and the
	// message at hand may be the last that could finish it.
	Defer
)

// StepResult is a decision about one resource.
type StepResult struct {
	// Resource is to be stored if Changed, together with Swapped if that is set.
	Resource Resource
	Changed  bool
	Swapped  *Resource
	// Late says that a report may have left something to delete where the run does not expect it.
	Late bool
	// Undisturbed says that a report has settled an operation that still had its Premise.
	Undisturbed bool
	// Repeat says that a report, heard for the first time, only bears out what a settled resource had.
	Repeat bool
	// Drastic says that what its parents hold has it replaced, left out or failed, or has taken instances from it.
	// Unlike an update, that is not put right by the next step.
	Drastic bool
	// WatchCatalog says that a change to a Provider or a Policy may unblock it.
	WatchCatalog bool

	Action   Action
	Question Question
	Run      string
	Until    Time
	// Watching says that this pass has read Run before, and so watches it and has found no cycle.
	Watching bool
}

// Question is what outside policies are asked.
type Question struct {
	Facts   policy.Facts
	Verdict policy.Verdict
}

// step is one decision in the making.
type step struct {
	*Context
	deps   Deps
	result StepResult
	// before is the resource as it was found, and r as it is becoming.
	before Resource
	r      *Resource
	// node is nil if the target does not declare the resource.
	node *graph.Node
	// cause and consumed go into the history of the next transition.
	cause    string
	consumed []string
}

// The causes that history gives, besides commands.
const (
	causeParents    = "dependencies"
	causeDependents = "dependents"
	causeReport     = "report"
	causeRead       = "read"
	causeDispatch   = "dispatch"
	causeDeadline   = "deadline"
	causeRetry      = "retry"
	causePolicy     = "policy"
	causeRun        = "run"
	causeResources  = "resources"
)

func (f *Context) start(r Resource, cause string) *step {
	s := &step{Context: f, cause: cause, before: r.In(f.Head), node: f.Target.Declares(r.Key)}
	if r.Rev == "" {
		f.Target.syncDeclared(&s.before)
	}
	s.result.Resource = s.before
	s.r = &s.result.Resource
	return s
}

// finish returns the result, with NotifyPending set if others need to hear of it.
func (s *step) finish() StepResult {
	s.trackFailedApplies()
	s.result.Changed = !reflect.DeepEqual(&s.before, s.r)
	if s.result.Changed && s.visible(s.r) != s.visible(&s.before) && s.visible(s.r) != (visibleState{}) {
		s.r.NotifyPending = true
		s.r.InstancesNotified = s.Head.Expanded(&s.before) && !s.Head.OwesInstances(&s.before) && s.r.Spec.Sum() == s.before.Spec.Sum()
	}
	return s.result
}

// visibleState is what others can tell of a resource.
type visibleState struct {
	settled, skipped, needsTeardown bool
	ordinal                         int
	content                         string
	wake                            Time
}

func (s *step) visible(r *Resource) visibleState {
	n := visibleState{wake: s.Wake(r), settled: s.Head.Settled(r)}
	if n.settled || s.Head.Expanded(r) {
		n.skipped, n.needsTeardown, n.ordinal = r.Skipped, r.NeedsTeardown(), r.Ordinal
		n.content = r.Outputs.Sum() + r.Edges.Sum() + fmt.Sprint(r.Hidden)
		if r.IsEach() {
			n.content += r.Spec.Sum()
		}
	}
	return n
}

// Next decides what becomes of r now. Its blobs must be filled in.
func (f *Context) Next(r Resource, deps Deps) StepResult {
	s := f.start(r, causeParents)
	s.deps = deps
	if f.Head.Suspended() {
		return s.finish()
	}
	s.checkPremise()
	if busy := s.checkOperation(); busy {
		return s.finish()
	}
	switch {
	case s.r.ForgetReason != "":
		s.forget(s.r.ForgetReason, s.r.Message)
	case f.Head.Stage == Converge && f.wants(s.node, r.Key, deps.Expansion):
		s.converge()
		leftOut, failed := s.r.Skipped && !s.before.Skipped, s.r.Failure != 0 && s.before.Failure == 0
		s.result.Drastic = s.result.Drastic || leftOut || failed
	case f.Head.Stage.removes() && f.Order.Has(r.Key):
		s.cause = causeDependents
		s.remove()
	}
	return s.finish()
}

// wants reports whether the target declares key, given the expansion of its forEach.
func (f *Context) wants(n *graph.Node, key string, e *Expansion) bool {
	a := f.Target.Address(key)
	if n == nil || !a.Instance {
		return n != nil
	}
	return e != nil && e.Item(a.Element) != nil
}

// Busy reports whether r's next step depends on nothing but r itself.
func (f *Context) Busy(r *Resource) bool { return r.inFlight() && !r.Op.Deadline.Reached(f.Now) }

// Wake returns when r wants another look, other than for a deadline.
func (f *Context) Wake(r *Resource) Time {
	if f.Head.Suspended() {
		return 0
	}
	var wake Time
	maintained := f.Head.Stage == Converge && r.Pass == f.Head.Pass && r.Handled
	if r.Op.Open || maintained {
		wake = earliest(r.Op.AgainAt, f.nextRead(r))
	}
	if r.Pass == f.Head.Pass && f.worksOn(r.Key) {
		wake = earliest(wake, r.RetryAt, r.GiveUpAt)
	}
	return wake
}

// deadline returns when r's operation or wait times out.
func (f *Context) deadline(r *Resource) Time {
	switch {
	case f.Head.Suspended():
	case r.Op.Open:
		return r.Op.Deadline
	case r.Pass == f.Head.Pass && r.Failure == 0 && f.worksOn(r.Key):
		return r.Deadline
	}
	return 0
}

// worksOn reports whether the present stage starts work on the resource at key.
func (f *Context) worksOn(key string) bool {
	if f.Head.Stage == Converge {
		return f.Target.Declares(key) != nil
	}
	return f.Head.Stage.removes() && f.Order.Has(key)
}

// setState makes a transition and records it in the resource's history.
func (s *step) setState(t *Transition[api.State], reason api.Reason, message string) {
	s.record(t.after(s.r.State), reason, message)
}

// setReason gives the resource a new reason in the state that it has.
func (s *step) setReason(reason api.Reason, message string) { s.record(s.r.State, reason, message) }

func (s *step) record(state api.State, reason api.Reason, message string) {
	r := s.r
	message = clip(r.Redact(message))
	newReason := reason != "" && reason != r.Reason
	if state != r.State || newReason || s.consumed != nil {
		r.History = append(slices.Clip(r.History), Event{
			At: s.Now, Generation: s.Head.Target().Generation, From: string(r.State), To: string(state),
			Reason: reason, Message: message, Cause: s.cause, Consumed: s.consumed,
		})
		r.Since, s.consumed = s.Now, nil
	}
	r.State, r.Reason, r.Message = state, reason, message
}

// note adds an entry to the resource's history that changes nothing else.
func (s *step) note(reason api.Reason, message string) {
	s.r.History = append(slices.Clip(s.r.History), Event{
		At: s.Now, Generation: s.Head.Target().Generation, From: string(s.r.State), To: string(s.r.State),
		Reason: reason, Message: message, Cause: s.cause,
	})
}

// fail ends the resource's part in this pass.
func (s *step) fail(how Failure, t *Transition[api.State], reason api.Reason, message string) {
	s.r.Failure, s.r.Settled, s.r.RetryAt, s.r.PolicyLease = how, false, 0, 0
	s.setState(t, reason, message)
}

// wait holds the resource in a state until its timeout, and then fails it.
func (s *step) wait(then Failure, t *Transition[api.State], reason api.Reason, message string) {
	r := s.r
	r.Settled, r.PolicyLease = false, 0
	if r.Deadline == 0 {
		r.Deadline = s.Now.Add(r.timeout())
	}
	if r.Deadline.Reached(s.Now) && !s.Head.clockStopped() {
		s.cause = causeDeadline
		s.fail(then, waitTimedOut, api.ReasonTimeout,
			fmt.Sprintf("%s after %s: %s", reason, api.Duration(r.timeout()), message))
		return
	}
	r.Failure = 0
	s.setState(t, reason, message)
}
