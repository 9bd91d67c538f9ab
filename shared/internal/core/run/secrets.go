package run

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/policy"
	"github.com/cairn/cairn/shared/internal/sys/redact"
)

// Hidden is api.Sensitive as it is stored.
type Hidden struct {
	All   bool     `cbor:"1,keyasint,omitempty"`
	Names []string `cbor:"2,keyasint,omitempty"`
}

// Sensitive converts back.
func (h Hidden) Sensitive() api.Sensitive { return api.Sensitive(h) }

// maxHidden bounds the bytes of names in a Hidden, which is kept inside its item
// although a provider chooses them. Past it all outputs are hidden.
const maxHidden = 16 << 10

func (h Hidden) with(more api.Sensitive) Hidden {
	if more.IsZero() {
		return h
	}
	h = Hidden(h.Sensitive().Union(more))
	size := lists.Sum(h.Names, func(name string) int { return len(name) + 1 })
	if size > maxHidden {
		return Hidden{All: true}
	}
	return h
}

// secrets are the sensitive values that went into a spec, and where they went.
// They are kept so that a provider that repeats one, in an output or in a
// message, does not reveal it.
type secrets struct {
	Values []string    `json:"values,omitempty"`
	Paths  []expr.Path `json:"paths,omitempty"`
	// Former are those of earlier specs that the provider may still repeat.
	Former []string `json:"former,omitempty"`
}

func (t *Physical) secrets() secrets { return decode[secrets](t.Secrets) }

func (t *Physical) setSecrets(s secrets) {
	if len(s.Values)+len(s.Paths)+len(s.Former) == 0 {
		t.Secrets = Blob{}
		return
	}
	t.Secrets.set(encode(s))
}

// rotate gives the thing the secrets of a spec that is about to be sent. Those of
// the last spec stay secret, and so do older ones while its outputs or its previous spec hold them,
// unless the new spec has them in the clear.
func (t *Physical) rotate(rendered graph.Rendered) {
	last := t.secrets()
	resent := []any{map[string]any(t.Outputs.Object()), map[string]any(t.Remote.Applied.Object())}
	stale := func(secret string) bool { return !redact.Reveals(resent, []string{secret}) }
	former := slices.DeleteFunc(slices.Concat(last.Values, slices.DeleteFunc(last.Former, stale)), func(secret string) bool {
		inClear := redact.Reveals(map[string]any(rendered.Spec), []string{secret}) && !anyReveals(rendered.Secrets, secret)
		return inClear || slices.Contains(rendered.Secrets, secret)
	})
	t.setSecrets(secrets{Values: rendered.Secrets, Paths: rendered.SecretPaths, Former: former})
}

func anyReveals(texts []string, secret string) bool {
	set := redact.NewSet(secret)
	return slices.ContainsFunc(texts, func(text string) bool { return set.Reveals(text) })
}

// fields returns the top-level fields of the spec that hold a secret.
func (s secrets) fields() api.Sensitive {
	var names []string
	for _, path := range s.Paths {
		if len(path) == 0 {
			return api.Sensitive{All: true}
		}
		names = append(names, path[0])
	}
	return api.Sensitive{}.Union(api.Sensitive{Names: names})
}

// known returns every secret that the thing's provider has been given or has reported.
func (t *Physical) known() []string {
	held := t.secrets()
	values := slices.Concat(held.Values, held.Former)
	if hidden := t.Hidden.Sensitive(); !hidden.IsZero() {
		values = append(values, Concealed(t.Outputs.sharedObject(), hidden)...)
	}
	return values
}

// Concealed returns, as text, the scalars in those of outputs that are hidden.
func Concealed(outputs api.Object, hidden api.Sensitive) []string {
	var values []string
	for name, v := range outputs {
		if hidden.Has(name) {
			values = redact.AppendScalars(values, v)
		}
	}
	return values
}

// hideEchoes hides each output that repeats a secret, and each name of one that does.
func (t *Physical) hideEchoes() {
	t.HiddenKeys = Hidden{}
	known := t.known()
	if len(known) == 0 {
		return
	}
	secrets := redact.NewSet(known...)
	var values, keys api.Sensitive
	for name, v := range t.Outputs.Object() {
		if !t.Hidden.Sensitive().Has(name) && secrets.Reveals(v) {
			values.Names = append(values.Names, name)
		}
		if secrets.InKey(name) {
			keys.Names = append(keys.Names, name)
		}
	}
	t.Hidden, t.HiddenKeys = t.Hidden.with(values), Hidden{}.with(keys)
}

// secretKeys returns the names among outputs that hold a secret, in order.
func (t *Physical) secretKeys(outputs api.Object) []string {
	if t.HiddenKeys.All {
		return slices.Sorted(maps.Keys(outputs))
	}
	return t.HiddenKeys.Names
}

// hideKeys returns shown, which is the outputs, without the names that hold a secret.
func (t *Physical) hideKeys(shown api.Object) api.Object {
	for i, name := range t.secretKeys(shown) {
		if v, ok := shown[name]; ok {
			delete(shown, name)
			shown[api.Hidden+" "+strconv.Itoa(i+1)] = v
		}
	}
	return shown
}

// Redact returns text without any secret that the thing knows. Its blobs must be filled in.
func (t *Physical) Redact(text string) string {
	if text == "" {
		return ""
	}
	return redact.Text(text, t.known())
}

// Sensitive returns every secret that r knows, and its sensitive outputs, with
// those that its provider names today. Its blobs must be filled in.
func (c *Catalog) Sensitive(r Resource) ([]string, api.Sensitive) {
	r.Hidden = Hidden(c.hidden(&r))
	return r.known(), r.Hidden.Sensitive()
}

// namedSensitive returns the outputs that a provider calls sensitive: in its document, or in its reports on r.
func (c *Catalog) namedSensitive(provider string, r *Resource) []string {
	var names []string
	if p := c.Provider(provider); p != nil {
		names = p.Sensitive.Names
	}
	if r.traits().Reports {
		names = slices.Concat(names, r.DriverHidden.Names)
	}
	return names
}

// SensitiveOutputs returns, for a type, the outputs that its providers call sensitive: in their documents, or in reports on resources.
func (c *Catalog) SensitiveOutputs(resources []*Resource) func(resourceType string) []string {
	reported := map[string][]string{}
	for _, r := range resources {
		reported[r.Type] = lists.Union(reported[r.Type], c.namedSensitive(r.Provider, r))
	}
	providers := c.Of(api.KindProvider)
	return func(resourceType string) []string {
		names := reported[resourceType]
		for _, e := range providers {
			if p := e.Document.Provider; policy.Serves(*p, resourceType) {
				names = slices.Concat(names, p.Sensitive.Names)
			}
		}
		return names
	}
}

// Redact returns others' words, fit to store and without any of secrets.
func Redact(text string, secrets []string) string { return clip(redact.Text(text, secrets)) }

// maxMessage bounds a stored message, so that no provider's words can swell an item.
const maxMessage = 2000

func clip(message string) string {
	if len(message) > maxMessage {
		message = message[:maxMessage] + "…"
	}
	return strings.ToValidUTF8(message, "")
}
