package kube

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
)

// spec is what an apply request asks for.
type spec struct {
	desire.Want
	// optional makes the absence of a read's object an answer and not a wait.
	optional bool
}

func parse(r driver.Request) (spec, error) {
	parser, naming := parseManifest, []string{"metadata"}
	if r.Type == api.TypeKubernetesRead {
		parser, naming = parseRead, []string{"namespace", "name", "selector"}
	}
	s, err := parser(r.Spec)
	if s.Manifest != nil {
		s.Manifest.Secrets, s.Adopt, s.Policy, s.Round = r.Secrets, r.Adopt, r.DeletionPolicy, r.Round
		s.Report, s.Rollback = r.OnDrift == api.DriftReport, r.Rollback
	}
	if slices.ContainsFunc(naming, func(field string) bool { return slices.Contains(r.SecretFields, field) }) {
		t := &s.Target
		t.Hidden = slices.ContainsFunc(r.Secrets, func(secret string) bool {
			return secret != "" && strings.Contains(t.Namespace+"/"+t.Name+"/"+t.Selector, secret)
		})
	}
	return s, err
}

// fields reads strings out of users' JSON and collects every problem.
type fields struct{ problems []string }

func (f *fields) complain(format string, args ...any) {
	f.problems = append(f.problems, fmt.Sprintf(format, args...))
}

func (f *fields) err() error {
	if f.problems == nil {
		return nil
	}
	return errors.New(strings.Join(f.problems, "; "))
}

func (f *fields) text(v any, path string) string {
	text, ok := v.(string)
	if !ok && v != nil {
		f.complain("%s must be a string", path)
	}
	return text
}

func (f *fields) required(v any, path string) string {
	if v == nil || v == "" {
		f.complain("%s is required", path)
	}
	return f.text(v, path)
}

// segment checks text that goes into the path of a URL.
func (f *fields) segment(text, path string) string {
	if text == "." || text == ".." || strings.ContainsAny(text, "/%\x00") {
		f.complain("%s may not be . or .., or hold / or %%", path)
	}
	return text
}

func (f *fields) kind(o api.Object) desire.Target {
	var t desire.Target
	t.APIVersion, t.Kind = f.required(o["apiVersion"], "apiVersion"), f.required(o["kind"], "kind")
	if t.APIVersion != "" && !apiVersion.MatchString(t.APIVersion) {
		f.complain("apiVersion must be a version or a group and a version, such as v1 or apps/v1")
	}
	return t
}

var apiVersion = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*/)?[a-z0-9][a-z0-9-]*$`)

func parseManifest(o api.Object) (spec, error) {
	var f fields
	t := f.kind(o)
	metadata, _ := o["metadata"].(map[string]any)
	t.Name = f.segment(f.required(metadata["name"], "metadata.name"), "metadata.name")
	t.Namespace = f.segment(f.text(metadata["namespace"], "metadata.namespace"), "metadata.namespace")
	if driver.ClusterScoped(t.Group(), t.Kind) {
		t.Namespace = "" // as kubectl ignores it. Only the applier knows the scope of a custom kind.
	}
	if t.Name == "" && metadata["generateName"] != nil {
		f.complain("metadata.generateName cannot stand in for it, since the object must be found again")
	}
	return spec{Want: desire.Want{Target: t, Manifest: &desire.Manifest{Object: o}}}, f.err()
}

func parseRead(o api.Object) (spec, error) {
	var f fields
	readFields := driver.TraitsOfType(api.TypeKubernetesRead).Shape.Fields
	for _, key := range slices.Sorted(maps.Keys(o)) {
		if !slices.Contains(readFields, key) {
			f.complain("unknown field %.60q: a read has %s", key, strings.Join(readFields, ", "))
		}
	}
	t := f.kind(o)
	t.Name = f.segment(f.text(o["name"], "name"), "name")
	t.Namespace = f.segment(f.text(o["namespace"], "namespace"), "namespace")
	t.Selector = f.selector(o["selector"])
	if (t.Name == "") == (o["selector"] == nil) {
		f.complain("give either name or selector")
	}
	optional, ok := o["optional"].(bool)
	if !ok && o["optional"] != nil {
		f.complain("optional must be true or false")
	}
	return spec{Want: desire.Want{Target: t}, optional: optional}, f.err()
}

// selector returns the text form of a label selector that is given as text, as
// a map of labels, or with matchLabels and matchExpressions.
func (f *fields) selector(v any) string {
	m, isMap := v.(map[string]any)
	if !isMap {
		return f.text(v, "selector")
	}
	labels, hasLabels := m["matchLabels"].(map[string]any)
	expressions, hasExpressions := m["matchExpressions"].([]any)
	if !hasLabels && !hasExpressions {
		labels = m
	} else if (hasLabels != hasExpressions) != (len(m) == 1) || len(m) > 2 {
		f.complain("selector may hold only matchLabels, a map, and matchExpressions, a list")
	}
	terms := lists.Map(slices.Sorted(maps.Keys(labels)), func(key string) string { return f.word(key) + "=" + f.word(labels[key]) })
	return strings.Join(append(terms, lists.Map(expressions, f.requirement)...), ",")
}

func (f *fields) requirement(v any) string {
	m, _ := v.(map[string]any)
	key := f.word(f.required(m["key"], "the key of each of selector.matchExpressions"))
	list, _ := m["values"].([]any)
	values := lists.Map(list, f.word)
	switch operator := m["operator"]; {
	case operator == "In" && len(values) > 0:
		return key + " in (" + strings.Join(values, ",") + ")"
	case operator == "NotIn" && len(values) > 0:
		return key + " notin (" + strings.Join(values, ",") + ")"
	case operator == "Exists" && len(values) == 0:
		return key
	case operator == "DoesNotExist" && len(values) == 0:
		return "!" + key
	}
	f.complain("the operator of each of selector.matchExpressions must be In or NotIn, with values, or Exists or DoesNotExist, without")
	return ""
}

var labelText = regexp.MustCompile(`^[A-Za-z0-9._/-]*$`)

// word checks a label's key or value, so that it cannot add terms to the selector.
func (f *fields) word(v any) string {
	text, ok := v.(string)
	if !ok || !labelText.MatchString(text) {
		f.complain("a label's key and value in selector must be strings of letters, digits, '.', '_', '-' and '/'")
	}
	return text
}

// TargetOf returns the object that a manifest names, or why the driver would refuse the manifest.
func TargetOf(manifest api.Object) (desire.Target, error) {
	s, err := parseManifest(manifest)
	return s.Target, err
}
