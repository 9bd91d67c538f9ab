package kube

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
)

// This file decides what stored desires mean to the engine. It does no I/O.

var superseded = driver.Answer{Reason: api.ReasonWaitingForApplier, Message: "a later operation has taken this one's place"}

// again spaces the looks that notice a dead applier. News does not wait for them.
func again(age time.Duration) time.Duration {
	return min(max(age/4, 5*time.Second), 30*time.Second)
}

// unmet turns a condition that is not true into a wait or a failure.
func unmet(c api.DesireCondition, verb string, t desire.Target) driver.Answer {
	answer := driver.Answer{Reason: c.Reason, Message: cmp.Or(c.Message, fmt.Sprintf("waiting for the applier to %s %s", verb, t))}
	if c.Status == api.ConditionFalse {
		answer.Status = driver.Failed
	}
	return answer
}

// applyAnswer also reports whether the answer's outputs are to come from the mirror.
func applyAnswer(view desire.View, owner desire.Owner, s spec, r driver.Request) (answer driver.Answer, mirrored bool) {
	state := readState(r.DriverState)
	wasReady := state.ready == owner.Sequence
	switch {
	case view.Stale:
		return superseded, false
	case s.Manifest == nil:
		answer = readAnswer(view.Current, s)
	case wasReady && shadowed(view.Current, owner):
		// The troubles of the manifest in force are its own, and must not hold
		// up the rollback that would put this one back.
		return driver.Answer{Status: driver.Running}, false
	default:
		answer = objectAnswer(view, s.Target, wasReady, r.Detaches)
		if answer.Status == driver.Running {
			answer = withNews(answer, view.Current, state, owner.Sequence)
		}
		// The applier may have answered just before the protection was lifted.
		answer.Retryable = answer.Reason == api.ReasonProtected && r.DeletionPolicy != api.Protect
	}
	return answer, answer.Status == driver.Running && answer.Outputs == nil
}

// state is the driver's state of one thing.
type state struct {
	// ready is the sequence of the last operation that has been ready, and
	// repair the count of the last repair that an answer has told of.
	ready, repair int64
}

func readState(data []byte) state {
	var s state
	_, _ = fmt.Sscan(string(data), &s.ready, &s.repair) // what is missing is zero
	return s
}

func (s state) bytes() []byte {
	if s.repair == 0 {
		return fmt.Append(nil, s.ready)
	}
	return fmt.Append(nil, s.ready, s.repair)
}

// withNews adds to the answer for a live object what else the applier has found.
func withNews(answer driver.Answer, slot desire.Slot, before state, sequence int64) driver.Answer {
	status, after := slot.Status, before
	answer.Outdated, answer.Changes = status.Mirror.Health.Outdated, status.Drift
	if !answer.Unready {
		after.ready = sequence
	}
	if repair := status.Repair; repair.Version == slot.Apply.Version && repair.Count != before.repair {
		answer.Repaired, after.repair = repair.Message, repair.Count
	}
	if after != (state{}) {
		answer.DriverState = after.bytes()
	}
	return answer
}

// checkPause is how soon a look that was asked for is worth asking after.
const checkPause = 200 * time.Millisecond

// checkAnswer says what the applier found when it looked after the given time.
func checkAnswer(view desire.View, s spec, at time.Time) driver.Answer {
	slot := view.Current
	switch applied := slot.ApplyCondition(); {
	case view.Stale:
		return superseded
	case s.Manifest == nil:
		return driver.Answer{Status: driver.Running} // a read declares nothing to differ from
	case !slot.Checked(at):
		answer := driver.Answer{Reason: api.ReasonWaitingForApplier, Message: "waiting for the applier to look at " + s.Target.String(), Again: checkPause}
		if applied.Status != api.ConditionTrue && applied.Message != "" {
			answer.Reason, answer.Message = applied.Reason, applied.Message
		}
		return answer
	case slot.Presence() == api.Absent:
		return driver.Answer{Status: driver.Deleted}
	default:
		return driver.Answer{Status: driver.Running, Changes: slices.Concat(slot.Status.Drift, slot.Status.Added)}
	}
}

// shadowed reports whether another resource of the run has a later claim on the target.
func shadowed(slot desire.Slot, owner desire.Owner) bool {
	return slot.Apply != nil && slot.Apply.Active().Owner != owner
}

func objectAnswer(view desire.View, t desire.Target, wasReady, detaches bool) driver.Answer {
	if answer, ok := obstacle(view, t, detaches); ok {
		return answer
	}
	health := view.Current.Status.Mirror.Health
	message := fmt.Sprintf("%s: %s", t, health.Message)
	switch {
	case health.Ready:
		return driver.Answer{Status: driver.Running}
	case health.Failed && !wasReady:
		return driver.Answer{Status: driver.Failed, Reason: api.ReasonObjectFailed, Message: message}
	default:
		return driver.Answer{Status: driver.Running, Unready: true, Reason: api.ReasonNotReady, Message: message}
	}
}

// obstacle returns what stands between an apply and its live object, if anything does.
func obstacle(view desire.View, t desire.Target, detaches bool) (driver.Answer, bool) {
	slot := view.Current
	applied, read := slot.ApplyCondition(), slot.ReadCondition()
	switch {
	case slot.Deleting():
		message := fmt.Sprintf("an earlier %s is still being deleted", t)
		if cause := slot.DeleteCondition().Message; cause != "" {
			message += ": " + cause
		}
		return driver.Answer{Reason: api.ReasonWaitingForDeletion, Message: message}, true
	case applied.Status != api.ConditionTrue:
		answer := unmet(applied, "apply", t)
		final := applied.Reason == api.ReasonProtected || applied.Reason == api.ReasonOutcomeUnknown
		if slot.Landed() && !final {
			// The manifest was good once. A repair that is refused is tried again, and is no cause for a rollback.
			answer.Status = driver.Pending
		}
		return answer, true
	case read.Status == api.ConditionFalse, slot.Presence() != api.Present:
		return unmet(read, "read", t), true
	}
	// The old object's finalizers may wait for this one's dependents to move
	// over, so it is enough that the applier has asked for its deletion, unless
	// what the old object depends on could be deleted next.
	awaited := func(former desire.Slot) bool { return former.Unanswered() || (detaches && former.Deleting()) }
	if i := slices.IndexFunc(view.Leaving, awaited); i >= 0 {
		return unmet(view.Leaving[i].DeleteCondition(), "delete the former", view.Leaving[i].Read.Target), true
	}
	return driver.Answer{}, false
}

func readAnswer(slot desire.Slot, s spec) driver.Answer {
	read := slot.ReadCondition()
	switch presence := slot.Presence(); {
	case presence == api.NotSynced, read.Reason == api.ReasonLimitExceeded:
		return unmet(read, "read", s.Target)
	case presence == api.Present:
		return driver.Answer{Status: driver.Running, Outdated: slot.Status.Mirror.Health.Outdated}
	case s.optional && s.Target.Name == "":
		return driver.Answer{Status: driver.Running, Outputs: api.Object{"items": []any{}}}
	case s.optional:
		return driver.Answer{Status: driver.Running, Outputs: api.Object{}}
	default:
		return driver.Answer{Reason: api.ReasonNotFound, Message: cmp.Or(read.Message, s.Target.String()+" does not exist")}
	}
}

func removalAnswer(view desire.View, owner desire.Owner) driver.Answer {
	switch {
	case view.Stale:
		return superseded
	case len(view.Leaving) == 0 && view.Released != "":
		return driver.Answer{Status: driver.Deleted, Reason: api.ReasonReleased, Message: view.Released}
	case len(view.Leaving) == 0:
		return driver.Answer{Status: driver.Deleted}
	}
	slot := view.Leaving[0]
	if !slot.Removing(owner) && !slot.Deleting() {
		return unmet(slot.ApplyCondition(), "restore", slot.Read.Target)
	}
	return unmet(slot.DeleteCondition(), "delete", slot.Read.Target)
}

// sensitive names the outputs to hide: a Secret's data, and every field of the
// live object that echoes a sensitive value of its spec.
func sensitive(s spec, secretFields []string, shadowed bool) api.Sensitive {
	if shadowed {
		return api.Sensitive{All: true} // the object follows another spec, whose secrets are not known here
	}
	var names []string
	if s.Manifest != nil {
		names = secretFields
	}
	if s.Target.IsSecret() {
		names = append(slices.Clone(names), "data", "items")
	}
	if s.Target.Hidden {
		names = append(slices.Clone(names), "metadata", "items")
	}
	return api.Sensitive{}.Union(api.Sensitive{Names: names})
}
