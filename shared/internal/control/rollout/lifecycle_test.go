package rollout_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/table"
	"github.com/cairn/cairn/shared/internal/sys/table/tabletest"
	"github.com/cairn/cairn/shared/internal/testkit/enginetest"
)

var refusal = &api.Report{Status: api.Failed, Message: "the quota is spent"}

func TestAFirstGenerationIsCertifiedAndThenBuilt(t *testing.T) {
	w := newWorld(t)
	w.NoSweeper = true
	w.west.Hold("prepare b", "apply b")
	w.Apply(shop(1))

	run := w.RequirePhase("shop", api.PhasePreparing)
	assert.Equal(t, "waiting for generation 1 to be certified by west", run.Message)
	assert.Equal(t, []string{"prepare a"}, w.east.Log())
	request := w.west.Last("prepare b")
	assert.Equal(t, api.Object{"size": int64(1)}, request.Spec)
	assert.Equal(t, api.ActionCreate, request.Rollout.Action)
	assert.NotEmpty(t, request.ResourceID)
	assert.NotEmpty(t, request.Rollout.Descriptor.Roster[0].Share, "it is given the digests of the others' shares")
	assert.Empty(t, request.Rollout.Descriptor.Roster[1].Share, "and must compute its own")

	w.certify(w.certificate(request))
	w.requireRollout(api.RolloutCommitted, "")
	w.west.Finish("apply b")
	status := w.requireRollout(api.RolloutActive, "")
	assert.True(t, status.Participants[0].Certificate.Plain)
	assert.False(t, status.Participants[1].Certificate.Plain)
	assert.Equal(t, "admit certificate certificate cut", w.kinds())
	assert.EqualValues(t, 1, w.RequirePhase("shop", api.PhaseReady).Generation)
	assert.Equal(t, ">PREPARING PREPARING>PROGRESSING PROGRESSING>READY", w.phases())

	w.Delete("shop")
	w.requireExpiring()
}

func (w *world) phases() string {
	var moves []string
	for _, e := range w.History("shop") {
		if e.Resource == "" {
			moves = append(moves, e.From+">"+e.To)
		}
	}
	return strings.Join(moves, " ")
}

func TestNoCutWithOneCertificateMissing(t *testing.T) {
	for _, cut := range []string{"cut: auto", manual} {
		t.Run(cut, func(t *testing.T) {
			w := preparing(t, cut)
			w.Advance(10 * time.Minute)
			w.requireRejected(w.steer(api.EventRolloutCut, ""), "no certificate yet from west")
			assert.EqualValues(t, 1, w.RequirePhase("shop", api.PhasePreparing).Generation)
			assert.Equal(t, []string{"prepare a"}, w.east.Log())
			assert.Equal(t, []string{"prepare b"}, w.west.Log())
		})
	}
}

func TestAManualCutIsAnApprovalGate(t *testing.T) {
	w := live(t)
	replyTo, answers := inbox[api.CommandFinished](w)
	w.applyAs(api.Event{Actor: "ann", ReplyTo: replyTo}, shop(2, manual))
	w.Advance(48 * time.Hour)
	w.requireRollout(api.RolloutPrepared, api.ReasonWaitingForCut)
	assert.Contains(t, w.RequirePhase("shop", api.PhasePreparing).Message, "cairn rollout cut shop")
	assert.Empty(t, answers())

	w.requireRejected(w.steer(api.EventRolloutCut, "bob"), "Fenced: ann leads")
	w.requireAccepted(command(w, api.Event{Type: api.EventRolloutCut, Actor: "bob"}, api.RolloutCommand{Name: "shop", FencingToken: 2}))
	w.requireRollout(api.RolloutActive, "")
	answered := answers()
	require.Len(t, answered, 1)
	assert.Equal(t, api.Accepted, answered[0].Receipt)
	assert.EqualValues(t, 2, answered[0].Run.Generation)

	log := w.kinds()
	w.requireAccepted(w.steer(api.EventRolloutCut, "ann"))
	w.requireRejected(w.steer(api.EventRolloutAbort, "ann"), "has been cut")
	assert.Equal(t, log, w.kinds())
}

func TestARefusalAbortsAndLeavesTheLiveGeneration(t *testing.T) {
	w := live(t)
	replyTo, answers := inbox[api.CommandFinished](w)
	w.west.On(refusal, "prepare b")
	w.applyAs(api.Event{ReplyTo: replyTo}, shop(2))

	assert.Equal(t, "provider west refused b: the quota is spent", w.requireRollout(api.RolloutAborted, api.ReasonRefused).Message)
	w.requireUntouched()
	run := w.Run("shop")
	assert.Equal(t, api.ReasonRolloutAborted, run.Reason)
	assert.Contains(t, run.Message, refusal.Message)
	assert.True(t, strings.HasSuffix(w.phases(), "READY>PREPARING PREPARING>READY"), w.phases())
	answered := answers()
	require.Len(t, answered, 1)
	assert.Equal(t, api.Rejected, answered[0].Receipt)
	assert.Contains(t, answered[0].Message, refusal.Message)

	w.Apply(shop(1))
	assert.Empty(t, w.Run("shop").Reason, "an apply of the live document puts the matter to rest")
	w.requireUntouched()
}

func TestAfterAnAbortedFirstGeneration(t *testing.T) {
	for name, test := range map[string]struct {
		act  func(w *world)
		want api.Phase
	}{
		"retry":           {func(w *world) { w.Retry("shop") }, api.PhaseReady},
		"the same apply":  {func(w *world) { w.Apply(shop(1)) }, api.PhaseReady},
		"a direct apply":  {func(w *world) { w.Apply(strings.Replace(shop(1), "certified", "direct", 1)) }, api.PhaseReady},
		"a failing apply": {func(w *world) { w.west.Fail("apply b"); w.Apply(shop(2)) }, api.PhaseRolledBack},
		"delete":          {func(w *world) { w.Delete("shop"); w.requireExpiring() }, api.PhaseDeleted},
		"cancel":          {func(w *world) { w.requireRejected(w.steer(api.EventCancel, ""), "nothing to cancel") }, api.PhaseRolledBack},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.west.On(refusal, "prepare b")
			w.Apply(shop(1))
			assert.Equal(t, api.ReasonRolloutAborted, w.RequirePhase("shop", api.PhaseRolledBack).Reason)
			w.west.Reset()
			test.act(w)
			w.RequirePhase("shop", test.want)
			assert.True(t, w.audit().OK)
		})
	}
}

func TestSilenceAbortsAtTheDeadlineByName(t *testing.T) {
	w := live(t)
	w.west.Hold("prepare b")
	// East's deadline passes first, after it has certified.
	w.Apply(strings.Replace(shop(2), "provider: east,", "provider: east, timeout: 1m,", 1))
	w.Advance(api.DefaultTimeout - time.Minute)
	w.RequirePhase("shop", api.PhasePreparing)
	w.Advance(time.Minute + 2*time.Second)
	assert.Equal(t, "no certificate came by the deadline from west", w.requireRollout(api.RolloutAborted, api.ReasonTimeout).Message)
	w.refusal(api.ReasonFenced, "aborted", func() { w.west.Finish("prepare b") })
	w.requireUntouched()
}

func TestCommandsDuringARollout(t *testing.T) {
	t.Run("another apply is a conflict, and the same one joins it", func(t *testing.T) {
		w := preparing(t)
		for _, other := range []string{shop(3), shop(1), strings.Replace(shop(2), "certified", "direct", 1)} {
			w.requireRejected(w.Submit(other), "Conflict: generation 2 of run shop is still being rolled out")
			assert.Equal(t, []string{w.Submit(other).Message}, w.Plan(other).Refusals)
		}
		assert.Empty(t, w.Plan(shop(2)).Refusals)
		joined := w.Submit(shop(2))
		w.requireAccepted(joined)
		assert.Equal(t, w.rollout().ID, joined.Rollout)
		assert.Len(t, w.west.Requests, 1)
	})
	t.Run("abort is idempotent", func(t *testing.T) {
		w := preparing(t)
		w.requireAccepted(w.steer(api.EventRolloutAbort, "ann"))
		log := w.kinds()
		w.requireAccepted(w.steer(api.EventRolloutAbort, "ann"))
		assert.Equal(t, log, w.kinds())
		w.requireRollout(api.RolloutAborted, api.ReasonAbortRequested)
		w.requireRejected(w.steer(api.EventRolloutCut, "ann"), "was aborted")
		w.requireUntouched()
	})
	t.Run("cancel aborts it, and retry submits it again", func(t *testing.T) {
		w := preparing(t)
		w.Cancel("shop")
		w.requireRollout(api.RolloutAborted, api.ReasonCancelled)
		w.requireUntouched()
		w.west.Reset()
		w.Retry("shop")
		assert.Equal(t, []string{"prepare b", "apply b"}, w.west.Log())
	})
	t.Run("delete aborts it", func(t *testing.T) {
		w := preparing(t)
		w.Delete("shop")
		w.requireRollout(api.RolloutAborted, api.ReasonRunDeleted)
		assert.Equal(t, int64(1), w.west.Last("delete b").Spec["size"])
		w.west.Finish("prepare b")
		w.requireExpiring()

		w.west.Reset()
		w.Apply(shop(3))
		assert.Equal(t, "admit certificate certificate cut", w.kinds(), "a new run starts a new log")
	})
	t.Run("the live generation's ttl deletes it", func(t *testing.T) {
		w := live(t, "ttl: 1h")
		w.Apply(shop(2, manual))
		w.Advance(61 * time.Minute)
		w.requireRollout(api.RolloutAborted, api.ReasonRunDeleted)
		w.requireExpiring()
	})
	t.Run("a first generation's ttl deletes it", func(t *testing.T) {
		w := newWorld(t)
		w.Apply(shop(1, manual, "ttl: 1h"))
		w.Advance(61 * time.Minute)
		w.requireExpiring()
	})
}

func TestTheSameOperationAgain(t *testing.T) {
	w := live(t)
	replyTo, answers := inbox[api.CommandFinished](w)
	first := w.applyAs(api.Event{ID: "op-1"}, shop(2, manual))
	log := w.kinds()
	assert.Equal(t, first, w.applyAs(api.Event{ID: "op-1"}, shop(2, manual)))

	assert.Equal(t, first, w.applyAs(api.Event{ID: "op-1", ReplyTo: replyTo}, shop(3, manual)))
	answered := answers()
	require.Len(t, answered, 1)
	assert.Equal(t, api.Rejected, answered[0].Receipt)
	assert.Contains(t, answered[0].Message, "Conflict")
	assert.Equal(t, log, w.kinds())
}

func TestTheSameCommandIsKnownWhateverItTakesFromTheStack(t *testing.T) {
	const module = "{kind: Module, name: m, resources: [{name: a, type: thing, provider: east, spec: {size: %d}}]}"
	for name, c := range map[string]struct{ before, document, meanwhile string }{
		"a Module that changes": {
			before:    fmt.Sprintf(module, 1),
			document:  "{name: shop, rollout: certified, cut: manual, resources: [{name: t, module: m}]}",
			meanwhile: fmt.Sprintf(module, 2),
		},
		"a value that is kept": {
			before:   shop(1, "inputs: {key: secret}"),
			document: shop(2, manual, "keep: [inputs.key]"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			replyTo, answers := inbox[api.CommandFinished](w)
			w.Apply(c.before)
			again := api.Event{ID: "op-1", ReplyTo: replyTo}
			w.requireAccepted(w.applyAs(again, c.document))
			if c.meanwhile != "" {
				w.Apply(c.meanwhile)
			}
			w.applyAs(again, c.document)
			assert.Empty(t, answers(), "it still waits for its cut")

			w.applyAs(again, strings.Replace(c.document, "manual", "auto", 1))
			answered := answers()
			require.Len(t, answered, 1)
			assert.Contains(t, answered[0].Message, "Conflict")
		})
	}
}

func TestTheLiveGenerationIsKeptMeanwhile(t *testing.T) {
	w := newWorld(t)
	w.Apply(shop(1))
	w.Apply(shop(2, manual))
	w.east.Report("apply a", api.Report{Status: api.Deleted})
	require.Len(t, w.east.All("apply a"), 2)
	assert.Equal(t, int64(1), w.east.Last("apply a").Spec["size"])
	w.RequirePhase("shop", api.PhasePreparing)
	w.requireAccepted(w.steer(api.EventRolloutCut, ""))
	assert.Equal(t, int64(2), w.Resource("shop", "a").Outputs["size"])
}

func TestARollbackUnderARolloutAbortsIt(t *testing.T) {
	w := live(t)
	w.west.Hold("apply b")
	w.Apply(shop(2))
	w.Apply(shop(3, manual))
	w.west.Answer = enginetest.Obey
	w.west.Report("apply b", *refusal)
	w.requireRollout(api.RolloutAborted, api.ReasonParentChanged)
	w.RequirePhase("shop", api.PhaseRolledBack)
}

func TestTheRosterIsTheProvidersWhoseResourcesChange(t *testing.T) {
	w := live(t)
	south, mute := w.certifier("south"), w.Provider("mute", "thing")
	w.Apply(`
name: shop
rollout: certified
cut: manual
resources:
  - {name: a, type: thing, provider: east, spec: {size: 1}}
  - {name: c, type: thing, provider: mute}
  - {name: d, type: thing, provider: south, spec: {a: "${a.id}", c: "${c.id}"}}
  - {name: e, type: thing, provider: "${c.id}"}
`)
	status := w.requireRollout(api.RolloutPrepared, api.ReasonWaitingForCut)
	assert.Empty(t, append(w.east.Log(), mute.Log()...))
	assert.Equal(t, api.ActionDelete, w.west.Last("prepare b").Rollout.Action)
	assert.Equal(t, w.Resource("shop", "b").ResourceID, w.west.Last("prepare b").ResourceID)
	assert.Equal(t, api.Object{"a": "a-id", "c": api.Unknown}, south.Last("prepare d").Spec)
	assert.Len(t, status.Participants, 2)
	assert.Equal(t, []api.Unchecked{
		{Resource: "c", Why: "provider mute does not certify"},
		{Resource: "d", Why: "known only after apply: c"},
		{Resource: "e", Why: "its provider is known only after apply"},
	}, status.Unchecked)
}

func TestWhatNeedsOrFindsNoParticipant(t *testing.T) {
	w := newWorld(t)
	w.requireRejected(w.Submit(strings.Replace(shop(1), "west", "nowhere", 1)), "nobody can certify it")
	w.Apply("{name: shop, rollout: certified, resources: [{name: v, type: value}]}")
	assert.Equal(t, "admit cut", w.kinds())
	w.Queues.Remove(w.west.Queue)
	w.Apply(shop(2))
	assert.Contains(t, w.requireRollout(api.RolloutAborted, api.ReasonDispatchRefused).Message, "west")
}

func TestCheckAfterRepeatsAPrepareRequest(t *testing.T) {
	w := preparing(t)
	w.west.Answer = enginetest.Obey
	w.west.Report("prepare b", api.Report{Status: api.Provisioning, CheckAfter: api.Duration(time.Minute)})
	w.RequirePhase("shop", api.PhasePreparing)
	w.Advance(61 * time.Second)
	w.requireRollout(api.RolloutActive, "")
	assert.Equal(t, w.west.Requests[0].ID, w.west.Requests[1].ID)
}

func TestSensitiveValuesStayHidden(t *testing.T) {
	const input, output = "canary-input", "canary-output"
	w := newWorld(t)
	doc := `{name: shop, rollout: certified, inputs: {key: ` + input + `}, sensitiveInputs: [key],
resources: [{name: a, type: thing, provider: east, sensitive: [password], spec: {key: "${inputs.key}", n: %d}}]}`
	w.east.On(&api.Report{Status: api.Running, Outputs: api.Object{"password": output}}, "apply a")
	w.Apply(fmt.Sprintf(doc, 1))
	w.east.On(&api.Report{Status: api.Failed, Outputs: api.Object{"password": "canary-new", "host": "db"},
		Message: "neither " + input + " nor " + output + " nor canary-new at db"}, "prepare a")
	w.Apply(fmt.Sprintf(doc, 2))

	assert.Contains(t, w.rollout().Message, "neither (sensitive) nor (sensitive) nor (sensitive) at db")
	unrenderable := w.Submit(`{name: shop, rollout: certified, inputs: {key: ` + input + `}, sensitiveInputs: [key], resources: [
{name: v, type: value, spec: {key: "${inputs.key}"}}, {name: a, type: thing, provider: east, spec: {at: "${timestamp(v.key)}"}}]}`)
	w.requireRejected(unrenderable, "RenderFailed")
	shown, err := api.Marshal([]any{unrenderable, w.rollout(), w.audit(), w.Run("shop"), w.History("shop"), w.Logs.String()})
	require.NoError(t, err)
	assert.NotContains(t, string(shown), "canary")
}

func TestADirectRunTouchesNoRolloutItem(t *testing.T) {
	w := newWorld(t)
	w.InterceptTable(tabletest.Funcs{Query: func(ctx context.Context, next table.Table, q table.Query) ([]table.Item, error) {
		assert.NotContains(t, []string{"l#", "k#"}, q.Prefix)
		return next.Query(ctx, q)
	}})
	w.Apply(strings.Replace(shop(1), "certified", "direct", 1))
	assert.Nil(t, w.RequirePhase("shop", api.PhaseReady).Rollout)
	assert.Equal(t, []string{"apply a"}, w.east.Log())
	w.requireRejected(w.steer(api.EventRolloutCut, ""), "no certified rollout")
}
