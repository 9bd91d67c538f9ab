package bench

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn/cairn/shared/api"
)

// Standard names the workloads that are run unless others are asked for.
var Standard = []string{"chain-50", "fan-200", "diamonds-200"}

// All adds each of them at ten times the size, which takes an emulator minutes.
var All = slices.Concat(Standard, []string{"chain-500", "fan-2000", "diamonds-2000"})

// Workload is some runs of one graph, applied at once.
type Workload struct {
	Name  string
	runs  int
	nodes []node
	// serial says that only one resource at a time can move.
	serial bool
}

type node struct {
	name    string
	parents []string
}

// Parse returns the workload called chain-N (N resources in a row), fan-N (a
// root, N in parallel and a sink) or diamonds-N (N runs of four).
func Parse(name string) (Workload, error) {
	shape, digits, _ := strings.Cut(name, "-")
	limit := map[string]int{"chain": api.MaxResources, "fan": api.MaxResources - 2, "diamonds": api.MaxResources}[shape]
	n, err := strconv.Atoi(digits)
	switch {
	case limit == 0 || err != nil:
		return Workload{}, fmt.Errorf("unknown workload %.40q: want chain-N, fan-N or diamonds-N, such as %s", name, Standard[0])
	case n < 1 || n > limit:
		return Workload{}, fmt.Errorf("workload %s: want a size from 1 to %d", name, limit)
	case shape == "chain":
		return Workload{Name: name, runs: 1, nodes: chain(n), serial: true}, nil
	case shape == "fan":
		return Workload{Name: name, runs: 1, nodes: fan(n)}, nil
	default:
		return Workload{Name: name, runs: n, nodes: fan(2)}, nil
	}
}

func chain(n int) []node {
	nodes := []node{{name: "r0"}}
	for i := 1; i < n; i++ {
		nodes = append(nodes, node{"r" + strconv.Itoa(i), []string{nodes[i-1].name}})
	}
	return nodes
}

func fan(n int) []node {
	nodes, sink := []node{{name: "root"}}, node{name: "sink"}
	for i := range n {
		name := "r" + strconv.Itoa(i)
		nodes, sink.parents = append(nodes, node{name, []string{"root"}}), append(sink.parents, name)
	}
	return append(nodes, sink)
}

// Size returns the number of resources in all the runs.
func (w Workload) Size() int { return w.runs * len(w.nodes) }

// maxReads is how many of its parents' outputs a resource reads. It only waits for the others.
const maxReads = 2

// resources returns the graph. Each generation changes every spec.
func (w Workload) resources(typ string, generation int64) []api.Resource {
	resources := make([]api.Resource, len(w.nodes))
	for i, n := range w.nodes {
		reads := min(len(n.parents), maxReads)
		spec := api.Object{"size": "small", "version": generation}
		for j, parent := range n.parents[:reads] {
			spec["input"+strconv.Itoa(j)] = "${" + parent + ".id}"
		}
		resources[i] = api.Resource{Name: n.name, Type: typ, Spec: spec, DependsOn: n.parents[reads:]}
	}
	return resources
}
