package graph

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
)

// build numbers the drafts parents first and makes the graph.
func (c *compiler) build(source *api.Run) (*Graph, error) {
	order, _ := sortParentsFirst(c.drafts)
	place := make([]int, len(order))
	for i, d := range order {
		place[d.index] = i
	}
	renumber := func(indexes []int) []int {
		return lists.Union(lists.Map(indexes, func(i int) int { return place[i] }))
	}
	s := stored{Run: *c.run, Nodes: make([]storedNode, len(order)), OutputReads: c.outputReads}
	s.Run.Resources = nil
	for name, reads := range s.OutputReads {
		s.OutputReads[name] = renumber(reads)
	}
	var err error
	for i, d := range order {
		s.Nodes[i], err = freeze(*d.Resource)
		if err != nil {
			return nil, fmt.Errorf("compile %s: %w", d.Name, err)
		}
		s.Nodes[i].Reads, s.Nodes[i].After, s.Nodes[i].PerItem = renumber(d.reads), renumber(d.after), d.perItem
		s.Nodes[i].Group, s.Nodes[i].Object = d.group, d.object
		s.Nodes[i].In, s.Nodes[i].formerly = d.in.name, d.formerly
	}
	counted, err := c.keepSource(&s, source)
	if err != nil {
		return nil, fmt.Errorf("compile %s: %w", c.run.Name, err)
	}
	s.Digest, err = digest(s, counted)
	if err != nil {
		return nil, fmt.Errorf("compile %s: %w", c.run.Name, err)
	}
	return link(s)
}

// freeze moves a resource's templates into their encoded form.
func freeze(r api.Resource) (storedNode, error) {
	n := storedNode{Resource: &r}
	var err error
	if len(r.Spec) > 0 {
		n.Spec, err = r.Spec.MarshalJSON()
	}
	if err == nil && !r.ForEach.IsZero() {
		n.ForEach, err = r.ForEach.MarshalJSON()
	}
	r.Spec, r.ForEach = nil, api.Value{}
	return n, err
}

// digest hashes the document with its defaults filled in and its sets in order.
func digest(s stored, source *api.Run) (string, error) {
	run := s.Run
	run.OnFailure = cmp.Or(run.OnFailure, api.Rollback)
	run.Rollout = cmp.Or(run.Rollout, api.Direct)
	run.Cut = cmp.Or(run.Cut, api.CutAuto)
	run.SensitiveInputs = lists.Union(run.SensitiveInputs)
	hash := sha256.New()
	add := func(v any) error {
		data, err := api.Marshal(v)
		hash.Write(data)
		return err
	}
	if err := add(run); err != nil {
		return "", err
	}
	if source != nil {
		if err := add(source); err != nil {
			return "", err
		}
	}
	byName := func(a, b storedNode) int { return cmp.Compare(a.Name, b.Name) }
	for _, n := range slices.SortedFunc(slices.Values(s.Nodes), byName) {
		if err := add(storedNode{Resource: withDefaults(*n.Resource), Spec: n.Spec, ForEach: n.ForEach}); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func withDefaults(r api.Resource) *api.Resource {
	r.DependsOn, r.Sensitive.Names = lists.Union(r.DependsOn), lists.Union(r.Sensitive.Names)
	r.Timeout = api.Duration(r.Timeout.Or(api.DefaultTimeout))
	r.Retries = cmp.Or(r.Retries, new(api.DefaultRetries))
	r.DeletionPolicy = cmp.Or(r.DeletionPolicy, api.Delete)
	r.GiveUpAfter = cmp.Or(r.GiveUpAfter, driver.TraitsOfType(r.Type).GiveUpAfter)
	return &r
}
