package sim

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/inspect"
	"github.com/cairn/cairn/shared/internal/sys/ambient"
	"github.com/cairn/cairn/shared/internal/sys/queue/queuetest"
	"github.com/cairn/cairn/shared/internal/sys/table"
	"github.com/cairn/cairn/shared/internal/sys/table/tabletest"
)

// Check names a promise that the simulation holds Cairn to.
type Check string

// The checks.
const (
	Identity    Check = "one operation, one identity"
	Order       Check = "order"
	Rest        Check = "nothing stranded"
	NoOrphans   Check = "nothing orphaned"
	Outcomes    Check = "only a fault is an error"
	Converged   Check = "the world equals the document"
	Commands    Check = "commands take effect in order and are answered"
	Triggers    Check = "each occasion fires once"
	Certified   Check = "nothing is applied before all have vouched"
	NoLitter    Check = "nothing left in the table"
	NoSecrets   Check = "no secret is shown"
	Unasked     Check = "nothing destroyed unasked"
	AsPlanned   Check = "what is applied is what the plan showed"
	Policed     Check = "nothing gets past a policy"
	StandsStill Check = "a suspended run starts nothing"
	Approved    Check = "what needs approval waits for it"
	NoPanic     Check = "no panic"
)

// Violation is a check that has failed.
type Violation struct {
	Check  Check
	Detail string
}

func (v *Violation) String() string { return fmt.Sprintf("violates %q: %s", v.Check, v.Detail) }

// Result is what came of one seed.
type Result struct {
	// Violation is the first, or nil.
	Violation *Violation
	Mode      Mode
	// Seen counts how often each trait showed, and Phases those that runs were audited in.
	Seen   map[Trait]int
	Phases map[api.Phase]int
	// Calls counts those to the table and the queues, and Redriven dead letters.
	Invocations, Calls, Redriven int
	// Elapsed is in virtual time.
	Elapsed time.Duration
}

// A simulation that goes past either bound is never going to end.
const (
	maxCalls   = 200_000
	maxElapsed = 24 * time.Hour
)

type sim struct {
	*scheduler
	climate
	ctx    context.Context
	trace  io.Writer
	result Result

	table     *tabletest.Memory
	faulty    table.Table
	queues    *queuetest.Memory
	consumers map[string]*consumer
	inspect   *inspect.Inspector
	// outageEnds is when the providers' queues start to take messages, if they have an outage.
	outageEnds time.Duration

	// providers is by queue.
	providers  map[string]*provider
	things     []*thing
	thingsByID map[string]*thing
	setting    setting
	listener   *listener
	ballots    map[string]*ballot
	cordon     cordon
	// modules names all that have been registered.
	modules []string

	users    map[string]*user
	userList []*user
	commands []*command
	// inquiries has the ids of the plans and looks for drift that wait for their replies.
	inquiries []string
	versions  int64
}

// Run simulates one seed, which has the given traits whatever it draws. If trace is not nil, all that happens is written to it.
func Run(ctx context.Context, seed uint64, trace io.Writer, with ...Trait) Result {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	s := &sim{
		scheduler: &scheduler{dice: d}, climate: drawClimate(d, with), ctx: ctx, trace: trace,
		consumers: map[string]*consumer{}, providers: map[string]*provider{},
		thingsByID: map[string]*thing{}, users: map[string]*user{}, ballots: map[string]*ballot{},
	}
	s.result = Result{Mode: s.mode, Seen: map[Trait]int{}, Phases: map[api.Phase]int{}}
	s.onPanic = func(cause string) { s.violate(NoPanic, "%s", cause) }
	s.table, s.queues = tabletest.NewMemory(s.clock), queuetest.NewMemory(s.clock)
	s.faulty = faultyTable{s, &staleIndex{copy: tabletest.NewMemory(s.clock), known: map[table.Key]bool{}}}
	s.inspect = inspect.New(s.table, s.observer())

	s.tracef("seed %d: %s", seed, s.climate)
	for _, chapter := range []func(){s.setUp, s.storm, s.calm, s.repair, s.review, s.mend, s.tearDown} {
		if s.result.Violation == nil {
			s.guard(chapter)
		}
	}
	s.result.Elapsed = s.now
	s.close()
	return s.result
}

// observer is the surroundings of a reader that is no task, and disturbs nothing.
func (s *sim) observer() ambient.Env {
	env := ambient.Real()
	env.Now = func() time.Time { return epoch.Add(s.now) }
	return env
}

func (s *sim) violate(check Check, format string, args ...any) {
	if s.result.Violation == nil && !s.closing {
		s.result.Violation = &Violation{check, fmt.Sprintf(format, args...)}
		s.tracef("%v", s.result.Violation)
		s.trace = nil
	}
}

// must is for what no fault is injected into.
func (s *sim) must(err error) {
	if err != nil {
		s.violate(Outcomes, "the simulation's own call failed: %v", err)
	}
}

func (s *sim) runWhile(more func() bool) {
	for s.result.Violation == nil && more() {
		if s.step(); s.result.Calls > maxCalls || s.now > maxElapsed {
			s.violate(Rest, "the stack is still busy after %d calls and %s", s.result.Calls, s.now)
		}
	}
}

func (s *sim) runFor(d time.Duration) {
	over := false
	s.after(d, func() { over = true })
	s.runWhile(func() bool { return !over })
}

// quieten runs until no message is left, dead letters included.
func (s *sim) quieten() { s.runWhile(func() bool { return s.pending > 0 || s.redrive() }) }

// patience is far longer than the timeouts of a whole graph, one after another.
const patience = time.Hour

// settle runs until nothing more is going to happen, and audits every run.
func (s *sim) settle() []api.RunStatus {
	s.quieten()
	for until := s.now + patience; s.now < until && s.result.Violation == nil && slices.ContainsFunc(s.userList, (*user).moving); {
		for _, u := range s.userList {
			u.unblock()
		}
		if s.sweeps() {
			s.runFor(sweepInterval)
		} else if s.pending == 0 {
			break
		}
		s.quieten()
	}
	return lists.Map(s.userList, (*user).audit)
}

// setUp deploys the stack and registers what the runs will need.
func (s *sim) setUp() {
	s.deploy()
	s.listen(replyQueue, func(body string) { s.checkText("a reply", body) }, s.hearReply)
	fifo, standard := s.newProvider(fifoProvider), s.newProvider(standardProvider)
	s.register(api.Document{Provider: &fifo.document})
	if s.has(kubernetes) {
		s.register(api.Document{Provider: &s.newApplier().document})
	}
	if s.happens(policed) {
		s.registerPolicies()
	}
	if s.happens(consulting) {
		s.registerService()
	}
	if s.happens(approving) {
		s.requireApprovals()
	}
	s.newUser(firstRun)
	if s.has(runReads) || s.chance(.05) {
		s.newUser(secondRun)
	}
	if s.happens(triggers) {
		s.startTriggers()
	}
	late := s.happens(latecomer)
	if !late {
		s.register(api.Document{Provider: &standard.document})
	}
	s.quieten()
	if late {
		s.after(s.aWhile(), func() { s.register(api.Document{Provider: &standard.document}) })
	}
}

// storm has users send commands while everything goes wrong.
func (s *sim) storm() {
	s.outageEnds = s.now + 12*visibility
	writers := slices.DeleteFunc(slices.Clone(s.userList), func(u *user) bool { return u.name == triggeredRun })
	for range len(writers) + s.IntN(5) {
		u := pick(s.dice, writers...)
		if s.happens(cordoning) {
			s.cordonOnce()
		}
		u.act()
		s.dawdle()
		s.spoilModules()
		if s.has(approving) && s.chance(.7) {
			u.decide(pick(s.dice, api.EventApprove, api.EventApprove, api.EventApprove, api.EventReject))
			s.dawdle()
		}
		for range 2 {
			if s.happens(suspending) {
				u.suspendOrResume()
				s.dawdle()
			}
		}
		if s.has(policed) && s.chance(.15) {
			s.restamp()
		}
		if s.happens(inquiring) {
			u.inquire()
			s.dawdle()
		}
	}
	until := s.outageEnds + s.upTo(visibility)
	if s.chance(.7) {
		s.runWhile(func() bool { return s.pending > 0 && s.now < until })
	}
}

// calm ends the faults. Every run must come to rest.
func (s *sim) calm() {
	s.tracef("the faults end")
	clear(s.faults)
	s.settle()
	s.checkInquiriesAnswered()
}

// mend applies the first run again if it has failed, which must now make it READY.
func (s *sim) mend() {
	u := s.users[firstRun]
	status, found := u.status()
	failed := slices.Contains([]api.Phase{api.PhaseFailed, api.PhaseRolledBack, api.PhaseCancelled}, status.Phase)
	if !found || !failed || u.protects || s.has(expiring) || s.chance(.5) {
		return
	}
	again := u.apply(u.documents[len(u.documents)-1].unobstructed())
	status = s.settle()[0]
	// What no plan could foresee is not approved, and takes one more apply.
	if u.record(status).last == again && status.Phase != api.PhaseReady && status.Reason != api.ReasonNotShown {
		s.violate(Converged, "run %s was applied again with nothing amiss, and is %s", u.name, explain(status))
	}
}

func (s *sim) deleteAll() []api.RunStatus {
	for _, u := range s.userList {
		u.delete()
	}
	return s.settle()
}

// tearDown deletes every run. Nothing may be left.
func (s *sim) tearDown() {
	for _, u := range s.userList {
		u.deleteProtected()
	}
	s.runFor(s.slack()) // a trigger's command may be dated that far ahead
	statuses := s.deleteAll()
	if s.has(approving) {
		statuses = s.deleteAll() // a delete that waits is dropped if its run moves, as it does when one that it reads goes
	}
	for _, status := range statuses {
		if status.Phase != api.PhaseDeleted {
			s.violate(Rest, "run %s was deleted with nothing amiss, and is %s", status.Name, explain(status))
		}
	}
	s.checkUnregistered()
	s.deleteModules()
	if s.listener != nil {
		s.stopTriggers()
	}
	if len(s.litter()) == 0 {
		return
	}
	// What a slow handler writes after a run's burial is left to the sweeper.
	if !s.sweeps() {
		s.startSweeper()
	}
	s.runFor(5 * sweepInterval)
	s.quieten()
	if litter := s.litter(); len(litter) > 0 {
		s.violate(NoLitter, "these items have no expiry: %q", litter)
	}
}
