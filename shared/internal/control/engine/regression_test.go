package engine_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	workmsg "github.com/cairn/cairn/shared/internal/control/work"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire/desiretest"
	"github.com/cairn/cairn/shared/internal/sys/queue"
	"github.com/cairn/cairn/shared/internal/sys/table"
	"github.com/cairn/cairn/shared/internal/sys/table/tabletest"
	"github.com/cairn/cairn/shared/internal/testkit/enginetest"
)

// Each test here is the shortest form of a fault that the simulation found.

// failWrite fails the first commit that match accepts.
func failWrite(h *enginetest.Harness, match func([]table.Write) bool) {
	failed := false
	h.InterceptTable(tabletest.Funcs{Commit: func(ctx context.Context, next table.Table, writes ...table.Write) error {
		if !failed && match(writes) {
			failed = true
			return errTransport
		}
		return next.Commit(ctx, writes...)
	}})
}

func TestCheckAfterDuringAFenceKeepsItsTimer(t *testing.T) {
	h, p := setUp(t)
	p.Hold("apply a")
	h.Apply(shop(plainA))
	beforeWrite(h, "a", func() {
		p.Send(p.Last("apply a"), api.Report{Status: api.Provisioning, CheckAfter: api.Duration(time.Second)})
		require.True(t, h.Deliver(callbacks))
	})
	h.Delete("shop")
	p.Reset()
	h.Advance(2 * time.Second)
	h.RequirePhase("shop", api.PhaseDeleted)
}

func TestAnEarlyTimerIsSetAgainThoughItsTimeComesMeanwhile(t *testing.T) {
	h, p := setUp(t)
	h.NoSweeper = true
	p.Hold("apply a", "apply b")
	h.Apply(shop(plainA, "name: b, type: thing"))
	p.Report("apply a", api.Report{Status: api.Provisioning, CheckAfter: api.Duration(2 * time.Second)})
	p.Report("apply b", api.Report{Status: api.Provisioning, CheckAfter: api.Duration(time.Second)})
	// The worker's clock is behind, so that only b is due. Sending that makes up the difference.
	behind := 500 * time.Millisecond
	h.Config.Env.Now = func() time.Time { return h.Now().Add(-behind) }
	onSend(h, p, func(_ string, send func() error) error {
		behind = 0
		return send()
	})
	h.Jump(2100 * time.Millisecond)
	h.Settle()
	assert.Equal(t, []string{"apply a", "apply b", "apply b", "apply a"}, p.Log())
}

func TestARunIsNotReadyEarlierThanItsResources(t *testing.T) {
	h, p := setUp(t)
	p.Hold("apply a")
	h.Apply(shop(plainA))
	// While the failure's handler is about to read the inventory, another records a success and dies.
	var recant sync.Once
	dying := false
	h.InterceptTable(tabletest.Funcs{Query: func(ctx context.Context, next table.Table, q table.Query) ([]table.Item, error) {
		if dying {
			return nil, assert.AnError
		}
		recant.Do(func() {
			dying = true
			h.Jump(time.Second)
			p.Send(p.Last("apply a"), api.Report{Status: api.Running})
			require.True(t, h.Deliver(callbacks))
			dying = false
		})
		return next.Query(ctx, q)
	}})
	p.Report("apply a", api.Report{Status: api.Failed})
	history := h.History("shop")
	assert.Equal(t, string(api.PhaseReady), history[len(history)-1].To)
}

func TestAReportLeadsOnToTheForEachThatReplacesItsThing(t *testing.T) {
	h, p := setUp(t)
	p.Hold("apply a")
	h.Apply(shop(plainA))
	h.Apply(shop(plainA + ", forEach: [x]"))
	p.Finish("apply a")
	h.RequirePhase("shop", api.PhaseReady)
	assert.Equal(t, []string{"apply a", "apply a[x]", "delete a"}, p.Log())
}

// replacing returns a stack in which a's type has changed while its create is in flight.
func replacing(t *testing.T) (*enginetest.Harness, *enginetest.Provider) {
	h, p := setUp(t)
	h.Provider("other", "gadget")
	p.Hold("apply a")
	h.Apply(shop(plainA))
	h.Apply(shop("name: a, type: gadget"))
	return h, p
}

func TestARedeliveredReportOnARetiredThingStartsItsReplacement(t *testing.T) {
	h, p := replacing(t)
	retired := false
	failWrite(h, func(writes []table.Write) bool {
		after := retired
		retired = retired || slices.ContainsFunc(writes, func(w table.Write) bool { return w.Item.SK == "r#a~0" })
		return after
	})
	p.Finish("apply a")
	h.Advance(2 * enginetest.Visibility)
	h.RequirePhase("shop", api.PhaseReady)
}

func TestAReportFollowsAThingThatRetiresUnderIt(t *testing.T) {
	h, p := replacing(t)
	made := p.Last("apply a")
	p.Send(made, *enginetest.Obey(made))
	first, err := h.Queues.Receive(t.Context(), callbacks, queue.Poll{})
	require.NoError(t, err)
	h.Provider("other", "gadget").Hold("apply a")
	beforeWrite(h, "a", func() { require.NoError(t, h.Router.Handle(t.Context(), callbacks, first)[0]) })
	p.Send(made, api.Report{Status: api.Deleted})
	require.True(t, h.Deliver(callbacks))
	assert.True(t, inHistory(h, "a", api.ReasonVanished), "the report was taken for a stale one")
}

func TestAnAbandonedResourceThatIsSkippedComesToRest(t *testing.T) {
	t.Run("because it has no outputs", func(t *testing.T) {
		h, p := setUp(t)
		p.Hold("apply b")
		h.Apply(shop(plainA, bOnA))
		enginetest.Command(h, api.EventAbandon, api.AbandonCommand{Name: "shop", Resource: "b"})
		h.RequirePhase("shop", api.PhaseReady)
	})
	t.Run("because it is excluded, and then offers no outputs", func(t *testing.T) {
		h, p := setUp(t)
		h.Apply(shop(`name: gate, type: thing, spec: {open: true}`, plainA+`, includeWhen: "${gate.open}"`) + `outputs: {id: "${a.id}"}`)
		enginetest.Command(h, api.EventAbandon, api.AbandonCommand{Name: "shop", Resource: "a"})
		p.Report("apply gate", api.Report{Status: api.Running, Outputs: api.Object{"open": false}})
		assert.Empty(t, h.RequirePhase("shop", api.PhaseReady).Outputs)
	})
	t.Run("because its parent is", func(t *testing.T) {
		h, p := setUp(t)
		h.Apply(shop(`name: gate, type: thing, spec: {open: true}`, plainA+`, includeWhen: "${gate.open}"`, bOnA))
		enginetest.Command(h, api.EventAbandon, api.AbandonCommand{Name: "shop", Resource: "b"})
		p.Report("apply gate", api.Report{Status: api.Running, Outputs: api.Object{"open": false}})
		h.RequirePhase("shop", api.PhaseReady)
		assert.Len(t, p.All("delete a"), 1)
	})
}

func TestDroppedInstancesOutliveTheirDroppedDependents(t *testing.T) {
	h, p := setUp(t)
	p.Hold("delete b")
	h.Apply(shop(plainA+", forEach: [x, y, z]", plainB+", dependsOn: [a]"))
	p.Requests = nil
	h.Apply(shop(plainA + ", forEach: [z]"))
	assert.Equal(t, []string{"delete b"}, p.Log())
	p.Finish("delete b")
	assert.ElementsMatch(t, []string{"delete b", "delete a[x]", "delete a[y]"}, p.Log())
	h.RequirePhase("shop", api.PhaseReady)
}

func TestDroppedInstancesGoBeforeAParentThatNowDependsOnTheirForEach(t *testing.T) {
	h, p := setUp(t)
	h.Apply(shop(plainB, plainA+", dependsOn: [b], forEach: [x, y]"))
	p.Hold("apply c")
	h.Apply(shop(plainB+", dependsOn: [a]", plainA+", forEach: [z]", "name: c, type: thing, dependsOn: [b]"))
	p.Hold("delete a[x]", "delete a[y]")
	h.Delete("shop")
	p.Finish("apply c")
	assert.Empty(t, p.All("delete b"))
	p.Finish("delete a[x]")
	p.Finish("delete a[y]")
	h.RequirePhase("shop", api.PhaseDeleted)
}

func TestAMessageThatFailsSendsNoOthersToWaitForClaims(t *testing.T) {
	h, p := setUp(t)
	interrupted := false
	onSend(h, p, func(string, func() error) error { return errTransport })
	// While a is claimed, a second handler meets that claim and fails to send b.
	h.InterceptTable(tabletest.Funcs{Commit: func(ctx context.Context, next table.Table, writes ...table.Write) error {
		if writes[0].Item.SK == "r#b" && !interrupted {
			interrupted = true
			enginetest.Send(h, work, api.Event{Type: workmsg.EventLook}, workmsg.Look{Run: "shop"})
			require.True(t, h.Deliver(work))
		}
		return next.Commit(ctx, writes...)
	}})
	h.Apply(shop(plainA, plainB))
	require.True(t, interrupted)
	assert.Len(t, h.Queues.Peek(work), 1, "only the message that failed")
}

func TestARepeatedReportLeavesAReadyResourceReady(t *testing.T) {
	h, p := setUp(t)
	h.Apply(shop(plainA, bOnA+`, readyWhen: "${self.parent == a.id}"`))
	writes := 0
	failWrite(h, func([]table.Write) bool { writes++; return writes == 2 })
	p.Finish("apply b")
	h.RequirePhase("shop", api.PhaseReady)
	assert.Equal(t, 1, writes, "only the time of the report is new")
}

func TestTriggersHearOfARestWhileARolloutIsOpen(t *testing.T) {
	h, p := setUp(t)
	h.Apply("{kind: Trigger, name: follow, on: {run: {name: shop}}, action: {apply: {name: child}}}")
	p.Hold("apply a")
	h.Apply(shop(plainA))
	h.Apply(shop(plainA, plainB) + "rollout: certified\ncut: manual")
	p.Finish("apply a")
	h.RequirePhase("shop", api.PhasePreparing)
	h.RequirePhase("child", api.PhaseReady)
}

// withCluster registers a cluster, whose applier works when it is told to.
func withCluster(t *testing.T, h *enginetest.Harness) *desiretest.Applier {
	h.Apply("{kind: Provider, name: east, driver: kubernetes}")
	return desiretest.Start(t, desire.NewStore(h.Table, h.Env, "east"), h.Queues, enginetest.Stack)
}

func manifest(name, value string) string {
	return `name: k, type: kubernetes, spec: {apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `}, data: {v: "` + value + `"}}`
}

func TestNewsOfOneDesireDoesNotPassTheNextOffAsSent(t *testing.T) {
	h, p := setUp(t)
	applier := withCluster(t, h)
	h.Apply(shop(plainA, manifest("settings", "${a.id}")))
	applier.Work()
	beforeWrite(h, "k", func() {
		// New outputs have k claimed again, by a handler that dies before it has posted anything.
		dead := false
		h.InterceptTable(tabletest.Funcs{Commit: func(ctx context.Context, next table.Table, writes ...table.Write) error {
			dead = dead || writes[0].Item.PK == desire.KeyPrefix("east")+"desires"
			if dead {
				return errTransport
			}
			return next.Commit(ctx, writes...)
		}})
		p.Send(p.Last("apply a"), api.Report{Status: api.Running, Outputs: api.Object{"id": "another"}})
		require.True(t, h.Deliver(callbacks))
	})
	require.True(t, h.Deliver(callbacks))
	h.InterceptTable(tabletest.Funcs{})
	h.Advance(2 * enginetest.Visibility)
	applier.Work()
	h.Settle()
	h.RequirePhase("shop", api.PhaseReady)
}

func TestARetainedObjectThatGetsANewNameKeepsWhatItDependsOn(t *testing.T) {
	h, p := setUp(t)
	applier := withCluster(t, h)
	const retained = ", deletionPolicy: Retain"
	for _, doc := range []string{shop(plainA, manifest("old", "${a.id}")+retained), shop(manifest("new", "none") + retained)} {
		h.Apply(doc)
		applier.Work()
		h.Settle()
		h.RequirePhase("shop", api.PhaseReady)
	}
	assert.Len(t, applier.Objects, 2)
	assert.True(t, inHistory(h, "k", api.ReasonRetained))
	assert.Empty(t, p.All("delete a"))
}

func TestAParentOutlivesAFormerObjectThatAFinalizerHolds(t *testing.T) {
	h, p := setUp(t)
	applier := withCluster(t, h)
	converge := func() {
		for range 3 {
			applier.Work()
			h.Settle()
		}
	}
	h.Apply(shop(plainA, manifest("old", "${a.id}")))
	converge()
	for target := range applier.Objects {
		applier.Obstacles[target] = desire.Waiting(api.ReasonWaitingForDeletion, "a finalizer holds it")
	}
	h.Apply(shop(manifest("new", "none")))
	converge()
	assert.Equal(t, api.ReasonPruning, h.RequirePhase("shop", api.PhaseProgressing).Reason)
	assert.Empty(t, p.All("delete a"))

	clear(applier.Obstacles)
	converge()
	h.RequirePhase("shop", api.PhaseReady)
	assert.Len(t, p.All("delete a"), 1)
}
