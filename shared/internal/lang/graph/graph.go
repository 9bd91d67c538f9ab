// Package graph compiles a Run into an immutable graph, and renders the graph's
// specs, conditions and outputs from the outputs that it is given.
//
// It owns what a document means: which resource depends on which, what the
// instances of a forEach are called, and which parts of a spec are secret. It
// knows nothing of states, storage or providers.
package graph

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/document"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/sys/format"
)

// Graph is a compiled Run. It is immutable and safe for concurrent use.
type Graph struct {
	// Run is the document without its Resources.
	Run api.Run
	// Nodes has parents first, and otherwise the document's order.
	Nodes []*Node
	// Digest is equal for documents that mean the same. The order of resources
	// means nothing, so graphs with one digest may number their nodes differently.
	Digest string
	// OutputReads are the nodes that the run's outputs refer to, ascending.
	OutputReads []int
	// Replace names what a replace command has this generation make anew. It is no part of the Digest.
	Replace []string
	// FormerKeys, unless it is nil, says that the run goes back to this graph, and has the keys
	// under which its resources were then stored, if those were not their names. It is not stored.
	FormerKeys map[string]string
	// Shown, if set, is all that this generation may destroy. It is no part of the Digest.
	Shown *api.Destruction
	// Format is that of the stored form, if the graph was decoded from one. Encode writes none lower.
	Format int
	// Versions has the Version of each module that it uses by name.
	Versions map[string]string
	Remarks

	// readsByOutput splits OutputReads by the name of the output.
	readsByOutput map[string][]int
	byName        map[string]*Node
	inputs        expr.Value
	// scopes is nil unless it uses modules among its resources.
	scopes *scopes
	source json.RawMessage
}

// Remarks are what Compile saw of a document's wording. They are not stored.
type Remarks struct {
	// Notes say what is left out, or may not be what was meant.
	Notes document.Problems
	// InputReads are the paths into the inputs that expressions spell out.
	InputReads []expr.Path
	// ResourcesOmitted says that the document has no list of resources, not even an empty one.
	ResourcesOmitted bool
	// Defaulted names the inputs that were left to their defaults. It is nil without parameters.
	Defaulted []string
}

// Node is one declared resource, or one member of a group.
type Node struct {
	// Resource has no Spec and no ForEach: Render and Expand stand for those.
	api.Resource
	Index int
	// Group names the entry that it is a member of. Object, for a member of
	// manifests, says which Kubernetes object it is.
	Group, Object string
	// Parents and Children ascend. They come of dependsOn, of references, and of
	// the edges that Kubernetes implies.
	Parents, Children []int
	// Reads are the parents whose outputs its expressions refer to, ascending.
	Reads []int
	// Each says that it has a forEach.
	Each bool
	// IncludesPerItem says that its includeWhen mentions item or key.
	IncludesPerItem bool

	// Templates stay encoded until they are rendered: a handler touches a few
	// nodes of thousands, and decoded JSON is many times the size.
	spec, forEach json.RawMessage
	// in names the instance of a module that it belongs to, and formerly is as in a draft.
	in       string
	formerly []string
}

// Node returns the node of that name, or nil.
func (g *Graph) Node(name string) *Node { return g.byName[name] }

// Limited returns the graph of a generation that may destroy only what is shown, or anything if that is nil.
func (g *Graph) Limited(shown *api.Destruction) *Graph {
	limited := *g
	limited.Shown = shown
	return &limited
}

// stored leaves out whatever link can work out again.
type stored struct {
	Format      int               `json:"format"`
	Digest      string            `json:"digest"`
	Run         api.Run           `json:"run"`
	Nodes       []storedNode      `json:"nodes"`
	OutputReads map[string][]int  `json:"outputReads,omitempty"`
	Replace     []string          `json:"replace,omitempty" format:"2"`
	Shown       *api.Destruction  `json:"shown,omitempty" format:"2"`
	Scopes      *scopes           `json:"scopes,omitempty" format:"2"`
	Versions    map[string]string `json:"versions,omitempty" format:"2"`
	Source      json.RawMessage   `json:"source,omitempty" format:"2"`
}

type storedNode struct {
	*api.Resource
	Spec    json.RawMessage `json:"spec,omitempty"`
	ForEach json.RawMessage `json:"forEach,omitempty"`
	// Reads and After split the parents into those that are read and the rest.
	Reads   []int  `json:"reads,omitempty"`
	After   []int  `json:"after,omitempty"`
	PerItem bool   `json:"perItem,omitempty"`
	Group   string `json:"group,omitempty"`
	Object  string `json:"object,omitempty" format:"2"`
	In      string `json:"in,omitempty" format:"2"`

	formerly []string
}

// Encode returns the graph's stored form. Equal graphs give equal bytes.
func (g *Graph) Encode() ([]byte, error) {
	s := stored{Digest: g.Digest, Replace: g.Replace, Shown: g.Shown, Run: g.Run, OutputReads: g.readsByOutput, Nodes: make([]storedNode, len(g.Nodes))}
	s.Scopes, s.Versions, s.Source = g.scopes, g.Versions, g.source
	for i, n := range g.Nodes {
		s.Nodes[i] = storedNode{
			Resource: &n.Resource, Spec: n.spec, ForEach: n.forEach,
			Reads: n.Reads, After: lists.Without(n.Parents, n.Reads...), PerItem: n.IncludesPerItem, Group: n.Group, Object: n.Object, In: n.in,
		}
	}
	s.Format = max(g.Format, format.Of(s))
	data, err := api.Marshal(s)
	if err != nil {
		return nil, fmt.Errorf("encode the graph of %s: %w", g.Run.Name, err)
	}
	return data, nil
}

// Decode reads what Encode wrote, whatever its Format. It parses no expression.
func Decode(data []byte) (*Graph, error) {
	var s stored
	if err := json.Unmarshal(data, &s); err != nil {
		return nil, fmt.Errorf("decode a graph: %w", err)
	}
	return link(s)
}

// link builds the graph that s describes.
func link(s stored) (*Graph, error) {
	g := &Graph{
		Run: s.Run, Digest: s.Digest, Replace: s.Replace, Shown: s.Shown, Format: s.Format, Nodes: make([]*Node, len(s.Nodes)),
		readsByOutput: s.OutputReads, byName: make(map[string]*Node, len(s.Nodes)), inputs: Inputs(&s.Run),
		Versions: s.Versions, scopes: s.Scopes, source: s.Source,
	}
	if s.Scopes != nil && !s.Scopes.link() {
		return nil, fmt.Errorf("the graph of %s is damaged at its modules", s.Run.Name)
	}
	for i, sn := range s.Nodes {
		parents := lists.Union(sn.Reads, sn.After)
		placed := sn.In == "" || s.Scopes != nil && s.Scopes.instances[sn.In] != nil
		if sn.Resource == nil || !placed || !below(parents, i) {
			return nil, fmt.Errorf("the graph of %s is damaged at node %d", s.Run.Name, i)
		}
		n := &Node{
			Resource: *sn.Resource, Index: i, Parents: parents, Reads: sn.Reads, Group: sn.Group, Object: sn.Object,
			Each: sn.ForEach != nil, IncludesPerItem: sn.PerItem, spec: sn.Spec, forEach: sn.ForEach, in: sn.In, formerly: sn.formerly,
		}
		for _, p := range parents {
			g.Nodes[p].Children = append(g.Nodes[p].Children, i)
		}
		g.Nodes[i], g.byName[n.Name] = n, n
	}
	g.OutputReads = lists.Union(slices.Collect(maps.Values(s.OutputReads))...)
	if !below(g.OutputReads, len(g.Nodes)) {
		return nil, fmt.Errorf("the graph of %s is damaged at its outputs", s.Run.Name)
	}
	return g, nil
}
