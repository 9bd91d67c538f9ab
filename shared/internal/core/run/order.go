package run

import (
	"maps"
	"slices"

	"github.com/cairn/cairn/internal/lists"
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
	// Shared maps each member that is one real thing with a resource that outlasts it to that one's name.
	Shared map[string]string `json:"shared,omitempty"`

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
	return lists.Map(o.Parents[o.position[key]], func(p int) string { return o.Keys[p] })
}

// links returns, for each resource, the positions of those that it depends on.
func (s *Inventory) links(resources []*Resource) [][]int {
	forEachOf := s.forEachOf()
	byIdentity := make(map[string]int, len(resources))
	instances := map[string][]int{}
	for i, r := range resources {
		byIdentity[r.identity()] = i
		if slot := forEachOf(r.Key); slot != "" {
			instances[slot] = append(instances[slot], i)
		}
	}
	// users has what goes before the instances in each slot: their forEach or, if
	// that is staying, its dependents.
	users := map[string][]int{}
	parents := make([][]int, len(resources))
	for i, r := range resources {
		for _, identity := range r.Edges.words() {
			if p, ok := byIdentity[identity]; ok {
				parents[i] = append(parents[i], p)
			} else if each := s.Get(Parse(identity).Slot); each.IsEach() && each.identity() == identity {
				users[each.Key] = append(users[each.Key], i)
			}
		}
		if slot := Parse(r.Key).Slot; r.IsEach() {
			users[slot] = append(users[slot], i)
		}
	}
	for _, slot := range slices.Sorted(maps.Keys(users)) {
		// An instance that was dropped keeps edges that may since have been reversed.
		// Then it is the one that depends, and goes first.
		reaches, edges := reaching(parents, users[slot]), s.Get(slot).Edges.Sum()
		used := slices.DeleteFunc(instances[slot], func(i int) bool { return resources[i].Edges.Sum() != edges && reaches(i) })
		if len(users[slot]) > 1 && len(used) > 1 {
			// The first stands in for the rest, which keeps the links from multiplying.
			parents[used[0]], used = append(parents[used[0]], used[1:]...), used[:1]
		}
		for _, i := range users[slot] {
			parents[i] = append(parents[i], used...)
		}
	}
	return parents
}

// reaching returns a function that reports whether a position is, or depends on, one of the targets.
func reaching(parents [][]int, targets []int) func(int) bool {
	known := map[int]bool{}
	for _, i := range targets {
		known[i] = true
	}
	var reaches func(int) bool
	reaches = func(i int) bool {
		if _, seen := known[i]; !seen {
			known[i] = false
			known[i] = slices.ContainsFunc(parents[i], reaches)
		}
		return known[i]
	}
	return reaches
}

// retains reports whether r is left in place when it is removed: by its policy,
// or because it was retained before and only a failed generation declared it again.
func (f *Context) retains(r *Resource) bool {
	if f.Head.releases(r) {
		return false
	}
	wasRetained := f.Head.provisional(r) && r.traits().Driver != "" && !r.Observed()
	return r.MayExist && (r.Policy == api.Retain || wasRetained)
}

// retainedLate reports whether r is a member that is to be retained, and that was thought not to
// exist when the order was worked out. It holds up what it depends on until a new order keeps that.
func (f *Context) retainedLate(r *Resource) bool {
	if !f.Head.Stage.removes() || !f.Order.Has(r.Key) {
		return false
	}
	_, kept := f.Order.Kept[r.Key]
	return !kept && !r.Retained && r.ForgetReason == "" && f.retains(r)
}

// OrderOutdated reports whether a late report has brought up something that the order must allow for.
func (s *Inventory) OrderOutdated() bool {
	missed := func(r *Resource) bool { return r.NeedsTeardown() && !s.Order.Has(r.Key) }
	switch {
	case !s.Head.Stage.removes():
		return false
	case slices.ContainsFunc(s.Resources, s.retainedLate):
		return true
	case s.Head.Stage == Teardown:
		return slices.ContainsFunc(s.Resources, missed)
	}
	// What a prune has missed can wait for the next one, unless it depends on a member.
	revived := func(r *Resource) bool { return missed(r) && Parse(r.Key).Retired }
	if !slices.ContainsFunc(s.Resources, revived) {
		return false
	}
	all := s.filter((*Resource).NeedsTeardown)
	for i, parents := range s.links(all) {
		if revived(all[i]) && slices.ContainsFunc(parents, func(p int) bool { return s.Order.Has(all[p].Key) }) {
			return true
		}
	}
	return false
}

// removalOrder orders the removed resources. Those that were retained earlier
// are no members, and still keep what they depend on.
func (s *Inventory) removalOrder(removed []*Resource) Order {
	all := slices.Concat(removed, s.filter(func(r *Resource) bool { return r.Retained }))
	parents := s.links(all)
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
		if r.Retained || s.retains(r) {
			o.Kept[r.Key] = r.Name
			keep(i, r.Name)
		}
	}

	o.Shared = s.sharers(removed, o.Kept)

	// A depth-first walk finishes parents first. Counting positions from the end
	// puts dependents first, and an edge that then points backwards closes a
	// cycle: it is dropped, because a teardown must end whatever was stored.
	position := make([]int, len(removed))
	seen := make([]bool, len(removed))
	next := len(removed)
	var walk func(i int)
	walk = func(i int) {
		if i >= len(removed) || seen[i] {
			return
		}
		seen[i] = true
		for _, p := range parents[i] {
			walk(p)
		}
		next--
		position[i] = next
	}
	for i := range slices.Backward(removed) {
		walk(i)
	}
	o.Keys, o.Parents = make([]string, len(removed)), make([][]int, len(removed))
	for i, r := range removed {
		at := position[i]
		o.Keys[at], o.Parents[at] = r.Key, []int{}
		for _, p := range parents[i] {
			if p < len(removed) && position[p] > at {
				o.Parents[at] = append(o.Parents[at], position[p])
			}
		}
	}
	return o
}
