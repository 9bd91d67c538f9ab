package integration_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
	"github.com/cairn/cairn/shared/provider"
)

const chain = `
name: NAME
resources:
  - {name: a, type: NAME, spec: {size: 9007199254740993}}
  - {name: b, type: NAME, spec: {parent: "${a.id}"}}
  - {name: c, type: NAME, spec: {parent: "${b.id}"}}
outputs: {size: "${a.size}"}
`

// holding leaves the operations that start with prefix for the test to answer.
func holding(prefix string) provider.Func {
	return func(ctx context.Context, r provider.Request) (provider.Result, error) {
		if strings.HasPrefix(describe(r), prefix) {
			return provider.Result{Pending: true}, nil
		}
		return obey(ctx, r)
	}
}

func requirePhase(t *testing.T, want api.Phase, run *api.RunStatus) {
	t.Helper()
	require.Equal(t, want, run.Phase, run.Message)
}

func TestLifeCycle(t *testing.T) {
	s := newScene(t)
	s.provide(obey)
	run := s.apply(chain)
	requirePhase(t, api.PhaseReady, run)
	assert.Equal(t, api.Object{"size": int64(9007199254740993)}, run.Outputs)
	assert.Equal(t, int64(1), s.apply(chain).Generation)

	update := strings.Replace(chain, `{name: c, type: NAME, spec: {parent: "${b.id}"}}`, `{name: d, type: NAME}`, 1)
	plans, err := viewer.Plan(s.ctx, s.documents(update))
	require.NoError(t, err)
	assert.Len(t, plans[0].Changes, 4)
	requirePhase(t, api.PhaseReady, s.apply(update))
	assert.Equal(t, []string{"apply a", "apply b", "apply c", "apply d", "delete c"}, s.operations())

	var listed []string
	for run, err := range viewer.List(s.ctx, client.Filter{Phases: []api.Phase{api.PhaseReady}}) {
		require.NoError(t, err)
		listed = append(listed, run.Name)
	}
	assert.Contains(t, listed, s.name)

	requirePhase(t, api.PhaseDeleted, s.delete())
	operations := s.operations()
	require.Len(t, operations, 8)
	assert.Less(t, slices.Index(operations, "delete b"), slices.Index(operations, "delete a"))
	history, err := viewer.History(s.ctx, s.name)
	require.NoError(t, err)
	assert.Equal(t, string(api.PhaseDeleted), history[len(history)-1].To)

	s.unregister(api.KindProvider, s.name)
}

func TestTheSameCallbackFiftyTimesAtOnce(t *testing.T) {
	s := newScene(t)
	s.provide(holding("apply a"))
	s.start(chain)
	s.report(slices.Repeat([]provider.Request{s.request("apply a")}, 50)...)
	s.await(api.PhaseReady, "")
	assert.Equal(t, []string{"apply a", "apply b", "apply c"}, s.operations())
}

func TestFiftyParentsFinishTogether(t *testing.T) {
	s := newScene(t)
	s.provide(holding("apply parent"))
	document, reads := "name: NAME\nresources:\n", ""
	for i := range 50 {
		document += fmt.Sprintf("  - {name: parent%d, type: NAME}\n", i)
		reads += fmt.Sprintf("'${parent%d.id}',", i)
	}
	s.start(document + "  - {name: join, type: NAME, spec: {all: [" + reads + "]}}")
	s.eventually(func(c *assert.CollectT) { assert.Len(c, s.received(), 50) })
	s.report(s.received()...)
	s.await(api.PhaseReady, "")
	assert.Len(t, s.request("apply join").Spec["all"], 50)
	assert.Len(t, s.received(), 51)
}

func TestAFailureRollsBackAndARetryResumes(t *testing.T) {
	s := newScene(t)
	var mended atomic.Bool
	s.provide(func(ctx context.Context, r provider.Request) (provider.Result, error) {
		if describe(r) == "apply b" && !mended.Load() {
			return provider.Result{}, errors.New("out of disks")
		}
		return obey(ctx, r)
	})
	run := s.apply(chain)
	requirePhase(t, api.PhaseRolledBack, run)
	assert.Equal(t, "b: out of disks", run.Message)
	assert.Equal(t, []string{"apply a", "apply b", "delete b", "delete a"}, s.operations())

	mended.Store(true)
	outcome, err := cairn.Retry(s.ctx, api.RetryCommand{Name: s.name}, client.Options{})
	require.NoError(t, err)
	requirePhase(t, api.PhaseReady, outcome.Run)
}

func TestAProviderAsksToBeCalledAgain(t *testing.T) {
	s := newScene(t)
	var calls atomic.Int32
	s.provide(func(ctx context.Context, r provider.Request) (provider.Result, error) {
		switch calls.Add(1) {
		case 1:
			return provider.Result{CheckAfter: time.Second}, nil
		case 2:
			return provider.Result{}, provider.Retryable(errors.New("busy"))
		}
		return obey(ctx, r)
	})
	requirePhase(t, api.PhaseReady, s.apply("name: NAME\nresources: [{name: a, type: NAME}]"))
	assert.Equal(t, int32(3), calls.Load())
	assert.Equal(t, []string{"apply a", "apply a"}, s.operations(), "checkAfter repeats an operation, and a retry is a new one")
}

func TestASlowProviderKeepsItsRequest(t *testing.T) {
	s := newScene(t)
	var asked atomic.Int32
	s.provide(func(ctx context.Context, r provider.Request) (provider.Result, error) {
		asked.Add(1)
		renewal := onQueue("ChangeMessageVisibility", stack.Name.ProviderQueue(api.Provider{Name: s.name}))
		assert.Eventually(t, func() bool { return slices.Contains(calls.of(providerRole)[s.name], renewal) }, patience, 50*time.Millisecond)
		return obey(ctx, r)
	})
	requirePhase(t, api.PhaseReady, s.apply("name: NAME\nresources: [{name: a, type: NAME}]"))
	assert.Equal(t, int32(1), asked.Load())
}

func TestALateProviderAndALateAnswer(t *testing.T) {
	s := newScene(t)
	s.start(strings.Replace(chain, "name: b,", "name: b, timeout: 5s,", 1))
	s.await(api.PhaseProgressing, api.ReasonProviderNotReady)
	s.provide(holding("apply b"))
	s.await(api.PhaseFailed, api.ReasonTimeout)
	s.report(s.request("apply b"))
	s.await(api.PhaseReady, "")
	assert.Equal(t, []string{"apply a", "apply b", "apply c"}, s.operations())
}

func TestAQueueThatDoesNotExistIsARefusal(t *testing.T) {
	s := newScene(t)
	s.apply("kind: Provider\nname: NAME\ntypes: [NAME]\nqueue: " + string(stack.Name) + "-provider-nowhere")
	run := s.apply(chain)
	requirePhase(t, api.PhaseRolledBack, run)
	assert.Equal(t, api.ReasonDispatchRefused, run.Reason)
}

func TestADocumentLargerThanAMessage(t *testing.T) {
	s := newScene(t)
	s.provide(obey)
	large := noise(600 << 10)
	run := s.apply(fmt.Sprintf("name: NAME\ninputs: {spare: %s}\nresources: [{name: a, type: NAME, spec: {noise: %[1]s}}]", large))
	requirePhase(t, api.PhaseReady, run)
	assert.Len(t, run.Resources[0].Outputs["noise"], len(large))
	requirePhase(t, api.PhaseDeleted, s.delete())
}
