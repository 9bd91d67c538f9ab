package docstest

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cairn/cairn/internal/lists"
)

// Computed stands in a command for what only running its script would tell.
const Computed = "COMPUTED"

// Commands returns the words of each command in a script, nested ones included,
// without running anything. `go run ./cmd/cairn` and `bin/cairn` read as `cairn`.
func Commands(script string) ([][]string, error) {
	file, err := parse(script)
	if err != nil {
		return nil, err
	}
	var commands [][]string
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			words := lists.Map(call.Args, func(word *syntax.Word) string { return literal(word.Parts) })
			commands = append(commands, canonical(words))
		}
	}
	return commands, nil
}

func parse(script string) (*syntax.File, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, fmt.Errorf("read the script: %w", err)
	}
	return file, nil
}

func literal(parts []syntax.WordPart) string {
	var word strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word.WriteString(part.Value)
		case *syntax.SglQuoted:
			word.WriteString(part.Value)
		case *syntax.DblQuoted:
			word.WriteString(literal(part.Parts))
		default:
			word.WriteString(Computed)
		}
	}
	return word.String()
}

func canonical(words []string) []string {
	for _, spelling := range [][]string{{"go", "run", "./cmd/cairn"}, {"bin/cairn"}, {"./bin/cairn"}} {
		if len(words) >= len(spelling) && slices.Equal(words[:len(spelling)], spelling) {
			return append([]string{"cairn"}, words[len(spelling):]...)
		}
	}
	return words
}
