// Package docstest reads the project's Markdown pages and types their commands
// into a shell, for the tests that keep the manual true. It never reaches a binary.
package docstest

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/localstack/servertest"
)

// Page is one Markdown file.
type Page struct {
	// Path is from the project's root, with slashes.
	Path     string
	Headings []string
	// Blocks are its blocks of code, Spans its code in running text, and Links its links' targets.
	Blocks, Spans, Links []Excerpt
}

// Excerpt is a piece of a page.
type Excerpt struct {
	// Place is the page's path and a line, and Heading the nearest one above.
	Place, Heading string
	// Language is what a block says that it holds.
	Language string
	Text     string
}

// Files returns the project's files whose names end in suffix, from its root, with slashes.
func Files(tb testing.TB, suffix string) []string {
	tb.Helper()
	var paths []string
	require.NoError(tb, fs.WalkDir(os.DirFS(servertest.Root(tb)), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && (entry.Name()[0] == '.' || slices.Contains([]string{"testdata", "dist", "node_modules"}, entry.Name())):
			return fs.SkipDir
		case !entry.IsDir() && strings.HasSuffix(path, suffix):
			paths = append(paths, path)
		}
		return nil
	}))
	require.NotEmpty(tb, paths)
	return paths
}

// Pages reads every page of the project.
func Pages(tb testing.TB) []Page {
	tb.Helper()
	return lists.Map(Files(tb, ".md"), func(path string) Page { return Read(tb, path) })
}

// Read reads the page at a path from the project's root.
func Read(tb testing.TB, path string) Page {
	tb.Helper()
	source, err := os.ReadFile(filepath.Join(servertest.Root(tb), path))
	require.NoError(tb, err)
	return Parse(path, source)
}

// Parse reads a page that is in memory.
func Parse(path string, source []byte) Page {
	page, heading := Page{Path: path}, ""
	tree := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(tree, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // the walker never fails
		if !entering {
			return ast.WalkContinue, nil
		}
		excerpt := func(language, text string) Excerpt {
			line := 1 + bytes.Count(source[:max(node.Pos(), 0)], []byte("\n"))
			return Excerpt{Place: fmt.Sprintf("%s:%d", path, line), Heading: heading, Language: language, Text: text}
		}
		switch node := node.(type) {
		case *ast.Heading:
			heading = plain(node, source)
			page.Headings = append(page.Headings, heading)
		case *ast.FencedCodeBlock:
			page.Blocks = append(page.Blocks, excerpt(string(node.Language(source)), string(node.Lines().Value(source))))
		case *ast.CodeBlock:
			page.Blocks = append(page.Blocks, excerpt("", string(node.Lines().Value(source))))
		case *ast.CodeSpan:
			page.Spans = append(page.Spans, excerpt("", plain(node, source)))
		case *ast.Link:
			page.Links = append(page.Links, excerpt("", string(node.Destination)))
		case *ast.Image:
			page.Links = append(page.Links, excerpt("", string(node.Destination)))
		}
		return ast.WalkContinue, nil
	})
	return page
}

// plain returns a node's text without its markup.
func plain(node ast.Node, source []byte) string {
	if leaf, ok := node.(*ast.Text); ok {
		return strings.ReplaceAll(string(leaf.Value(source)), "\n", " ")
	}
	var all strings.Builder
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all.WriteString(plain(child, source))
	}
	return all.String()
}
