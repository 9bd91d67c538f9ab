package run

import (
	"fmt"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/expr"
	"github.com/cairn/cairn/shared/internal/graph"
)

// Input is a settled parent, with its outputs filled in if they are read.
type Input struct {
	Node     *graph.Node
	Resource *Resource
	// Expansion and Instances are set for a forEach whose outputs are read.
	Expansion *Expansion
	Instances []*Resource
}

// Inputs are the parents that a decision reads.
type Inputs []Input

// Blobs returns the blobs to fill in before the inputs can be read. If they are
// over the limit it returns none, and the decision refuses them.
func (in Inputs) Blobs() []*Blob {
	if in.check() != nil {
		return nil
	}
	return in.outputs()
}

func (in Inputs) outputs() []*Blob {
	var blobs []*Blob
	for _, input := range in {
		blobs = append(blobs, &input.Resource.Outputs)
		for _, instance := range input.Instances {
			blobs = append(blobs, &instance.Outputs)
		}
	}
	return blobs
}

func (in Inputs) check() error {
	size := 0
	for _, b := range in.outputs() {
		size += b.Len()
	}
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
		all.Unknown = all.Unknown || v.Unknown
		list, byKey[items[i].Key] = append(list, v.Data), v.Data
	}
	if all.Data = list; isMap {
		all.Data = byKey
	}
	return all
}

// fingerprint changes when anything that the inputs offer does.
func (in Inputs) fingerprint() string {
	var parts []string
	for _, input := range in {
		for _, r := range append([]*Resource{input.Resource}, input.Instances...) {
			parts = append(parts, r.Key, r.Outputs.Sum(), fmt.Sprint(r.Hidden, r.Skipped))
		}
	}
	return fingerprint(parts...)
}
