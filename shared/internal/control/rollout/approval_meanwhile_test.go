package rollout_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/testkit/enginetest"
)

func (w *world) suspend() {
	w.t.Helper()
	receipt := enginetest.Command(w.Harness, api.EventSuspend, api.SuspendCommand{Name: "shop", Message: "incident"})
	require.Equal(w.t, api.Accepted, receipt.Status, receipt.Message)
}

func (w *world) resume(restartTTL bool) {
	w.t.Helper()
	receipt := enginetest.Command(w.Harness, api.EventResume, api.ResumeCommand{Name: "shop", RestartTTL: restartTTL})
	require.Equal(w.t, api.Accepted, receipt.Status, receipt.Message)
}

func TestWhatWaitsOutlastsASuspension(t *testing.T) {
	for action, c := range map[api.HeldAction]struct {
		ask  func(w *world)
		ends api.Phase
	}{
		api.HeldApply:  {func(w *world) { w.Apply(direct("", web)) }, api.PhaseReady},
		api.HeldDelete: {func(w *world) { w.Delete("shop") }, api.PhaseDeleted},
		api.HeldExpiry: {func(w *world) { w.Advance(2 * time.Hour) }, api.PhaseDeleted},
	} {
		t.Run(string(action), func(t *testing.T) {
			w := guarded(t, "ttl: 1h", destructive)
			c.ask(w)
			asked := w.waiting(action)
			w.suspend()
			assert.Contains(t, w.Run("shop").Message, "waits for approval too")
			assert.Equal(t, api.ReasonSuspended, w.decide(api.EventApprove).Reason)
			w.Advance(3 * time.Hour)
			w.resume(false)
			assert.Equal(t, asked.ID, w.waiting(action).ID)
			w.approve()
			w.RequirePhase("shop", c.ends)
			assert.Contains(t, w.east.Log(), "delete db")
		})
	}
}

func TestAChangeCanBeRejectedWhileItsRunIsSuspended(t *testing.T) {
	w := guarded(t, "", destructive)
	w.Apply(direct("", web))
	w.suspend()
	assert.Equal(t, api.Accepted, w.decide(api.EventReject).Status)
	w.resume(false)
	assert.Equal(t, api.ReasonRejected, w.RequirePhase("shop", api.PhaseReady).Rollout.Reason)
	assert.Empty(t, w.east.Log())
}

func TestAFirstGenerationThatWaitsOutlastsASuspension(t *testing.T) {
	w := newWorld(t)
	w.Apply(policy(`approval: "${plan.creates > 0}"`))
	w.Apply(direct("", db))
	w.suspend()
	w.resume(true)
	w.waiting(api.HeldApply)
	w.approve()
	w.RequirePhase("shop", api.PhaseReady)
}

func TestRestartingATTLDropsTheDeleteAtItsEnd(t *testing.T) {
	w := guarded(t, "ttl: 1h", destructive)
	w.Advance(2 * time.Hour)
	w.waiting(api.HeldExpiry)
	w.suspend()
	w.resume(true)
	assert.Equal(t, api.Rejected, w.decide(api.EventApprove).Status)
	assert.True(t, w.RequirePhase("shop", api.PhaseReady).ExpiresAt.After(w.Now()))
	w.Advance(2 * time.Hour)
	w.waiting(api.HeldExpiry)
}

// asking returns a world in which a change to db waits for its provider's plan.
func asking(t *testing.T) *world {
	w := guarded(t, "", destructive)
	w.planning()
	w.east.Hold("plan db")
	w.Apply(direct("", strings.Replace(db, "gold", "tin", 1), web))
	require.Equal(t, api.ReasonWaitingForPlans, w.Run("shop").Reason)
	return w
}

func TestAChangeWithoutAPlanCanBeRejectedAndNotApproved(t *testing.T) {
	w := asking(t)
	assert.Contains(t, w.decide(api.EventApprove).Message, "no plan to approve yet")
	assert.Equal(t, api.Accepted, w.decide(api.EventReject).Status)
	w.Advance(2 * api.MaxSilence)
	assert.Equal(t, api.ReasonRejected, w.RequirePhase("shop", api.PhaseReady).Rollout.Reason)
	assert.Equal(t, []string{"plan db"}, w.east.Log())
}

func TestASuspensionWhileProvidersAreAskedStrandsNothing(t *testing.T) {
	w := asking(t)
	w.suspend()
	w.Advance(48 * time.Hour)
	w.resume(false)
	w.Advance(2 * api.MaxSilence)
	w.waiting(api.HeldApply)
}

func TestACutThatFindsThePlanOutdatedHasProvidersAskedAgain(t *testing.T) {
	w := guarded(t, "", destructive)
	w.NoSweeper = true
	w.planning()
	w.east.On(&api.Report{Status: api.Running}, "plan db", "plan web")
	w.east.Hold("apply web")
	w.Apply(direct("", db, strings.Replace(web, "1", "2", 1)))
	w.Advance(5 * time.Second)
	w.Apply(direct("rollout: certified\ncut: manual", strings.Replace(db, "gold", "tin", 1), strings.Replace(web, "1", "2", 1)))
	w.Advance(5 * time.Second)
	w.requireRollout(api.RolloutPrepared, api.ReasonWaitingForCut)

	w.east.Finish("apply web")
	w.requireRejected(w.steer(api.EventRolloutCut, ""), "asking providers")
	w.Advance(5 * time.Second)
	w.requireAccepted(w.steer(api.EventRolloutCut, ""))
}

func TestAPlanSaysThatItWouldDropWhatWaits(t *testing.T) {
	w := guarded(t, "", destructive)
	w.Apply(direct("", web))
	live := w.Plan(direct("", db, web))
	assert.Equal(t, w.waiting(api.HeldApply).ID, live.Supersedes)
	assert.True(t, live.Differs())
	assert.Empty(t, w.Plan(direct("", web)).Supersedes, "the same change joins it")

	replace, err := w.Inspect.PlanReplace(t.Context(), api.ReplaceCommand{Name: "shop"})
	require.NoError(t, err)
	assert.Equal(t, live.Supersedes, replace.Supersedes)
	assert.Equal(t, []string{"careful"}, replace.HeldBy)
}

func TestAChangeThatNobodyCanApproveSaysSo(t *testing.T) {
	w := guarded(t, "", destructive, "selfApproval: false")
	from(w, "", false, api.EventApply, w.Documents(direct("", web))[0])
	assert.Contains(t, w.Run("shop").Message, "nobody can give")
}

func TestRetainingAThingIsHeldWhereItsDeleteWouldBe(t *testing.T) {
	retain := strings.NewReplacer("type: thing", "type: thing, deletionPolicy: Retain").Replace
	w := guarded(t, "", `match: ${resource.spec.tier == "gold"}`, destructive)
	w.Apply(direct("", retain(db), retain(web)))
	w.Apply(direct("", retain(db)))
	assert.Nil(t, w.RequirePhase("shop", api.PhaseReady).Rollout, "the policy does not guard web")

	w.Delete("shop")
	w.waiting(api.HeldDelete)
	w.Apply(direct(""))
	assert.Contains(t, w.waiting(api.HeldApply).Approval.Message, "db would be retained")
	w.approve()
	w.RequirePhase("shop", api.PhaseReady)
	assert.Empty(t, w.east.Log())
}

func TestTheAnswerToAPlanCommandIsJudgedWithWhatProvidersSay(t *testing.T) {
	w := guarded(t, "", destructive)
	w.planning()
	to, answers := inbox[api.CommandFinished](w)
	changed := w.Documents(direct("", strings.Replace(db, "gold", "tin", 1), web))[0]
	enginetest.Send(w.Harness, enginetest.Stack.Commands(), api.Event{Type: api.EventPlan, ReplyTo: to}, changed)
	w.Advance(2 * time.Second)
	got := answers()
	require.Len(t, got, 1)
	assert.Equal(t, []string{"careful"}, got[0].Plan.HeldBy)
}
