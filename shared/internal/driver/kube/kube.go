// Package kube is the driver of the kubernetes and kubernetes.read types.
//
// It posts desires, wakes the provider's applier, and turns what the applier
// stored into answers. It never speaks to a cluster and must not import
// client-go, because it is linked into the functions.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
	"github.com/cairn/cairn/shared/internal/sys/ambient"
	"github.com/cairn/cairn/shared/internal/sys/queue"
	"github.com/cairn/cairn/shared/internal/sys/retry"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// Driver carries out operations through desires.
type Driver struct {
	table  table.Table
	sender queue.Sender
	stack  api.Stack
	env    ambient.Env
}

var _ driver.Observer = (*Driver)(nil)

// New returns the driver for all of a stack's Kubernetes providers.
func New(t table.Table, sender queue.Sender, stack api.Stack, env ambient.Env) *Driver {
	return &Driver{table: t, sender: sender, stack: stack, env: env}
}

// operation is a request on its way to an answer.
type operation struct {
	driver.Request
	driver.Result
	// wake are the slots that the applier must hear of, and nudge those that it
	// should have heard of already, in case a wake was lost.
	wake, nudge []desire.ID
}

// Dispatch posts or withdraws the desires of each request and wakes each applier once.
func (d *Driver) Dispatch(ctx context.Context, requests []driver.Request) []driver.Result {
	ops := make([]*operation, len(requests))
	d.env.Each(len(requests), func(i int) {
		op := d.step(ctx, requests[i], true)
		// This may be a repeat after a wake that failed.
		op.wake, op.nudge = append(op.wake, op.nudge...), nil
		ops[i] = op
	})
	byProvider := lists.Group(len(ops), func(i int) string { return ops[i].Provider.Name })
	d.env.Each(len(byProvider), func(g int) {
		d.conclude(ctx, lists.Map(byProvider[g], func(i int) *operation { return ops[i] }))
	})
	return lists.Map(ops, func(op *operation) driver.Result { return op.Result })
}

// Observe returns how a dispatched request stands, and cleans up after it.
func (d *Driver) Observe(ctx context.Context, request driver.Request) (driver.Answer, error) {
	op := d.step(ctx, request, false)
	d.conclude(ctx, []*operation{op})
	return op.Answer, op.Err
}

func (d *Driver) store(p api.Provider) *desire.Store { return desire.NewStore(d.table, d.env, p.Name) }

// step makes the request's change, if start is set, and answers from what is stored.
func (d *Driver) step(ctx context.Context, r driver.Request, start bool) *operation {
	op := &operation{Request: r}
	store := d.store(r.Provider)
	owner := desire.Owner{ResourceID: r.ResourceID, Name: r.Name, Run: r.Run, RunID: r.RunID, Sequence: r.Sequence, Token: r.Token}
	var view desire.View
	switch r.Verb {
	case driver.Apply:
		view, op.Answer, op.Err = apply(ctx, store, owner, r, start)
	case driver.Read:
		view, op.Answer, op.Err = check(ctx, store, owner, r)
	default:
		view, op.Err = withdraw(ctx, store, owner, r, start)
		op.Answer = removalAnswer(view, owner)
	}
	if op.Err != nil {
		op.Answer = driver.Answer{}
		return op
	}
	op.Protects = r.DeletionPolicy == api.Protect // without a claim there is nothing to bring in line
	if claim, ok := view.Current.ClaimOf(owner); ok {
		op.Protects = claim.Protect
	}
	op.wake = view.Changed
	for _, slot := range append(view.Leaving, view.Current) {
		if slot.Unanswered() {
			op.nudge = append(op.nudge, slot.ID)
		}
	}
	if !view.Stale && (op.Status == driver.Pending || op.Unready || len(view.Leaving) > 0) {
		op.Again = cmp.Or(op.Again, again(d.env.Now().Sub(r.Time)))
	}
	return op
}

func withdraw(ctx context.Context, store *desire.Store, owner desire.Owner, r driver.Request, start bool) (desire.View, error) {
	intent := desire.Remove
	if r.Verb == driver.Release {
		intent = desire.Release
	}
	if start {
		return store.Withdraw(ctx, owner, intent, r.Restore)
	}
	return store.ReviewWithdrawal(ctx, owner, intent)
}

// check has the applier look at the object now, and says what it found.
func check(ctx context.Context, store *desire.Store, owner desire.Owner, r driver.Request) (desire.View, driver.Answer, error) {
	s, err := parse(r)
	if err != nil {
		return desire.View{}, driver.Refused(api.ReasonInvalidSpec, err.Error()), nil
	}
	view, err := store.Check(ctx, owner, s.Want, r.Time)
	return view, checkAnswer(view, s, r.Time), err
}

func apply(ctx context.Context, store *desire.Store, owner desire.Owner, r driver.Request, start bool) (desire.View, driver.Answer, error) {
	s, err := parse(r)
	if err != nil {
		return desire.View{}, driver.Refused(api.ReasonInvalidSpec, err.Error()), nil
	}
	look := store.Review
	if start {
		look = store.Post
	}
	var changed []desire.ID
	// A mirror that is replaced between the two reads has a successor to read instead.
	var view desire.View
	answer, err := retry.AtOnce(ctx, 3, retry.Is(desire.ErrReplaced), func() (driver.Answer, error) {
		view, err = look(ctx, owner, s.Want)
		switch {
		case errors.As(err, new(*desire.ConflictError)):
			return driver.Refused(api.ReasonOwnerConflict, err.Error()), nil
		case errors.Is(err, desire.ErrProtected):
			return driver.Refused(api.ReasonProtected, err.Error()), nil
		case err != nil:
			return driver.Answer{}, err
		}
		changed = append(changed, view.Changed...)
		view.Changed = changed
		answer, mirrored := applyAnswer(view, owner, s, r)
		if mirrored {
			answer.Outputs, err = store.Mirror(ctx, view.Current)
			answer.Sensitive = sensitive(s, r.SecretFields, shadowed(view.Current, owner))
		}
		return answer, err
	})
	return view, answer, err
}

// conclude wakes one provider's applier, and has the operations that wait say so if there is none.
func (d *Driver) conclude(ctx context.Context, ops []*operation) {
	provider := ops[0].Provider
	store := d.store(provider)
	absence := d.absence(ctx, store, ops)
	var ids []desire.ID
	for _, op := range ops {
		ids = append(ids, op.wake...)
		if absence == "" {
			ids = append(ids, op.nudge...)
		}
	}
	err := store.Wake(ctx, d.sender, d.stack, d.stack.ProviderQueue(provider), lists.Union(ids))
	for _, op := range ops {
		waits := op.Again > 0 && (op.Status == driver.Pending || op.Unready)
		switch {
		case waits && absence != "":
			op.Reason, op.Message = api.ReasonNoApplier, absence
		case waits && errors.Is(err, queue.ErrRefused):
			op.Message += fmt.Sprintf(" (only its resync will tell it: %v)", err)
		case err != nil && !errors.Is(err, queue.ErrRefused) && len(op.wake) > 0 && op.Status != driver.Deleted:
			// A finished removal stands: the applier reads a slot again before it acts on it.
			op.Result = driver.Result{Err: err}
		}
	}
}

// absence says what to do if an operation waits and no applier is alive. It is
// empty when one is, and also when that cannot be told.
func (d *Driver) absence(ctx context.Context, store *desire.Store, ops []*operation) string {
	if !slices.ContainsFunc(ops, func(op *operation) bool { return op.Again > 0 }) {
		return ""
	}
	lease, err := store.Lease(ctx)
	if err != nil || lease.Alive(d.env.Now()) {
		return ""
	}
	name := ops[0].Provider.Name
	return fmt.Sprintf("no applier is alive for provider %s: start one with `cairn applier --provider %s`", name, name)
}
