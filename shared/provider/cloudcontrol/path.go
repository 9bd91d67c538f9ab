package cloudcontrol

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
)

// path leads from a thing's properties to a value. The key "*" is every element of a list.
type path []string

const everyElement = "*"

// parsePath reads a schema's pointer, such as /properties/Tags/*/Key.
func parsePath(pointer string) path {
	return strings.Split(strings.TrimPrefix(strings.TrimPrefix(pointer, "/"), "properties/"), "/")
}

func (p *path) UnmarshalJSON(data []byte) error {
	var pointer string
	err := json.Unmarshal(data, &pointer)
	*p = parsePath(pointer)
	return err
}

func (p path) String() string { return strings.Join(p, ".") }

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// pointer returns the path as a JSON patch writes it.
func (p path) pointer() string {
	return "/" + strings.Join(lists.Map(p, pointerEscapes.Replace), "/")
}

func (p path) child(key string) path { return append(slices.Clip(p), key) }

// within reports whether p is outer or leads on from it.
func (p path) within(outer path) bool {
	return len(p) >= len(outer) && slices.Equal(p[:len(outer)], outer)
}

// values returns what there is at the path in v.
func (p path) values(v any) []any {
	if v == nil {
		return nil
	}
	if len(p) == 0 {
		return []any{v}
	}
	var found []any
	switch v := v.(type) {
	case map[string]any:
		found = p[1:].values(v[p[0]])
	case []any:
		rest := p // some schemas leave the * out
		if p[0] == everyElement {
			rest = p[1:]
		}
		for _, element := range v {
			found = append(found, rest.values(element)...)
		}
	}
	return found
}

type paths []path

// cover reports whether p is within any of the paths.
func (ps paths) cover(p path) bool { return slices.ContainsFunc(ps, p.within) }

// inside reports whether any of the paths is within p.
func (ps paths) inside(p path) bool {
	return slices.ContainsFunc(ps, func(inner path) bool { return inner.within(p) })
}

func (ps paths) overlap(p path) bool { return ps.cover(p) || ps.inside(p) }

func (ps paths) String() string {
	return strings.Join(lists.Map(ps, path.String), ", ")
}

// omit returns v, which is at p, without what the paths cover.
func (ps paths) omit(p path, v any) any {
	if !ps.inside(p) {
		return v
	}
	switch v := v.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, value := range v {
			if !ps.cover(p.child(key)) {
				kept[key] = ps.omit(p.child(key), value)
			}
		}
		return kept
	case []any:
		return lists.Map(v, func(element any) any { return ps.omit(p.child(everyElement), element) })
	}
	return v
}
