package policy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/expr"
)

// place chooses the provider, or says why there is none.
func (e *evaluation) place() *blocker {
	traits := driver.TraitsOfType(e.Type)
	if traits.BuiltIn() {
		return nil
	}
	if e.registers() {
		e.provider = driver.Registrar.Name
		return nil
	}
	// A malformed spec must fail, not wait for a provider that accepts it.
	if traits.CheckSpec != nil && len(e.UnknownPaths) == 0 {
		if err := traits.CheckSpec(e.Spec); err != nil {
			return deny(api.ReasonInvalidSpec, "%v", err)
		}
	}
	e.certain = len(e.outside) == 0
	for _, narrow := range []func() *blocker{e.keepServing, e.keepQualified, e.keepAllowing, e.keepUncordoned} {
		if b := narrow(); b != nil {
			return b
		}
	}
	// Of equally close matches the first by name stays first.
	slices.SortStableFunc(e.candidates, func(a, b api.Provider) int { return cmp.Compare(closeness(b, e.Type), closeness(a, e.Type)) })
	switch tie := len(e.candidates) > 1; {
	case tie && !e.certain:
	case tie && traits.NoTies:
		return deny(api.ReasonAmbiguousProvider,
			"more than one cluster qualifies (%s): set the resource's provider, or add a policy with place", names(e.candidates))
	default:
		e.provider = e.candidates[0].Name
	}
	return nil
}

// registers reports whether Cairn itself serves a resource of the type provider.
func (e *evaluation) registers() bool {
	if e.Type != api.TypeProvider || e.Pinned != "" {
		return false
	}
	serves := func(p api.Provider) bool { return slices.Contains(p.Types, api.TypeProvider) }
	return e.Placed == driver.Registrar.Name || e.Placed == "" && !slices.ContainsFunc(e.providers, serves)
}

// stays reports whether the thing exists and is not pinned to another provider.
func (f Facts) stays() bool { return f.Placed != "" && cmp.Or(f.Pinned, f.Placed) == f.Placed }

// waitForProvider is the wait for a provider that is not there.
func (e *evaluation) waitForProvider(format string, args ...any) *blocker {
	return wait(cmp.Or(driver.TraitsOfType(e.Type).AbsentReason, api.ReasonProviderNotReady), format, args...)
}

// keepServing starts with the providers of the type, or the one that the resource is tied to.
func (e *evaluation) keepServing() *blocker {
	tied := cmp.Or(e.Pinned, e.Placed)
	for _, p := range e.providers {
		switch serves := closeness(p, e.Type) > 0; {
		case serves && cmp.Or(tied, p.Name) == p.Name:
			e.candidates = append(e.candidates, p)
		case tied == p.Name:
			return e.waitForProvider("waiting for the provider %s to serve the type %s: it serves %s", tied, e.Type, strings.Join(p.ServedTypes(), ", "))
		}
	}
	switch {
	case len(e.candidates) > 0:
		return nil
	case tied != "":
		return e.waitForProvider("waiting for the provider %.80s: apply a Provider of that name that serves the type %s", tied, e.Type)
	default:
		return e.waitForProvider("waiting for a provider: apply a Provider that serves the type %s", e.Type)
	}
}

// keepQualified keeps the providers that every policy accepts.
func (e *evaluation) keepQualified() *blocker {
	if e.stays() {
		return nil
	}
	for _, n := range e.chosen {
		chosen := func(p api.Provider) bool { return p.Name == n.provider }
		if b := e.narrowTo(lists.Filter(e.candidates, chosen), n.policy); b != nil {
			return b
		}
	}
	return e.eachMatch(func(p api.Policy) bool { return p.Place != "" }, func(p api.Policy, matched truth) *blocker {
		if matched == maybe {
			e.certain = false
			return nil
		}
		var kept []api.Provider
		for _, candidate := range e.candidates {
			fits, err := test("place", p.Place, e.scopeWith(candidate))
			if err != nil {
				return failClosed(p, err)
			}
			if fits != no {
				kept, e.certain = append(kept, candidate), e.certain && fits == yes
			}
		}
		return e.narrowTo(kept, p.Name)
	})
}

func (e *evaluation) narrowTo(kept []api.Provider, policy string) *blocker {
	switch {
	case len(kept) > 0:
		e.candidates = kept
		return nil
	case e.Pinned != "":
		return deny(api.ReasonPolicyDenied, "denied by policy %s: it does not place this resource with its provider, %s", policy, e.Pinned)
	default:
		return e.waitForProvider("waiting for a provider of the type %s that policy %s accepts: it does not accept %s", e.Type, policy, names(e.candidates))
	}
}

// keepAllowing keeps the providers that accept the run and its spec.
func (e *evaluation) keepAllowing() *blocker {
	list := driver.TraitsOfType(e.Type).Accepts
	checkList := list != nil
	if checkList && slices.ContainsFunc(e.UnknownPaths, expr.Path{list.Field}.Overlaps) {
		checkList, e.certain = false, false
	}
	var refusals []string
	e.candidates = slices.DeleteFunc(e.candidates, func(p api.Provider) bool {
		switch allowed, err := test("allow", p.Allow, e.scope()); {
		case err != nil:
			refusals = append(refusals, fmt.Sprintf("the provider %s could not tell whether it allows the run: %v", p.Name, err))
		case allowed == no:
			refusals = append(refusals, fmt.Sprintf("the provider %s does not allow the run %s (allow: %s)", p.Name, e.Run.Name, p.Allow))
		case checkList && !slices.Contains(list.Of(p), fmt.Sprint(e.Spec[list.Field])):
			refusals = append(refusals, fmt.Sprintf("the provider %s does not list %v in its %s", p.Name, hide(e.Spec, e.SecretPaths)[list.Field], list.List))
		default:
			return false
		}
		return true
	})
	switch {
	case len(e.candidates) > 0:
		return nil
	case list != nil:
		return wait(list.Reason, "%s", joinFirst(refusals, "; "))
	default:
		return deny(api.ReasonNotAllowed, "%s", joinFirst(refusals, "; "))
	}
}

// keepUncordoned keeps a new thing away from cordoned providers. One that has
// just lost the resource's thing may make it again, if no other can.
func (e *evaluation) keepUncordoned() *blocker {
	open := lists.Filter(e.candidates, func(p api.Provider) bool { return !p.Cordoned })
	former := slices.IndexFunc(e.candidates, func(p api.Provider) bool { return p.Name == e.Former })
	switch {
	case e.stays():
	case len(open) > 0:
		e.candidates = open
	case former >= 0:
		e.candidates = e.candidates[former : former+1]
	default:
		return e.waitForProvider("waiting for a provider of the type %s that is not cordoned, as %s is", e.Type, names(e.candidates))
	}
	return nil
}

// Serves reports whether p makes resources of the type.
func Serves(p api.Provider, typ string) bool { return closeness(p, typ) > 0 }

// closeness is zero if p does not serve the type. Otherwise it is greater for an
// exact name than for a pattern, and for a longer pattern than for a shorter.
func closeness(p api.Provider, typ string) int {
	best := 0
	for _, served := range p.ServedTypes() {
		prefix, isPattern := strings.CutSuffix(served, "*")
		if served == typ {
			return math.MaxInt
		}
		if isPattern && strings.HasPrefix(typ, prefix) && !driver.TraitsOfType(typ).Reserved() {
			best = max(best, len(served))
		}
	}
	return best
}

func names(providers []api.Provider) string {
	return joinFirst(lists.Map(providers, func(p api.Provider) string { return p.Name }), ", ")
}

// joinFirst joins a list that may be too long for a status.
func joinFirst(items []string, separator string) string {
	return strings.Join(lists.Abridge(items, 5, "and %d more"), separator)
}
