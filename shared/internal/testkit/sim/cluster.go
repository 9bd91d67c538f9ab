package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
)

// foreignPrefix begins the name of an object that the cluster has before any run asks for it.
const foreignPrefix = "old-"

// object is what only a thing in a cluster has.
type object struct {
	// namespace is the id of the Namespace that holds it, if a run declares that.
	namespace string
	// resourceID is that of its latest desire, and namespaceResourceID was its Namespace's when it was last written.
	resourceID, namespaceResourceID string
	// unmarked says that someone else's object has its name. That does not count as existing.
	unmarked bool
	// claim is the apply desire that it was last written for, and runID that desire's run.
	claim, runID string
	// prior is what it was when it was taken over, if it was Cairn's then.
	prior *spec
}

func (a *applier) object(slot desire.Slot, owner desire.Owner) *thing {
	base, key := splitName(owner.Name)
	target := slot.Read.Target
	t := a.thing(&thing{
		id: target.Name, run: owner.Run, name: owner.Name, typ: api.TypeKubernetes, provider: clusterName, base: base, key: key,
		object: object{namespace: target.Namespace, unmarked: strings.HasPrefix(target.Name, foreignPrefix)},
	})
	a.slots[t], t.resourceID = slot.ID, owner.ResourceID
	return t
}

// admit reports whether a claim may write its object. One that is taken over is first stored as it was.
func (a *applier) admit(r *desire.Report, t *thing) bool {
	apply := r.Slot.Apply
	switch {
	case t.unmarked && !apply.Active().Adopt:
		r.Apply = desire.Failed(api.ReasonPreCheckFailed, "it is not this run's")
		return false
	case !t.unmarked && (!t.exists || t.claim == apply.ID):
	case r.Slot.Status.Prior.UID == "":
		r.Prior = api.Object{"metadata": map[string]any{"uid": t.id}}
		a.wake(r.Slot.ID)
		return false
	case t.unmarked:
		t.unmarked, t.prior, t.takenOver = false, nil, a.now
	default:
		// What it used when it was left may be gone by the time that it is put back.
		t.prior, t.takenOver, a.leeway(t).forgettable = new(t.spec), a.now, true
	}
	t.claim, t.runID = apply.ID, apply.Active().Owner.RunID
	return true
}

// spares reports whether a delete desire leaves its object in the cluster.
func spares(slot desire.Slot, t *thing) bool {
	return t.unmarked || slot.Delete.Keep || slot.Delete.Restore && slot.Status.Prior.UID != "" && t.takenOver != 0
}

// release lets go of an object, and puts it back as it was if it was taken over.
func (a *applier) release(t *thing) {
	switch {
	case t.takenOver == 0:
	case t.prior == nil:
		t.exists, t.unmarked, t.takenOver = false, true, 0
	default:
		t.spec = *t.prior
	}
	a.tracef("%s is released", t)
}

// contents returns the objects that would go with a Namespace.
func (s *sim) contents(namespace *thing) []*thing {
	return slices.DeleteFunc(slices.Clone(s.things), func(t *thing) bool { return !t.exists || t.namespace != namespace.id })
}

// setting is an object that no run owns, and that any may read.
type setting struct {
	absent  bool
	changes int
	readers []desire.ID
	// changing says that a change is on its way. If each reader set off its own, they would multiply.
	changing bool
}

func (s *setting) ref() string { return fmt.Sprint("setting", s.changes) }

// read mirrors the setting, which may then change, or go for a while.
func (a *applier) read(r *desire.Report) {
	if !slices.Contains(a.setting.readers, r.Slot.ID) {
		a.setting.readers = append(a.setting.readers, r.Slot.ID)
	}
	switch {
	case a.happens(failing):
		r.Read = desire.Waiting(api.ReasonClusterUnreachable, "the server does not answer")
		a.after(a.aWhile(), func() { a.wake(r.Slot.ID) })
		return
	case a.setting.absent:
		r.Read, r.Observation = desire.Waiting(api.ReasonNotFound, "there is none"), &desire.Observation{}
		return
	case a.setting.changing:
	case a.happens(changing):
		a.setting.changing = true
		a.after(a.aWhile(), func() { a.changeSetting(false) })
	case a.happens(vanishing):
		a.setting.changing = true
		a.after(a.aWhile(), func() {
			a.changeSetting(true)
			a.after(a.aWhile(), func() { a.changeSetting(false) })
		})
	}
	r.Read, r.Observation = desire.Met(api.ReasonSynced), &desire.Observation{Object: api.Object{"ref": a.setting.ref()}, Health: desire.Health{Ready: true}}
}

func (a *applier) changeSetting(absent bool) {
	a.setting.absent, a.setting.changing, a.setting.changes = absent, absent, a.setting.changes+1
	a.tracef("the setting is now %+v", a.setting)
	a.wake(a.setting.readers...)
}
