package parameter

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/spell"
)

// maxErrors bounds the work spent on a hopeless value.
const maxErrors = 100

// limit is a keyword that bounds a number, or the size of a value of another type.
type limit struct {
	of    string
	holds func(size, bound float64) bool
	want  string
}

func atLeast(size, bound float64) bool { return size >= bound }
func atMost(size, bound float64) bool  { return size <= bound }

var limits = map[string]limit{
	"minimum":          {"number", atLeast, "at least %v"},
	"maximum":          {"number", atMost, "at most %v"},
	"exclusiveMinimum": {"number", func(n, bound float64) bool { return n > bound }, "more than %v"},
	"exclusiveMaximum": {"number", func(n, bound float64) bool { return n < bound }, "less than %v"},
	"multipleOf":       {"number", func(n, of float64) bool { return math.Abs(math.Remainder(n, of)) < 1e-9 }, "a multiple of %v"},
	"minLength":        {"string", atLeast, "at least %v characters"},
	"maxLength":        {"string", atMost, "at most %v characters"},
	"minItems":         {"array", atLeast, "at least %v elements"},
	"maxItems":         {"array", atMost, "at most %v elements"},
	"minProperties":    {"object", atLeast, "at least %v fields"},
	"maxProperties":    {"object", atMost, "at most %v fields"},
}

var typeWords = map[string]string{
	"string": "a string", "integer": "an integer", "number": "a number", "boolean": "true or false",
	"array": "a list", "object": "a map", "null": "null",
}

// Bind returns a value with its defaults filled in and its sensitive parts marked,
// and what is wrong with as much of it as is known. Each Field continues field.
func (s *Schema) Bind(field string, v expr.Value) (expr.Value, []*expr.Error) {
	b := binder{field: field, Value: v}
	b.SecretPaths = slices.Clip(b.SecretPaths)
	data := b.value(s, nil, v.Data, false)
	b.Data = data
	return b.Value, b.errs
}

// CheckNames returns an error for each input that is unknown or missing, whatever the values.
func (s *Schema) CheckNames(field string, inputs api.Object) []*expr.Error {
	b := binder{field: field}
	b.names(s, nil, inputs)
	return b.errs
}

// withheld is a default that is not at hand.
type withheld struct{}

// Withheld returns the schema that stands for one of which a part is secret and not at hand.
// It allows any value, and its default is unknown.
func Withheld() map[string]any { return map[string]any{"default": withheld{}} }

type binder struct {
	expr.Value
	field string
	errs  []*expr.Error
}

func (b *binder) failf(path expr.Path, format string, args ...any) {
	if len(b.errs) < maxErrors {
		b.errs = append(b.errs, &expr.Error{Field: path.From(b.field), Err: fmt.Errorf(format, args...)})
	}
}

// value binds what lies at path. secret says that the schema has marked something around it.
func (b *binder) value(s *Schema, path expr.Path, v any, secret bool) any {
	if s == nil {
		return v
	}
	if _, isWithheld := v.(withheld); isWithheld {
		b.UnknownPaths = append(slices.Clip(b.UnknownPaths), slices.Clone(path))
		return api.Unknown
	}
	if s.sensitive && !secret {
		b.SecretPaths, secret = append(b.SecretPaths, slices.Clone(path)), true
	}
	if slices.ContainsFunc(b.UnknownPaths, path.Within) {
		if !secret && s.HoldsSecret() {
			b.SecretPaths = append(b.SecretPaths, slices.Clone(path))
		}
		return v
	}
	if v == nil && s.hasDefault && s.fallback == nil {
		return nil
	}
	if f, ok := v.(float64); ok && s.Type() == "integer" && f == math.Trunc(f) && math.Abs(f) < math.MaxInt64 {
		v = int64(f)
	}
	if !b.hasType(s, path, v) {
		return v
	}
	switch container := v.(type) {
	case map[string]any:
		v = b.object(s, path, container, secret)
	case []any:
		list := make([]any, len(container))
		for i, element := range container {
			list[i] = b.value(s.items, append(path, strconv.Itoa(i)), element, secret)
		}
		v = list
	}
	if !slices.ContainsFunc(b.UnknownPaths, path.Overlaps) {
		b.constraints(s, path, v)
	}
	return v
}

// HoldsSecret reports whether a value is sensitive, or may have a part that is.
func (s *Schema) HoldsSecret() bool {
	if s == nil {
		return false
	}
	inner := append(slices.Collect(maps.Values(s.properties)), s.items, s.additional)
	return s.sensitive || slices.ContainsFunc(inner, (*Schema).HoldsSecret)
}

func (b *binder) hasType(s *Schema, path expr.Path, v any) bool {
	got := expr.TypeOf(v)
	_, whole := v.(int64)
	if len(s.types) == 0 || slices.Contains(s.types, got) || whole && slices.Contains(s.types, "integer") {
		return true
	}
	words := lists.Map(s.types, func(name string) string { return typeWords[name] })
	hint := ""
	if _, scalar := expr.Text(v); scalar && s.Type() == "string" {
		hint = ": put it in quotes"
	}
	b.failf(path, "want %s, got %s%s", strings.Join(words, " or "), expr.Describe(v), hint)
	return false
}

func (b *binder) object(s *Schema, path expr.Path, given map[string]any, secret bool) map[string]any {
	b.names(s, path, given)
	fields := make(map[string]any, len(given))
	for name, property := range s.properties {
		if property.hasDefault {
			fields[name] = property.fallback
		}
	}
	maps.Copy(fields, given)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		fields[name] = b.value(s.At(name), append(path, name), fields[name], secret)
	}
	return fields
}

func (b *binder) names(s *Schema, path expr.Path, given map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if s.closed && s.properties[name] == nil && len(b.errs) < maxErrors {
			b.failf(append(path, name), "%v", s.Unknown(name))
		}
	}
	for _, name := range s.required {
		_, has := given[name]
		if property := s.properties[name]; !has && (property == nil || !property.hasDefault) {
			b.failf(append(path, name), "the required %s %q is missing", s.noun, name)
		}
	}
}

// Unknown returns the error for a property that the schema does not have.
func (s *Schema) Unknown(name string) error {
	names := s.Names()
	hint := spell.Hint(name, names)
	switch {
	case len(names) == 0:
		hint = ": none is declared"
	case hint == "":
		hint = fmt.Sprintf(": want one of %.300s", strings.Join(names, ", "))
	}
	return fmt.Errorf("unknown %s %.64q%s", s.noun, name, hint)
}

func (b *binder) constraints(s *Schema, path expr.Path, v any) {
	got := func() string {
		if slices.ContainsFunc(b.SecretPaths, path.Overlaps) {
			return ""
		}
		return fmt.Sprintf(", got %.80s", canonical(v))
	}
	if s.enum != nil {
		allowed := lists.Map(s.enum, canonical)
		if !slices.Contains(allowed, canonical(v)) {
			b.failf(path, "want one of %.300s%s", strings.Join(allowed, ", "), got())
		}
	}
	for _, keyword := range slices.Sorted(maps.Keys(s.bounds)) {
		if l := limits[keyword]; l.of == expr.TypeOf(v) && !l.holds(size(v), s.bounds[keyword]) {
			b.failf(path, "want %s%s", fmt.Sprintf(l.want, canonical(s.bounds[keyword])), got())
		}
	}
	if text, ok := v.(string); ok && s.pattern != nil && !s.pattern.MatchString(text) {
		b.failf(path, "want a match of the pattern %.200s%s", s.pattern, got())
	}
	if list, ok := v.([]any); ok && s.unique {
		first := map[string]int{}
		for i, element := range list {
			if j, seen := first[canonical(element)]; seen {
				b.failf(path, "want no element twice, and elements %d and %d are equal", j, i)
			}
			first[canonical(element)] = i
		}
	}
}

// canonical writes a value as JSON, with 2.0 as 2.
func canonical(v any) string {
	data, _ := api.Marshal(v) // it came out of JSON
	return strings.TrimSuffix(string(data), ".0")
}

func number(v any) (float64, bool) {
	if n, ok := v.(int64); ok {
		return float64(n), true
	}
	f, ok := v.(float64)
	return f, ok
}

func size(v any) float64 {
	switch v := v.(type) {
	case string:
		return float64(utf8.RuneCountInString(v))
	case []any:
		return float64(len(v))
	case map[string]any:
		return float64(len(v))
	}
	n, _ := number(v)
	return n
}
