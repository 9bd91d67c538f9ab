package validate

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/lang/document"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/spell"
)

// syntax is a rule for a kind of name.
type syntax struct {
	pattern *regexp.Regexp
	words   string
}

var (
	documentName = syntax{
		regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`),
		"at most 63 lower-case letters, digits, dots, hyphens and underscores, starting with a letter or a digit",
	}
	resourceName = syntax{
		regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,62}$`),
		"at most 63 letters, digits, hyphens and underscores, starting with a letter or an underscore",
	}
	formerName = syntax{
		regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,62}(\[.*\]|(\[.*\])?[./].+)?$`),
		"the name that a resource had, such as db, zone[a] or web.Service/shop/front",
	}
	typeName = syntax{
		regexp.MustCompile(`^\w([\w.:/@+-]*\w)?$`),
		"ASCII letters and digits, with any of . : / @ + - _ between them",
	}
)

// maxWordBytes bounds the names that have no tighter rule, as they are stored in every item.
const maxWordBytes = 253

func (s syntax) check(problems *document.Problems, field, name string) {
	switch {
	case name == "":
		problems.Addf(field, "it is required: give %s", s.words)
	case !s.pattern.MatchString(name):
		problems.Addf(field, "%.80q is not valid: want %s", name, s.words)
	case len(name) > maxWordBytes:
		problems.Addf(field, "%.80q… is over the limit of %d bytes", name, maxWordBytes)
	}
}

// checkOneOf checks a field that is either left out or one of some words.
func checkOneOf[T ~string](problems *document.Problems, field string, value T, allowed ...T) {
	if value == "" || slices.Contains(allowed, value) {
		return
	}
	words := lists.Strings(allowed)
	problems.Addf(field, "unknown value %.64q%s: want one of %s", value, spell.Hint(string(value), words), strings.Join(words, ", "))
}

// maxLabelBytes keeps labels, which are stored with a run's status, small.
const maxLabelBytes = 16 << 10

func checkLabels(problems *document.Problems, field string, labels map[string]string) {
	size := 0
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		size += len(key) + len(labels[key])
		if key == "" {
			problems.Addf(field, "a label needs a name")
		}
		if !expr.IsLiteral(labels[key]) {
			problems.Addf(expr.Path{key}.From(field), "a label is plain text: expressions are not evaluated here")
		}
	}
	if size > maxLabelBytes {
		problems.Addf(field, "the labels are over the limit of %d KiB", maxLabelBytes>>10)
	}
}

// checkOutputNames checks a list of the outputs to hide.
func checkOutputNames(problems *document.Problems, field string, names []string) {
	for i, name := range names {
		if name == "" {
			problems.Addf(element(field, i), "want the name of an output")
		}
	}
}

// addErrors adds the errors that package expr found.
func addErrors(problems *document.Problems, errs []*expr.Error) {
	for _, err := range errs {
		problems.Addf(err.Field, "%v", err.Err)
	}
}

func element(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }
