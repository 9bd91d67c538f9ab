package document

import (
	"encoding/base64"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cairn/cairn/shared/internal/lang/expr"
)

const apiVersion = "apiVersion"

// IsObject reports whether the document is a Kubernetes object, and none of Cairn's.
func (r *Raw) IsObject() bool {
	fields, _ := r.data.(map[string]any)
	_, ok := fields[apiVersion]
	return ok
}

// Data returns the document as JSON data, with the problems of reading it.
func (r *Raw) Data() (any, Problems) { return r.data, slices.Clone(r.problems) }

// holdsObjects reports whether n, at path, is a Kubernetes object or a resource's manifests.
func holdsObjects(path expr.Path, n *yaml.Node) bool {
	if len(path) == 0 && n.Kind == yaml.MappingNode {
		for entry := range slices.Chunk(n.Content, 2) {
			if entry[0].Value == apiVersion {
				return true
			}
		}
	}
	if path.Within(expr.Path{"action", "apply"}) {
		path = path[2:]
	}
	return len(path) == 3 && path[0] == "resources" && path[2] == "manifests"
}

// kubectlReader reads YAML as kubectl does, since that is what other people's
// manifests were tried with: by YAML 1.1, and refusing next to nothing.
type kubectlReader struct{ *walk }

func (r kubectlReader) value(n *yaml.Node) any {
	r.here(nodePosition(n))
	n = target(n)
	switch n.Kind {
	case yaml.MappingNode:
		fields := make(map[string]any, len(n.Content)/2)
		r.fill(fields, n)
		return fields
	case yaml.SequenceNode:
		return r.sequence(n, r.value)
	default:
		return r.scalar(n)
	}
}

// fill sets the entries in the order written, so the last of a key prevails, merged or not.
func (r kubectlReader) fill(fields map[string]any, mapping *yaml.Node) {
	for entry := range slices.Chunk(mapping.Content, 2) {
		key, value := target(entry[0]), entry[1]
		if key.Value == "<<" && (unquoted(key) || key.Tag == "!!merge" && key.Style == yaml.TaggedStyle) {
			r.merge(value, slices.Backward, func(merged *yaml.Node) { r.fill(fields, merged) })
			continue
		}
		name, isText := expr.Text(r.scalar(key))
		if key.Kind != yaml.ScalarNode || !isText {
			r.refuse(nodePosition(key), errors.New("a key must be text: if this is a template such as {{ .Values.x }}, render it first"))
			continue
		}
		r.enter(name)
		r.here(nodePosition(entry[0]))
		fields[name] = r.value(value)
		r.leave()
	}
}

func (r kubectlReader) scalar(n *yaml.Node) any {
	tag := ""
	if n.Style&yaml.TaggedStyle != 0 {
		tag = n.Tag
	}
	switch {
	case tag == "!!binary":
		decoded, err := base64.StdEncoding.DecodeString(n.Value)
		if err != nil {
			r.refuse(nodePosition(n), errors.New("the value does not fit its tag !!binary"))
		}
		return strings.ToValidUTF8(string(decoded), "\uFFFD")
	case !unquoted(n) && !slices.Contains([]string{"!!null", "!!bool", "!!int", "!!float"}, tag):
		return n.Value
	case notFinite.MatchString(n.Value):
		r.refuse(nodePosition(n), errNotFinite)
	}
	return resolveYAML11(n.Value)
}

// resolveYAML11 reads an unquoted scalar: yes and off are booleans, and 0644 is octal.
func resolveYAML11(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE":
		return true
	case "n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE":
		return false
	}
	if strings.IndexByte("0123456789+-.", text[0]) < 0 {
		return text
	}
	digits := strings.ReplaceAll(text, "_", "")
	if n, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return n
	}
	f, err := strconv.ParseFloat(digits, 64)
	switch {
	case err != nil || !decimal.MatchString(digits):
		return text
	case f == math.Trunc(f) && math.Abs(f) < math.MaxInt64:
		return int64(f) // kubectl goes through JSON, which writes 1.0 as 1
	}
	return f
}
