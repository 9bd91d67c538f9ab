package engine_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/engine/enginetest"
	"github.com/cairn/cairn/shared/internal/queue"
	"github.com/cairn/cairn/shared/internal/table"
	"github.com/cairn/cairn/shared/internal/table/tabletest"
)

func TestCommandsOfTheSameSecondKeepTheirOrder(t *testing.T) {
	for name, gap := range map[string]time.Duration{"sent one by one": 10 * time.Millisecond, "sent together": 0} {
		t.Run(name, func(t *testing.T) {
			h, p := setUp(t)
			second := h.Now().Truncate(time.Second)
			for size, id := range []string{"c", "b", "a"} {
				enginetest.Send(h, commands, api.Event{Type: api.EventApply, ID: id, Time: second}, h.Documents(sized(size))[0])
				h.Jump(gap)
			}
			h.Settle()
			assert.Equal(t, api.Accepted, h.Receipt("a").Status)
			assert.Equal(t, int64(2), p.Last("apply a").Spec["size"])
		})
	}
	t.Run("and delivered out of order", func(t *testing.T) {
		h, _ := setUp(t)
		second := h.Now().Truncate(time.Second)
		enginetest.Send(h, commands, api.Event{Type: api.EventApply, ID: "z", Time: second}, h.Documents(chain)[0])
		_, err := h.Queues.Receive(t.Context(), commands, queue.Poll{})
		require.NoError(t, err)
		h.Jump(10 * time.Millisecond)
		enginetest.Send(h, commands, api.Event{Type: api.EventDelete, ID: "a", Time: second}, api.DeleteCommand{Name: "shop"})
		h.Advance(2 * enginetest.Visibility)
		assert.Equal(t, api.Superseded, h.Receipt("z").Status)
	})
}

func TestNotesOfTheSameSecondAreAllCalledBack(t *testing.T) {
	h, p := setUp(t)
	p.Hold("apply a")
	h.Apply(shop(plainA))
	note := api.Report{Token: p.Last("apply a").Token, Status: api.Provisioning, CheckAfter: api.Duration(time.Second)}
	second := h.Now().Truncate(time.Second)
	for range 3 {
		enginetest.Send(h, enginetest.Stack.Callbacks(), api.Event{Type: api.EventResourceStatus, Time: second}, note)
		h.Advance(2 * time.Second)
	}
	assert.Len(t, p.All("apply a"), 4)
}

func TestAProtectedThingThatAnUpdateFindsGoneIsNotMadeAnew(t *testing.T) {
	h, p := setUp(t)
	h.Apply(shop(plainA, bOnA+`, deletionPolicy: Protect`))
	p.On(&api.Report{Status: api.Deleted}, "apply b")
	p.Report("apply a", api.Report{Status: api.Running, Outputs: api.Object{"id": "moved"}})
	h.Advance(time.Minute)
	assert.Equal(t, api.ReasonProtected, h.RequirePhase("shop", api.PhaseFailed).Reason)
	assert.Equal(t, []string{"apply a", "apply b", "apply b"}, p.Log())

	p.Reset()
	h.Retry("shop")
	h.RequirePhase("shop", api.PhaseReady)
}

func TestAThingThatTurnsUpAfterItWasDroppedIsPruned(t *testing.T) {
	h, p := setUp(t)
	p.On(&api.Report{Status: api.Failed, Exists: new(false)}, "apply b")
	h.Apply(shop(plainA, plainB) + "onFailure: halt\n")
	h.Apply(shop(plainA))
	h.RequirePhase("shop", api.PhaseReady)
	require.Empty(t, p.All("delete b"))

	p.Finish("apply b")
	h.RequirePhase("shop", api.PhaseReady)
	assert.Len(t, p.All("delete b"), 1)
}

func TestARetryMakesAnAbandonedResourceAnew(t *testing.T) {
	h, p := setUp(t)
	h.Apply(chain)
	abandoned := h.Resource("shop", "b").ResourceID
	enginetest.Command(h, api.EventAbandon, api.AbandonCommand{Name: "shop", Resource: "b"})
	p.Reset()
	h.Retry("shop")
	h.RequirePhase("shop", api.PhaseReady)
	assert.Equal(t, []string{"apply b"}, p.Log())
	assert.NotEqual(t, abandoned, p.Last("apply b").ResourceID)
	assert.Contains(t, enginetest.Command(h, api.EventRetry, api.RetryCommand{Name: "shop"}).Message, "nothing to retry")
}

func TestAnIdenticalDocumentPlansWhatItDoes(t *testing.T) {
	for rule, note := range map[string]string{"patch: {backups: true}": "would change it", "deny: ${true}": "denied by policy late"} {
		h, p := setUp(t)
		h.Apply(shop(plainA))
		p.Reset()
		h.Apply("kind: Policy\nname: late\nmatch: ${true}\n" + rule)
		plan := h.Plan(shop(plainA))
		assert.Empty(t, plan.Refusals)
		assert.Equal(t, api.ActionUnchanged, plan.Changes[0].Action)
		assert.Contains(t, plan.Changes[0].Note, note)
		h.Apply(shop(plainA))
		assert.Empty(t, p.Log())
	}
}

func TestACancelledRunSaysWhatItStillWaitsFor(t *testing.T) {
	h, p := setUp(t)
	p.Hold("apply a")
	h.Apply(chain)
	h.Cancel("shop")
	assert.Contains(t, h.RequirePhase("shop", api.PhaseProgressing).Message, "in flight")
	p.Finish("apply a")
	assert.NotContains(t, h.RequirePhase("shop", api.PhaseCancelled).Message, "in flight")
}

func TestAReplyToThatFitsNoItemIsDeadLetteredAtOnce(t *testing.T) {
	h := enginetest.New(t)
	h.SendBody(commands, fmt.Sprintf(`{"type": "cairn.apply", "replyto": %q, "data": {"name": "x"}}`, strings.Repeat("q", 500<<10)))
	h.Settle()
	dead := h.Queues.Peek(commands + "-dlq")
	require.Len(t, dead, 1)
	assert.Contains(t, dead[0].Attributes[api.ErrorAttribute], "replyto")
}

func TestALateAnswerResumesATeardown(t *testing.T) {
	h, p := setUp(t)
	h.NoSweeper = false
	h.Apply(shop(plainA, bOnA+`, timeout: 1m`))
	p.Hold("delete b")
	h.Delete("shop")
	h.Advance(2 * time.Minute)
	assert.Equal(t, api.ReasonTimeout, h.RequirePhase("shop", api.PhaseDeleteFailed).Reason)
	require.Empty(t, p.All("delete a"))

	p.Finish("delete b")
	h.RequirePhase("shop", api.PhaseDeleted)
	assert.Equal(t, []string{"apply a", "apply b", "delete b", "delete a"}, p.Log())
}

func TestADeleteCarriesTheLastSpecThatLeft(t *testing.T) {
	h, p := setUp(t)
	h.Apply(chain)
	failSend(h, p, "apply a", queue.ErrRefused)
	h.Apply(sized(2) + "onFailure: halt\n")
	h.RequirePhase("shop", api.PhaseFailed)
	h.Delete("shop")
	assert.Equal(t, api.Object{"size": int64(1)}, p.Last("delete a").Spec)
}

func TestADeletionPolicyHoldsAlthoughItsApplyWasCutShort(t *testing.T) {
	for _, policy := range []string{"Protect", "Retain"} {
		h, p := setUp(t)
		h.Apply(shop(plainA, plainB))
		h.InterceptTable(tabletest.Funcs{Commit: func(ctx context.Context, next table.Table, writes ...table.Write) error {
			if strings.HasPrefix(writes[0].Item.SK, "r#") {
				return errTransport
			}
			return next.Commit(ctx, writes...)
		}})
		h.Apply(shop(plainA, plainB+", deletionPolicy: "+policy))
		h.InterceptTable(tabletest.Funcs{})
		h.Submit(shop(plainA))
		h.Advance(2 * enginetest.Visibility)
		h.RequirePhase("shop", api.PhaseReady)
		assert.Empty(t, p.All("delete b"), policy)
	}
}
