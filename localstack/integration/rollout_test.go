package integration_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

const certified = `
name: NAME
rollout: certified
cut: %s
resources:
  - {name: a, type: NAME, spec: {v: %[2]q}}
  - {name: b, type: NAME, spec: {v: %[2]q}}
  - {name: c, type: kubernetes, provider: NAME-east, spec: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {v: %[2]q}}}
`

func TestCertifiedRolloutsAcrossAProviderAndACluster(t *testing.T) {
	s := newScene(t)
	s.provide(obey)
	s.apply("{kind: Provider, name: NAME, types: [NAME], certifies: true}")
	east := s.cluster()
	steer := api.RolloutCommand{Name: s.name}
	prepare := func(value string) {
		s.start(fmt.Sprintf(certified, api.CutManual, value))
		s.eventually(func(c *assert.CollectT) {
			rollout, err := viewer.Rollout(s.ctx, s.name)
			require.NoError(c, err)
			assert.Equal(c, api.RolloutPrepared, rollout.Phase, rollout.Message)
		})
	}
	requirePhase(t, api.PhaseReady, s.apply(fmt.Sprintf(certified, api.CutAuto, "first")))

	prepare("aborted")
	_, err := cairn.Abort(s.ctx, steer, client.Options{})
	require.NoError(t, err)
	prepare("second")
	assert.Equal(t, map[string]string{"c": "first"}, east.values(), "nothing changes before the cut")
	assert.Len(t, s.received(), 2)

	outcome, err := cairn.Cut(s.ctx, steer, client.Options{})
	require.NoError(t, err)
	requirePhase(t, api.PhaseReady, outcome.Run)
	assert.Equal(t, map[string]string{"c": "second"}, east.values())
	audit, err := viewer.Audit(s.ctx, s.name)
	require.NoError(t, err)
	assert.True(t, audit.OK, audit.Damage)
	requirePhase(t, api.PhaseDeleted, s.delete())
}
