package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
)

// An edge makes an object wait until another is ready. There are three sorts,
// and each gives way to the one before:
//
//   - Prerequisites (this file) lead to objects that need nothing running to be
//     ready, such as a Namespace or a ConfigMap. They cannot deadlock.
//   - Waves are the order that the annotations ask for.
//   - Edges to what runs (controllers.go) are added only where the parent is not
//     waiting for the child in some way that no edge shows.

// node is an Object while the order is worked out.
type node struct {
	*Object
	index int
	// required are the objects that it cannot work without, and preferred those
	// that it should follow unless the waves say otherwise.
	required, preferred []*node
	parents             []*node
	// awaits holds what it may need in order to become ready, with no edge to say so.
	awaits [][]*node
}

// install indexes the objects of a Set.
type install struct {
	nodes     []*node
	workloads []*workload
	byID      map[ID]*node
	// definitions is by the kind defined, bindings by the RBAC name of a subject,
	// limits by namespace and custom by API group.
	definitions              map[groupKind]*node
	bindings, limits, custom map[string][]*node
	// edges counts those of the sorts that can be many.
	edges int
}

// MaxEdges bounds the edges that nobody wrote out, which can grow with the square of the objects.
const MaxEdges = 1_000_000

// order fills in the objects' After. It reports false if that takes more than MaxEdges.
func order(objects []*Object) bool {
	in := newInstall(objects)
	for _, n := range in.nodes {
		in.findPrerequisites(n)
	}
	for _, w := range in.workloads {
		in.findInputs(w)
		in.edges += len(w.preferred)
		if in.edges > MaxEdges {
			return false
		}
	}
	extensions := in.extensions()
	in.findSuppliers(extensions)
	for _, n := range in.nodes {
		for _, required := range n.required {
			required.advanceTo(n.wave)
		}
	}
	for _, n := range in.nodes {
		n.parents = slices.DeleteFunc(slices.Concat(n.required, n.preferred), func(p *node) bool { return p.wave.compare(n.wave) > 0 })
	}
	in.followControllers(extensions)
	in.followWaves()
	for _, n := range in.nodes {
		n.After = lists.Union(lists.Map(n.parents, func(p *node) int { return p.index }))
	}
	return in.edges <= MaxEdges
}

func newInstall(objects []*Object) *install {
	in := &install{
		byID: map[ID]*node{}, definitions: map[groupKind]*node{},
		bindings: map[string][]*node{}, limits: map[string][]*node{}, custom: map[string][]*node{},
	}
	for i, o := range objects {
		in.nodes = append(in.nodes, &node{Object: o, index: i})
	}
	// Where two edges exclude each other, the same one wins however the files are arranged.
	slices.SortFunc(in.nodes, func(a, b *node) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, n := range in.nodes {
		in.byID[n.ID] = n
		switch n.groupKind() {
		case kindDefinition:
			in.definitions[n.defines()] = n
		case kindQuota, kindLimitRange:
			in.limits[n.Namespace] = append(in.limits[n.Namespace], n)
		case kindRoleBinding, kindClusterRoleBinding:
			for _, subject := range list(n.Data, "subjects") {
				name := text(subject, "name")
				if text(subject, "kind") == kindAccount.kind {
					name = userName(kindAccount.named(cmp.Or(text(subject, "namespace"), n.Namespace), name))
				}
				in.bindings[name] = append(in.bindings[name], n)
			}
		}
		if n.custom() {
			in.custom[n.Group] = append(in.custom[n.Group], n)
		}
		if w := asWorkload(n); w != nil {
			in.workloads = append(in.workloads, w)
		}
	}
	return in
}

func userName(account ID) string {
	return "system:serviceaccount:" + account.Namespace + ":" + account.Name
}

// find returns those of the objects that the install has.
func (in *install) find(ids ...ID) []*node {
	nodes := lists.Map(ids, func(id ID) *node { return in.byID[id] })
	return lists.Filter(nodes, func(n *node) bool { return n != nil })
}

func (in *install) findPrerequisites(n *node) {
	named := []ID{kindNamespace.named("", n.Namespace)}
	switch n.groupKind() {
	case kindRoleBinding, kindClusterRoleBinding:
		named = append(named, roleOf(n))
	case kindSecret:
		// The token of an account that does not exist is deleted.
		named = append(named, kindAccount.named(n.Namespace, n.annotation("kubernetes.io/service-account.name")))
	case kindClaim:
		named = append(named,
			kindStorageClass.named("", text(n.Data, "spec", "storageClassName")), kindVolume.named("", text(n.Data, "spec", "volumeName")))
	case kindValidatingBinding, kindMutatingBinding:
		named = append(named, ID{n.Group, strings.TrimSuffix(n.Kind, "Binding"), "", text(n.Data, "spec", "policyName")})
	}
	n.required = in.find(named...)
	if definition := in.definitions[n.groupKind()]; definition != nil && n.custom() {
		n.required = append(n.required, definition)
	}
}

func roleOf(binding *node) ID {
	role := ID{groupRBAC, text(binding.Data, "roleRef", "kind"), binding.Namespace, text(binding.Data, "roleRef", "name")}
	if role.Kind != "Role" {
		role.Kind, role.Namespace = "ClusterRole", ""
	}
	return role
}

// clusterAdmin is the role that every cluster has, and adminRule what it allows.
var (
	clusterAdmin = ID{groupRBAC, "ClusterRole", "", "cluster-admin"}
	adminRule    = map[string]any{"apiGroups": []any{"*"}, "resources": []any{"*"}, "verbs": []any{"*"}}
)

// findInputs puts a workload after all that its pods name, and after its account's rights.
func (in *install) findInputs(w *workload) {
	for _, input := range w.inputs() {
		found := in.find(input.ID)
		if input.optional {
			w.preferred = append(w.preferred, found...)
			continue
		}
		w.required = append(w.required, found...)
		holdsData := input.groupKind() == kindSecret || input.groupKind() == kindConfigMap
		if holdsData && !slices.ContainsFunc(found, (*node).hasData) {
			w.missing = append(w.missing, input.ID)
		}
	}
	for _, name := range objectName.FindAllString(w.commandLine(), -1) {
		w.preferred = append(w.preferred, in.find(kindConfigMap.named(w.Namespace, name), kindSecret.named(w.Namespace, name))...)
	}
	w.preferred = append(w.preferred, in.limits[w.Namespace]...)
	for _, subject := range []string{userName(w.account()), "system:serviceaccounts:" + w.Namespace, "system:serviceaccounts"} {
		for _, binding := range in.bindings[subject] {
			w.preferred = append(w.preferred, binding)
			if w.wave.phase < 0 {
				w.required = append(w.required, binding) // an upgrade's hook counts on the rights that the install gave
			}
			if role := in.byID[roleOf(binding)]; role != nil {
				w.rules = append(w.rules, list(role.Data, "rules")...)
			} else if roleOf(binding) == clusterAdmin {
				w.rules = append(w.rules, adminRule)
			}
		}
	}
}

// hasData reports whether a Secret or a ConfigMap is more than a place for something else to write to.
func (n *node) hasData() bool {
	return len(fields(n.Data, "data"))+len(fields(n.Data, "stringData"))+len(fields(n.Data, "binaryData")) > 0
}

// advanceTo moves n, with all that it follows, into an earlier wave that could not end without it.
func (n *node) advanceTo(earlier wave) {
	if n.wave.compare(earlier) <= 0 {
		return
	}
	n.wave = earlier
	for _, p := range slices.Concat(n.required, n.preferred) {
		p.advanceTo(earlier)
	}
}

// followWaves makes the first objects of each wave wait for the last of the one before.
func (in *install) followWaves() {
	waves := map[wave][]*node{}
	hasChild := map[*node]bool{}
	for _, n := range in.nodes {
		waves[n.wave] = append(waves[n.wave], n)
		for _, p := range n.parents {
			hasChild[p] = hasChild[p] || p.wave == n.wave
		}
	}
	var last []*node
	for _, w := range slices.SortedFunc(maps.Keys(waves), wave.compare) {
		held := func(n *node) bool { return n.wave == w && n.waitsForWave() }
		for _, n := range waves[w] {
			if held(n) && !slices.ContainsFunc(n.parents, held) && in.edges <= MaxEdges {
				in.edges += len(last)
				n.parents = append(n.parents, last...)
			}
		}
		if slices.ContainsFunc(waves[w], held) {
			last = nil
		}
		last = append(last, slices.DeleteFunc(waves[w], func(n *node) bool { return hasChild[n] })...)
	}
}

// waitsForWave is false for a kept object that runs nothing. What is retained
// keeps all that it depends on, and a kept claim should not keep every hook.
func (n *node) waitsForWave() bool {
	return !n.Keep || n.active()
}
