package document

import (
	"bytes"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v4"

	"github.com/cairn/cairn/shared/api"
)

// survey refuses YAML that is plainly past a limit before the parser sees it,
// as the parser builds a whole document, at some 200 bytes a node, before
// anything can be counted. Its count of values is rough, and errs low.
func survey(text []byte) error {
	var size, values, number int
	blockIndent := -1 // that of the line that opened a block scalar
	for line := range bytes.Lines(text) {
		if number++; bytes.HasPrefix(line, []byte("---")) {
			size, values, blockIndent = 0, 0, -1
		}
		if size += len(line); size > api.MaxDocumentBytes {
			return placedError{position{number, 1}, errSize}
		}
		content := bytes.TrimSpace(line)
		indent := len(line) - len(bytes.TrimLeft(line, " "))
		if len(content) == 0 || content[0] == '#' || blockIndent >= 0 && indent > blockIndent {
			continue
		}
		if values += valuesOn(content); values > maxValues+1 {
			return placedError{position{number, 1}, errValues}
		}
		blockIndent = -1
		if header := bytes.TrimRight(content, "+-123456789"); bytes.HasSuffix(header, []byte("|")) || bytes.HasSuffix(header, []byte(">")) {
			blockIndent = indent
		}
	}
	return nil
}

// valuesOn counts the values that begin on a line, by the punctuation outside its quotes.
func valuesOn(line []byte) int {
	// Past the limit of depth, the parser has the better message.
	rest := bytes.TrimLeft(line, "- ")
	n := max(1, min(bytes.Count(line[:len(line)-len(rest)], []byte("- ")), api.MaxDepth))
	depth := 0
	var quote byte
	for i := 0; i < len(line)-1; i++ {
		switch c := line[i]; {
		case c == '\\' && quote == '"':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == ',':
			n++
		case c == '[' || c == '{':
			if depth++; depth <= api.MaxDepth && line[i+1] != c+2 { // c+2 closes c
				n++
			}
		case c == ']' || c == '}':
			depth--
		}
	}
	return n
}

// extent is how large a node is with its aliases expanded.
type extent struct{ bytes, values, depth int }

// measure holds a file's documents to the limits without expanding anything.
type measure struct {
	// anchors lacks an anchor that is still being measured.
	anchors map[*yaml.Node]*extent
	aliased bool
	// spare is how many more values the file may have, so that many small
	// documents cannot do what one alias bomb cannot.
	spare int
}

func newMeasure(fileBytes int) *measure {
	return &measure{anchors: map[*yaml.Node]*extent{}, spare: maxValues + fileBytes/2}
}

func (m *measure) document(root *yaml.Node) error {
	m.aliased = false
	e, err := m.node(root)
	if m.spare -= e.values; err == nil && m.spare < 0 {
		return m.refuse(root, fmt.Errorf("the file's documents together are over the limit of %d values", maxValues))
	}
	return err
}

func (m *measure) refuse(n *yaml.Node, err error) error {
	if m.aliased {
		err = fmt.Errorf("with its aliases expanded, %w", err)
	}
	return placedError{placeOf(n)(), err}
}

func (m *measure) node(n *yaml.Node) (extent, error) {
	if n.Kind == yaml.AliasNode {
		m.aliased = true
		if known := m.anchors[n.Alias]; known != nil {
			return *known, nil
		}
		return extent{}, placedError{placeOf(n)(), errors.New("an alias refers to the value that holds it, so it would expand without limit")}
	}
	e := extent{bytes: len(n.Value) + 1, values: 1}
	if n.Kind != yaml.ScalarNode {
		e.depth = 1
	}
	for i, child := range n.Content {
		c, err := m.node(child)
		if err != nil {
			return extent{}, err
		}
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			c.values--
		}
		e = extent{e.bytes + c.bytes, e.values + c.values, max(e.depth, c.depth+1)}
		switch {
		case e.bytes > api.MaxDocumentBytes:
			return extent{}, m.refuse(child, errSize)
		case e.values > maxValues:
			return extent{}, m.refuse(child, errValues)
		case e.depth > api.MaxDepth:
			return extent{}, m.refuse(child, errDepth)
		}
	}
	if n.Anchor != "" {
		m.anchors[n] = new(e)
	}
	return e, nil
}
