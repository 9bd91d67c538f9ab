package graph

import (
	"encoding/base64"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/expr"
)

// prerequisite is a Namespace, or the definition of a custom kind. Each string
// is a value if the inputs decide it, and otherwise the text of its template.
type prerequisite struct{ namespace, group, kind string }

// need is a resource that lives in, or is an instance of, a prerequisite.
type need struct {
	draft    *draft
	provider string
}

// implyKubernetesEdges makes each manifest depend on the resources that declare
// its Namespace and its CustomResourceDefinition, unless that would close a cycle.
func (c *compiler) implyKubernetesEdges() {
	type offer struct {
		need
		prerequisite
	}
	var offers []offer
	needs := map[prerequisite][]need{}
	c.spent = 0
	for _, d := range c.drafts {
		for _, m := range c.objectsMadeBy(d) {
			who := need{d, m.resolve("provider", d.Provider)}
			if p, ok := m.declares(); ok {
				offers = append(offers, offer{who, p})
			}
			for _, p := range m.requires() {
				needs[p] = append(needs[p], who)
			}
		}
	}
	type edge struct{ parent, child int }
	added := map[edge]bool{}
	for _, o := range offers {
		above := sync.OnceValue(func() map[int]bool { return ancestors(c.drafts, o.draft) })
		for _, n := range needs[o.prerequisite] {
			e := edge{o.draft.index, n.draft.index}
			// A resource that pins no cluster may be placed on any.
			otherCluster := o.provider != n.provider && o.provider != "" && n.provider != ""
			if !added[e] && !otherCluster && !above()[e.child] {
				added[e] = true
				n.draft.after = append(n.draft.after, e.parent)
			}
		}
	}
}

// object is one instance of a resource, as far as the inputs decide it.
type object struct {
	compiler *compiler
	in       *instance
	spec     api.Object
	scope    expr.Scope
}

// objectsMadeBy leaves out what is known to be skipped: a Namespace that this run
// does not make must not take its contents with it.
func (c *compiler) objectsMadeBy(d *draft) []object {
	if d.Type != api.TypeKubernetes || d.presence == skipped {
		return nil
	}
	return c.instancesOf(d)
}

func (c *compiler) instancesOf(d *draft) []object {
	if !d.itemsKnown {
		return []object{{c, d.in, d.Spec, c.scope(d, !d.ForEach.IsZero(), nil)}}
	}
	var all []object
	for i := range d.items {
		if !d.perItem || c.presenceOf(d, &d.items[i]) != skipped {
			all = append(all, object{c, d.in, d.Spec, c.scope(d, true, &d.items[i])})
		}
	}
	return all
}

func (m object) resolve(field, template string) string {
	switch {
	case expr.IsLiteral(template):
		return template
	case m.compiler.exhausted():
		return m.in.qualify(template)
	}
	text, result, err := expr.RenderText(field, template, m.scope)
	if err != nil || len(result.UnknownPaths) > 0 {
		return m.in.qualify(template)
	}
	return text
}

// text returns the string at a path, which may lead through an expression.
func (m object) text(path ...string) string {
	for n := 1; n <= len(path); n++ {
		v, _ := expr.Path(path[:n]).Lookup(m.spec)
		template, ok := v.(string)
		if ok && n == len(path) {
			return m.resolve("spec", template)
		}
		if ok && !m.compiler.exhausted() {
			// An error leaves no data, and so no edge; Render reports it.
			result, _ := expr.Render("spec", template, m.scope)
			v, _ = expr.Path(path[n:]).Lookup(result.Data)
			text, _ := v.(string)
			return text
		}
	}
	return ""
}

func (m object) group() string {
	version := m.text("apiVersion")
	return version[:max(0, strings.LastIndexByte(version, '/'))]
}

func (m object) declares() (prerequisite, bool) {
	switch group, kind := m.group(), m.text("kind"); {
	case group == "" && kind == "Namespace":
		return prerequisite{namespace: m.text("metadata", "name")}, true
	case group == "apiextensions.k8s.io" && kind == "CustomResourceDefinition":
		return prerequisite{group: m.text("spec", "group"), kind: m.text("spec", "names", "kind")}, true
	}
	return prerequisite{}, false
}

func (m object) requires() []prerequisite {
	var all []prerequisite
	if namespace := m.text("metadata", "namespace"); namespace != "" {
		all = append(all, prerequisite{namespace: namespace})
	}
	if group := m.group(); group != "" {
		all = append(all, prerequisite{group: group, kind: m.text("kind")})
	}
	return all
}

// hideFields marks a Secret's contents as sensitive even when they are
// literal, in both the encodings in which an API server may quote them.
func (r *Rendered) hideFields(fields []string) {
	if fields == nil {
		return
	}
	for _, field := range fields {
		contents, ok := r.Spec[field]
		if !ok {
			continue
		}
		r.SecretPaths = slices.DeleteFunc(r.SecretPaths, func(p expr.Path) bool { return p[0] == field })
		r.SecretPaths = append(r.SecretPaths, expr.Path{field})
		for _, text := range expr.Scalars(contents) {
			if text == api.Unknown && len(r.UnknownPaths) > 0 {
				continue
			}
			r.Secrets = append(r.Secrets, text)
			if field == "stringData" {
				r.Secrets = append(r.Secrets, base64.StdEncoding.EncodeToString([]byte(text)))
			} else if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && len(decoded) > 0 && utf8.Valid(decoded) {
				r.Secrets = append(r.Secrets, string(decoded))
			}
		}
	}
	r.Secrets = lists.Union(r.Secrets)
}
