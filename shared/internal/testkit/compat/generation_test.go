package compat_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/testkit/enginetest"
)

func TestARunOfTheFirstReleaseBeginsWithTheGenerationThatItHas(t *testing.T) {
	s := load(t, "testdata/001")
	outcomes := func(name string) []string {
		generations, err := s.Inspect.Generations(t.Context(), name)
		require.NoError(t, err)
		return lists.Map(generations, func(g api.Generation) string {
			assert.False(t, g.Time.IsZero())
			return fmt.Sprint(g.Generation, " ", g.Outcome)
		})
	}
	assert.Equal(t, []string{"8 READY"}, outcomes("veteran"))
	assert.Equal(t, []string{"1 READY", "2 ROLLING_BACK"}, outcomes("restoring"))
	s.Settle()

	for _, name := range []string{"veteran", "creating", "wide", "blog", "mirrored"} {
		doc, err := s.Inspect.Document(t.Context(), name, 0)
		require.NoError(t, err)
		shown, err := api.Marshal(doc)
		require.NoError(t, err)
		assert.NotContains(t, string(shown), "hush")
		assert.Contains(t, s.Submit(string(shown)).Message, "is unchanged", name)
	}

	s.Apply("{name: veteran, resources: [{name: a, type: thing}]}")
	enginetest.Command(s.Harness, api.EventRollback, api.RollbackCommand{Name: "veteran"})
	assert.Equal(t, []string{"8 READY", "9 READY", "10 READY"}, outcomes("veteran"))
	assert.EqualValues(t, 7, s.cloud.Last("apply a").Spec["size"])

	s.Apply("{name: restoring, resources: []}")
	assert.Equal(t, []string{"1 READY", "2 ROLLED_BACK", "3 READY"}, outcomes("restoring"))
}
