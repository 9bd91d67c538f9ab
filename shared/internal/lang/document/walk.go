package document

import (
	"fmt"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/lang/document/source"
	"github.com/cairn/cairn/shared/internal/lang/expr"
)

// fieldTree is a tree of the fields whose positions are wanted.
type fieldTree struct {
	at     source.Position
	inside map[string]*fieldTree
}

func (m *fieldTree) add(path expr.Path) {
	for _, step := range path {
		m.inside = lists.OrEmpty(m.inside)
		if m.inside[step] == nil {
			m.inside[step] = &fieldTree{}
		}
		m = m.inside[step]
	}
}

func (m *fieldTree) count() int {
	n := 1
	for _, inner := range m.inside {
		n += inner.count()
	}
	return n
}

func (m *fieldTree) nearest(path expr.Path) source.Position {
	for _, step := range path {
		if m.inside[step].at.Line == 0 {
			break
		}
		m = m.inside[step]
	}
	return m.at
}

// walk is what the YAML and JSON readers share as they go through a document.
type walk struct {
	path expr.Path
	// trees follows path for as long as a position further in is wanted.
	trees    []*fieldTree
	problems Problems
	// wanted counts the fields, and placed those whose position has been found.
	wanted, placed int
}

// done reports whether the walk is only for positions, and has them all.
func (w *walk) done() bool { return w.wanted > 0 && w.placed == w.wanted }

// here notes the position of the current field, if it is wanted and not yet known.
func (w *walk) here(at func() source.Position) {
	if len(w.trees) > len(w.path) && w.trees[len(w.path)].at.Line == 0 {
		w.trees[len(w.path)].at = at()
		w.placed++
	}
}

func (w *walk) enter(step string) {
	if len(w.trees) > len(w.path) {
		if next := w.trees[len(w.path)].inside[step]; next != nil {
			w.trees = append(w.trees, next)
		}
	}
	w.path = append(w.path, step)
}

func (w *walk) leave() {
	w.path = w.path[:len(w.path)-1]
	w.trees = w.trees[:min(len(w.trees), len(w.path)+1)]
}

// refuse records that the current field cannot be read with certainty.
func (w *walk) refuse(at func() source.Position, err error) {
	if !w.problems.Full() {
		p := at()
		w.problems.Add(Problem{Line: p.Line, Column: p.Column, Field: w.path.String(), Message: err.Error()})
	}
}

func duplicateKey(key string) error {
	return fmt.Errorf("duplicate key %.64q: one of its values would be lost", key)
}
