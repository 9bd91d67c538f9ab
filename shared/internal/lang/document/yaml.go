package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/document/source"
	"github.com/cairn/cairn/shared/internal/lang/expr"
)

func readYAML(text []byte) ([]*Raw, error) {
	roots, err := parseYAML(text)
	var docs []*Raw
	for _, root := range roots {
		r := yamlReader{walk: &walk{}, resolve: resolve}
		if data := r.value(root); data != nil || len(r.problems) > 0 {
			replay := func(w *walk) { yamlReader{walk: w, resolve: resolve}.value(root) }
			docs = append(docs, &Raw{data: data, problems: r.problems, replay: replay})
		}
	}
	return docs, err
}

// parseYAML returns the top node of each document that has one, up to the first error. They
// are within the limits, aliases included.
func parseYAML(text []byte) ([]*yaml.Node, error) {
	text, restore, err := source.PrepareYAML(text)
	if err != nil {
		return nil, err
	}
	// The parser counts only some levels, so measure has the last word on depth.
	limits := loaderlimits.New(loaderlimits.DepthFunc(func(depth int, _ *yaml.DepthContext) error {
		if depth > api.MaxDepth {
			return errDepth
		}
		return nil
	}))
	loader, err := yaml.NewLoader(bytes.NewReader(text), yaml.WithPlugin(limits))
	if err != nil {
		return nil, fmt.Errorf("set up the YAML reader: %w", err)
	}
	var roots []*yaml.Node
	m := newMeasure(len(text))
	for {
		var doc yaml.Node
		if err := loader.Load(&doc); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return roots, explainYAML(text, err)
		}
		for _, root := range doc.Content {
			if unquoted(root) && root.Value == "" {
				continue
			}
			if err := m.document(root); err != nil {
				return roots, err
			}
			restore(root)
			roots = append(roots, root)
		}
	}
}

var (
	errMerge      = errors.New("the merge key << takes a map or a list of maps")
	errTab        = errors.New("a tab is used for indentation: YAML allows only spaces")
	errUnquoted   = errors.New(`YAML takes part of this unquoted ${...} expression for its own syntax: put the whole value in quotes, as in "${a ? b : c}"`)
	errFalseSpace = errors.New("a colon or a dash is followed by a non-breaking space (U+00A0) where YAML needs a plain one")
	falseSpace    = regexp.MustCompile(`^\s*(-|(- )?[\w.-]+:)\x{A0}`)
	// unquotedExpression matches a line whose value has no opening quote before its ${.
	unquotedExpression = regexp.MustCompile(`(^|[\[{,]|[:-]\s)[^"'#]*\$\{`)
	quotedText         = regexp.MustCompile(`(^|[\s\[{,])("(\\.|[^"\\])*"|'[^']*')`)
)

// explainYAML names the usual causes of a syntax error, which the parser only
// knows by their symptoms.
func explainYAML(text []byte, err error) error {
	var load *yaml.LoadError
	if !errors.As(err, &load) {
		return fmt.Errorf("not valid YAML: %w", err)
	}
	at := source.Position{Line: load.Mark.Line, Column: max(1, load.Mark.Column)}
	if at.Line == 0 {
		at = source.PositionOf(text, load.Mark.Index)
	}
	line := lineAt(text, at.Line)
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t-"))]
	switch {
	case strings.Contains(load.Message, errDepth.Error()):
		return at.Wrap(errDepth)
	case strings.Contains(indent, "\t") || strings.Contains(load.Message, "tab character"):
		return at.Wrap(errTab)
	case strings.HasPrefix(line, "```"):
		return at.Wrap(errors.New("this is a Markdown code fence, not YAML: remove the lines that start with ```"))
	case falseSpace.MatchString(line) || falseSpace.MatchString(lineAt(text, at.Line-1)):
		return at.Wrap(fmt.Errorf("%w, on this line or the one before", errFalseSpace))
	case unquotedExpression.MatchString(quotedText.ReplaceAllString(line, "$1")):
		return at.Wrap(fmt.Errorf("%w (%.200s)", errUnquoted, load.Message))
	case load.ContextMsg != "" && load.ContextMark.Line > 0 && load.ContextMark.Line != at.Line:
		return at.Wrap(fmt.Errorf("not valid YAML: %.200s, %s from line %d", load.Message, load.ContextMsg, load.ContextMark.Line))
	}
	return at.Wrap(fmt.Errorf("not valid YAML: %.200s", load.Message))
}

// lineAt returns the start of a line, as much as a diagnosis needs.
func lineAt(text []byte, number int) string {
	const enough = 4096
	for line := range bytes.Lines(text) {
		number--
		if number == 0 {
			return string(line[:min(len(line), enough)])
		}
	}
	return ""
}

// yamlReader turns nodes into JSON data. The library's own decoding would read
// 0123 as 83, dates as times and huge integers as floats.
type yamlReader struct {
	*walk
	resolve func(text string) (any, error)
}

func nodePosition(n *yaml.Node) func() source.Position {
	return func() source.Position { return source.Position{Line: n.Line, Column: n.Column} }
}

func target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// unquoted reports whether n is a scalar with no quotes, block indicator or tag.
func unquoted(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style == 0 }

func (r yamlReader) value(n *yaml.Node) any {
	if holdsObjects(r.path, n) {
		return kubectlReader{r.walk}.value(n)
	}
	r.here(nodePosition(n))
	n = target(n)
	if n.Kind == yaml.ScalarNode {
		v, err := r.scalar(n)
		if err != nil {
			r.refuse(nodePosition(n), err)
		}
		return v
	}
	if n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!map" && n.Tag != "!!seq" {
		r.refuse(nodePosition(n), unknownTag(n))
	}
	if n.Kind == yaml.MappingNode {
		fields := make(map[string]any, len(n.Content)/2)
		r.fill(fields, n)
		return fields
	}
	return r.sequence(n, r.value)
}

// sequence reads each element of a YAML list with value.
func (w *walk) sequence(n *yaml.Node, value func(*yaml.Node) any) []any {
	list := make([]any, len(n.Content))
	for i, element := range n.Content {
		w.enter(strconv.Itoa(i))
		list[i] = value(element)
		w.leave()
	}
	return list
}

func unknownTag(n *yaml.Node) error {
	return fmt.Errorf("the YAML tag %.40s means nothing here: if the ! is text, quote the value", n.Tag)
}

func (r yamlReader) scalar(n *yaml.Node) (any, error) {
	switch {
	case unquoted(n) && n.LineComment != "" && expr.Unclosed(n.Value):
		return n.Value, errUnquoted
	case unquoted(n) && strings.Contains(n.Value, "\u00a0") && falseSpace.MatchString(n.Value):
		return n.Value, errFalseSpace
	case unquoted(n):
		return r.resolve(n.Value)
	case n.Style&yaml.TaggedStyle == 0 || n.Tag == "!!str":
		return n.Value, nil
	}
	v, err := resolve(n.Value)
	var fits bool
	switch n.Tag {
	case "!!null":
		fits = v == nil
	case "!!bool":
		_, fits = v.(bool)
	case "!!int":
		_, fits = v.(int64)
	case "!!float":
		if i, ok := v.(int64); ok {
			v = float64(i)
		}
		_, fits = v.(float64)
	default:
		return n.Value, unknownTag(n)
	}
	if err == nil && !fits {
		err = fmt.Errorf("the value does not fit its tag %s", n.Tag)
	}
	return v, err
}

// fill adds the entries of a mapping that fields does not have yet. So a
// mapping's own keys prevail over merged ones, and an earlier merge over a later.
func (r yamlReader) fill(fields map[string]any, mapping *yaml.Node) {
	var merge *yaml.Node
	own := make(map[string]bool, len(mapping.Content)/2)
	for i := 0; i < len(mapping.Content); i += 2 {
		at, key, value := nodePosition(mapping.Content[i]), target(mapping.Content[i]), mapping.Content[i+1]
		if err := checkKey(key); err != nil {
			r.refuse(at, err)
			continue
		}
		r.enter(key.Value)
		r.here(at)
		_, present := fields[key.Value]
		taggedMerge := key.Tag == "!!merge" && key.Style == yaml.TaggedStyle
		switch {
		case own[key.Value]:
			r.refuse(at, duplicateKey(key.Value))
		case key.Value == "<<" && (unquoted(key) || taggedMerge):
			merge = value
		case !present:
			fields[key.Value] = r.value(value)
		}
		own[key.Value] = true
		r.leave()
	}
	if merge != nil {
		r.merge(merge, slices.All, func(merged *yaml.Node) { r.fill(fields, merged) })
	}
}

// merge gives fill each of the maps that a merge key names, in the given order.
func (w *walk) merge(from *yaml.Node, order func([]*yaml.Node) iter.Seq2[int, *yaml.Node], fill func(*yaml.Node)) {
	sources := []*yaml.Node{from}
	if target(from).Kind == yaml.SequenceNode {
		sources = target(from).Content
	}
	for _, merged := range order(sources) {
		if target(merged).Kind == yaml.MappingNode {
			fill(target(merged))
		} else {
			w.refuse(nodePosition(merged), errMerge)
		}
	}
}

// checkKey catches the mistakes that YAML reads, without complaint, as odd keys.
func checkKey(key *yaml.Node) error {
	first, _ := utf8.DecodeRuneInString(key.Value)
	switch {
	case key.Kind != yaml.ScalarNode:
		return errors.New("a key must be text, not a list or a map: quote a value that starts with { or [")
	case unquoted(key) && expr.Unclosed(key.Value):
		return errUnquoted
	case unquoted(key) && unicode.IsSpace(first):
		return fmt.Errorf("the line is indented with %U, which looks like a space and is not one", first)
	}
	return nil
}
