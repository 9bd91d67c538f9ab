package policy

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/expr"
)

// truth is the value of a condition that may rest on something unknown.
type truth uint8

const (
	no truth = iota
	maybe
	yes
)

// evaluation is one verdict in the making. Its Facts follow the patches.
type evaluation struct {
	*Set
	Facts
	rendered api.Object
	// matched names the policies whose match held.
	matched []string
	outside []api.Policy
	// chosen holds the providers that outside services asked for.
	chosen []choice
	// candidates are the providers still in question, and certain says that no
	// unknown value could narrow them further.
	candidates []api.Provider
	certain    bool
	provider   string
}

type choice struct{ policy, provider string }

func (e *evaluation) modified() bool {
	return len(e.matched) > 0 && len(e.Spec)+len(e.rendered) > 0 && !reflect.DeepEqual(e.Spec, e.rendered)
}

func (e *evaluation) verdict(b *blocker) Verdict {
	slices.Sort(e.matched)
	v := Verdict{Spec: e.Spec, Decision: api.Decision{Policies: e.matched}}
	if b != nil {
		v.Outcome, v.Reason, v.Message = b.outcome, b.reason, b.message
		return v
	}
	v.Outcome, v.Outside = Approve, e.outside
	v.Decision.Result, v.Decision.Provider = api.Approved, e.provider
	if e.modified() {
		v.Decision.Result = api.Modified
	}
	return v
}

// test evaluates a condition. One that is left out holds.
func test(field string, c api.Condition, scope expr.Scope) (truth, error) {
	if c == "" {
		return yes, nil
	}
	switch holds, err := expr.Holds(field, c, scope); {
	case errors.Is(err, expr.ErrUnknown):
		return maybe, nil
	case holds:
		return yes, nil
	default:
		return no, err
	}
}

// MayMatch reports whether p matches a resource before any patch, or may turn out to.
// One whose match cannot be evaluated denies the resource, and so counts.
func MayMatch(p api.Policy, f Facts) bool {
	matched, err := test("match", p.Match, f.scope())
	return err != nil || matched != no
}

// eachMatch visits the wanted policies that match the spec as it then is. A
// policy that has matched stays matched, so its own patch cannot excuse a spec
// from its own deny.
func (e *evaluation) eachMatch(wanted func(api.Policy) bool, visit func(api.Policy, truth) *blocker) *blocker {
	for _, p := range e.policies {
		if !wanted(p) {
			continue
		}
		matched, err := yes, error(nil)
		if !slices.Contains(e.matched, p.Name) {
			matched, err = test("match", p.Match, e.scope())
		}
		switch {
		case err != nil:
			return failClosed(p, err)
		case matched == no:
			continue
		case matched == yes && !slices.Contains(e.matched, p.Name):
			e.matched = append(e.matched, p.Name)
		}
		if b := visit(p, matched); b != nil {
			return b
		}
	}
	return nil
}

// prepare patches the spec and finds the outside services that must see it.
func (e *evaluation) prepare() *blocker {
	if b := e.eachMatch(func(p api.Policy) bool { return len(p.Patch) > 0 }, e.patch); b != nil {
		return b
	}
	return e.eachMatch(func(p api.Policy) bool { return p.Endpoint != "" }, func(p api.Policy, _ truth) *blocker {
		e.outside = append(e.outside, p)
		return nil
	})
}

func (e *evaluation) patch(p api.Policy, matched truth) *blocker {
	result, err := expr.Render("patch", p.Patch, e.scope())
	if err != nil {
		return failClosed(p, err)
	}
	if len(result.SecretPaths) > 0 {
		return failClosed(p, errors.New("a patch may not read a sensitive value"))
	}
	patch, _ := result.Data.(map[string]any)
	set := leaves(nil, patch)
	unknown := slices.Concat(e.UnknownPaths, set)
	if matched == yes {
		overwritten := func(path expr.Path) bool { return slices.ContainsFunc(set, path.Within) }
		unknown = slices.Concat(result.UnknownPaths, slices.DeleteFunc(slices.Clone(e.UnknownPaths), overwritten))
	}
	e.Spec, e.UnknownPaths = e.Spec.Merge(patch), unknown
	for _, path := range unknown {
		e.Spec = put(e.Spec, path, api.Unknown)
	}
	return nil
}

// applyOpinions folds in the outside services' opinions.
func (e *evaluation) applyOpinions(opinions []Opinion) *blocker {
	asked, before := e.outside, e.Spec
	e.outside = nil
	if len(opinions) != len(asked) {
		return wait(api.ReasonPolicyUnavailable, "%d outside policies match, and %d have answered", len(asked), len(opinions))
	}
	for i, o := range opinions {
		if o.Denied {
			return denial(asked[i], cmp.Or(o.Message, e.message(asked[i])))
		}
		if o.Spec != nil {
			e.Spec = o.Spec
		}
		if len(o.Patch) > 0 {
			e.Spec = e.Spec.Merge(o.Patch)
		}
		if o.Provider != "" {
			e.chosen = append(e.chosen, choice{policy: asked[i].Name, provider: o.Provider})
		}
	}
	// A service that hands back what it was shown does not mean to replace a secret with its mask.
	for _, path := range e.SecretPaths {
		if now, _ := path.Lookup(e.Spec); now == api.Hidden {
			secret, _ := path.Lookup(before)
			e.Spec = put(e.Spec, path, secret)
		}
	}
	if len(e.SecretPaths) > 0 && masks(e.Spec) > masks(before) {
		return deny(api.ReasonPolicyDenied, "a policy service moved or copied a sensitive value, of which it sees only %s", api.Hidden)
	}
	return nil
}

// masks counts how often a spec holds the text that stands in for a secret.
func masks(spec api.Object) int {
	return lists.Sum(expr.Scalars(spec), func(text string) int { return strings.Count(text, api.Hidden) })
}

// decide judges the spec as it would be sent, and places it.
func (e *evaluation) decide() *blocker {
	b := e.eachMatch(func(p api.Policy) bool { return p.Deny != "" }, func(p api.Policy, matched truth) *blocker {
		if matched == maybe {
			return nil
		}
		switch denied, err := test("deny", p.Deny, e.scope()); {
		case err != nil:
			return failClosed(p, err)
		case denied == yes:
			return denial(p, e.message(p))
		}
		return nil
	})
	if b != nil {
		return b
	}
	if e.modified() {
		if data, err := api.Marshal(e.Spec); err != nil || len(data) > api.MaxSpecBytes {
			return deny(api.ReasonLimitExceeded, "after policies patched the spec, %v", cmp.Or(err, expr.SizeError(api.MaxSpecBytes)))
		}
	}
	return e.place()
}

func denial(p api.Policy, message string) *blocker {
	if message == "" {
		return deny(api.ReasonPolicyDenied, "denied by policy %s", p.Name)
	}
	return deny(api.ReasonPolicyDenied, "denied by policy %s: %s", p.Name, message)
}

func (e *evaluation) message(p api.Policy) string { return renderMessage(p, e.scope()) }

// renderMessage renders a policy's message. It is left as written where that fails
// or would show a secret.
func renderMessage(p api.Policy, scope expr.Scope) string {
	text, result, err := expr.RenderText("message", p.Message, scope)
	if err != nil || len(result.SecretPaths)+len(result.UnknownPaths) > 0 {
		text = p.Message
	}
	return text
}
