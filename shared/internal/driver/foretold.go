package driver

import (
	"maps"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// rewritten names the parts of a manifest that a server does not give back as they were sent:
// it sets them itself, or writes their quantities in its own way, as 500m for 0.5.
var rewritten = []string{"status", "stringData", "requests", "limits", "hard", "capacity", "sizeLimit", "resourceVersion", "uid", "generation"}

// manifestForetells returns what a live object has of its manifest.
func manifestForetells(manifest api.Object) api.Object {
	kept, _ := withoutRewritten(map[string]any(manifest)).(map[string]any)
	return kept
}

// withoutRewritten also leaves out empty values, in whose place a server puts its defaults.
func withoutRewritten(v any) any {
	switch v := v.(type) {
	case map[string]any:
		kept := maps.Clone(v)
		maps.DeleteFunc(kept, func(key string, _ any) bool { return slices.Contains(rewritten, key) })
		return lists.MapValues(kept, withoutRewritten)
	case []any:
		return lists.Map(v, withoutRewritten)
	}
	if v == "" || v == int64(0) || v == false {
		return nil
	}
	return v
}

// readForetells returns what a read is sure to find, which is nothing unless it waits for one object.
func readForetells(spec api.Object) api.Object {
	if spec["name"] == nil || (spec["optional"] != nil && spec["optional"] != false) {
		return nil
	}
	return manifestForetells(api.Object{
		"apiVersion": spec["apiVersion"], "kind": spec["kind"],
		"metadata": map[string]any{"name": spec["name"], "namespace": spec["namespace"]},
	})
}
