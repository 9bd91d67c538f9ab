package applier

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
)

// removal is an object to delete if it bears one of the marks.
type removal struct {
	target desire.Target
	marks  []string
}

func (p *pass) delete(ctx context.Context) error {
	slot := p.report.Slot
	r := removal{target: slot.Read.Target}
	for _, o := range slot.Delete.Owners {
		r.marks = append(r.marks, p.mark(o))
	}
	condition, err := p.remove(ctx, r)
	p.report.Delete, err = p.conclude(r.target, condition, err)
	if p.report.Delete.Status != api.ConditionTrue {
		return err
	}
	p.job = desire.Job{}
	if gone := condition.Message == ""; gone && !slot.Delete.Keep {
		p.observe(nil)
		if p.env.Now().Before(p.createPendingUntil) {
			p.lateCreate = &r
		}
	}
	if slot.Apply != nil {
		// The apply gets a pass of its own, after the confirmation has been stored.
		p.needsRetry, p.retrySoon = true, true
	}
	return nil
}

func leftAlone(t desire.Target, why string) api.DesireCondition {
	return api.DesireCondition{Status: api.ConditionTrue, Reason: api.ReasonDeleted, Message: fmt.Sprintf("%s %s, and was left alone", t, why)}
}

// remove deletes the object if it is Cairn's to delete, and says how far that has come.
func (p *pass) remove(ctx context.Context, r removal) (none api.DesireCondition, err error) {
	slot, t := p.report.Slot, r.target
	res, err := p.cluster.resolveAnyVersion(ctx, t)
	if impossible(err) {
		p.watches.unfollow(slot.ID)
		if slot.Status.Made.UID == "" && slot.Status.Prior.UID == "" {
			return desire.Met(api.ReasonDeleted), nil
		}
		return desire.Met(api.ReasonDeleted), p.cluster.checkUndefined(ctx, t)
	}
	if err != nil {
		return none, err
	}
	live, err := p.look(ctx, res, t)
	if err != nil || live == nil {
		return desire.Met(api.ReasonDeleted), err
	}
	ours := owned(live, r.marks, slot.Status.Made.UID)
	if ours {
		if shared, err := p.leaveToAliases(ctx, res, t); err != nil || shared {
			return leftAlone(t, "is declared under another namespace too"), err
		}
	}
	if slot.Deleting() && slot.Delete.Restore && slot.Status.Prior.UID == string(live.GetUID()) {
		return p.restore(ctx, res, live, ours)
	}
	if slot.Deleting() && slot.Delete.Keep {
		return api.DesireCondition{Status: api.ConditionTrue, Reason: api.ReasonReleased, Message: t.String() + " was left in place"}, nil
	}
	if ours && live.GetDeletionTimestamp() == nil {
		if err := p.checkEmpty(ctx, t, live); err != nil {
			return none, err
		}
		live, err = p.deleteObject(ctx, res, t, live)
	}
	switch {
	case err != nil || live == nil:
		return desire.Met(api.ReasonDeleted), err
	case !owned(live, r.marks, slot.Status.Made.UID):
		p.seen = ""
		return leftAlone(t, "is not this run's"), nil
	default:
		return p.terminating(t, live), nil
	}
}

// deleteObject asks for the deletion of live, and returns what is in its place afterwards.
func (p *pass) deleteObject(ctx context.Context, res resource, t desire.Target, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if err := p.mayWrite(); err != nil {
		return nil, err
	}
	if err := p.cluster.delete(ctx, res, live); err != nil {
		return nil, err
	}
	return p.look(ctx, res, t)
}

// leaveToAliases reports whether the run still declares the object under another spelling, whose slot then takes it up.
func (p *pass) leaveToAliases(ctx context.Context, res resource, t desire.Target) (bool, error) {
	aliases, err := p.aliases(ctx, res, t)
	shared := false
	for _, alias := range aliases {
		// Another run's desire has been refused, and holds nothing.
		if slices.ContainsFunc(p.report.Slot.Owners(), func(o desire.Owner) bool { return o.Run == alias.Declared.Owner.Run }) {
			shared = true
			p.wake(alias.ID)
		}
	}
	return shared, err
}

// restore puts an object back as it was before it was taken over. It never deletes.
func (p *pass) restore(ctx context.Context, res resource, live *unstructured.Unstructured, ours bool) (none api.DesireCondition, err error) {
	t := p.report.Slot.Read.Target
	object, err := p.store.Prior(ctx, p.report.Slot)
	if err != nil {
		return none, ownError{err}
	}
	prior := &unstructured.Unstructured{Object: object}
	prior.SetAPIVersion(live.GetAPIVersion())
	released := api.DesireCondition{Status: api.ConditionTrue, Reason: api.ReasonReleased, Message: t.String() + " had been taken over, and was put back as it was"}
	// Cairn may have come no further than the managers, on the way in or on the way out.
	touched := markOf(live) == markOf(prior) && slices.ContainsFunc(live.GetManagedFields(), isCairn)
	if !ours && !touched {
		released.Message = t.String() + " was there before, and was left as it is"
		return released, nil
	}
	if err := p.mayWrite(); err != nil {
		return none, err
	}
	p.secrets = secretsOf(t, desire.Manifest{Object: object})
	after, err := p.cluster.overwrite(ctx, res, live, restored(prior, live))
	if apierrors.IsInvalid(err) || (apierrors.IsForbidden(err) && !deniedByRBAC(err)) {
		// Its message may quote secrets of a manifest that is no longer at hand.
		released.Message = fmt.Sprintf("%s had been taken over, and was released as it is: the server refuses to put back %s", t, faultyFields(err))
		after, err = p.cluster.overwrite(ctx, res, live, withMarksOf(prior, live))
	}
	if err == nil {
		_, err = p.cluster.setManagers(ctx, res, after, restoredManagers(prior, after))
	}
	p.watches.unfollow(p.report.Slot.ID)
	return released, err
}
