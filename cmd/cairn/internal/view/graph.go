package view

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// Graph is a run as it is drawn. The graph of a file has no phase and no states.
type Graph struct {
	Name  string    `json:"name"`
	Phase api.Phase `json:"phase,omitempty"`
	Nodes []Node    `json:"resources"`
}

// Node is one resource of a Graph.
type Node struct {
	Name      string    `json:"name"`
	Type      string    `json:"type"`
	Group     string    `json:"group,omitempty"`
	State     api.State `json:"state,omitempty"`
	DependsOn []string  `json:"dependsOn"`

	parents []int
	// word is State as people read it.
	word string
}

// NewGraph resolves a run's edges. What depends on a forEach points at one node
// that joins its instances, so two large ones do not multiply their edges.
func NewGraph(run api.RunStatus) Graph {
	g := Graph{Name: run.Name, Phase: run.Phase, Nodes: make([]Node, 0, len(run.Resources))}
	index, instances := map[string]int{}, map[string][]string{}
	for i, r := range run.Resources {
		g.Nodes = append(g.Nodes, Node{Name: r.Name, Type: r.Type, Group: r.Group, State: r.State, DependsOn: append([]string{}, r.DependsOn...), word: StateWord(r.State, r.Reason)})
		if _, taken := index[r.Name]; !taken {
			index[r.Name] = i
		}
		// The name of a module's instance may have a key of its own.
		if own, _, ok := strings.Cut(strings.TrimPrefix(r.Name, r.Group), "["); ok {
			base := r.Group + own
			instances[base] = append(instances[base], r.Name)
		}
	}
	for i := 0; i < len(g.Nodes); i++ { // the joins are appended on the way
		for _, name := range g.Nodes[i].DependsOn {
			if _, known := index[name]; !known && len(instances[name]) > 0 {
				index[name] = len(g.Nodes)
				g.Nodes = append(g.Nodes, Node{Name: name, Type: "forEach", DependsOn: instances[name]})
			}
			if parent, known := index[name]; known {
				g.Nodes[i].parents = append(g.Nodes[i].parents, parent)
			}
		}
	}
	return g
}

// maxTreeDepth is where a branch starts again at the margin, so a long chain stays readable.
const maxTreeDepth = 16

// Tree writes each resource once, under the last of those that it depends on, and names the others.
func (p *Printer) Tree(g Graph) {
	t := tree{Graph: g, printer: p, children: make([][]int, len(g.Nodes)), drawn: make([]bool, len(g.Nodes))}
	var roots []int
	for i, n := range g.Nodes {
		if len(n.parents) == 0 {
			roots = append(roots, i)
		} else {
			last := slices.Max(n.parents)
			t.children[last] = append(t.children[last], i)
		}
	}
	p.linef("%s", joined("  ", p.bold(Safe(g.Name)), state(p, g.Phase)))
	t.branches(roots, -1, "", 0)
	// What is left lies too deep, or on a circle of edges from two generations.
	for i := range g.Nodes {
		if !t.drawn[i] {
			p.linef("")
			t.branches([]int{i}, -1, "", 0)
		}
	}
}

type tree struct {
	Graph
	printer  *Printer
	children [][]int
	drawn    []bool
}

// branches draws the nodes that lie under one. Those of another group than it go beneath their group's name.
func (t *tree) branches(nodes []int, under int, indent string, depth int) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(i int) bool { return t.drawn[i] || depth == maxTreeDepth })
	groups := grouped(nodes, func(i int) string {
		if under >= 0 && t.Nodes[i].Group == t.Nodes[under].Group {
			return ""
		}
		return t.Nodes[i].Group
	})
	for k, g := range groups {
		if g.name == "" {
			t.branch(g.members[0], under, indent, depth, k == len(groups)-1)
			continue
		}
		inner := t.line(indent, t.printer.bold(Safe(g.name)), k == len(groups)-1)
		for m, i := range g.members {
			t.branch(i, under, inner, depth, m == len(g.members)-1)
		}
	}
}

func (t *tree) branch(i, under int, indent string, depth int, last bool) {
	t.drawn[i] = true
	p, n := t.printer, t.Nodes[i]
	text := joined("  ", Safe(n.Name)+" "+p.faint("("+Safe(n.Type)+")"), state(p, n.word), p.faint(t.needs(n, under)))
	t.branches(t.children[i], i, t.line(indent, text, last), depth+1)
}

// line writes one fork of the tree, and returns the indent of what lies under it.
func (t *tree) line(indent, text string, last bool) string {
	fork, stem := "├── ", "│   "
	if last {
		fork, stem = "└── ", "    "
	}
	t.printer.linef("%s%s", t.printer.faint(indent+fork), text)
	return indent + stem
}

// needs names the parents of n that its place in the tree does not show.
func (t *tree) needs(n Node, under int) string {
	names := lists.Map(lists.Without(n.parents, under), func(parent int) string { return t.Nodes[parent].Name })
	switch {
	case len(names) == 0:
		return ""
	case under < 0:
		return "needs " + firstFew(names)
	default:
		return "also needs " + firstFew(names)
	}
}

// label returns the lines of a node's box, each escaped.
func (n Node) label(escape func(string) string, lineBreak string) string {
	return joined(lineBreak, escape(n.Name), escape(n.Type), escape(n.word))
}

// Mermaid writes a flowchart whose arrows follow the order of creation.
func (p *Printer) Mermaid(g Graph) {
	p.linef("flowchart TD")
	for i, n := range g.Nodes {
		var class string
		if n.State != "" {
			class = ":::" + styles[toneOf(n.word)].name
		}
		p.linef(`  n%d["%s"]%s`, i, n.label(mermaidText, "<br/>"), class)
	}
	p.clusters(g, mermaidText, `  subgraph g%d["%s"]`, "    n%d", "  end")
	p.edges(g, "  n%d --> n%d")
	if g.Phase != "" {
		for _, style := range styles {
			p.linef("  classDef %s fill:%s,color:#000", style.name, style.fill)
		}
	}
}

// mermaidText writes as an entity whatever Mermaid, Markdown or HTML could take for syntax.
func mermaidText(text string) string {
	var out strings.Builder
	runes := []rune(Safe(text))
	plain := func(i int) bool {
		return i >= 0 && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	for i, r := range runes {
		// Inside a word these start neither a list nor emphasis.
		if plain(i) || (strings.ContainsRune(" -_.", r) && plain(i-1) && plain(i+1)) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}

// DOT writes a Graphviz digraph whose arrows follow the order of creation.
func (p *Printer) DOT(g Graph) {
	p.linef(`digraph "%s" {`, dotText(g.Name))
	p.linef(`  node [shape=box, style="rounded,filled", fillcolor=white];`)
	for i, n := range g.Nodes {
		var fill string
		if n.State != "" {
			fill = fmt.Sprintf(", fillcolor=%q", styles[toneOf(n.word)].fill)
		}
		p.linef(`  n%d [label="%s"%s];`, i, n.label(dotText, `\n`), fill)
	}
	p.clusters(g, dotText, `  subgraph cluster_%d { label="%s";`, "    n%d;", "  }")
	p.edges(g, "  n%d -> n%d;")
	p.linef("}")
}

var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

func dotText(text string) string { return dotEscapes.Replace(Safe(text)) }

func (p *Printer) edges(g Graph, format string) {
	for i, n := range g.Nodes {
		for _, parent := range n.parents {
			p.linef(format, parent, i)
		}
	}
}
