package cloudcontrol

import (
	"reflect"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// step is one operation of a JSON patch (RFC 6902).
type step struct {
	Op    string     `json:"op"`
	Path  string     `json:"path"`
	Value *api.Value `json:"value,omitempty"`
}

// patch returns the steps that give a thing its spec, where known holds all that
// it may have been given before.
//
// Cloud Control applies them to a fresh read, while a repeat must send the same
// ones. So they assume nothing of the thing: they set every property that can be
// set. That also repairs drift, and restores the write-only properties that the read lacks.
func (s *schema) patch(known, spec api.Object) []step { return s.steps(nil, known, spec) }

func (s *schema) steps(parent path, known, spec map[string]any) (steps []step) {
	fixed := slices.Concat(s.CreateOnly, s.ReadOnly)
	for _, key := range lists.KeysOfEither(known, spec) {
		p := parent.child(key)
		innerKnown, wasObject := known[key].(map[string]any)
		innerSpec, isObject := spec[key].(map[string]any)
		_, isList := spec[key].([]any)
		// To set the whole of such a property would touch a part that cannot be changed.
		partlyFixed := fixed.inside(p) && !s.WriteOnly.cover(p)
		keepsShape := isObject || spec[key] == nil && s.CreateOnly.inside(p)
		switch {
		case fixed.cover(p):
		case partlyFixed && wasObject && keepsShape:
			steps = append(steps, s.steps(p, innerKnown, innerSpec)...)
		case partlyFixed && isList && reflect.DeepEqual(known[key], spec[key]) && !s.WriteOnly.inside(p):
		case spec[key] == nil:
			// To remove what is not there is an error, so it is put there first.
			steps = append(steps, step{"add", p.pointer(), &api.Value{Data: known[key]}}, step{Op: "remove", Path: p.pointer()})
		case s.WriteOnly.cover(p):
			steps = append(steps, step{"add", p.pointer(), &api.Value{Data: fixed.omit(p, spec[key])}})
		default:
			steps = append(steps, step{"add", p.pointer(), &api.Value{Data: spec[key]}})
		}
	}
	return steps
}
