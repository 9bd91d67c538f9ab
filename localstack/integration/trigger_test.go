package integration_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
)

const oneValue = `{name: NAME, resources: [{name: a, type: value, spec: {host: db.local}}], outputs: {host: "${a.host}"}}`

// trigger registers a trigger with the given fields for the length of the test.
func (s *scene) trigger(suffix, fields string) {
	s.t.Helper()
	s.apply("{kind: Trigger, name: NAME" + suffix + ", " + fields + "}")
	s.t.Cleanup(func() { s.unregister(api.KindTrigger, s.name+suffix) })
}

func TestAFinishedRunIsAnnouncedAndStartsAnother(t *testing.T) {
	s := newScene(t)
	events := s.events()
	s.trigger("-tell", `on: {run: {name: NAME-next}}, action: {queue: "`+events+`"}`)
	s.trigger("-start", `on: {run: {name: NAME}}, action: {apply: {name: NAME-next, inputs: {host: "${event.outputs.host}"},
		resources: [{name: a, type: value}], outputs: {checked: "${inputs.host}"}}}`)
	requirePhase(t, api.PhaseReady, s.apply(oneValue))

	event := s.receive(events)
	assert.Equal(t, api.EventRunFinished, event.Type)
	var next api.RunStatus
	require.NoError(t, json.Unmarshal(event.Data, &next))
	assert.Equal(t, api.Object{"checked": "db.local"}, next.Outputs)
}

func TestSchedulesTick(t *testing.T) {
	s := newScene(t)
	events := s.events()
	s.trigger("-seldom", `on: {schedule: "@every 24h"}, action: {queue: "`+events+`"}`)
	s.trigger("-often", `on: {schedule: "@every 1s"}, action: {queue: "`+events+`"}`)
	assert.Contains(t, string(s.receive(events).Data), s.name+"-often")
	s.eventually(func(c *assert.CollectT) {
		often, err := viewer.Registration(s.ctx, api.KindTrigger, s.name+"-often")
		require.NoError(c, err)
		assert.NotZero(c, often.LastRun)
	})
}

func TestAWebhookIsSignedWithItsSecret(t *testing.T) {
	s := newScene(t)
	s.needLoopback()
	const secret = "hush"
	var signed atomic.Bool
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		mac := hmac.New(sha256.New, []byte(secret))
		fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
		signed.Store(r.Header.Get("Webhook-Signature") == "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}))
	t.Cleanup(hook.Close)
	s.trigger("", fmt.Sprintf(`on: {run: {name: NAME}}, action: {webhook: {url: %q, secretFrom: %q}}`, hook.URL, s.secret(secret)))
	requirePhase(t, api.PhaseReady, s.apply(oneValue))
	s.eventually(func(c *assert.CollectT) { assert.True(c, signed.Load()) })
}
