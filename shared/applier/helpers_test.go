package applier_test

import (
	"testing"
	"time"

	"github.com/cairn/cairn/shared/api"
)

// patience is how long a condition is waited for on a machine that is very busy.
const patience = 90 * time.Second

// eventually polls on the test's own goroutine, so the condition may use require.
func eventually(tb testing.TB, condition func() (ok bool, state any), what string) {
	tb.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		ok, state := condition()
		if ok {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s: %+v", what, state)
		}
	}
}

func configMap(name, value string) api.Object {
	return api.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": name}, "data": map[string]any{"v": value}}
}

func withMetadata(o api.Object, field string, value any) api.Object {
	return o.Merge(api.Object{"metadata": map[string]any{field: value}})
}

func valueOf(o api.Object) string {
	data, _ := o["data"].(map[string]any)
	value, _ := data["v"].(string)
	return value
}
