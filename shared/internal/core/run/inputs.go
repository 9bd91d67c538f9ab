package run

import (
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/graph"
)

// Input is a settled parent, with its outputs filled in if they are read.
type Input struct {
	Node     *graph.Node
	Resource *Resource
	// Expansion and Instances are set for a forEach whose outputs are read.
	Expansion *Expansion
	Instances []*Resource
}

// Input returns the expanded forEach parent as the resource at key reads it, with an
// Expansion that has only the instances that it needs. Those are left to be filled in.
// own is the reader's Deps.Expansion.
func (t *Target) Input(key string, own *Expansion, parent *Resource, e *Expansion) Input {
	input := Input{Node: t.Declares(parent.Key), Resource: parent, Expansion: e}
	a, reading := t.Address(key), t.Reading(t.Declares(key), input.Node)
	switch {
	case reading == graph.ReadsAll:
	case !a.Instance && reading == graph.ReadsByKey:
		input.Expansion = &Expansion{IsMap: e.IsMap} // their changes go straight to its instances
	case !a.Instance:
	case reading == graph.ReadsByKey || !own.holdsSecret(a.Element): // which may be made of any instance's
		input.Expansion = e.only(a.Element)
	}
	return input
}

// Inputs are the parents that a decision reads.
type Inputs []Input

// Blobs returns the blobs to fill in before the inputs can be read. If they are
// over the limit it returns none, and the decision refuses them.
func (in Inputs) Blobs() []*Blob {
	if in.check() != nil {
		return nil
	}
	var blobs []*Blob
	for _, r := range in.Resources() {
		blobs = append(blobs, &r.Outputs, &r.Secrets)
	}
	return blobs
}

// Resources returns the parents, each followed by those of its instances that are read.
func (in Inputs) Resources() []*Resource {
	var all []*Resource
	for _, input := range in {
		all = append(append(all, input.Resource), input.Instances...)
	}
	return all
}

// trace adds to the secrets that were read those that they were made from, such
// as the password in a URL.
func (in Inputs) trace(read []string) []string {
	if len(read) == 0 {
		return nil
	}
	all := slices.Clone(read)
	for _, r := range in.Resources() {
		for _, secret := range r.known() {
			if anyReveals(read, secret) {
				all = append(all, secret)
			}
		}
	}
	return lists.Union(all)
}

func (in Inputs) check() error {
	size := lists.Sum(in.Resources(), func(r *Resource) int { return r.Outputs.Len() })
	if size > api.MaxInputBytes {
		return fmt.Errorf("the outputs that it reads come to %d bytes, over the limit of %d MiB", size, api.MaxInputBytes>>20)
	}
	return nil
}

// scope returns the inputs as expressions see them. A skipped one is absent.
func (in Inputs) scope(generation int64, catalog *Catalog) graph.Scope {
	outputs := make(map[string]expr.Value, len(in))
	for _, input := range in {
		switch {
		case input.Resource.Skipped:
		case input.Expansion == nil:
			outputs[input.Node.Name] = catalog.value(input.Resource)
		default:
			values := make([]*expr.Value, len(input.Instances))
			for i, instance := range input.Instances {
				if !instance.Skipped {
					values[i] = new(catalog.value(instance))
				}
			}
			outputs[input.Node.Name] = gather(input.Expansion.Items, input.Expansion.IsMap, values)
		}
	}
	return graph.Scope{Generation: generation, Outputs: outputs}
}

// gather returns the outputs of a forEach from those of its instances, of which
// the skipped ones are nil.
func gather(items []graph.Item, isMap bool, values []*expr.Value) expr.Value {
	all := expr.Value{Each: true}
	list, byKey := []any{}, map[string]any{}
	for i, v := range values {
		if v == nil {
			continue
		}
		all.Sensitive = all.Sensitive.Union(v.Sensitive)
		all.SecretKeys = append(all.SecretKeys, v.SecretKeys...)
		all.Unknown = all.Unknown || v.Unknown
		list, byKey[items[i].Key] = append(list, v.Data), v.Data
	}
	if all.Unknown {
		all.Known = knownOfInstances(items, isMap, values)
	}
	all.Data = list
	if isMap {
		all.Data = byKey
	}
	return all
}

// fingerprint changes when anything that the inputs offer does, and when one of them
// settles anew: an instance that found it unsettled has nothing else to bring it back.
func (in Inputs) fingerprint() string {
	var parts []string
	for _, r := range in.Resources() {
		parts = append(parts, r.Key, r.Outputs.Sum(), fmt.Sprint(r.Hidden, r.Skipped, r.Since))
		if r.IsEach() {
			parts = append(parts, r.Spec.Sum())
		}
	}
	return fingerprint(parts...)
}
