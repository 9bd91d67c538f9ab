package applier

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
	"github.com/cairn/cairn/shared/internal/sys/batch"
)

// workers bounds the slots being worked on, and so the requests to the cluster.
const workers = 32

// reconciler decides when a slot gets a pass. Its queue never gives one slot to
// two workers, so work on a target is serial.
type reconciler struct {
	*term
	fenced  context.CancelCauseFunc
	queue   workqueue.TypedRateLimitingInterface[desire.ID]
	watches *watches
	loads   batch.Batcher[desire.ID, desire.Slot]
	reports batch.Batcher[desire.Report, error]
	// listings lets the passes that need all of the provider's desires share one query.
	listings batch.Batcher[struct{}, []desire.Entry]

	mu     sync.Mutex
	states map[desire.ID]slotState
	woken  map[desire.ID]bool
}

// slotState is what is remembered of a slot between passes. It saves requests, and
// no write to the cluster rests on it but the removal of a late creation and the start of a Job.
type slotState struct {
	// revision and seen are the desires and the live objects that the last pass dealt with.
	revision, seen string
	// needsRetry says that the last pass left something to try again.
	needsRetry bool
	timer      timer
	// notBefore spaces repairs, in case another controller undoes each one.
	notBefore time.Time
	// createPendingUntil is set while a request to create the object may still be on its
	// way: a paused predecessor's, or one of this applier's that got no answer.
	createPendingUntil time.Time
	// lateCreate is what was confirmed deleted in that time. If it appears, it is deleted again.
	lateCreate *removal
	// job is the latest run of a Job, under the apply desire whose ID is jobOf.
	job   desire.Job
	jobOf string
}

// timer measures a wait that lasts for several passes.
type timer struct {
	what  string
	since time.Time
}

// left returns how much of a wait is left. It starts afresh if the last one was for something else.
func (t *timer) left(what string, now time.Time, wait time.Duration) time.Duration {
	if t.what != what {
		*t = timer{what, now}
	}
	return wait - now.Sub(t.since)
}

func newReconciler(t *term, fenced context.CancelCauseFunc) *reconciler {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[desire.ID](100*time.Millisecond, 15*time.Second)
	return &reconciler{
		term: t, fenced: fenced, queue: workqueue.NewTypedRateLimitingQueue(backoff),
		states: map[desire.ID]slotState{}, woken: map[desire.ID]bool{},
	}
}

// wake has the slots read again.
func (r *reconciler) wake(ids ...desire.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ids {
		r.woken[id] = true
		r.queue.Add(id)
	}
}

// inherit takes on the slots that exist at the start of a term, before run.
func (r *reconciler) inherit(ids []desire.ID) {
	var m slotState
	if r.session.TookOver() {
		m.createPendingUntil = r.env.Now().Add(lateCreateWindow)
	}
	for _, id := range ids {
		r.setState(id, m)
	}
	r.wake(ids...)
}

// recheck compares every slot with what the watches hold, which takes no request.
func (r *reconciler) recheck() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id := range r.states {
		r.queue.Add(id)
	}
}

// compare wakes the slots in which a page of the table differs from memory. The
// page covers the IDs above after and up to last, or to the end if that is empty.
func (r *reconciler) compare(page []desire.Entry, after, last desire.ID) {
	stored := make(map[desire.ID]string, len(page))
	for _, e := range page {
		stored[e.ID] = e.Revision
	}
	var differing []desire.ID
	r.mu.Lock()
	for id, m := range r.states {
		if id > after && (last == "" || id <= last) && stored[id] != m.revision {
			differing = append(differing, id)
		}
		delete(stored, id)
	}
	r.mu.Unlock()
	r.wake(slices.AppendSeq(differing, maps.Keys(stored))...)
}

func (r *reconciler) state(id desire.ID) (m slotState, woken bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	woken = r.woken[id]
	delete(r.woken, id)
	return r.states[id], woken
}

func (r *reconciler) setState(id desire.ID, m slotState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.states[id] = m
}

func (r *reconciler) forget(id desire.ID) {
	r.watches.unfollow(id)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.states, id)
}

// run works until ctx ends and the passes under way have finished.
func (r *reconciler) run(ctx context.Context) {
	r.watches = newWatches(ctx, r.cluster, r.log, r.queue.Add)
	defer r.watches.wait()
	r.loads.Flush = r.store.LoadToAct
	r.reports.Flush = func(ctx context.Context, reports ...desire.Report) ([]error, error) {
		return r.session.Publish(ctx, reports...), nil
	}
	r.listings.Flush = func(ctx context.Context, calls ...struct{}) ([][]desire.Entry, error) {
		entries, err := r.store.Page(ctx, "", 0)
		return slices.Repeat([][]desire.Entry{entries}, len(calls)), err
	}

	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for id, stop := r.queue.Get(); !stop && ctx.Err() == nil; id, stop = r.queue.Get() {
				r.visit(ctx, id)
				r.queue.Done(id)
			}
		})
	}
	<-ctx.Done()
	r.queue.ShutDown()
	wg.Wait()
}

// visit gives a slot a pass, unless nothing has changed on either side.
func (r *reconciler) visit(ctx context.Context, id desire.ID) {
	m, woken := r.state(id)
	now := r.env.Now()
	if m.lateCreate != nil && now.After(m.createPendingUntil) {
		m.lateCreate, m.needsRetry = nil, true
	}
	quiet := !m.needsRetry && r.watches.agree(id, m.seen)
	if quiet && !woken {
		return
	}
	if !woken && now.Before(m.notBefore) {
		r.queue.AddAfter(id, m.notBefore.Sub(now))
		return
	}
	// The cluster is never changed on the strength of desires that were read earlier.
	slot, err := r.loads.Do(ctx, id)
	if err != nil {
		r.retry(ctx, id, m, err)
		return
	}
	if revision := slot.Revision(); revision != m.revision {
		m.revision = revision
		r.queue.Forget(id)
	} else if quiet && slot.Read != nil {
		return
	}
	r.reconcile(ctx, &pass{reconciler: r, slotState: m, report: desire.Report{Slot: slot}})
}

func (r *reconciler) reconcile(ctx context.Context, p *pass) {
	slot := p.report.Slot
	p.needsRetry = false
	err := p.run(ctx)
	if err == nil {
		err = r.publish(ctx, p.report)
	}
	if errors.Is(err, desire.ErrFenced) {
		r.fenced(err)
	}
	switch {
	case err != nil:
		if ctx.Err() != nil {
			p.undo(ctx)
		}
		r.retry(ctx, slot.ID, p.slotState, err)
		return
	case slot.Read == nil && p.lateCreate == nil:
		r.forget(slot.ID)
	default:
		r.setState(slot.ID, p.slotState)
	}
	r.logChange(ctx, slot, api.DesireApply, slot.ApplyCondition(), p.report.Apply)
	r.logChange(ctx, slot, api.DesireDelete, slot.DeleteCondition(), p.report.Delete)
	if !slot.Owned() {
		r.logChange(ctx, slot, api.DesireRead, slot.ReadCondition(), p.report.Read)
	}
	if p.retrySoon {
		r.queue.AddRateLimited(slot.ID)
	} else {
		r.queue.Forget(slot.ID)
	}
}

func (r *reconciler) retry(ctx context.Context, id desire.ID, m slotState, err error) {
	m.needsRetry = true
	r.setState(id, m)
	r.queue.AddRateLimited(id)
	routine := errors.Is(err, desire.ErrOutdated) || errors.Is(err, desire.ErrReplaced) || errors.Is(err, errLapsed) || errors.Is(err, errOvertaken)
	if !routine && ctx.Err() == nil {
		r.log.ErrorContext(ctx, "a pass failed and will be repeated", "slot", id, "error", err)
	}
}

func (r *reconciler) logChange(ctx context.Context, slot desire.Slot, kind api.DesireKind, before, after api.DesireCondition) {
	if after.Status == "" || after == before {
		return
	}
	level := slog.LevelInfo
	if after.Status == api.ConditionFalse {
		level = slog.LevelWarn
	}
	owner := slot.Read.Owner
	r.log.Log(ctx, level, "desire changed", "kind", kind, "target", slot.Read.Target.String(),
		"run", owner.Run, "resource", owner.Name, "reason", after.Reason, "message", after.Message)
}

// publish stores a report. Once that has begun it waits for the outcome, even if the term ends.
func (r *reconciler) publish(ctx context.Context, report desire.Report) error {
	if err := ctx.Err(); err != nil {
		return err // an interrupted pass has found out nothing
	}
	return cmp.Or(r.reports.Do(context.WithoutCancel(ctx), report))
}
