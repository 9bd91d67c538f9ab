package run

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/expr"
)

// Hidden is api.Sensitive as it is stored.
type Hidden struct {
	All   bool     `cbor:"1,keyasint,omitempty"`
	Names []string `cbor:"2,keyasint,omitempty"`
}

// Sensitive converts back.
func (h Hidden) Sensitive() api.Sensitive { return api.Sensitive(h) }

func (h Hidden) with(more api.Sensitive) Hidden {
	if more.IsZero() {
		return h
	}
	return Hidden(h.Sensitive().Union(more))
}

// secrets are the sensitive values that went into a spec, and where they went.
// They are kept so that a provider that repeats one, in an output or in a
// message, does not reveal it.
type secrets struct {
	Values []string    `json:"values,omitempty"`
	Paths  []expr.Path `json:"paths,omitempty"`
}

func (t *Thing) secrets() secrets { return decode[secrets](t.Secrets) }

func (t *Thing) setSecrets(s secrets) {
	if len(s.Values)+len(s.Paths) == 0 {
		t.Secrets = Blob{}
		return
	}
	t.Secrets.set(encode(s))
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
func (t *Thing) known() []string {
	values := t.secrets().Values
	if hidden := t.Hidden.Sensitive(); !hidden.IsZero() {
		for name, v := range t.Outputs.Object() {
			if hidden.Has(name) {
				values = appendScalars(values, v)
			}
		}
	}
	return values
}

// hideEchoes hides each output that repeats a secret.
func (t *Thing) hideEchoes() {
	known := t.known()
	if len(known) == 0 {
		return
	}
	outputs := t.Outputs.Object()
	var echoes []string
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		if slices.ContainsFunc(appendScalars(nil, outputs[name]), func(text string) bool { return reveals(text, known) }) {
			echoes = append(echoes, name)
		}
	}
	t.Hidden = t.Hidden.with(api.Sensitive{Names: echoes})
}

// shortSecret is the length below which a secret would be found by chance
// inside other text, so that it counts only where it stands alone.
const shortSecret = 4

func reveals(text string, known []string) bool {
	return slices.ContainsFunc(known, func(secret string) bool {
		return secret != "" && (text == secret || len(secret) >= shortSecret && strings.Contains(text, secret))
	})
}

// Redact returns text without any secret that the thing knows. Its blobs must be filled in.
func (t *Thing) Redact(text string) string {
	if text == "" {
		return ""
	}
	return redact(text, t.known())
}

func redact(text string, known []string) string {
	// The longest go first, since one may hold another.
	known = slices.SortedFunc(slices.Values(known), func(a, b string) int {
		return cmp.Or(len(b)-len(a), strings.Compare(a, b))
	})
	var pairs []string
	for _, secret := range known {
		if secret != "" && secret == text {
			return api.Hidden
		}
		if len(secret) >= shortSecret {
			quoted := strconv.Quote(secret)
			pairs = append(pairs, secret, api.Hidden, quoted[1:len(quoted)-1], api.Hidden)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func appendScalars(texts []string, v any) []string {
	switch v := v.(type) {
	case string:
		return append(texts, v)
	case int64:
		return append(texts, strconv.FormatInt(v, 10))
	case float64:
		return append(texts, strconv.FormatFloat(v, 'f', -1, 64))
	case []any:
		for _, e := range v {
			texts = appendScalars(texts, e)
		}
	case map[string]any:
		for _, e := range v {
			texts = appendScalars(texts, e)
		}
	}
	return texts
}

// maxMessage bounds a stored message, so that no provider's words can swell an item.
const maxMessage = 2000

func clip(message string) string {
	if len(message) > maxMessage {
		message = message[:maxMessage] + "…"
	}
	return strings.ToValidUTF8(message, "")
}
