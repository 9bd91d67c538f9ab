package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

const (
	clusterName  = "cluster"
	applierLease = 2 * visibility
)

// applier plays a cluster and its applier, through the real desire.Session. It
// never resyncs, so a wake that is lost is not made good by chance.
type applier struct {
	*sim
	document api.Provider
	store    *desire.Store
	// slots has the slot of each object that has one, for the applier's watches.
	slots map[*thing]desire.ID
	boots int

	// The rest is lost when the process dies.
	process *process
	session *desire.Session
	todo    []desire.ID
	// surveyed says that the session has seen every slot, renew that the lease
	// is to be renewed, and offered that there may be a share to answer.
	surveyed, renew, offered, working bool
}

func (s *sim) newApplier() *applier {
	a := &applier{
		sim: s, document: api.Provider{Name: clusterName, Driver: api.DriverKubernetes},
		store: desire.NewStore(s.faulty, s.env(s.skew(outsiderSkew)), clusterName), slots: map[*thing]desire.ID{},
	}
	s.listen(stack.ProviderQueue(a.document), nil, func(m queue.Message) {
		e, err := message.Read(m)
		s.must(err)
		if e.Type == api.EventRolloutOffered {
			a.offered = true
			a.wake()
			return
		}
		ids, err := desire.Woken(e)
		s.must(err)
		a.wake(ids...)
	})
	s.every(applierLease/2, func() { a.renew = true; a.wake() })
	a.boot()
	return a
}

func (a *applier) boot() {
	a.boots++
	a.process = &process{name: fmt.Sprint("applier-", a.boots)}
	a.session, a.todo, a.surveyed, a.offered, a.working = nil, nil, false, true, false
	a.wake()
}

func (a *applier) wake(ids ...desire.ID) {
	a.todo = lists.Unique(append(a.todo, ids...))
	if !a.working {
		a.working = true
		a.spawn(a.process, 0, a.work)
	}
}

// work goes on until there is nothing to do, or the process dies and another takes its place.
func (a *applier) work() {
	for a.alive() {
		switch more, err := a.advance(); {
		case errors.Is(err, desire.ErrHeld):
			a.pause(applierLease / 4)
		case errors.Is(err, errInjected), errors.Is(err, errKilled), errors.Is(err, desire.ErrOutdated), errors.Is(err, desire.ErrReplaced):
			a.pause(a.upTo(time.Second))
		case err != nil:
			a.violate(Outcomes, "the applier has an error that no fault explains: %v", err)
			return
		case !more:
			a.working = false
			return
		}
	}
	a.after(a.aWhile(), a.boot)
}

// advance does the next thing that there is to do, and reports whether there was one.
func (a *applier) advance() (more bool, err error) {
	switch {
	case a.session == nil:
		a.session, err = a.store.Acquire(a.ctx, desire.Candidate{
			Boot: a.process.name, Holder: a.process.name, Duration: applierLease, Sender: faultySender{a.sim}, Stack: stack,
		})
	case !a.surveyed:
		var ids []desire.ID
		ids, err = a.session.Survey(a.ctx)
		a.surveyed = err == nil
		a.wake(ids...)
	case a.renew:
		err = a.session.Renew(a.ctx)
		a.renew = err != nil
	case a.offered:
		a.offered = false
		err = a.certify()
		if err != nil {
			a.offered = true
		}
	case len(a.todo) > 0:
		i := a.IntN(len(a.todo))
		id := a.todo[i]
		a.todo = slices.Delete(a.todo, i, i+1)
		err = a.pass(id)
		if err != nil {
			a.wake(id)
		}
	default:
		return false, nil
	}
	return true, err
}

func (a *applier) pass(id desire.ID) error {
	if a.happens(slow) {
		a.pause(a.aWhile() / 10)
	}
	slot, err := a.load(id)
	if err != nil {
		return err
	}
	report := desire.Report{Slot: slot}
	switch {
	case slot.Suspended:
	case slot.Deleting():
		a.delete(&report)
	case slot.Apply != nil:
		manifest, err := a.store.Manifest(a.ctx, slot.Apply.Active())
		if err != nil {
			return err
		}
		a.apply(&report, manifest.Object)
	case slot.Delete == nil && slot.Read != nil:
		a.read(&report)
	}
	return a.session.Publish(a.ctx, report)[0]
}

// operation returns the operation that a version of a desire stands for.
// The server may refuse it for a while.
func (a *applier) operation(t *thing, owner desire.Owner, version int64, like operation) *operation {
	id := fmt.Sprint(owner.ResourceID, "-", owner.Sequence, "-", version)
	if t.current != nil && t.current.id == id {
		return t.current
	}
	like.id, like.thing, like.sequence = id, t, int64(len(t.operations))
	t.current = &like
	a.arrived(t.current)
	if a.happens(failing) {
		op := t.current
		op.report = &api.Report{Status: api.Failed}
		a.after(a.aWhile(), func() { op.report = nil; a.wake(a.slots[t]) })
	}
	return t.current
}

var refusal = desire.Failed(api.ReasonKubeAPIError, "the server refuses it")

// meanwhile has something happen to an object, which its watch then reports.
func (a *applier) meanwhile(op *operation, d time.Duration, change func()) {
	a.after(d, func() {
		if t := op.thing; t.current == op && t.exists {
			change()
			a.wake(a.slots[t])
		}
	})
}

func (a *applier) delete(r *desire.Report) {
	owner := r.Slot.Delete.Owners[0]
	t := a.object(r.Slot, owner)
	op := a.operation(t, owner, r.Slot.Delete.Version, operation{deletes: true, releases: spares(r.Slot, t)})
	switch contents := a.contents(t); {
	case op.report != nil:
		r.Delete = refusal
		return
	case op.answered != 0:
	case op.releases:
		a.release(t)
	case len(contents) > 0:
		// Their run has let go of them, so it falls to a person.
		r.Delete = desire.Waiting(api.ReasonNotEmpty, "it holds "+contents[0].id)
		a.meanwhile(op, a.upTo(time.Second), func() { a.destroy(contents[0]) })
		return
	case t.exists && a.happens(slow):
		a.meanwhile(op, a.upTo(visibility/2), func() { a.destroy(t) })
	default:
		a.destroy(t)
	}
	op.answered = a.now
	switch {
	case op.releases:
		r.Delete = api.DesireCondition{Status: api.ConditionTrue, Reason: api.ReasonReleased, Message: "it was left in place"}
	case t.exists:
		r.Delete = desire.Waiting(api.ReasonWaitingForDeletion, "a finalizer holds it")
		return
	default:
		r.Delete, r.Read, r.Observation = desire.Met(api.ReasonDeleted), desire.Waiting(api.ReasonNotFound, "it is gone"), &desire.Observation{}
	}
	if r.Slot.Apply != nil {
		a.wake(r.Slot.ID) // the apply that waited gets a pass of its own
	}
}

func (a *applier) apply(r *desire.Report, manifest api.Object) {
	wanted, _ := manifest["spec"].(map[string]any)
	claim := r.Slot.Apply.Active()
	t := a.object(r.Slot, claim.Owner)
	a.checkPoliced(t, wanted)
	op := a.operation(t, claim.Owner, r.Slot.Apply.Version, operation{spec: readSpec(wanted)})
	r.Checked, r.Notes = true, &desire.Notes{}
	switch {
	case op.report != nil:
		r.Apply = refusal
		return
	case !a.admit(r, t):
		return
	case r.Slot.Landed() && !t.exists && claim.Protect:
		r.Apply = desire.Failed(api.ReasonProtected, "it is gone, and is not made anew unasked")
		r.Read, r.Observation = desire.Waiting(api.ReasonNotFound, "it is gone"), &desire.Observation{}
		return
	case op.answered == 0, !t.exists, t.drifted && !claim.Report:
		a.write(op)
	case t.drifted:
		r.Notes.Drift = []api.ProviderChange{{Action: api.ChangeUpdate}}
	}
	if t.up && op.ready == 0 {
		op.ready = a.now
	}
	live := t.outputs()
	maps.Copy(live, manifest)
	r.Apply, r.Read = desire.Met(api.ReasonApplied), desire.Met(api.ReasonSynced)
	r.Observation = &desire.Observation{Object: live, Health: desire.Health{Ready: t.up}}
}

// write makes an object as op says, and lets something become of it.
func (a *applier) write(op *operation) {
	t := op.thing
	op.answered = a.now
	a.make(op)
	if namespace := a.thingsByID[t.namespace]; namespace != nil {
		t.namespaceResourceID = namespace.resourceID
	}
	switch {
	case !t.up || a.happens(slow):
		t.up = false
		a.meanwhile(op, a.upTo(visibility/4), func() { t.up = true })
	case a.happens(changing):
		a.meanwhile(op, a.aWhile(), func() { a.alter(t) })
	case a.happens(vanishing):
		a.meanwhile(op, a.aWhile(), func() { a.destroy(t) })
	case a.happens(drifting):
		a.meanwhile(op, a.aWhile(), func() { a.tamper(t) })
	}
}
