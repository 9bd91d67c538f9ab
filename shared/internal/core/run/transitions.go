package run

import (
	"slices"

	"github.com/cairn/cairn/shared/api"
)

// This file is the state machine: every way in which a resource's state or a
// run's phase can change. A row says when, to what, and from what, with the usual
// origin first. The conditions stand where each row is used. Staying in a state,
// with a new reason or message, is always allowed.
//
// Tests fail on a change that no row lists and on a row that no scenario uses,
// and docs/states.md is generated from the rows.

// The transitions of a resource.
var (
	// On the way up: converge.go, apply.go and ready.go.
	excluded          = state("it is left out", api.Skipped, states{api.Pending, api.Deleted, api.Provisioning, api.Failed})
	excludedButExists = state("it is left out, and exists", api.PendingDeletion, states{api.Running, api.Pending, api.Provisioning, api.Failed, api.Skipped})
	createWaits       = state("an apply waits for a provider, a policy or a value", api.Pending, states{api.Provisioning, api.Deleted, api.Failed, api.Running, api.Skipped})
	updateWaits       = state("an update waits for a provider, a policy or a value", api.Running, states{api.Provisioning, api.Failed, api.Pending})
	policiesAsked     = state("outside policies are asked", api.Provisioning, states{api.Pending, api.Running, api.Failed, api.Deleted, api.Skipped, api.PendingDeletion})
	applyRefused      = state("it cannot be rendered, or is refused", api.Failed, states{api.Pending, api.Provisioning, api.Running, api.Deleted, api.Skipped, api.PendingDeletion})
	instancesStarted  = state("a forEach has instances to wait for", api.Provisioning, states{api.Pending, api.Running, api.Deleted, api.Failed, api.Skipped, api.PendingDeletion})
	notReady          = state("it exists and is not ready", api.Provisioning, states{api.Running, api.PendingDeletion, api.Pending, api.Failed})
	becameReady       = state("it is ready", api.Running, states{api.Provisioning, api.Failed, api.Pending, api.Deleted, api.Skipped, api.PendingDeletion})
	waitTimedOut      = state("a wait reaches its timeout", api.Failed, states{api.Pending, api.Provisioning, api.Running, api.PendingDeletion})

	// Between a claim and its outcome: operation.go and outcome.go.
	applyClaimed      = state("an apply is claimed or under way", api.Provisioning, states{api.Pending, api.Deleted, api.Failed, api.Running, api.PendingDeletion, api.Skipped})
	applyReleased     = state("an apply could not be sent, or will be tried again", api.Pending, states{api.Provisioning, api.Running, api.PendingDeletion, api.Failed})
	deleteClaimed     = state("a delete is claimed or under way", api.Deleting, states{api.PendingDeletion, api.Running, api.Provisioning, api.Pending, api.Failed, api.Deleted})
	deleteReleased    = state("a delete could not be sent, or will be tried again", api.PendingDeletion, states{api.Deleting, api.Failed})
	operationFailed   = state("an operation fails or times out, with no attempt left", api.Failed, states{api.Provisioning, api.Deleting, api.Running, api.Pending, api.PendingDeletion})
	unwantedEnded     = state("an operation ends on what is no longer wanted", api.PendingDeletion, states{api.Provisioning, api.Failed, api.Deleting, api.Skipped, api.Running, api.Pending, api.Deleted})
	vanished          = state("its provider says that it is gone", api.Deleted, states{api.Running, api.PendingDeletion, api.Provisioning, api.Failed, api.Pending, api.Skipped})
	protectedVanished = state("it is protected and has vanished", api.Failed, states{api.Deleted, api.Pending, api.Skipped})

	// When the run changes course: fence.go, and outcome.go for an earlier pass's operation.
	foundApplied   = state("a new pass finds it applied", api.Running, states{api.Failed, api.Provisioning, api.PendingDeletion, api.Pending, api.Deleted, api.Skipped})
	foundUnapplied = state("a new pass finds it not applied", api.Pending, states{api.Failed, api.Provisioning, api.Skipped, api.PendingDeletion, api.Deleting, api.Running, api.Deleted})
	unwanted       = state("a prune or a teardown begins", api.PendingDeletion, states{api.Running, api.Deleted, api.Failed, api.Provisioning, api.Pending, api.Skipped, api.Deleting})

	// A replacement: replace.go.
	replacementNeeded = state("its provider cannot change it in place", api.Pending, states{api.Provisioning, api.Failed})
	replaced          = state("it gives way to a replacement, or to what it replaced", api.Pending, states{api.Running, api.Provisioning, api.Deleted, api.Failed, api.PendingDeletion})
	retired           = state("what it replaced gets an item of its own", api.PendingDeletion, nil)
	restored          = state("what it replaced is put back in its place", api.Deleted, states{api.PendingDeletion, api.Deleting, api.Failed, api.Provisioning})

	// On the way down: remove.go and command.go.
	deleteWaits     = state("a delete waits for dependents or a provider", api.PendingDeletion, states{api.Failed, api.Deleted, api.Running, api.Pending, api.Provisioning, api.Deleting})
	deleteForbidden = state("a delete meets Protect, or was not shown", api.PendingDeletion, states{api.Provisioning, api.Failed, api.Running, api.Pending})
	abandoned       = state("it is abandoned", api.PendingDeletion, states{api.Failed, api.Provisioning, api.Running, api.Pending, api.Deleting})
	deleted         = state("it is deleted, or never existed", api.Deleted, states{api.Deleting, api.Failed, api.Pending, api.PendingDeletion, api.Skipped, api.Provisioning})
	foundLate       = state("a late report says that it may exist after all", api.PendingDeletion, states{api.Deleted})
	forgotten       = state("it is left in place and forgotten", api.Deleted, states{api.PendingDeletion, api.Deleting, api.Pending, api.Provisioning, api.Running})
)

// The transitions of a run: command.go, assess.go and rollout.go.
var (
	converging       = phase("there is something to apply, prune or wait for", api.PhaseProgressing, phases{api.PhaseReady, api.PhaseCancelled, api.PhaseFailed, api.PhasePreparing, api.PhaseRolledBack, api.PhaseRollingBack, api.PhaseDeleting})
	rollingBack      = phase("a rollback begins or goes on", api.PhaseRollingBack, phases{api.PhaseProgressing, api.PhaseFailed, api.PhaseRolledBack})
	tearingDown      = phase("a teardown begins or goes on", api.PhaseDeleting, phases{api.PhaseReady, api.PhaseCancelled, api.PhaseDeleteFailed, api.PhaseFailed, api.PhaseProgressing, api.PhaseRolledBack, api.PhaseRollingBack, api.PhasePreparing})
	converged        = phase("all is ready and nothing is left to prune", api.PhaseReady, phases{api.PhaseProgressing, api.PhaseFailed})
	rolledBack       = phase("the rollback is complete", api.PhaseRolledBack, phases{api.PhaseRollingBack, api.PhaseFailed})
	runFailed        = phase("a failure is not, or could not be, rolled back", api.PhaseFailed, phases{api.PhaseProgressing, api.PhaseReady, api.PhaseRollingBack, api.PhaseRolledBack})
	cancelled        = phase("it is cancelled and nothing is in flight", api.PhaseCancelled, phases{api.PhaseProgressing, api.PhaseDeleting, api.PhaseRollingBack, api.PhaseFailed})
	teardownFailed   = phase("a delete has failed and nothing else can go", api.PhaseDeleteFailed, phases{api.PhaseDeleting})
	tornDown         = phase("nothing is left", api.PhaseDeleted, phases{api.PhaseDeleting, api.PhaseDeleteFailed})
	rolloutHolds     = phase("a rollout holds the first generation, or is being cut", api.PhasePreparing, phases{api.PhaseReady, api.PhaseRolledBack, api.PhaseCancelled, api.PhaseFailed, api.PhaseProgressing, api.PhaseRollingBack, api.PhaseDeleteFailed, api.PhaseDeleting})
	rolloutAborted   = phase("the first generation's rollout is aborted", api.PhaseRolledBack, phases{api.PhasePreparing})
	rolloutCancelled = phase("the first generation's rollout is cancelled", api.PhaseCancelled, phases{api.PhasePreparing})
)

// Transition is one row of the table. S is api.State or api.Phase.
type Transition[S ~string] struct {
	When string
	To   S
	From []S
}

type (
	states []api.State
	phases []api.Phase
)

// The rows, in the order above.
var (
	ResourceTransitions []*Transition[api.State]
	PhaseTransitions    []*Transition[api.Phase]
)

func state(when string, to api.State, from states) *Transition[api.State] {
	ResourceTransitions = append(ResourceTransitions, &Transition[api.State]{when, to, from})
	return ResourceTransitions[len(ResourceTransitions)-1]
}

func phase(when string, to api.Phase, from phases) *Transition[api.Phase] {
	PhaseTransitions = append(PhaseTransitions, &Transition[api.Phase]{when, to, from})
	return PhaseTransitions[len(PhaseTransitions)-1]
}

// OnTransition hears of each use of a row. Only tests set it: a run in
// production is better off with an unlisted change than with a panic.
var OnTransition func(when, from string, listed bool)

// after returns where the transition leads. A new item comes from nowhere.
func (t *Transition[S]) after(from S) S {
	if OnTransition != nil {
		OnTransition(t.When, string(from), from == t.To || from == "" || slices.Contains(t.From, from))
	}
	return t.To
}
