package engine_test

import (
	"context"
	"fmt"
	"slices"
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

// These are the bench's workloads, and the write units are what the first release took for them.
func TestCreatingAResourceTakesFewRequests(t *testing.T) {
	for _, w := range []struct {
		name                 string
		runs, size           int
		parents              func(i, size int) []int
		requests, writeUnits float64
	}{
		{"chain-50", 1, 50, inARow, 4.5, 3.16},
		{"fan-200", 1, 202, outAndIn, 3, 3.07},
		{"diamonds-200", 200, 4, outAndIn, 6, 5},
		{"a diamond by itself", 1, 4, outAndIn, 6, 5},
	} {
		t.Run(w.name, func(t *testing.T) {
			h, p := setUp(t)
			c := countCalls(h)
			document := *h.Documents(graphOf(w.size, 1, w.parents))[0].Run
			for i := range w.runs {
				document.Name = fmt.Sprint("shop-", i)
				enginetest.Send(h, commands, api.Event{Type: api.EventApply}, api.Document{Run: &document})
			}
			h.Settle()
			h.RequirePhase(document.Name, api.PhaseReady)
			require.Len(t, p.Requests, w.runs*w.size)

			c.calls = slices.DeleteFunc(c.calls, func(call string) bool { return call == "send" })
			used := c.per(len(p.Requests))
			t.Log(used)
			assert.LessOrEqual(t, used["calls"], w.requests)
			assert.LessOrEqual(t, used["write units"], w.writeUnits)
		})
	}
}

func TestAParentThatChangesUnderAReportIsNotMissed(t *testing.T) {
	h, p := setUp(t)
	p.Hold("apply b")
	h.Apply(chain)
	p.Answer = enginetest.Obey
	// The handler of b's report has read a by now, and a's own finds b busy.
	beforeWrite(h, "b", func() { p.Report("apply a", api.Report{Status: api.Running, Outputs: api.Object{"id": "moved"}}) })
	p.Send(p.Last("apply a"), api.Report{Status: api.Provisioning})
	h.Settle() // so that the handlers know the graph, and read ahead
	p.Finish("apply b")
	h.RequirePhase("shop", api.PhaseReady)
	assert.Equal(t, api.Object{"parent": "moved"}, p.Last("apply b").Spec)
}

func TestAClaimThatMissesItsRunsFailureStillTimesOut(t *testing.T) {
	h, p := setUp(t)
	h.NoSweeper = false
	p.Hold("apply a", "apply b", "apply doubtful")
	h.Apply(strings.Replace(chain, "resources:", "resources:\n  - {name: doubtful, type: thing}", 1))
	beforeWrite(h, "b", func() {
		p.Report("apply doubtful", api.Report{Status: api.Failed, OutcomeUnknown: true})
		h.RequirePhase("shop", api.PhaseFailed)
	})
	p.Send(p.Last("apply a"), api.Report{Status: api.Provisioning})
	h.Settle() // as above
	p.Finish("apply a")
	require.Len(t, p.All("apply b"), 1)

	h.Advance(api.DefaultTimeout + time.Minute)
	assert.Equal(t, api.ReasonTimeout, h.Resource("shop", "b").Reason)
	due, err := h.Table.QueryIndex(t.Context(), "due#0", "g", 0)
	for shard := 1; err == nil && len(due) == 0 && shard < 4; shard++ {
		due, err = h.Table.QueryIndex(t.Context(), fmt.Sprint("due#", shard), "g", 0)
	}
	require.NoError(t, err)
	assert.Empty(t, due, "once nothing can move, the run needs no more looks")
}

func isBatch(w table.Write) bool { return strings.HasPrefix(w.Item.SK, "s#") }

func TestClaimsThatAreMarkedTogether(t *testing.T) {
	start := func(t *testing.T, commit func(context.Context, table.Table, ...table.Write) error) (*enginetest.Harness, *enginetest.Provider) {
		t.Helper()
		h, p := setUp(t)
		p.Hold("apply leaf0", "apply leaf1", "apply leaf2")
		h.InterceptTable(tabletest.Funcs{Commit: commit})
		return h, p
	}
	// Neither a repeated report nor a look at the whole run may take them for unsent.
	requireSentOnce := func(t *testing.T, h *enginetest.Harness, p *enginetest.Provider) {
		t.Helper()
		p.Finish("apply root")
		h.NoSweeper = false
		h.Advance(5 * enginetest.Visibility)
		require.ElementsMatch(t, []string{"apply root", "apply leaf0", "apply leaf1", "apply leaf2"}, p.Log())
	}
	t.Run("are sent once", func(t *testing.T) {
		batches := 0
		h, p := start(t, func(ctx context.Context, next table.Table, writes ...table.Write) error {
			if isBatch(writes[0]) {
				batches++
			}
			return next.Commit(ctx, writes...)
		})
		h.Apply(fan(3))
		requireSentOnce(t, h, p)
		assert.Equal(t, 1, batches)
	})
	t.Run("are marked one by one if that fails", func(t *testing.T) {
		h, p := start(t, func(ctx context.Context, next table.Table, writes ...table.Write) error {
			if isBatch(writes[0]) {
				return errTransport
			}
			return next.Commit(ctx, writes...)
		})
		h.Apply(fan(3))
		requireSentOnce(t, h, p)
	})
	t.Run("leave out one whose claim was stored unawares", func(t *testing.T) {
		lost := false
		h, p := start(t, func(ctx context.Context, next table.Table, writes ...table.Write) error {
			err := next.Commit(ctx, writes...)
			if writes[0].Item.SK == "r#leaf1" && !lost {
				lost = true
				return errTransport
			}
			return err
		})
		h.Apply(fan(3))
		require.Empty(t, p.All("apply leaf1"))
		h.Advance(2 * enginetest.Visibility)
		requireSentOnce(t, h, p)
	})
}

func TestAQuickAnswerDoesNotLoseToTheMarkOnItsClaim(t *testing.T) {
	h, p := setUp(t)
	lost := 0
	h.InterceptTable(tabletest.Funcs{Commit: func(ctx context.Context, next table.Table, writes ...table.Write) error {
		err := next.Commit(ctx, writes...)
		if table.Lost(err) {
			lost++
		}
		return err
	}})
	onSend(h, p, func(request string, send func() error) error {
		err := send()
		if request == "apply b" {
			h.Settle()
		}
		return err
	})
	h.Apply(chain)
	h.RequirePhase("shop", api.PhaseReady)
	assert.Zero(t, lost)
}

func TestARunThatCannotBeReadFailsNoOtherInItsBatch(t *testing.T) {
	h, p := setUp(t)
	p.Hold("apply a")
	h.Apply("{name: broken, resources: [{name: a, type: thing}]}")
	h.Apply("{name: sound, resources: [{name: a, type: thing}]}")
	h.InterceptTable(tabletest.Funcs{Get: func(ctx context.Context, next table.Table, keys ...table.Key) ([]table.Item, error) {
		if slices.ContainsFunc(keys, func(key table.Key) bool { return key.SK == "broken" }) {
			return nil, errTransport
		}
		return next.Get(ctx, keys...)
	}})
	for _, r := range p.All("apply a") {
		p.Send(r, *enginetest.Obey(r))
	}
	h.Settle()
	h.RequirePhase("sound", api.PhaseReady)
	assert.Len(t, h.Queues.Peek(callbacks), 1)
}
