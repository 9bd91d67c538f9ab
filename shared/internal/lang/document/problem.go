package document

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/cairn/cairn/internal/lists"
)

// Problem is one thing wrong with a document. Whatever is not known is left zero.
type Problem struct {
	File         string
	Line, Column int
	// Field is a path from the top of the document, such as resources[0].spec.size.
	Field   string
	Message string
}

// String gives file:line:col: field: message on one line, with the control
// characters of the user's text escaped.
func (p Problem) String() string {
	place := p.File
	if p.Line > 0 {
		place = strings.TrimPrefix(fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column), ":")
	}
	var line strings.Builder
	for _, part := range []string{place, p.Field} {
		if part != "" {
			line.WriteString(printable(part) + ": ")
		}
	}
	return line.String() + printable(p.Message)
}

func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// MaxProblems is where a list of problems stops growing, so that the answer to
// a hopeless document is still quick and fits in a receipt.
const MaxProblems = 100

// Problems is everything wrong with some documents. As an error it has one problem a line.
type Problems []Problem //nolint:errname // it is a list first, and an error only when not empty

func (ps Problems) Error() string {
	lines := lists.Map(ps, Problem.String)
	if ps.Full() {
		lines = append(lines[:MaxProblems], fmt.Sprintf("stopped after %d problems", MaxProblems))
	}
	return strings.Join(lines, "\n")
}

// Addf adds a problem with a field, unless the list is full.
func (ps *Problems) Addf(field, format string, args ...any) {
	ps.Add(Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

// Add adds problems until the list is full.
func (ps *Problems) Add(problems ...Problem) {
	const longestField = 300
	for _, p := range problems {
		if len(p.Field) > longestField {
			p.Field = strings.ToValidUTF8(p.Field[:longestField], "") + "…"
		}
		if !ps.Full() {
			*ps = append(*ps, p)
		}
	}
}

// Full reports whether looking for more problems would be wasted.
func (ps Problems) Full() bool { return len(ps) >= MaxProblems }

// Err returns the problems as an error, or nil if there are none.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	return ps
}
