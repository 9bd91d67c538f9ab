package run

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/graph"
)

// Target is a generation's graph, with the slot in which each resource's state
// is kept. It is immutable.
type Target struct {
	*graph.Graph
	Generation int64
	// Slots has one entry for each node.
	Slots  []string
	bySlot map[string]*graph.Node
	// moved holds, by slot and element, the keys of the instances that are not at slot[element].
	moved map[string]map[string]string
	// addresses says what lives at each key that reads as something else.
	addresses map[string]Address

	// renames and refusals come of comparing it with earlier targets, and are not stored.
	renames  []rename
	refusals []string
}

// newTarget takes the keys of resources and instances by their names. One that is left out has its own.
func newTarget(g *graph.Graph, generation int64, keys map[string]string) *Target {
	t := &Target{
		Graph: g, Generation: generation, Slots: make([]string, len(g.Nodes)), bySlot: make(map[string]*graph.Node, len(g.Nodes)),
		moved: map[string]map[string]string{}, addresses: map[string]Address{},
	}
	for i, n := range g.Nodes {
		slot := cmp.Or(keys[n.Name], n.Name)
		t.Slots[i], t.bySlot[slot] = slot, n
		if Parse(slot).Instance {
			t.addresses[slot] = Address{Slot: slot}
		}
	}
	for name, key := range keys {
		each, element := g.Instance(name)
		if each == nil || g.Node(name) != nil {
			continue
		}
		slot := t.Slots[each.Index]
		t.moved[slot] = lists.OrEmpty(t.moved[slot])
		t.moved[slot][element], t.addresses[key] = key, Address{Slot: slot, Element: element, Instance: true}
	}
	return t
}

// Address takes a key apart into what lives there under this target, which may
// be nil. The Slot is empty for the key of an instance that lives elsewhere.
func (t *Target) Address(key string) Address {
	a := Parse(key)
	if t == nil {
		return a
	}
	renamed, ok := t.addresses[a.Base]
	if ok || a.Instance && t.moved[a.Slot][a.Element] != "" {
		a.Slot, a.Element, a.Instance = renamed.Slot, renamed.Element, renamed.Instance
	}
	return a
}

// InstanceKey returns the key of one instance of the forEach in a slot.
func (t *Target) InstanceKey(slot, element string) string {
	return instanceKey(t.moved[slot], slot, element)
}

func instanceKey(moved map[string]string, slot, element string) string {
	return cmp.Or(moved[element], graph.InstanceName(slot, element))
}

// Store encodes the target: a line of JSON with the keys that differ from their
// resources' names, then the graph.
func (t *Target) Store() (StoredTarget, error) {
	g := *t.Graph
	if len(t.addresses) > 0 {
		g.Format = 2 // an earlier release takes every key at its word
	}
	encoded, err := g.Encode()
	if err != nil {
		return StoredTarget{}, fmt.Errorf("encode the graph: %w", err)
	}
	body := slices.Concat(encode(t.movedKeys()), []byte("\n"), encoded)
	return StoredTarget{
		Generation: t.Generation, Digest: fingerprint(t.Digest), Body: Blob{Data: body},
		Replaces: t.Replace != nil, Limited: t.Shown != nil, Modules: t.Versions,
	}, nil
}

// movedKeys returns, by their names, the keys of the resources and instances that do not have their own.
func (t *Target) movedKeys() map[string]string {
	moved := map[string]string{}
	for i, n := range t.Nodes {
		if t.Slots[i] != n.Name {
			moved[n.Name] = t.Slots[i]
		}
		for element, key := range t.moved[t.Slots[i]] {
			moved[graph.InstanceName(n.Name, element)] = key
		}
	}
	return moved
}

// Decode decodes a plan whose body has been filled in.
func (p StoredTarget) Decode() (*Target, error) {
	line, encoded, _ := bytes.Cut(p.Body.Data, []byte("\n"))
	var moved map[string]string
	if err := json.Unmarshal(line, &moved); err != nil {
		return nil, fmt.Errorf("decode the slots of generation %d: %w", p.Generation, err)
	}
	g, err := graph.Decode(encoded)
	if err != nil {
		return nil, fmt.Errorf("decode the graph of generation %d: %w", p.Generation, err)
	}
	return newTarget(g, p.Generation, moved), nil
}

// Declares returns the node that a key belongs to, or nil. Whether a forEach
// still has a given instance is for its Expansion to say.
func (t *Target) Declares(key string) *graph.Node {
	a := t.Address(key)
	n := t.bySlot[a.Slot]
	if n == nil || a.Retired || a.Instance && !n.Each {
		return nil
	}
	return n
}

// SlotsOf returns the slots of the given nodes.
func (t *Target) SlotsOf(nodes []int) []string {
	return lists.Map(nodes, func(n int) string { return t.Slots[n] })
}

// Roots returns the slots of the nodes that wait for nothing.
func (t *Target) Roots() []string {
	var roots []string
	for i, n := range t.Nodes {
		if len(n.Parents) == 0 {
			roots = append(roots, t.Slots[i])
		}
	}
	return roots
}

// HasOneEnd reports whether the last node waits, directly or not, for all the others.
func (t *Target) HasOneEnd() bool {
	return slices.IndexFunc(t.Nodes, func(n *graph.Node) bool { return len(n.Children) == 0 }) == len(t.Nodes)-1
}

// FeedsOutputs reports whether the run's outputs read n.
func (t *Target) FeedsOutputs(n *graph.Node) bool {
	_, found := slices.BinarySearch(t.OutputReads, n.Index)
	return found
}

// constant reports whether the given nodes' outputs can never change by
// themselves, so that waiting for a missing field would be in vain.
func (t *Target) constant(nodes []int) bool {
	return !slices.ContainsFunc(nodes, func(i int) bool {
		return t.Nodes[i].Type != api.TypeValue || len(t.Nodes[i].Reads) > 0
	})
}

// declared returns the name, the type and the lifecycle that n gives the item at key.
func (t *Target) declared(n *graph.Node, key string) (name, typ string, lifecycle Lifecycle) {
	lifecycle = Lifecycle{Policy: n.DeletionPolicy, Timeout: n.Timeout, Retries: n.Retries, GiveUpAfter: n.GiveUpAfter}
	switch a := t.Address(key); {
	case a.Instance:
		return graph.InstanceName(n.Name, a.Element), n.Type, lifecycle
	case n.Each:
		return n.Name, typeEach, Lifecycle{Timeout: n.Timeout}
	default:
		return n.Name, n.Type, lifecycle
	}
}

// syncDeclared brings r's name and lifecycle in line with the target, which takes no request.
func (t *Target) syncDeclared(r *Resource) {
	n := t.Declares(r.Key)
	if n == nil {
		return
	}
	name, typ, lifecycle := t.declared(n, r.Key)
	r.Name = name
	// Dependents go by the outputs of what was abandoned until another is made, of whatever type.
	standsIn := r.LostReason == api.ReasonAbandoned && !r.IsEach() && typ != typeEach
	if !r.MayExist && !r.Op.Open && !standsIn {
		r.resetTo(typ)
	}
	if r.Type == typ || standsIn {
		r.Lifecycle = lifecycle
		r.Hidden = r.Hidden.with(n.Sensitive)
	}
}
