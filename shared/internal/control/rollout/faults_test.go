package rollout_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/queue"
	"github.com/cairn/cairn/shared/internal/sys/queue/queuetest"
	"github.com/cairn/cairn/shared/internal/sys/table"
	"github.com/cairn/cairn/shared/internal/sys/table/tabletest"
	"github.com/cairn/cairn/shared/internal/testkit/enginetest"
)

func TestALeaderChangeFencesADelayedWriter(t *testing.T) {
	w := live(t)
	w.west.Hold("prepare b")
	w.applyAs(api.Event{Actor: "ann"}, shop(2, manual))
	old, delayed := w.rollout(), w.Now()

	w.requireAccepted(w.steer(api.EventRolloutTakeover, "bob"))
	status := w.requireRollout(api.RolloutAborted, api.ReasonLeaderChanged)
	assert.Equal(t, "bob", status.Leader)
	assert.Equal(t, old.FencingToken+1, status.FencingToken)
	w.refusal(api.ReasonFenced, "bob leads", func() { w.certify(w.certificate(w.west.Last("prepare b"))) })
	w.requireRejected(w.applyAs(api.Event{Actor: "ann", Time: delayed}, shop(3)), "Fenced")
	w.requireUntouched()

	// Not even ann's own next rollout is open to what she sent for the last.
	w.west.Reset()
	w.applyAs(api.Event{Actor: "ann"}, shop(4, manual))
	for _, typ := range []api.EventType{api.EventRolloutCut, api.EventRolloutAbort, api.EventRolloutTakeover} {
		w.requireRejected(command(w, api.Event{Type: typ, Actor: "ann", Time: delayed}, api.RolloutCommand{Name: "shop"}), "Fenced")
		w.requireRejected(command(w, api.Event{Type: typ, Actor: "ann"}, api.RolloutCommand{Name: "shop", FencingToken: old.FencingToken}), "Fenced")
	}
	w.requireRollout(api.RolloutPrepared, api.ReasonWaitingForCut)
}

// before runs overtake once, just before the handlers first try to append a record of a kind.
func (w *world) before(kind api.RecordKind, overtake func()) {
	w.InterceptTable(tabletest.Funcs{Commit: func(ctx context.Context, next table.Table, writes ...table.Write) error {
		for _, write := range writes {
			if run := overtake; run != nil && strings.Contains(string(write.Item.Data), `"kind":"`+string(kind)+`"`) {
				overtake = nil
				run()
			}
		}
		return next.Commit(ctx, writes...)
	}})
}

func TestACutThatIsOvertakenLoses(t *testing.T) {
	for reason, overtake := range map[api.Reason]func(w *world){
		api.ReasonLeaderChanged: func(w *world) { w.steer(api.EventRolloutTakeover, "bob") },
		api.ReasonParticipantRestarted: func(w *world) {
			// Only the catalog changes: nothing has looked at the run yet.
			enginetest.Send(w.Harness, enginetest.Stack.Commands(), api.Event{Type: api.EventApply}, w.Documents(w.east.Document("thing", "more"))[0])
			w.Deliver(enginetest.Stack.Commands())
		},
	} {
		t.Run(string(reason), func(t *testing.T) {
			w := live(t)
			w.applyAs(api.Event{Actor: "ann"}, shop(2, manual))
			w.before(api.RecordCut, func() { overtake(w) })
			w.requireRejected(w.steer(api.EventRolloutCut, "ann"), "Fenced")
			w.requireRollout(api.RolloutAborted, reason)
			w.requireUntouched()
		})
	}
}

// injectFault fails the handlers' write or send number n/2, after it has taken effect if n is odd.
func (w *world) injectFault(n int) (happened func() bool) {
	calls := 0
	faulty := func(call func() error) error {
		if calls++; calls != n/2+1 {
			return call()
		}
		if n%2 == 1 {
			_ = call()
		}
		return errors.New("injected")
	}
	w.InterceptTable(tabletest.Funcs{Commit: func(ctx context.Context, next table.Table, writes ...table.Write) error {
		return faulty(func() error { return next.Commit(ctx, writes...) })
	}})
	w.InterceptQueues(queuetest.Funcs{Send: func(ctx context.Context, next queue.Queues, out ...queue.Outgoing) []error {
		errs := make([]error, len(out))
		errs[0] = faulty(func() error { return errors.Join(next.Send(ctx, out...)...) })
		for i := range errs {
			errs[i] = errs[0]
		}
		return errs
	}})
	return func() bool { return calls > n/2 }
}

// Each write and send of a whole rollout fails in turn, before and after it takes effect.
func TestAnyOneFailureIsRepairedByRedelivery(t *testing.T) {
	t.Parallel()
	for _, answer := range []*api.Report{{Status: api.Running}, refusal} {
		for n, reached := 0, true; reached; n++ {
			w := &world{Harness: enginetest.New(t), t: t}
			w.east, w.west, w.NoSweeper = w.certifier("east"), w.certifier("west"), true
			w.west.On(answer, "prepare b")
			replyTo, answers := inbox[api.CommandFinished](w)
			happened := w.injectFault(n)
			enginetest.Send(w.Harness, enginetest.Stack.Commands(), api.Event{Type: api.EventApply, ReplyTo: replyTo}, w.Documents(shop(1))[0])
			w.Advance(3 * enginetest.Visibility)
			reached = happened()

			answered := answers()
			require.NotEmpty(t, answered, "fault %d\n%s", n, &w.Logs)
			if answer == refusal {
				require.Equal(t, api.Rejected, answered[len(answered)-1].Receipt, "fault %d", n)
				require.Empty(t, w.east.All("apply a"), "fault %d", n)
			} else {
				require.Equal(t, api.PhaseReady, answered[0].Run.Phase, "fault %d", n)
				require.Equal(t, "admit certificate certificate cut", w.kinds(), "fault %d", n)
			}
		}
	}
}

// The same for a change that takes another's place, is put to its provider, is announced and is approved.
func TestAnyOneFailureOfAnApprovalIsRepairedByRedelivery(t *testing.T) {
	t.Parallel()
	for n, reached := 0, true; reached; n++ {
		w := &world{Harness: enginetest.New(t), t: t}
		w.east, w.NoSweeper = w.certifier("east"), true
		to, heard := inbox[api.RunStatus](w)
		w.Apply(direct("", db, web))
		w.Apply(policy(destructive))
		w.Delete("shop")
		w.Apply("{kind: Trigger, name: t, on: {run: {phases: [PREPARING]}}, action: {queue: " + to + "}}")
		w.east.Reset()
		w.planning()
		happened := w.injectFault(n)

		enginetest.Send(w.Harness, enginetest.Stack.Commands(), api.Event{Type: api.EventApply}, w.Documents(direct("", strings.Replace(db, "gold", "tin", 1), web))[0])
		w.Advance(3 * enginetest.Visibility)
		waiting := w.Run("shop").Rollout
		require.True(t, waiting.WaitsForApproval(), "fault %d\n%s", n, &w.Logs)
		require.Equal(t, api.PlanCounts{Updates: 1, Replaces: 1}, waiting.Approval.Plan, "fault %d", n)
		require.NotEmpty(t, heard(), "fault %d", n)
		require.Empty(t, w.east.All("apply db"), "fault %d", n)

		enginetest.Send(w.Harness, enginetest.Stack.Commands(), api.Event{Type: api.EventApprove}, api.ApprovalCommand{Name: "shop", Rollout: waiting.ID})
		w.Advance(3 * enginetest.Visibility)
		require.EqualValues(t, 2, w.RequirePhase("shop", api.PhaseReady).Generation, "fault %d", n)
		require.Equal(t, "admit hold abort admit hold approve cut", w.kinds(), "fault %d", n)
		reached = happened()
	}
}

// If each answer asked everyone again, the requests would multiply for as long as any send kept failing.
func TestThoseWhoHaveCertifiedAreNotAskedAgain(t *testing.T) {
	w := live(t)
	const enough = 20
	sent := 0
	w.InterceptQueues(queuetest.Funcs{Send: func(ctx context.Context, next queue.Queues, messages ...queue.Outgoing) []error {
		errs := next.Send(ctx, messages...)
		for i, m := range messages {
			if strings.Contains(m.Body, string(api.EventResourcePrepare)) && sent < enough {
				sent++
				errs[i] = errors.New("the connection was lost")
			}
		}
		return errs
	}})
	w.Apply(shop(2, manual))
	w.Advance(2 * enginetest.Visibility)
	w.requireRollout(api.RolloutPrepared, api.ReasonWaitingForCut)
	assert.Equal(t, 2, sent)
}
