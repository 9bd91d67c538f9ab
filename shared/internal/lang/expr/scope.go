package expr

import (
	"maps"
	"slices"
	"strconv"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// Self is the one variable that, like a resource, holds outputs that may be incomplete.
const Self = "self"

// Value is one variable in scope.
type Value struct {
	Data any
	// Sensitive says which top-level fields are secret; with Each, of each element.
	Sensitive api.Sensitive
	// SecretKeys are the names of top-level fields that hold a secret themselves. They
	// make the value secret as a whole, and none of its fields.
	SecretKeys []string
	// Each marks a list or a map of outputs, as a forEach gives.
	Each bool
	// Unknown marks a value that is not known yet, as in a plan.
	Unknown bool
	// Known, if set, reports whether Data has what lies at a path of an Unknown value all the same.
	Known func(Path) bool
	// SecretPaths and UnknownPaths mark single paths in Data.
	SecretPaths, UnknownPaths []Path
}

// Scope holds what expressions can read. A variable hides the resource of the
// same name, which resources["name"] still reaches.
type Scope struct {
	Vars      map[string]Value
	Resources map[string]Value
	// MaxBytes bounds a result. Zero means api.MaxSpecBytes.
	MaxBytes int
	// lenient is set by Holds.
	lenient bool
	// Spent, if set, has the work that is done added to it, in CEL's units. It is
	// there to bound time, so it also counts what a user's limits leave free.
	Spent *uint64
}

// Spend adds to Spent, if that is set.
func (s Scope) Spend(work int) {
	if s.Spent != nil {
		*s.Spent += uint64(max(0, work))
	}
}

// Reference is one place where an expression reads a variable or a resource.
type Reference struct {
	Name string
	// Path is as much of the way into the value as the expression spells out.
	Path Path
	// Resource tells a resource from a variable.
	Resource bool
	// Field is where in the template the expression stands.
	Field string

	elements elementUse
}

// elementUse is how an expression uses the elements of a collection that it
// loops over or indexes with a computed key. It keeps dbs.map(d, d.host) and
// dbs[key].host from being secret on account of a password beside the host.
type elementUse struct {
	looped, indexed bool
	// index is the name that it is indexed with, if that is all of the index and no loop's variable.
	index string
	// uses counts the places where an element is named, and fields holds the
	// field that is taken from it at each place where just one is.
	uses   int
	fields []string
	// paths has, for each of fields, all of the way on that is spelt out.
	paths []*Path
}

// reaches reports whether a spot in the collection can find its way into the result.
func (u elementUse) reaches(spot Path, collection any) bool {
	if whole := !u.looped && !u.indexed; whole || len(spot) == 0 {
		return true
	}
	if _, isMap := plain(collection).(map[string]any); isMap && u.looped {
		return false // the loop sees only keys
	}
	return len(spot) == 1 || u.uses > len(u.fields) || slices.Contains(u.fields, spot[1])
}

// String gives the reference as a path, such as db.host.
func (r Reference) String() string { return r.Path.From(r.Name) }

// isResource reports whether a reference as parsed, where Resource only says
// that it went through resources[...], means a resource in this scope.
func (s Scope) isResource(r *Reference) bool {
	_, isVar := s.Vars[r.Name]
	return r.Resource || !isVar
}

func (s Scope) lookup(r *Reference) (Value, bool) {
	from := s.Vars
	if s.isResource(r) {
		from = s.Resources
	}
	v, ok := from[r.Name]
	return v, ok
}

// waits reports whether something missing from r may yet appear.
func (s Scope) waits(r *Reference) bool { return s.isResource(r) || r.Name == Self }

// UnknownAt reports whether anything at the path is not known yet.
func (v Value) UnknownAt(p Path) bool {
	return (v.Unknown && (v.Known == nil || !v.Known(p))) || slices.ContainsFunc(v.UnknownPaths, p.Overlaps)
}

// unknown reports whether r may read anything of v that is not known yet. Of the instances
// of a forEach it needs only the parts that it names, as in a[key].b.c and a.map(x, x.b.c).
func (s Scope) unknown(v Value, r *Reference) bool {
	use := r.elements
	if !v.Each || v.Known == nil || len(r.Path) > 0 || use.uses == 0 || use.uses != len(use.paths) {
		return v.UnknownAt(r.Path)
	}
	unknownIn := func(step string) bool {
		return slices.ContainsFunc(use.paths, func(path *Path) bool { return v.UnknownAt(slices.Concat(Path{step}, *path)) })
	}
	if use.indexed {
		step, isText := Text(s.Vars[use.index].Data)
		return !isText || unknownIn(step)
	}
	found := false
	eachChild(v.Data, func(step string, _ any) { found = found || unknownIn(step) })
	return found
}

// secretsAt returns the secret paths of what lies at p, relative to p. The empty
// path says that all of it is secret.
func (v Value) secretsAt(p Path) []Path {
	var paths []Path
	for _, secret := range slices.Concat(v.SecretPaths, v.sensitiveFields(p)) {
		if p.Within(secret) {
			return []Path{{}}
		}
		if secret.Within(p) {
			paths = append(paths, secret[len(p):])
		}
	}
	return paths
}

// showsSecretKeys reports whether one of SecretKeys can find its way into the result of r.
func (v Value) showsSecretKeys(r *Reference) bool {
	depth := 0
	if v.Each {
		depth = 1
	}
	switch {
	case len(v.SecretKeys) == 0 || len(r.Path) > depth:
		return false
	case len(r.Path) < depth:
		return r.elements.reaches(Path{"", v.SecretKeys[0]}, v.Data)
	}
	return r.elements.looped || !r.elements.indexed
}

// sensitiveFields spells out Sensitive as paths, for the elements that p can reach.
func (v Value) sensitiveFields(p Path) []Path {
	if v.Sensitive.IsZero() {
		return nil
	}
	owners := []Path{{}}
	if v.Each && len(p) > 0 {
		owners = []Path{p[:1]}
	} else if v.Each {
		owners = nil
		eachChild(v.Data, func(step string, _ any) { owners = append(owners, Path{step}) })
	}
	if v.Sensitive.All {
		return owners
	}
	var fields []Path
	for _, owner := range owners {
		for _, name := range v.Sensitive.Names {
			fields = append(fields, append(slices.Clip(owner), name))
		}
	}
	return fields
}

// eachChild visits the elements of a list, or the fields of a map in key order.
func eachChild(v any, visit func(step string, child any)) {
	switch v := plain(v).(type) {
	case []any:
		for i, child := range v {
			visit(strconv.Itoa(i), child)
		}
	case map[string]any:
		keys := slices.AppendSeq(make([]string, 0, len(v)), maps.Keys(v))
		slices.Sort(keys)
		for _, key := range keys {
			visit(key, v[key])
		}
	}
}

// plain turns the top level of v into one of the types that an api.Object holds.
func plain(v any) any {
	switch v := v.(type) {
	case api.Object:
		return map[string]any(v)
	case int:
		return int64(v)
	case []string:
		return lists.Map(v, toAny)
	case []api.Object:
		return lists.Map(v, toAny)
	case map[string]string:
		return lists.MapValues(v, toAny)
	case map[string]api.Object:
		return lists.MapValues(v, toAny)
	}
	return v
}

func toAny[T any](v T) any { return v }

// Text returns a string, a number or a boolean as it is interpolated.
func Text(v any) (string, bool) {
	switch v := plain(v).(type) {
	case string:
		return v, true
	case int64:
		return strconv.FormatInt(v, 10), true
	case bool:
		return strconv.FormatBool(v), true
	case float64:
		text, err := api.Marshal(v)
		return string(text), err == nil
	}
	return "", false
}

// Scalars returns the strings and numbers in v as text. Booleans and empty
// strings are left out: hiding every "true" would protect nothing.
func Scalars(v any) []string { return appendScalars(nil, v, true) }

func appendScalars(texts []string, v any, numbers bool) []string {
	_, isBool := v.(bool)
	_, isString := v.(string)
	wantedNumber := numbers && !isBool
	if text, _ := Text(v); text != "" && (isString || wantedNumber) {
		return append(texts, text)
	}
	eachChild(v, func(_ string, child any) { texts = appendScalars(texts, child, numbers) })
	return texts
}

// Describe names the JSON type of v for a message: "a list", "null".
func Describe(v any) string { return typeWords[TypeOf(plain(v))] }

var typeWords = map[string]string{"null": "null", "boolean": "a boolean", "number": "a number", "string": "a string", "array": "a list", "object": "a map"}

// TypeOf returns JSON Schema's name for the type of a decoded value.
func TypeOf(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case string:
		return "string"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "number"
}
