package graph

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/manifest"
)

// expandManifests makes a group of an entry's Kubernetes objects, one member for each.
func (c *compiler) expandManifests(entry *draft) {
	set := manifest.Read(entry.field("manifests"), c.objectsOf(entry), c.namespaceOf(entry))
	if !c.reported(entry.field("manifests")) {
		c.problems.Add(set.Problems...)
	}
	c.notes.Add(set.Notes...)
	if len(set.Problems) > 0 {
		set.Objects = nil
	}
	members := make([]*draft, len(set.Objects))
	for i, o := range set.Objects {
		r := *entry.Resource
		r.Name, r.Type, r.ReplaceOnChange = o.String(), driver.ManifestTraits().Type, o.Recreate
		r.Spec, _ = asTemplate(map[string]any(o.Data)).(map[string]any)
		r.Manifests, r.Namespace = api.Value{}, ""
		if o.Keep && r.DeletionPolicy == "" {
			r.DeletionPolicy = api.Retain
			c.notes.Addf(o.Field, "%s is retained, as its annotation asks: deleting the run leaves it in place", o.ID)
		}
		members[i] = &draft{Resource: &r, at: entry.at, in: entry.in, objectAt: o.Field, object: r.Name, after: o.After}
		c.checkOneOwner(members[i])
	}
	c.addGroup(entry, members)
}

// objectsOf returns the list in an entry's manifests, as a message would carry it.
func (c *compiler) objectsOf(entry *draft) []any {
	field, written := entry.field("manifests"), entry.Manifests
	if hasOwnTypes(written.Data) {
		data, err := written.MarshalJSON()
		if err := errors.Join(err, written.UnmarshalJSON(data)); err != nil {
			c.report(field, err)
		}
	}
	list, isList := written.Data.([]any)
	isPath := func(v any) bool { _, ok := v.(string); return ok }
	switch {
	case isPath(written.Data) || slices.ContainsFunc(list, isPath):
		c.problems.Addf(field, "a path is read only with the file that names it, by the CLI or client.Read: here, list the objects themselves")
	case !isList:
		c.problems.Addf(field, "want a path or a list of objects, got %s", expr.Describe(written.Data))
	}
	return list
}

// hasOwnTypes reports whether a Go program built a value of its own types, where decoded JSON was expected.
func hasOwnTypes(v any) bool {
	switch v := v.(type) {
	case []any:
		return slices.ContainsFunc(v, hasOwnTypes)
	case map[string]any:
		return lists.AnyValue(v, hasOwnTypes)
	case nil, bool, string, int64, float64:
		return false
	}
	return true
}

var namespaceName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// namespaceOf evaluates an entry's namespace, which is part of its members' names.
func (c *compiler) namespaceOf(entry *draft) string {
	field := entry.field("namespace")
	c.checked(expr.Check(field, entry.Namespace, expr.Names{Vars: []string{varInputs, varRun}}))
	entry.refs = expr.References(variables(false), entry.Namespace)
	name, result, err := expr.RenderText(field, entry.Namespace, c.scope(entry, false, nil))
	switch {
	case c.inputs.Unknown && !expr.IsLiteral(entry.Namespace), c.sketch && len(result.UnknownPaths) > 0:
		return api.Unknown
	case err != nil:
		c.mistake(err)
	case len(result.UnknownPaths) > 0:
		c.report(field, errors.New("a namespace is part of the objects' names, so it cannot rest on a value that is known only after apply"))
	case len(result.SecretPaths) > 0:
		c.report(field, errors.New("a namespace is shown in status, so it cannot come from a sensitive value"))
	case name != "" && !namespaceName.MatchString(name):
		c.problems.Addf(field, "%.80q is not valid: want at most 63 lower-case letters, digits and inner hyphens", name)
	default:
		return name
	}
	return ""
}

// checkOneOwner refuses an object that two entries are sure to give to one cluster.
func (c *compiler) checkOneOwner(member *draft) {
	if member.IncludeWhen != "" {
		return
	}
	key := [2]string{member.Provider, member.object}
	if !expr.IsLiteral(member.Provider) {
		key[0] = c.in.qualify(member.Provider) // it may mean another cluster in each instance of a module
	}
	if first := c.objects[key]; first != nil {
		c.report(member.objectAt, fmt.Errorf("duplicate object: %s has %s too", cmp.Or(first.in.name, first.at), member.object))
	}
	c.objects[key] = member
}

// asTemplate returns the template that renders as v: one in which every ${ is text.
func asTemplate(v any) any {
	escape := func(text string) string { return strings.ReplaceAll(text, "${", "$${") }
	switch v := v.(type) {
	case string:
		return escape(v)
	case float64:
		if v == math.Trunc(v) && math.Abs(v) < math.MaxInt64 {
			return int64(v) // as kubectl sends it, and an integer field requires
		}
	case []any:
		return lists.Map(v, asTemplate)
	case map[string]any:
		fields := make(map[string]any, len(v))
		for key, field := range v {
			fields[escape(key)] = asTemplate(field)
		}
		return fields
	}
	return v
}
