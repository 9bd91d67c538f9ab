package run

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/sys/redact"
)

// side is a spec before or after a change, with its secrets.
type side struct {
	spec    api.Object
	secrets secrets
}

// diff lists the fields that differ. What either side holds secret is hidden on both.
func diff(before, after side, unknown []expr.Path, resourceType string, outputs api.Sensitive) []api.FieldDiff {
	d := differ{
		unknown: unknown,
		hidden:  slices.Concat(before.secrets.Paths, after.secrets.Paths),
		values:  slices.Concat(before.secrets.Values, after.secrets.Values),
	}
	// A field named like a sensitive output is that output, or what it is made from.
	for _, name := range lists.KeysOfEither(before.spec, after.spec) {
		if slices.Contains(outputs.Names, name) || outputs.All && resourceType == api.TypeValue {
			d.hidden = append(d.hidden, expr.Path{name})
		}
	}
	d.objects(nil, before.spec, after.spec)
	return d.fields
}

type differ struct {
	// unknown says where the spec after is not known. The text api.Unknown proves nothing: anyone can write it.
	unknown []expr.Path
	hidden  []expr.Path
	values  []string
	fields  []api.FieldDiff
}

func (d *differ) objects(path expr.Path, before, after map[string]any) {
	for _, key := range lists.KeysOfEither(before, after) {
		d.compare(append(slices.Clip(path), key), member(before, key), member(after, key))
	}
}

func member(object map[string]any, key string) *api.Value {
	if v, ok := object[key]; ok {
		return &api.Value{Data: v}
	}
	return nil
}

func element(list []any, i int) *api.Value {
	if i < len(list) {
		return &api.Value{Data: list[i]}
	}
	return nil
}

// as returns v as a T. An absent v is an empty one.
func as[T any](v *api.Value) (t T, ok bool) {
	if v == nil {
		return t, true
	}
	t, ok = v.Data.(T)
	return t, ok
}

func (d *differ) compare(path expr.Path, before, after *api.Value) {
	if reflect.DeepEqual(before, after) && !slices.ContainsFunc(d.unknown, path.Overlaps) {
		return
	}
	if !slices.ContainsFunc(d.hidden, path.Within) {
		oldObject, wasObject := as[map[string]any](before)
		newObject, isObject := as[map[string]any](after)
		if wasObject && isObject && len(oldObject)+len(newObject) > 0 {
			d.objects(path, oldObject, newObject)
			return
		}
		oldList, wasList := as[[]any](before)
		newList, isList := as[[]any](after)
		if n := max(len(oldList), len(newList)); wasList && isList && n > 0 {
			for i := range n {
				d.compare(append(slices.Clip(path), strconv.Itoa(i)), element(oldList, i), element(newList, i))
			}
			return
		}
	}
	field := api.FieldDiff{Path: path.String(), After: after}
	field.Before, field.BeforeLiteral = d.show(path, before)
	if !slices.ContainsFunc(d.unknown, path.Within) {
		field.After, field.AfterLiteral = d.show(path, after)
	}
	d.fields = append(d.fields, field)
}

// show returns v or its mask, and whether it is a user's text that reads like a placeholder.
func (d *differ) show(path expr.Path, v *api.Value) (shown *api.Value, literal bool) {
	if v == nil {
		return v, false
	}
	if slices.ContainsFunc(d.hidden, path.Overlaps) || redact.Reveals(v.Data, d.values) {
		return &api.Value{Data: api.Hidden}, false
	}
	return v, v.Data == api.Hidden || v.Data == api.Unknown
}
