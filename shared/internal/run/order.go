package run

import (
	"slices"

	"github.com/cairn/cairn/shared/api"
)

// Order is the members of a prune, a teardown or a drain, and what each waits
// for. It is worked out from stored edges once the fence has frozen them.
type Order struct {
	// Keys lists the members, each after all that depend on it.
	Keys []string `json:"keys"`
	// Parents has, for each member, the positions of those that wait for it to go.
	Parents [][]int `json:"parents,omitempty"`
	// Kept maps each member that is left in place to the name of the retained
	// resource that keeps it.
	Kept map[string]string `json:"kept,omitempty"`

	position   map[string]int
	dependents [][]string
}

// DecodeOrder decodes a head's filled Order.
func DecodeOrder(b Blob) *Order {
	o := decode[Order](b)
	o.position = make(map[string]int, len(o.Keys))
	o.dependents = make([][]string, len(o.Keys))
	for i, key := range o.Keys {
		o.position[key] = i
	}
	for i, parents := range o.Parents {
		for _, p := range parents {
			o.dependents[p] = append(o.dependents[p], o.Keys[i])
		}
	}
	return &o
}

// Has reports whether key is a member. A nil order has none.
func (o *Order) Has(key string) bool {
	if o == nil {
		return false
	}
	_, ok := o.position[key]
	return ok
}

// Dependents returns the members that must go before key.
func (o *Order) Dependents(key string) []string {
	if !o.Has(key) {
		return nil
	}
	return o.dependents[o.position[key]]
}

// Followers returns the members that wait for key to go.
func (o *Order) Followers(key string) []string {
	if !o.Has(key) || o.Parents == nil {
		return nil
	}
	var keys []string
	for _, p := range o.Parents[o.position[key]] {
		keys = append(keys, o.Keys[p])
	}
	return keys
}

// links returns, for each resource, the positions of those that it depends on.
// A forEach depends on its instances, so that its dependents go before them. If
// it is staying, the first of those that go stands in for it, which keeps the
// links from multiplying.
func links(resources []*Resource) [][]int {
	byIdentity := make(map[string]int, len(resources))
	instances := map[string][]int{}
	for i, r := range resources {
		byIdentity[r.identity()] = i
		if a := Parse(r.Key); a.Instance {
			instances[a.Slot] = append(instances[a.Slot], i)
		}
	}
	parents := make([][]int, len(resources))
	for i, r := range resources {
		for _, identity := range r.Edges.words() {
			p, ok := byIdentity[identity]
			if going := instances[Parse(identity).Slot]; !ok && len(going) > 0 {
				p, ok, byIdentity[identity] = going[0], true, going[0]
				parents[p] = append(parents[p], going[1:]...)
			}
			if ok {
				parents[i] = append(parents[i], p)
			}
		}
		if r.IsEach() {
			parents[i] = append(parents[i], instances[Parse(r.Key).Slot]...)
		}
	}
	return parents
}

// removalOrder orders the doomed resources. Those that were retained earlier
// are no members, and still keep what they depend on.
func removalOrder(doomed, retained []*Resource) Order {
	all := slices.Concat(doomed, retained)
	parents := links(all)
	o := Order{Kept: map[string]string{}}

	var keep func(i int, keeper string)
	keep = func(i int, keeper string) {
		for _, p := range parents[i] {
			if _, kept := o.Kept[all[p].Key]; !kept {
				o.Kept[all[p].Key] = keeper
				keep(p, keeper)
			}
		}
	}
	for i, r := range all {
		if r.Left || r.Policy == api.Retain && r.MayExist {
			o.Kept[r.Key] = r.Name
			keep(i, r.Name)
		}
	}

	// A depth-first walk finishes parents first. Counting positions from the end
	// puts dependents first, and an edge that then points backwards closes a
	// cycle: it is dropped, because a teardown must end whatever was stored.
	position := make([]int, len(doomed))
	seen := make([]bool, len(doomed))
	next := len(doomed)
	var walk func(i int)
	walk = func(i int) {
		if i >= len(doomed) || seen[i] {
			return
		}
		seen[i] = true
		for _, p := range parents[i] {
			walk(p)
		}
		next--
		position[i] = next
	}
	for i := range slices.Backward(doomed) {
		walk(i)
	}
	o.Keys, o.Parents = make([]string, len(doomed)), make([][]int, len(doomed))
	for i, r := range doomed {
		at := position[i]
		o.Keys[at], o.Parents[at] = r.Key, []int{}
		for _, p := range parents[i] {
			if p < len(doomed) && position[p] > at {
				o.Parents[at] = append(o.Parents[at], position[p])
			}
		}
	}
	return o
}
