package manifest

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/lang/expr"
)

// extension is a webhook configuration or an APIService: a part of the API that a workload serves.
type extension struct {
	*node
	servers []*workload
	// patchers are the workloads that are told its name, as a Job is that gives it a certificate.
	patchers []*workload
	// subjects are the custom objects whose requests go through it.
	subjects []*node
}

func (in *install) extensions() []*extension {
	var all []*extension
	for _, n := range in.nodes {
		var services, groups []any
		switch n.groupKind() {
		case kindAPIService:
			services, groups = []any{get(n.Data, "spec", "service")}, []any{get(n.Data, "spec", "group")}
		case kindMutatingWebhook, kindValidatingWebhook:
			for _, webhook := range list(n.Data, "webhooks") {
				services = append(services, get(webhook, "clientConfig", "service"))
				for _, rule := range list(webhook, "rules") {
					groups = append(groups, list(rule, "apiGroups")...)
				}
			}
		default:
			continue
		}
		e := &extension{node: n}
		for _, reference := range services {
			for _, service := range in.find(serviceOf(reference)) {
				n.preferred = append(n.preferred, service)
				e.servers = append(e.servers, in.behind(service)...)
			}
		}
		for _, group := range slices.Sorted(maps.Keys(in.custom)) {
			if slices.ContainsFunc(groups, func(listed any) bool { return text(listed) == group }) {
				e.subjects = append(e.subjects, in.custom[group]...)
			}
		}
		all = append(all, e)
	}
	in.findPatchers(all)
	return all
}

func serviceOf(reference any) ID {
	return kindService.named(cmp.Or(text(reference, "namespace"), defaultNamespace), text(reference, "name"))
}

func (in *install) behind(service *node) []*workload {
	return lists.Filter(in.workloads, func(w *workload) bool { return w.serves() && w.selectedBy(service) })
}

// findPatchers finds the workloads that may not be ready until an extension exists.
func (in *install) findPatchers(extensions []*extension) {
	if len(extensions) == 0 {
		return
	}
	told := map[string][]*workload{}
	for _, w := range in.workloads {
		for _, match := range namedExtension.FindAllStringSubmatch(w.commandLine(), -1) {
			told[match[1]] = append(told[match[1]], w)
		}
	}
	for _, e := range extensions {
		e.patchers = told[e.Name]
		// Of two Jobs with one account, only the one that is told the name uses the right.
		jobIsTold := slices.ContainsFunc(e.patchers, (*workload).runsOnce)
		entitled := lists.Filter(in.workloads, func(w *workload) bool { return w.mayWrite(e.Group, "") && (w.serves() || !jobIsTold) })
		for _, w := range slices.Concat(e.patchers, entitled) {
			w.awaits = append(w.awaits, []*node{e.node})
		}
		for _, subject := range e.subjects {
			for _, job := range e.patchers {
				if job.runsOnce() && e.wave.compare(subject.wave) <= 0 {
					job.advanceTo(subject.wave) // until it has run, the subject is refused
				}
			}
		}
	}
}

// findSuppliers finds what may make the Secrets and ConfigMaps that workloads are missing.
func (in *install) findSuppliers(extensions []*extension) {
	patches := map[*workload]bool{}
	for _, e := range extensions {
		for _, w := range e.patchers {
			patches[w] = true
		}
	}
	workloads, groups := in.mentions()
	jobs := lists.Map(lists.Filter(in.workloads, (*workload).runsOnce), func(w *workload) *node { return w.node })
	for _, w := range in.workloads {
		for _, id := range w.missing {
			for group := range groups[id.Name] {
				// A Certificate needs its Issuer, so the whole group counts.
				w.awaits = append(w.awaits, in.custom[group])
			}
			makers := slices.DeleteFunc(slices.Clone(workloads[id.Name]), func(m *workload) bool { return slices.Contains(m.missing, id) })
			if slices.ContainsFunc(makers, func(m *workload) bool { return !patches[m] }) {
				// One that patches a webhook only reads the certificate that another has made.
				makers = slices.DeleteFunc(makers, func(m *workload) bool { return patches[m] })
			}
			if len(makers) == 0 && len(groups[id.Name]) == 0 {
				w.awaits = append(w.awaits, jobs)
			}
			w.awaitMakers(makers)
		}
	}
}

// awaitMakers notes that w cannot start before one of the makers has done its work. Helm
// runs a post-install hook without waiting for workloads, so such a hook may be the one.
func (w *workload) awaitMakers(makers []*workload) {
	inTime := slices.ContainsFunc(makers, func(m *workload) bool { return m.wave.compare(w.wave) <= 0 })
	for _, m := range makers {
		w.awaits = append(w.awaits, []*node{m.node})
		if !inTime && (m.mayWrite("", "secrets") || m.mayWrite("", "configmaps") || m.mayWrite("*", "")) {
			m.advanceTo(w.wave)
		}
	}
}

// mentions returns, for each missing name, the workloads that are told it and
// the groups of the custom objects that hold it.
func (in *install) mentions() (workloads map[string][]*workload, groups map[string]map[string]bool) {
	workloads, groups = map[string][]*workload{}, map[string]map[string]bool{}
	for _, w := range in.workloads {
		for _, id := range w.missing {
			groups[id.Name] = map[string]bool{}
		}
	}
	if len(groups) == 0 {
		return workloads, groups
	}
	for _, w := range in.workloads {
		for _, name := range objectName.FindAllString(w.commandLine(), -1) {
			if groups[name] != nil {
				workloads[name] = append(workloads[name], w)
			}
		}
	}
	for group, objects := range in.custom {
		for _, n := range objects {
			for _, name := range append(expr.Scalars(n.Data["spec"]), n.Name) {
				if groups[name] != nil {
					groups[name][group] = true
				}
			}
		}
	}
	return workloads, groups
}

// followControllers puts extensions after what serves them, and custom objects
// after what admits and reconciles them, so that they are also removed first.
func (in *install) followControllers(extensions []*extension) {
	for _, e := range extensions {
		for _, server := range e.servers {
			if !e.follow(server.node) {
				// It cannot wait for its server, but must not refuse what the server needs.
				for _, p := range server.parents {
					e.follow(p)
				}
			}
		}
	}
	for _, e := range extensions {
		jobs := slices.DeleteFunc(slices.Clone(e.patchers), (*workload).serves)
		for _, job := range jobs {
			job.follow(e.node)
		}
		for _, subject := range e.subjects {
			subject.follow(e.node)
			for _, w := range slices.Concat(e.servers, jobs) {
				subject.follow(w.node)
			}
		}
	}
	controllers := map[groupKind][]*workload{}
	for _, n := range lists.Filter(in.nodes, (*node).custom) {
		if _, known := controllers[n.groupKind()]; !known {
			controllers[n.groupKind()] = in.controllersOf(n.groupKind())
		}
		in.edges += len(controllers[n.groupKind()])
		if in.edges > MaxEdges {
			return
		}
		for _, w := range controllers[n.groupKind()] {
			n.follow(w.node)
		}
	}
}

// maxGuesses is the most workloads of which any might be a kind's controller.
// An install with more is a collection of applications, not an operator.
const maxGuesses = 16

// controllersOf returns the workloads that may convert a custom kind or hold its finalizers.
func (in *install) controllersOf(kind groupKind) []*workload {
	definition := in.definitions[kind]
	found := lists.Filter(in.workloads, func(w *workload) bool {
		return w.serves() && (w.mayWrite(kind.group, "") || definition != nil && w.mayWrite("*", ""))
	})
	if definition == nil {
		return found
	}
	if len(found) == 0 {
		// Its rights come from elsewhere. A workload that is missing something may be a user of the kind.
		found = lists.Filter(in.workloads, func(w *workload) bool { return w.serves() && len(w.missing) == 0 })
		if len(found) > maxGuesses {
			found = nil
		}
	}
	for _, service := range in.find(serviceOf(get(definition.Data, "spec", "conversion", "webhook", "clientConfig", "service"))) {
		found = append(found, in.behind(service)...)
	}
	return found
}

// follow adds an edge to parent, unless parent could be waiting for n. It reports whether it did.
func (n *node) follow(parent *node) bool {
	if parent.wave.compare(n.wave) > 0 || parent.reaches(n, map[*node]bool{}) {
		return false
	}
	n.parents = append(n.parents, parent)
	return true
}

// reaches reports whether n is target or may wait for it, with or without edges.
func (n *node) reaches(target *node, seen map[*node]bool) bool {
	if n == target || seen[n] {
		return n == target
	}
	seen[n] = true
	through := func(nodes []*node) bool {
		return slices.ContainsFunc(nodes, func(p *node) bool { return p.reaches(target, seen) })
	}
	return through(n.parents) || slices.ContainsFunc(n.awaits, through)
}
