package api_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
)

func TestUsersJSONComesBackAsItWent(t *testing.T) {
	const text = `{"big":9007199254740993,"float":2.0,"html":"<a&b>","list":[1,1e+21,null],"nested":{"half":0.5}}`
	var o api.Object
	require.NoError(t, json.Unmarshal([]byte(text), &o))
	assert.Equal(t, int64(9007199254740993), o["big"])
	assert.IsType(t, float64(0), o["float"])
	again, err := api.Marshal(api.Report{Outputs: o})
	require.NoError(t, err)
	assert.Contains(t, string(again), text)
}

func TestWhatAnObjectCannotHoldIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"n":9223372036854775808}`: "does not fit in 64 bits",
		`{"n":1e999}`:               "out of range",
		`[1]`:                       "got a list",
	} {
		assert.ErrorContains(t, json.Unmarshal([]byte(text), new(api.Object)), want)
	}
}

func TestMerge(t *testing.T) {
	spec := api.Object{"keep": 1, "drop": 2, "deep": map[string]any{"a": 1, "b": 2}, "flat": "x"}
	merged := spec.Merge(api.Object{"drop": nil, "deep": map[string]any{"b": nil, "c": 3}, "flat": map[string]any{"y": nil, "z": 4}})
	assert.Equal(t, api.Object{"keep": 1, "deep": map[string]any{"a": 1, "c": 3}, "flat": map[string]any{"z": 4}}, merged)
	assert.Equal(t, map[string]any{"a": 1, "b": 2}, spec["deep"], "the original is left alone")
}

func TestADocumentKeepsItsKind(t *testing.T) {
	for _, document := range []api.Document{
		{Run: &api.Run{Name: "a", TTL: api.Duration(48 * time.Hour), Resources: []api.Resource{{Sensitive: api.Sensitive{All: true}}}}},
		{Provider: &api.Provider{Name: "a", Sensitive: api.Sensitive{Names: []string{"password"}}}},
		{Policy: &api.Policy{Name: "a", Deny: "${true}"}},
		{Trigger: &api.Trigger{Name: "a"}},
	} {
		text, err := api.Marshal(document)
		require.NoError(t, err)
		var again api.Document
		require.NoError(t, json.Unmarshal(text, &again))
		assert.Equal(t, document, again)
	}
}

func TestDurationsReadAsPeopleWriteThem(t *testing.T) {
	for _, text := range []string{"30s", "10m", "1m30s", "48h", "1h30m", "500ms"} {
		var d api.Duration
		require.NoError(t, d.UnmarshalText([]byte(text)))
		assert.Equal(t, text, d.String())
	}
	assert.Error(t, new(api.Duration).UnmarshalText([]byte("-1s")))
}
