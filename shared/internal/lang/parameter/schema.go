// Package parameter holds inputs to their declared parameters, each of which is a JSON Schema.
//
// A general validator would not do: a value may be known only in part, defaults
// are filled in, and no error may quote a secret.
package parameter

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/spell"
)

// Schema says what a value may be. A nil one allows any.
type Schema struct {
	types      []string
	enum       []any
	fallback   any
	hasDefault bool
	sensitive  bool
	// bounds is by keyword.
	bounds            map[string]float64
	pattern           *regexp.Regexp
	unique, closed    bool
	items, additional *Schema
	properties        map[string]*Schema
	required          []string
	// noun is what an error calls a property.
	noun string
}

var (
	typeNames   = []string{"string", "integer", "number", "boolean", "array", "object", "null"}
	annotations = []string{"description", "title", "examples", "format", "deprecated", "$comment"}
	keywords    = slices.Concat(
		strings.Fields("type enum const default sensitive pattern uniqueItems items properties required additionalProperties"),
		slices.Sorted(maps.Keys(limits)), annotations)
)

// Compile returns the schema of all the inputs together, and what is wrong with
// the parameters. Each Field continues field.
func Compile(field string, parameters map[string]api.Object) (*Schema, []*expr.Error) {
	var c compiler
	s := &Schema{types: []string{"object"}, closed: true, properties: map[string]*Schema{}, noun: "input"}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		s.properties[name] = c.schema(expr.Path{name}.From(field), map[string]any(parameters[name]))
		if !s.properties[name].hasDefault {
			s.required = append(s.required, name)
		}
	}
	return s, c.errs
}

type compiler struct{ errs []*expr.Error }

func (c *compiler) failf(field, format string, args ...any) {
	c.errs = append(c.errs, &expr.Error{Field: field, Err: fmt.Errorf(format, args...)})
}

func as[T any](c *compiler, field string, v any, want string) T {
	typed, ok := v.(T)
	if !ok {
		c.failf(field, "want %s, got %s", want, expr.Describe(v))
	}
	return typed
}

func (c *compiler) schema(field string, written any) *Schema {
	s := &Schema{bounds: map[string]float64{}, noun: "field"}
	fields := as[map[string]any](c, field, written, "a schema such as {type: string}")
	for _, keyword := range slices.Sorted(maps.Keys(fields)) {
		c.keyword(s, expr.Path{keyword}.From(field), keyword, fields[keyword])
	}
	if s.hasDefault && s.fallback != nil {
		_, errs := s.Bind(field+".default", expr.Value{Data: s.fallback})
		c.errs = append(c.errs, errs...)
	}
	return s
}

func (c *compiler) keyword(s *Schema, field, keyword string, v any) {
	switch keyword {
	case "type":
		s.types = c.types(field, v)
	case "enum":
		s.enum = as[[]any](c, field, v, "a list")
	case "const":
		s.enum = []any{v}
	case "default":
		s.fallback, s.hasDefault = v, true
	case "sensitive":
		s.sensitive = as[bool](c, field, v, "true or false")
	case "uniqueItems":
		s.unique = as[bool](c, field, v, "true or false")
	case "pattern":
		pattern, err := regexp.Compile(as[string](c, field, v, "a regular expression"))
		if err != nil {
			c.failf(field, "%.200v", err)
		}
		s.pattern = pattern
	case "items":
		s.items = c.schema(field, v)
	case "properties":
		s.properties = map[string]*Schema{}
		written := as[map[string]any](c, field, v, "a map")
		for _, name := range slices.Sorted(maps.Keys(written)) {
			s.properties[name] = c.schema(expr.Path{name}.From(field), written[name])
		}
	case "required":
		for _, name := range as[[]any](c, field, v, "a list of its fields (a parameter itself is required unless it has a default)") {
			s.required = append(s.required, as[string](c, field, name, "a name"))
		}
	case "additionalProperties":
		if allowed, ok := v.(bool); ok {
			s.closed = !allowed
		} else {
			s.additional = c.schema(field, v)
		}
	default:
		c.bound(s, field, keyword, v)
	}
}

func (c *compiler) bound(s *Schema, field, keyword string, v any) {
	_, isLimit := limits[keyword]
	switch n, isNumber := number(v); {
	case slices.Contains(annotations, keyword):
	case !isLimit:
		c.failf(field, "unknown keyword %.64q%s: want one of %s", keyword, spell.Hint(keyword, keywords), strings.Join(keywords, ", "))
	case !isNumber:
		c.failf(field, "want a number, got %s", expr.Describe(v))
	default:
		s.bounds[keyword] = n
	}
}

func (c *compiler) types(field string, v any) []string {
	list, isList := v.([]any)
	if !isList {
		list = []any{v}
	}
	var names []string
	for _, element := range list {
		name, _ := element.(string)
		if slices.Contains(typeNames, name) {
			names = append(names, name)
		} else {
			c.failf(field, "unknown type %.64q%s: want one of %s", name, spell.Hint(name, typeNames), strings.Join(typeNames, ", "))
		}
	}
	return names
}

// Names returns the names of the properties, sorted.
func (s *Schema) Names() []string { return slices.Sorted(maps.Keys(s.properties)) }

// At returns the schema of what lies at a path, or nil.
func (s *Schema) At(path ...string) *Schema {
	for _, step := range path {
		switch {
		case s == nil:
		case s.properties[step] != nil:
			s = s.properties[step]
		case s.items != nil:
			s = s.items
		default:
			s = s.additional
		}
	}
	return s
}

// Default returns the default, if there is one.
func (s *Schema) Default() (any, bool) { return s.fallback, s.hasDefault }

// Type returns the one type that a value has if it is not null, or "".
func (s *Schema) Type() string {
	if s == nil {
		return ""
	}
	types := slices.DeleteFunc(slices.Clone(s.types), func(name string) bool { return name == "null" })
	isOther := func(v any) bool { return expr.TypeOf(v) != "string" }
	switch {
	case len(types) == 1:
		return types[0]
	case len(types) == 0 && len(s.enum) > 0 && !slices.ContainsFunc(s.enum, isOther):
		return "string"
	}
	return ""
}

// Types returns the Type of each property.
func (s *Schema) Types() map[string]string { return lists.MapValues(s.properties, (*Schema).Type) }

// JSONSchema returns a standard schema of the inputs together, for an editor to check a values file by.
func JSONSchema(m *api.Module) api.Object {
	properties, required := map[string]any{}, []any{}
	for _, name := range slices.Sorted(maps.Keys(m.Parameters)) {
		properties[name] = standard(m.Parameters[name])
		if _, ok := m.Parameters[name]["default"]; !ok {
			required = append(required, name)
		}
	}
	return api.Object{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": m.Name, "description": m.Description,
		"type": "object", "additionalProperties": false, "properties": properties, "required": required,
	}
}

// standard says "sensitive" in JSON Schema's word for it.
func standard(written api.Object) map[string]any {
	return rewrite(written, false, func(schema map[string]any, secret bool) {
		delete(schema, "sensitive")
		if secret {
			delete(schema, "default")
			schema["writeOnly"] = true
		}
	})
}

// HideDefaults returns parameters without the defaults that are secrets.
func HideDefaults(parameters map[string]api.Object) map[string]api.Object {
	hidden := maps.Clone(parameters)
	for name, written := range parameters {
		hidden[name] = rewrite(written, false, func(schema map[string]any, secret bool) {
			if secret && len(expr.Scalars(schema["default"])) > 0 {
				schema["default"] = api.Hidden
			}
		})
	}
	return hidden
}

// rewrite returns a copy of a schema with edit applied to it and to each schema inside
// it. It tells edit whether that one's default holds anything sensitive.
func rewrite(written map[string]any, secret bool, edit func(schema map[string]any, secret bool)) map[string]any {
	schema := map[string]any{}
	maps.Copy(schema, written)
	secret = secret || written["sensitive"] == true
	for _, keyword := range []string{"items", "additionalProperties"} {
		if inner, ok := written[keyword].(map[string]any); ok {
			schema[keyword] = rewrite(inner, secret, edit)
		}
	}
	if properties, ok := written["properties"].(map[string]any); ok {
		schema["properties"] = lists.MapValues(properties, func(property any) any {
			inner, _ := property.(map[string]any)
			return rewrite(inner, secret, edit)
		})
	}
	fallback, _ := new(compiler).schema("", written).Bind("", expr.Value{Data: written["default"]})
	edit(schema, secret || len(fallback.SecretPaths) > 0)
	return schema
}
