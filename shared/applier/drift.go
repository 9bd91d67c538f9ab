package applier

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// This file finds how an object differs from its manifest, and undoes what an apply alone cannot. It does no I/O.

// difference is one field that is not as it should be. A nil value is an absent field.
type difference struct {
	path       string
	live, want any
}

func pathsOf(found []difference) []string {
	return lists.Map(found, func(d difference) string { return d.path })
}

// differences lists where live is not as want. With partial, want is a manifest and what it leaves out does not count.
func differences(path string, live, want any, partial bool) []difference {
	liveMembers, wantMembers, comparable := members(live, want)
	if !comparable {
		if reflect.DeepEqual(live, want) || (partial && isEmpty(want) && isEmpty(live)) {
			return nil
		}
		return []difference{{path: strings.TrimPrefix(path, "."), live: live, want: want}}
	}
	names := slices.Collect(maps.Keys(wantMembers))
	if _, isList := want.([]any); isList || !partial {
		names = slices.AppendSeq(names, maps.Keys(liveMembers))
	}
	var found []difference
	for _, name := range lists.Union(names) {
		found = append(found, differences(path+name, liveMembers[name], wantMembers[name], partial)...)
	}
	if liveNames, wantNames := namesIn(live), namesIn(want); found == nil && !slices.Equal(liveNames, wantNames) {
		return []difference{{path: strings.TrimPrefix(path, "."), live: liveNames, want: wantNames}} // the order
	}
	return found
}

// members takes two maps or two lists apart, if their members can be paired. Keys are as a path spells them.
func members(a, b any) (aMembers, bMembers map[string]any, ok bool) {
	aMembers, bMembers = map[string]any{}, map[string]any{}
	aMap, aIsMap := a.(map[string]any)
	bMap, bIsMap := b.(map[string]any)
	aList, _ := a.([]any)
	bList, _ := b.([]any)
	aNames, bNames := namesIn(a), namesIn(b)
	switch {
	case aIsMap && bIsMap:
		for name, v := range aMap {
			aMembers["."+name] = v
		}
		for name, v := range bMap {
			bMembers["."+name] = v
		}
	case aNames != nil && bNames != nil:
		for i, name := range aNames {
			aMembers[fmt.Sprintf("[name=%q]", name)] = aList[i]
		}
		for i, name := range bNames {
			bMembers[fmt.Sprintf("[name=%q]", name)] = bList[i]
		}
	case len(aList) > 0 && len(aList) == len(bList):
		for i := range aList {
			aMembers[fmt.Sprintf("[%d]", i)], bMembers[fmt.Sprintf("[%d]", i)] = aList[i], bList[i]
		}
	default:
		return nil, nil, false
	}
	return aMembers, bMembers, true
}

// namesIn returns the names of a list's elements, or nil unless each has one of its own.
func namesIn(v any) []string {
	list, _ := v.([]any)
	var names []string
	for _, element := range list {
		name := nameOf(element)
		if name == "" || slices.Contains(names, name) {
			return nil
		}
		names = append(names, name)
	}
	return names
}

func nameOf(element any) string {
	fields, _ := element.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}

func isEmpty(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	default:
		return v == nil || reflect.ValueOf(v).IsZero()
	}
}

// change says what a difference is. Values are left out unless they may be shown.
func (d difference) change(showValues bool) api.ProviderChange {
	change := api.ProviderChange{Action: api.ChangeUpdate, Path: d.path, Message: "was changed"}
	switch {
	case d.live == nil:
		change.Action, change.Message = api.ChangeCreate, "was removed"
	case showValues && d.want != nil:
		change.Message = fmt.Sprintf("is %s, declared as %s", brief(d.live), brief(d.want))
	}
	return change
}

func brief(v any) string {
	text, _ := json.Marshal(v) // it was decoded from JSON
	return shorten(string(text), 100)
}

// routineFields are set by hand in the ordinary course of things, and change nothing that a manifest could declare.
var routineFields = []fieldpath.Path{
	pathOf("metadata", "annotations", lastApplied),
	pathOf("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"),
}

// addedByHand lists what people have added to an object beyond its manifest.
func addedByHand(live, want *unstructured.Unstructured) []api.ProviderChange {
	var changes []api.ProviderChange
	for _, m := range live.GetManagedFields() {
		// Whoever made the object also owns all that the server defaulted then.
		if !isPerson(m) || m.Manager == "kubectl-create" {
			continue
		}
		fields := fieldsOf(m)
		for path := range fields.Leaves().All() {
			if lookup(want.Object, path) != nil || lookup(live.Object, path) == nil || slices.ContainsFunc(routineFields, path.Equals) {
				continue
			}
			// An element that was added to a list counts once, as a whole.
			for i, e := range path {
				if e.FieldName == nil && lookup(want.Object, path[:i+1]) == nil {
					path = path[:i+1]
					break
				}
			}
			changes = append(changes, api.ProviderChange{
				Action: api.ChangeDelete, Path: strings.TrimPrefix(path.String(), "."),
				Message: fmt.Sprintf("was added by hand, with %.60s; declare it or remove it", m.Manager),
			})
		}
	}
	return slices.Compact(changes)
}

// withListsRestored returns live without the edits that changed the key of a declared element,
// such as a port's number, or nil if there are none. An apply would keep the edited element beside the declared one.
func withListsRestored(live, want *unstructured.Unstructured) *unstructured.Unstructured {
	var restored *unstructured.Unstructured
	byHand := ownedBy(live, isPerson)
	for path := range ownedBy(live, isEditor).All() {
		parent, last := path[:len(path)-1], path[len(path)-1]
		declared, _ := lookup(want.Object, parent).([]any)
		current, _ := lookup(live.Object, parent).([]any)
		at := indexOf(current, last)
		if last.Key == nil || at < 0 || indexOf(declared, last) >= 0 {
			continue
		}
		isMissing := func(element any) bool { return indexOf(current, keyOf(element, last)) < 0 }
		missing := -1
		if at < len(declared) && isMissing(declared[at]) {
			missing = at
		} else if byHand.Has(path) {
			missing = slices.IndexFunc(declared, isMissing) // a strategic patch moves what it changes
		}
		if missing < 0 {
			continue // it is an addition
		}
		// The edited element gives way to a declared one, and all else stays where it is.
		current = slices.Clone(current)
		current[at] = declared[missing]
		restored = with(live, parent, current)
		live = restored
	}
	return restored
}

// keyOf returns the key of an element of the list that like names an element of.
func keyOf(element any, like fieldpath.PathElement) fieldpath.PathElement {
	fields, _ := element.(map[string]any)
	var key value.FieldList
	for _, field := range *like.Key {
		if v := fields[field.Name]; v != nil {
			key = append(key, value.Field{Name: field.Name, Value: value.NewValueInterface(v)})
		}
	}
	return fieldpath.PathElement{Key: &key}
}

// withConflictsRemoved returns live with each map or list that the server found fault with
// exactly as declared, or nil if that changes nothing. An apply keeps what was defaulted or
// added by hand there, such as the rollingUpdate of a strategy that is now Recreate.
func withConflictsRemoved(live, want *unstructured.Unstructured, causes []metav1.StatusCause) *unstructured.Unstructured {
	var fixed *unstructured.Unstructured
	for _, cause := range causes {
		field, _, inList := strings.Cut(cause.Field, "[")
		names := strings.Split(field, ".")
		if !inList && isNull(cause) {
			// The server makes null of a custom object's map when an apply removes its last field.
			fixed = with(live, pathOf(names...), map[string]any{})
			live = fixed
			continue
		}
		if !inList {
			names = names[:len(names)-1]
		}
		// A whole spec or all of the metadata would take too much that is others' with it.
		if len(names) < 2 || names[0] == "metadata" {
			continue
		}
		path := pathOf(names...)
		if declared := lookup(want.Object, path); declared != nil && !reflect.DeepEqual(declared, lookup(live.Object, path)) {
			fixed = with(live, path, declared)
			live = fixed
		}
	}
	return fixed
}
