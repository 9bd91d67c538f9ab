package graph

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/expr"
)

// Scope is what a node's expressions read beyond the document itself.
type Scope struct {
	// Generation counts from 1. With 0, run.generation is unknown.
	Generation int64
	// Outputs is by resource name.
	Outputs map[string]expr.Value
	// Item is set for an instance of a forEach. Without it item and key are unknown.
	Item *Item
	// KeysInUse, for Expand, are the keys that it last derived from the elements.
	KeysInUse []string
	// Spent, if set, counts the work that is done. Once it is past Limit, nothing more is begun.
	Spent *uint64
	Limit uint64
}

// ErrTooCostly says that a Scope's Limit was reached before this. It is no mistake in the document.
var ErrTooCostly = errors.New("the document takes too much work to be evaluated in full beforehand")

func (s Scope) exhausted() bool { return s.Spent != nil && *s.Spent > s.Limit }

// Rendered is a spec, or a run's outputs, with its expressions evaluated.
type Rendered struct {
	Spec api.Object
	// Provider is "" if none is pinned, or if ProviderUnknown.
	Provider        string
	ProviderUnknown bool
	// Import is the id to take over, or "" if there is none or it is not known yet.
	Import string
	// Secrets are the sensitive scalars that were read and the strings derived
	// from them, as text. SecretPaths says where in Spec they went.
	Secrets     []string
	SecretPaths []expr.Path
	// UnknownPaths says where Spec holds api.Unknown.
	UnknownPaths []expr.Path
	// Consumed lists the output fields that were read, sorted: db.host.
	Consumed []string
}

// ErrUnknown is wrapped by the error of Included, Expand and Ready when the
// answer rests on a value that is Unknown.
var ErrUnknown = expr.ErrUnknown

func (g *Graph) scope(each bool, s Scope) expr.Scope {
	vars := runVars(&g.Run, g.inputs, s.Generation)
	if each {
		addItem(vars, s.Item)
	}
	return expr.Scope{Vars: vars, Resources: lists.OrEmpty(s.Outputs), Spent: s.Spent}
}

// Render evaluates a node's spec and provider. An error that wraps an
// *expr.MissingError is a wait. Any other is terminal, and wraps expr.ErrLimit
// if a limit was passed.
func (g *Graph) Render(n *Node, s Scope) (Rendered, error) {
	if s.exhausted() {
		return Rendered{}, ErrTooCostly
	}
	var template api.Object
	if n.spec != nil {
		if err := template.UnmarshalJSON(n.spec); err != nil {
			return Rendered{}, fmt.Errorf("read the stored spec of %s: %w", n.Name, err)
		}
	}
	scope, err := g.evaluation(n.in, n.Each, s, template, n.Provider, n.Import)
	if err != nil {
		return Rendered{}, err
	}
	scope.Spend(len(n.spec) / 10)
	out, err := renderObject("spec", template, scope.Scope, api.MaxSpecBytes)
	if err != nil {
		return Rendered{}, err
	}
	if err := out.renderNames(func(field string) string { return field }, &n.Resource, scope.Scope); err != nil {
		return Rendered{}, err
	}
	scope.trace(&out)
	if secretFields := driver.TraitsOfType(n.Type).SecretFields; secretFields != nil {
		out.hideFields(secretFields(out.Spec))
	}
	return out, nil
}

// renderNames renders the name of the provider and the id to import. at gives a field's path.
func (r *Rendered) renderNames(at func(field string) string, resource *api.Resource, s expr.Scope) (err error) {
	r.Provider, r.ProviderUnknown, err = r.renderName(at("provider"), "a provider's name", resource.Provider, s)
	if err != nil || resource.Import == "" {
		return err
	}
	r.Import, _, err = r.renderName(at("import"), "an id to import", resource.Import, s)
	if len(r.Import) > api.MaxExternalIDBytes {
		return &expr.Error{Field: at("import"), Err: fmt.Errorf("the id is over the limit of %d bytes", api.MaxExternalIDBytes)}
	}
	return err
}

func (r *Rendered) renderName(field, what, template string, s expr.Scope) (name string, unknown bool, err error) {
	name, result, err := expr.RenderText(field, template, s)
	if err != nil {
		return "", false, err
	}
	if len(result.SecretPaths) > 0 {
		return "", false, &expr.Error{Field: field, Err: errors.New(what + " is shown in status, so it cannot come from a sensitive value")}
	}
	if len(result.Consumed) > 0 {
		r.Consumed = lists.Union(append(r.Consumed, result.Consumed...))
	}
	if len(result.UnknownPaths) > 0 {
		return "", true, nil
	}
	return name, false, nil
}

func renderObject(field string, template api.Object, s expr.Scope, limit int) (Rendered, error) {
	s.MaxBytes = limit
	result, err := expr.Render(field, template, s)
	if err != nil {
		return Rendered{}, err
	}
	object, _ := result.Data.(map[string]any)
	data, err := api.Marshal(object)
	s.Spend(len(data) / 10)
	// A stand-in may be longer than the value that it stands for.
	if err == nil && len(data)-len(result.UnknownPaths)*len(api.Unknown) > limit {
		err = expr.SizeError(limit)
	}
	if err != nil {
		return Rendered{}, &expr.Error{Field: field, Err: err}
	}
	return Rendered{
		Spec: object, Secrets: result.Secrets, SecretPaths: result.SecretPaths,
		UnknownPaths: result.UnknownPaths, Consumed: result.Consumed,
	}, nil
}

// Included evaluates a node's includeWhen. Without one it is true.
func (g *Graph) Included(n *Node, s Scope) (bool, error) {
	if n.IncludeWhen == "" {
		return true, nil
	}
	if s.exhausted() {
		return false, ErrTooCostly
	}
	scope, err := g.evaluation(n.in, n.Each, s, string(n.IncludeWhen))
	if err != nil {
		return false, err
	}
	return expr.Test("includeWhen", n.IncludeWhen, scope.Scope)
}

// Expand evaluates a node's forEach. A list keeps its order, and a map is in
// the order of its keys.
func (g *Graph) Expand(n *Node, s Scope) (items []Item, isMap bool, err error) {
	if s.exhausted() {
		return nil, false, ErrTooCostly
	}
	var template api.Value
	if err := template.UnmarshalJSON(n.forEach); err != nil {
		return nil, false, fmt.Errorf("read the stored forEach of %s: %w", n.Name, err)
	}
	scope, err := g.evaluation(n.in, false, s, template.Data, n.ForEachKey)
	if err != nil {
		return nil, false, err
	}
	return collection{template: template.Data, key: n.ForEachKey, inUse: s.KeysInUse}.expand(scope.Scope)
}

// Ready evaluates a node's readyWhen on its own outputs. Without one it is true,
// and while a field that it needs is missing it is false.
func (g *Graph) Ready(n *Node, s Scope, self expr.Value) (bool, error) {
	if n.ReadyWhen == "" {
		return true, nil
	}
	ready := false
	scope, err := g.evaluation(n.in, n.Each, s, string(n.ReadyWhen))
	if err == nil {
		scope.Vars[expr.Self] = self
		ready, err = expr.Test("readyWhen", n.ReadyWhen, scope.Scope)
	}
	if missing := (*expr.MissingError)(nil); errors.As(err, &missing) {
		return false, nil
	}
	return ready, err
}

// RenderOutputs evaluates the run's outputs into Spec. It leaves out any that
// reads a resource absent from s.Outputs, as a skipped one is.
func (g *Graph) RenderOutputs(s Scope) (Rendered, error) {
	template := maps.Clone(g.Run.Outputs)
	maps.DeleteFunc(template, func(name string, _ any) bool {
		return slices.ContainsFunc(g.readsByOutput[name], func(i int) bool {
			_, present := s.Outputs[g.Nodes[i].Name]
			return !present
		})
	})
	scope, err := g.evaluation("", false, s, template)
	if err != nil {
		return Rendered{}, err
	}
	out, err := renderObject("outputs", template, scope.Scope, api.MaxOutputsBytes)
	scope.trace(&out)
	return out, err
}
