package engine_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/table"
	"github.com/cairn/cairn/shared/internal/sys/table/tabletest"
	"github.com/cairn/cairn/shared/internal/testkit/enginetest"
)

// awaitingB returns the chain once b has been sent. If onRead is set, it hears
// of each later read of c with whether b is part of it, and may fail that.
func awaitingB(t *testing.T, onRead func(withB bool) error) (*enginetest.Harness, *enginetest.Provider) {
	t.Helper()
	h, p := setUp(t)
	p.Hold("apply b", "apply c")
	armed := false
	h.InterceptTable(tabletest.Funcs{Get: func(ctx context.Context, next table.Table, keys ...table.Key) ([]table.Item, error) {
		reads := func(sk string) bool {
			return slices.ContainsFunc(keys, func(key table.Key) bool { return key.SK == sk })
		}
		if armed && reads("r#c") {
			if err := onRead(reads("r#b")); err != nil {
				return nil, err
			}
		}
		return next.Get(ctx, keys...)
	}})
	h.Apply(chain)
	require.Equal(t, []string{"apply a", "apply b"}, p.Log())
	armed = onRead != nil
	return h, p
}

func TestOnlyAQuickSuccessIsWrittenWithoutAReadOfItsResource(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*enginetest.Harness, *enginetest.Provider)
		readsB bool
	}{
		"at once":             {func(*enginetest.Harness, *enginetest.Provider) {}, false},
		"after a second":      {func(h *enginetest.Harness, _ *enginetest.Provider) { h.Jump(time.Second) }, true},
		"at another instance": {func(h *enginetest.Harness, _ *enginetest.Provider) { h.Restart() }, true},
		"after a note": {func(_ *enginetest.Harness, p *enginetest.Provider) {
			p.Report("apply b", api.Report{Status: api.Provisioning, Message: "half way"})
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			var reads []bool
			h, p := awaitingB(t, func(withB bool) error { reads = append(reads, withB); return nil })
			c.before(h, p)
			reads = nil
			p.Finish("apply b")
			assert.Equal(t, c.readsB, slices.Contains(reads, true))
			assert.Equal(t, []string{"apply a", "apply b", "apply c"}, p.Log())
		})
	}
}

func TestWhatHasChangedSinceAClaimHoldsAfterItsQuickAnswer(t *testing.T) {
	t.Run("a policy", func(t *testing.T) {
		h, p := awaitingB(t, nil)
		h.Apply("{kind: Policy, name: tags, patch: {team: shop}}")
		p.Finish("apply b")
		assert.Equal(t, "shop", p.Last("apply c").Spec["team"])
	})
	t.Run("a cancel", func(t *testing.T) {
		h, p := awaitingB(t, nil)
		h.Cancel("shop")
		p.Finish("apply b")
		h.RequirePhase("shop", api.PhaseCancelled)
		assert.Equal(t, api.Running, h.Resource("shop", "b").State)
		assert.Empty(t, p.All("apply c"))
	})
	t.Run("a delete", func(t *testing.T) {
		h, p := awaitingB(t, nil)
		h.Delete("shop")
		p.Finish("apply b")
		assert.Equal(t, []string{"apply a", "apply b", "delete b", "delete a"}, p.Log())
	})
}

func TestAQuickOutcomeWhoseReadFailsIsFollowedUpByItsRedelivery(t *testing.T) {
	failure := errTransport
	h, p := awaitingB(t, func(bool) error { return failure })
	p.Finish("apply b")
	require.Empty(t, p.All("apply c"))

	failure = nil
	require.Equal(t, api.Running, h.Resource("shop", "b").State)
	h.Advance(2 * enginetest.Visibility)
	assert.Equal(t, []string{"apply a", "apply b", "apply c"}, p.Log())
}

func TestAQuickOutcomeDoesNotUndoALaterOneThatOvertakesItsRead(t *testing.T) {
	h, p := setUp(t)
	h.Config.Env.Each = func(n int, fn func(int)) {
		for i := range n {
			fn(n - 1 - i) // the write comes before the read
		}
	}
	h.Restart()
	p.Hold("apply b", "apply slow")
	var overtake func()
	h.InterceptTable(tabletest.Funcs{Get: func(ctx context.Context, next table.Table, keys ...table.Key) ([]table.Item, error) {
		if meanwhile := overtake; meanwhile != nil {
			overtake = nil
			meanwhile()
		}
		return next.Get(ctx, keys...)
	}})
	h.Apply(shop(plainA, "name: slow, type: thing", "name: b, type: thing, dependsOn: [a]",
		"name: c, type: thing, replaceOnChange: true, spec: {parent: '${b.id}'}"))

	overtake = func() {
		require.Equal(t, "first", h.Resource("shop", "b").Outputs["id"])
		p.Report("apply b", api.Report{Status: api.Running, Outputs: api.Object{"id": "second"}})
	}
	p.Report("apply b", api.Report{Status: api.Running, Outputs: api.Object{"id": "first"}})
	assert.Empty(t, p.All("delete c"))
	require.Len(t, p.All("apply c"), 1)
	assert.Equal(t, "second", p.Last("apply c").Spec["parent"])
}
