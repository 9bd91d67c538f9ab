package cloudcontrol

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// A change names a property and never quotes it, since it may hold a secret.
const driftMessage = "it differs from the spec in AWS"

// difference is what an apply must do to a thing that exists.
type difference struct {
	changes []api.ProviderChange
	// replacing lists the changes that need a new thing, and mayReplace those that AWS decides about.
	replacing, mayReplace paths
}

func (ps paths) changes(action api.ChangeAction, message string) []api.ProviderChange {
	var changes []api.ProviderChange
	for _, p := range ps {
		changes = append(changes, api.ProviderChange{Action: action, Path: p.String(), Message: message})
	}
	return changes
}

// difference compares a spec with the one that the thing was given last (made),
// with all that it may have been given (known), and with what it has (live).
// unknown lists the places in the spec that a plan cannot know yet.
func (s *schema) difference(made, known, spec, live api.Object, unknown [][]string) difference {
	var d difference
	var unsure, updated paths
	fixed := s.CreateOnly
	if !s.can("update") {
		fixed = edited(nil, made, spec)
	}
	for _, p := range fixed {
		was, want := p.values(map[string]any(made)), p.values(map[string]any(spec))
		// To leave such a property out, or to spell out the value that AWS chose, changes nothing.
		spelledOut := was == nil && matches(want, p.values(map[string]any(live)))
		switch {
		case want == nil || reflect.DeepEqual(was, want) || spelledOut:
		case pathsOf(unknown).overlap(p):
			unsure = append(unsure, p)
		default:
			d.replacing = append(d.replacing, p)
		}
	}
	for _, p := range edited(nil, known, spec) {
		switch {
		case fixed.cover(p):
		case s.Conditional.overlap(p):
			d.mayReplace = append(d.mayReplace, p)
		default:
			updated = append(updated, p)
		}
	}
	listed := slices.Concat(d.replacing, unsure, d.mayReplace, updated, s.CreateOnly)
	d.changes = slices.Concat(
		d.replacing.changes(api.ChangeReplace, "it cannot be changed in place"),
		unsure.changes(api.ChangeReplace, "only if its value, which is not known yet, turns out to be new"),
		d.mayReplace.changes(api.ChangeUpdate, "AWS may need to replace the thing for this"),
		updated.changes(api.ChangeUpdate, ""),
		slices.DeleteFunc(s.drift(spec, live), listed.cover).changes(api.ChangeUpdate, driftMessage),
	)
	return d
}

// importDifference compares a spec with a thing that has never been given one.
func (s *schema) importDifference(spec, live api.Object, unknown [][]string) difference {
	drift := s.drift(spec, live)
	d := difference{changes: drift.changes(api.ChangeUpdate, driftMessage)}
	for _, p := range drift {
		fixed := s.CreateOnly.cover(p) || !s.can("update")
		if fixed && !pathsOf(unknown).overlap(p) {
			d.replacing = append(d.replacing, p)
		}
	}
	return d
}

func pathsOf(lists [][]string) paths {
	ps := make(paths, len(lists))
	for i, keys := range lists {
		// A schema's paths have no positions, so the whole list counts.
		ps[i] = keys
		if n := slices.IndexFunc(keys, func(key string) bool { return strings.Trim(key, "0123456789") == "" }); n >= 0 {
			ps[i] = keys[:n]
		}
	}
	return ps
}

// edited lists the places at which two specs, or their parts at p, differ.
func edited(p path, before, after map[string]any) (found paths) {
	for _, key := range lists.KeysOfEither(before, after) {
		innerBefore, wasObject := before[key].(map[string]any)
		innerAfter, isObject := after[key].(map[string]any)
		switch {
		case wasObject && isObject:
			found = append(found, edited(p.child(key), innerBefore, innerAfter)...)
		case !reflect.DeepEqual(before[key], after[key]):
			found = append(found, p.child(key))
		}
	}
	return found
}

// drift lists the places at which a thing lacks what its spec says. It passes
// over what AWS never gives back, or gives back in another form.
func (s *schema) drift(spec, live api.Object) paths {
	hidden := slices.Clone(s.WriteOnly)
	for pointer := range s.Transforms {
		hidden = append(hidden, parsePath(pointer))
	}
	visible, _ := hidden.omit(nil, map[string]any(spec)).(map[string]any)
	return unmet(nil, visible, live)
}

func unmet(p path, want, have map[string]any) (found paths) {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		innerWant, wantsObject := want[key].(map[string]any)
		innerHave, hasObject := have[key].(map[string]any)
		switch {
		case wantsObject && hasObject:
			found = append(found, unmet(p.child(key), innerWant, innerHave)...)
		case !matches(want[key], have[key]):
			found = append(found, p.child(key))
		}
	}
	return found
}

// matches reports whether have is want as a service would give it back. Services
// add defaults, drop empty values, reorder lists, unwrap a list of one, and
// write numbers and policies as text or not, as they please.
func matches(want, have any) bool {
	want, have = parsed(want), parsed(have)
	wantList, wantsList := want.([]any)
	haveList, hasList := have.([]any)
	wantObject, wantsObject := want.(map[string]any)
	haveObject, hasObject := have.(map[string]any)
	switch {
	case wantsList || hasList:
		return sameElements(orOne(wantList, want), orOne(haveList, have))
	case wantsObject:
		return (hasObject || have == nil) && len(unmet(nil, wantObject, haveObject)) == 0
	case have == nil:
		return want == nil || want == false || want == ""
	}
	return text(want) == text(have)
}

func text(scalar any) string {
	if number, ok := scalar.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(scalar)
}

// parsed returns the object that a string spells, or else v.
func parsed(v any) any {
	var object api.Object
	if text, ok := v.(string); ok && strings.HasPrefix(text, "{") && json.Unmarshal([]byte(text), &object) == nil {
		return map[string]any(object)
	}
	return v
}

// orOne returns list or, if v is a value of another kind, a list of that.
func orOne(list []any, v any) []any {
	if _, isList := v.([]any); isList || v == nil {
		return list
	}
	return []any{v}
}

func sameElements(want, have []any) bool {
	have = slices.DeleteFunc(slices.Clone(have), isAWSTag)
	for _, w := range want {
		if !slices.ContainsFunc(have, func(h any) bool { return matches(w, h) }) {
			return false
		}
	}
	for _, h := range have {
		if !slices.ContainsFunc(want, func(w any) bool { return matches(w, h) }) {
			return false
		}
	}
	return len(want) == len(have)
}

// isAWSTag reports whether v is a tag that AWS has put on a thing, and nobody can remove.
func isAWSTag(v any) bool {
	tag, _ := v.(map[string]any)
	key, _ := tag["Key"].(string)
	return strings.HasPrefix(key, "aws:")
}
