package graph

import (
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
)

// Everything stands, in Graph.Replace, for all of a run's resources.
const Everything = "*"

// Replacing returns the graph of a generation that makes the named resources
// anew, or all of them if none is named.
func (g *Graph) Replacing(names []string) *Graph {
	replacing := *g
	replacing.Replace, replacing.Shown = lists.Union(names), nil
	if len(names) == 0 {
		replacing.Replace = []string{Everything}
	}
	return &replacing
}

// Replaces returns the entries of Replace that cover the resource or instance of that name.
func (g *Graph) Replaces(name string) []string {
	return slices.DeleteFunc(slices.Clone(g.Replace), func(entry string) bool {
		rest, found := strings.CutPrefix(name, entry)
		covers := found && (rest == "" || rest[0] == '[' || rest[0] == '.')
		return entry != Everything && !covers
	})
}
