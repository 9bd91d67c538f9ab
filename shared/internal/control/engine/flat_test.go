package engine_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/testkit/enginetest"
)

// assertFlat holds what some work costs at ten times the size to within 20% of what it costs at size.
func assertFlat(t *testing.T, size int, costAt func(size int) cost) {
	t.Helper()
	small, large := costAt(size), costAt(10*size)
	t.Logf("%.1f at %d, and %.1f at %d (calls, items read, items written)", small, size, large, 10*size)
	require.Positive(t, small.read, "nothing was counted")
	assert.LessOrEqual(t, large.calls, 1.2*small.calls, "calls")
	assert.LessOrEqual(t, large.read, 1.2*small.read, "items read")
	assert.LessOrEqual(t, large.written, 1.2*small.written, "items written")
}

// submit sends a document, and leaves it to the caller to settle.
func submit(h *enginetest.Harness, document string) {
	enginetest.Send(h, enginetest.Stack.Commands(), api.Event{Type: api.EventApply}, h.Documents(document)[0])
}

func TestARepeatedReportOnAForEachCostsTheSameAtAnyWidth(t *testing.T) {
	assertFlat(t, 200, func(size int) cost {
		h, p := setUp(t)
		h.Apply(fmt.Sprintf(`
name: shop
resources:
  - {name: each, type: thing, forEach: "${lists.range(%d)}"}
  - {name: sink, type: thing, spec: {ids: "${each.map(e, e.id)}"}}
outputs: {ids: "${each.map(e, e.id)}"}`, size))
		request := p.Last("apply each[7]")
		return newCrowd(t, h, 1, 0).costOf(1, func() { p.Send(request, *enginetest.Obey(request)) })
	})
}

// costOfCreating returns what so many handlers at once take for each resource of a run.
func costOfCreating(t *testing.T, handlers, size int, document string) cost {
	t.Helper()
	h, _ := setUp(t)
	spent := newCrowd(t, h, handlers, 1).costOf(size, func() { submit(h, document) })
	require.Len(t, h.RequirePhase("shop", api.PhaseReady).Resources, size)
	return spent
}

func TestCreatingAForEachCostsTheSameForEachInstance(t *testing.T) {
	for _, typ := range []string{"thing", api.TypeValue} {
		t.Run(typ, func(t *testing.T) {
			t.Parallel()
			assertFlat(t, 200, func(size int) cost {
				return costOfCreating(t, 8, size, fmt.Sprintf(`{name: shop, resources: [{name: each, type: %s, forEach: "${lists.range(%d)}"}]}`, typ, size))
			})
		})
	}
}

func TestAWideJoinCostsTheSameUnderConcurrentHandlers(t *testing.T) {
	for name, parents := range map[string]func(i, size int) []int{"of a resource": outAndIn, "of the run": unconnected} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assertFlat(t, 100, func(size int) cost { return costOfCreating(t, 16, size, graphOf(size, 1, parents)) })
		})
	}
}

// pairs returns a run in which each instance of b reads the instance of a with its key.
func pairs(size int) string {
	keys := api.Object{}
	for i := range size {
		keys[fmt.Sprint("k", i)] = i
	}
	encoded, _ := api.Marshal(keys)
	return fmt.Sprintf(`
name: shop
inputs: {keys: %s}
resources:
  - {name: a, type: thing, forEach: "${inputs.keys}"}
  - {name: b, type: thing, forEach: "${inputs.keys}", spec: {of: "${a[key].id}"}}`, encoded)
}

func TestAReportReachesOnlyTheInstanceThatReadsItByKey(t *testing.T) {
	for name, c := range map[string]struct {
		outputs api.Object
		want    []string
	}{
		"which needs no update": {api.Object{"id": "a[k7]-id", "load": 3}, []string{}},
		"which is updated":      {api.Object{"id": "another"}, []string{"apply b[k7]"}},
	} {
		t.Run(name, func(t *testing.T) {
			assertFlat(t, 30, func(size int) cost {
				h, p := setUp(t)
				h.Apply(pairs(size))
				request := p.Last("apply a[k7]")
				p.Reset()
				spent := newCrowd(t, h, 1, 0).costOf(1, func() { p.Send(request, api.Report{Status: api.Running, Outputs: c.outputs}) })
				require.Equal(t, c.want, p.Log())
				require.Equal(t, c.outputs["id"], h.Resource("shop", "b[k7]").Outputs["of"])
				h.RequirePhase("shop", api.PhaseReady)
				return spent
			})
		})
	}
}

func TestAChangeDownAChainOfReadsCostsTheSameForEachRun(t *testing.T) {
	assertFlat(t, 6, func(runs int) cost {
		h, _ := setUp(t)
		first := func(version int) string {
			return fmt.Sprintf(`{name: run0, resources: [{name: v, type: value, spec: {v: %d}}], outputs: {v: "${v.v}"}}`, version)
		}
		h.Apply(first(1))
		for i := 1; i < runs; i++ {
			h.Apply(fmt.Sprintf(`{name: run%d, resources: [{name: up, type: run.read, spec: {name: run%d}}], outputs: {v: "${up.v}"}}`, i, i-1))
		}
		spent := newCrowd(t, h, 1, 0).costOf(runs, func() { submit(h, first(2)) })
		require.EqualValues(t, 2, h.RequirePhase(fmt.Sprint("run", runs-1), api.PhaseReady).Outputs["v"])
		return spent
	})
}

// churning returns a run of ten instances, none of which another version has.
func churning(version int) string {
	return fmt.Sprintf(`{name: shop, resources: [{name: each, type: thing, forEach: "${lists.range(10).map(i, 'v%d-' + string(i))}"}]}`, version)
}

func TestAnUpdateCostsTheSameHoweverMuchWasPrunedBefore(t *testing.T) {
	assertFlat(t, 5, func(updates int) cost {
		h, _ := setUp(t)
		for version := range updates {
			h.Apply(churning(version))
		}
		spent := newCrowd(t, h, 1, 0).costOf(1, func() { submit(h, churning(updates)) })
		require.Len(t, h.RequirePhase("shop", api.PhaseReady).Resources, 10)
		return spent
	})
}
