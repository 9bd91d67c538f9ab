package applier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
)

const (
	// settleTime is how long a refusal that may pass is waited out. A new definition,
	// schema or role reaches every API server within it.
	settleTime = 10 * time.Second
	// lateCreateWindow is how long a request that may be on its way is reckoned with.
	lateCreateWindow = time.Hour
)

// pass is one look at one slot. What the cluster answers goes into report; only
// a failure of the applier's own is an error.
type pass struct {
	*reconciler
	slotState
	report desire.Report
	// retrySoon asks for another pass after a backoff, since no watch will bring one.
	retrySoon bool
	// secrets are the values that no message may show.
	secrets []string
	// created is the object that this pass made, if it made one.
	created   *unstructured.Unstructured
	createdIn resource
}

func (p *pass) run(ctx context.Context) error {
	switch slot := p.report.Slot; {
	case slot.Deleting():
		return p.delete(ctx)
	case slot.Apply != nil:
		p.lateCreate = nil
		return p.apply(ctx, slot.Apply.Active())
	case p.lateCreate != nil:
		condition, err := p.remove(ctx, *p.lateCreate)
		_, err = p.conclude(p.lateCreate.target, condition, err)
		return err
	case slot.Delete == nil && slot.Read != nil:
		p.read(ctx, slot.Read.Target)
	default:
		p.watches.unfollow(slot.ID)
	}
	return nil
}

// mayWrite comes before every write to the cluster, and returns what forbids it.
func (p *pass) mayWrite() error {
	switch {
	case p.report.Slot.Suspended:
		return errSuspended
	case !p.session.Held():
		return errLapsed
	}
	return nil
}

// conclude returns the condition that a step's outcome stands for, or an error that is the applier's own.
func (p *pass) conclude(t desire.Target, condition api.DesireCondition, err error) (api.DesireCondition, error) {
	switch {
	case err == nil:
		return condition, nil
	case isOwn(err):
		return api.DesireCondition{}, err
	default:
		return p.trouble(t, err), nil
	}
}

// trouble returns the condition for something that went wrong, and plans the next attempt.
func (p *pass) trouble(t desire.Target, err error) api.DesireCondition {
	slot, condition := p.report.Slot, classify(err)
	hasFailed := slot.ApplyCondition().Status == api.ConditionFalse
	if reason := passingReason(t, err); reason != "" && !hasFailed && p.timer.left(fmt.Sprint("refusal ", p.revision), p.env.Now(), settleTime) > 0 {
		condition = desire.Waiting(reason, condition.Message)
		p.retryAfter(time.Second)
	}
	condition.Message = scrub(condition.Message, t, p.secrets)
	p.needsRetry = true
	p.retrySoon = condition.Status == api.ConditionUnknown || slot.Landed()
	return condition
}

func (p *pass) retryAfter(d time.Duration) {
	p.needsRetry = true
	p.queue.AddAfter(p.report.Slot.ID, d)
}

// storeFirst stores part of a status that must not be lost if the pass goes no further.
func (p *pass) storeFirst(ctx context.Context, part desire.Report) error {
	part.Slot = p.report.Slot
	if err := p.publish(ctx, part); err != nil {
		return ownError{err}
	}
	stored, err := p.loads.Do(ctx, part.Slot.ID)
	if err != nil || stored.Revision() != part.Slot.Revision() {
		return ownError{cmp.Or(err, desire.ErrOutdated)}
	}
	p.report.Slot = stored
	return nil
}

// look finds an object that Cairn may own, and has it watched. It returns nil if there is none.
func (p *pass) look(ctx context.Context, res resource, t desire.Target) (*unstructured.Unstructured, error) {
	p.watches.followOwned(p.report.Slot.ID, res, t.Name)
	live, err := p.cluster.get(ctx, res, t.Name)
	if err == nil {
		p.seen = versionOf(live)
	}
	return live, err
}

func (p *pass) observe(live *unstructured.Unstructured) {
	p.seen = versionOf(live)
	if live == nil {
		p.report.Read = desire.Waiting(api.ReasonNotFound, p.report.Slot.Read.Target.String()+" does not exist")
		p.report.Observation = &desire.Observation{}
		return
	}
	p.report.Read = desire.Met(api.ReasonSynced)
	p.report.Observation = &desire.Observation{Object: mirrorOf(live), Health: healthOf(live)}
}

func (p *pass) terminating(t desire.Target, live *unstructured.Unstructured) api.DesireCondition {
	if live.GetLabels()[managedLabel] != managedValue {
		p.needsRetry, p.retrySoon = true, true // the watch does not see it
	}
	return desire.Waiting(api.ReasonWaitingForDeletion, scrub(deletionNote(t, live), t, p.secrets))
}

// read mirrors a target that Cairn does not own.
func (p *pass) read(ctx context.Context, t desire.Target) {
	id := p.report.Slot.ID
	res, err := p.cluster.resolve(ctx, t)
	if unserved, ok := errors.AsType[*unservedError](err); ok && unserved.instead == nil {
		// Nothing of this kind exists until its definition does, and no watch can wait for that.
		p.watches.unfollow(id)
		// An applier that may not list definitions doubts only the absence of what it has seen.
		undefined := p.cluster.checkUndefined(ctx, t)
		if undefined != nil && (!apierrors.IsForbidden(undefined) || p.report.Slot.Presence() == api.Present) {
			p.report.Read = p.trouble(t, undefined)
			return
		}
		p.observe(nil)
		p.report.Read.Message, p.needsRetry, p.retrySoon = err.Error(), true, true
		return
	}
	if err == nil {
		err = p.mirror(ctx, res, t)
	}
	if err != nil {
		p.report.Read = p.trouble(t, err)
	}
}

func (p *pass) mirror(ctx context.Context, res resource, t desire.Target) error {
	if _, err := labels.Parse(t.Selector); err != nil {
		return precheckError("selector: " + err.Error())
	}
	p.watches.follow(p.report.Slot.ID, scope{resource: res, name: t.Name, labels: t.Selector}, "")
	if t.Name != "" {
		live, err := p.cluster.get(ctx, res, t.Name)
		if err == nil {
			p.observe(live)
		}
		return err
	}
	list, err := p.cluster.list(ctx, res, t.Selector)
	if err != nil {
		return err
	}
	p.seen = versionOf(list...)
	slices.SortFunc(list, byName)
	items := lists.Map(list, func(live *unstructured.Unstructured) any { return map[string]any(mirrorOf(live)) })
	p.report.Read, p.report.Observation = desire.Met(api.ReasonSynced), &desire.Observation{Object: api.Object{"items": items}}
	return nil
}

// undo deletes what this pass created if the term ended under it, and the
// object had meanwhile been deleted for good by a successor.
func (p *pass) undo(ctx context.Context) {
	if p.created == nil {
		return
	}
	ctx, cancel := detached(ctx)
	defer cancel()
	claim := p.report.Slot.Apply.Active()
	unwanted, err := p.store.Unwanted(ctx, claim)
	if unwanted {
		err = p.cluster.delete(ctx, p.createdIn, p.created)
	}
	if err != nil {
		p.log.ErrorContext(ctx, "an object that was created as the term ended may be left over",
			"target", claim.Target.String(), "error", scrub(err.Error(), claim.Target, p.secrets))
	}
}

// mark returns the value of the owner annotation. It names the run and not its
// incarnation, so a run that is applied again finds what it had retained.
func (a *Applier) mark(o desire.Owner) string {
	return string(a.cfg.Stack) + "/" + a.cfg.Provider + "/" + o.Run
}
