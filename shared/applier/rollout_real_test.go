//go:build real

package applier_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/localstack"
	"github.com/cairn/cairn/shared/api"
)

func TestRollouts(t *testing.T) {
	c := startCluster(t)
	for name, test := range map[string]func(*stack, *site){
		"a manifest that only the second cluster rejects changes nothing in either": secondClusterRejects,
		"an applier restarts after certifying":                                      restartAfterCertifying,
		"a certificate lists what it could not check":                               listsWhatIsUnchecked,
		"a dry run refuses what the real request would":                             dryRunRefuses,
		"a replacement may change what is immutable":                                replacementIsNew,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startStack(t, localstack.Options{})
			test(s, startSite(s, c, east.Name))
		})
	}
}

// rollOut applies a certified run shop, and returns its rollout once nothing more will happen to it.
func (s *stack) rollOut(fields, resources string) (status api.RolloutStatus) {
	s.Helper()
	s.apply("{name: shop, rollout: certified, %s resources: [%s]}", fields, resources)
	s.await(func() (bool, any) {
		var err error
		status, err = s.client.Rollout(s.Context(), "shop")
		require.NoError(s, err)
		return status.Phase == api.RolloutPrepared || status.Phase == api.RolloutActive || status.Phase == api.RolloutAborted, status
	}, "the rollout")
	return status
}

func (s *stack) rollsOut(want api.RolloutPhase, fields, resources string) api.RolloutStatus {
	s.Helper()
	status := s.rollOut(fields, resources)
	require.Equal(s, want, status.Phase, "%s: %s", resources, status.Message)
	return status
}

// declare returns a resource on east that holds a v1 object.
func declare(name, kind, metadata, rest string) string {
	return fmt.Sprintf("{name: %s, type: kubernetes, provider: east, spec: {apiVersion: v1, kind: %s, metadata: {%s}, %s}},", name, kind, metadata, rest)
}

func secondClusterRejects(s *stack, first *site) {
	s.register("{kind: Provider, name: west, driver: kubernetes}")
	second := startSite(s, startCluster(s), "west")
	both := func(value, more string) string {
		one := declare("config", "ConfigMap", "name: spanning", "data: {v: "+value+"}") + more
		return one + strings.NewReplacer("{name: config", "{name: config2", "{name: extra", "{name: extra2", "east", "west").Replace(one)
	}
	s.rollsOut(api.RolloutActive, "", both("one", ""))
	versions := func() (all []string) {
		for _, site := range []*site{first, second} {
			all = append(all, site.cluster.get(s, configMaps, "spanning").GetResourceVersion())
		}
		return all
	}
	before := versions()

	first.cluster.kubectl(s, "", "create", "namespace", "scarce")
	extra := declare("extra", "ConfigMap", "name: more, namespace: scarce", "data: {v: two}")
	status := s.rollsOut(api.RolloutAborted, "", both("two", extra))
	assert.Equal(s, `provider west refused extra2: namespaces "scarce" not found`, status.Message)
	assert.EqualValues(s, 1, s.awaitPhase("shop", api.PhaseReady).Generation)
	assert.Equal(s, before, versions())
	assert.Empty(s, first.value("scarce/more"))

	second.cluster.kubectl(s, "", "create", "namespace", "scarce")
	s.rollsOut(api.RolloutActive, "", both("two", extra))
	assert.Equal(s, []string{"two", "two"}, []string{first.value("spanning"), second.value("scarce/more")})

	s.rollsOut(api.RolloutPrepared, "cut: manual,", "")
	assert.Equal(s, "two", first.value("spanning"), "a delete is only rehearsed")
	s.tearDown()
}

func restartAfterCertifying(s *stack, site *site) {
	config := declare("config", "ConfigMap", "name: restarted", "data: {v: one}")
	s.rollsOut(api.RolloutPrepared, "cut: manual,", config)
	site.pause()
	site.resume()
	run := s.awaitPhase("shop", api.PhaseRolledBack)
	assert.Equal(s, api.ReasonParticipantRestarted, run.Rollout.Reason)
	assert.Empty(s, site.value("restarted"))

	assert.EqualValues(s, 2, s.rollsOut(api.RolloutActive, "", config).Participants[0].Certificate.Term)
	s.tearDown()
}

func listsWhatIsUnchecked(s *stack, site *site) {
	status := s.rollsOut(api.RolloutPrepared, "cut: manual,",
		declare("space", "Namespace", "name: rehearsed", "")+
			declare("inside", "ConfigMap", "name: inside, namespace: rehearsed", "")+
			declare("partial", "ConfigMap", "name: partial", `data: {v: "${space.metadata.uid}"}`)+
			declare("nameless", "ConfigMap", `name: "${space.metadata.uid}"`, "")+
			declare("portless", "Service", "name: portless", `spec: {ports: [{port: "${size(space.metadata.uid)}"}]}`)+
			`{name: kind, type: kubernetes, spec: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: trials.example.com},
			  spec: {group: example.com, scope: Namespaced, names: {kind: Trial, plural: trials},
			    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}},
			{name: custom, type: kubernetes, spec: {apiVersion: example.com/v1, kind: Trial, metadata: {name: custom}}}`)
	assert.ElementsMatch(s, []api.Unchecked{
		{Resource: "inside", Why: "admission to its namespace, which does not exist yet"},
		{Resource: "partial", Why: "known only after apply: data.v"},
		{Resource: "nameless", Why: "which object it is, is known only after apply"},
		{Resource: "portless", Why: "known only after apply: spec.ports.0.port; the server takes no dry run without them"},
		{Resource: "custom", Why: "this rollout makes or changes the definition of its kind"},
	}, status.Participants[0].Certificate.Unchecked)
	assert.Nil(s, site.cluster.get(s, namespaces, "rehearsed"))
	s.tearDown()
}

func dryRunRefuses(s *stack, site *site) {
	const canary = "canary-5b1e"
	site.put(configMap("theirs", "x"))
	space := declare("space", "Namespace", "name: refused", "")
	for words, resource := range map[string]string{
		"a valid config key":           declare("r", "ConfigMap", "name: r", `data: {"a b": x, v: "${space.metadata.uid}"}`),
		"field not declared in schema": declare("r", "ConfigMap", "name: r", `dta: {}, data: {v: "${space.metadata.uid}"}`),
		"RFC 1123":                     declare("r", "ConfigMap", "name: R_, namespace: refused", ""),
		"expected string":              declare("r", "ConfigMap", "name: r, namespace: refused", "data: {v: 1}"),
		"serves no kind":               declare("r", "Nothing", "name: r", ""),
		"adopt: true":                  declare("r", "ConfigMap", "name: theirs", ""),
		"(sensitive)":                  declare("r", "Secret", "name: r", "data: {k: ["+canary+"]}"),
	} {
		assert.Contains(s, s.rollsOut(api.RolloutAborted, "", space+resource).Message, words)
	}
	assert.Nil(s, site.cluster.get(s, namespaces, "refused"))
	assert.NotContains(s, s.log.String(), canary)
	s.tearDown()
}

func replacementIsNew(s *stack, site *site) {
	frozen := func(value string) string {
		return declare("config", "ConfigMap", "name: frozen", "immutable: true, data: {v: "+value+"}")
	}
	s.rollsOut(api.RolloutActive, "", frozen("one"))
	assert.Contains(s, s.rollsOut(api.RolloutAborted, "", frozen("two")).Message, "immutable")
	s.rollsOut(api.RolloutActive, "", strings.Replace(frozen("two"), "type:", "replaceOnChange: true, type:", 1))
	assert.Equal(s, "two", site.value("frozen"))
	s.tearDown()
}
