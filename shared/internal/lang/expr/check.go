package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/spell"
)

// Names says what will be in scope when a template is evaluated.
type Names struct {
	Vars []string
	// Resources is sorted.
	Resources []string
	// Elsewhere says, of variables that are not in scope here, where they are:
	// "only in readyWhen".
	Elsewhere map[string]string
}

func (n Names) hasResource(name string) bool {
	_, ok := slices.BinarySearch(n.Resources, name)
	return ok
}

// maxErrors bounds the work spent on one broken template: each suggestion looks
// at every name.
const maxErrors = 100

// Check returns the references of the expressions in a template, and what is
// wrong with any of them. Each Field continues field.
func Check(field string, template any, names Names) ([]Reference, []*Error) {
	c := checker{names: names}
	c.value(field, nil, template)
	return c.refs, c.errs
}

// CheckCondition is Check for a string that must be one whole expression, unless it is left out.
func CheckCondition(field string, condition api.Condition, names Names) ([]Reference, []*Error) {
	if condition == "" {
		return nil, nil
	}
	c := checker{names: names}
	if source, err := whole(string(condition)); err != nil {
		c.fail(field, err)
	} else {
		c.expression(field, source)
	}
	return c.refs, c.errs
}

type checker struct {
	names Names
	refs  []Reference
	errs  []*Error
}

func (c *checker) fail(field string, err error) {
	c.errs = append(c.errs, &Error{Field: field, Err: err})
}

func (c *checker) value(root string, path Path, template any) {
	if len(c.errs) >= maxErrors {
		return
	}
	if text, ok := template.(string); ok && !IsLiteral(text) {
		c.text(path.From(root), text)
	}
	eachChild(template, func(step string, child any) {
		if !IsLiteral(step) {
			c.fail(append(path, step).From(root), errKey)
		}
		c.value(root, append(path, step), child)
	})
}

func (c *checker) text(field, text string) {
	segments, err := scan(text)
	if err != nil {
		c.fail(field, err)
	}
	for _, s := range segments {
		if s.code && len(c.errs) < maxErrors {
			c.expression(field, s.text)
		}
	}
}

func (c *checker) expression(field, source string) {
	p, err := compile(source)
	if err != nil {
		if name := c.misreadResource(source, nil); name != "" && (name != resourcesName || !strings.Contains(source, resourcesName+"[")) {
			err = needsBrackets(name)
		}
		c.fail(field, fmt.Errorf("%s: %w%s", excerpt(source), err, escapeHint))
		return
	}
	if name := c.misreadResource(source, p); name != "" {
		c.fail(field, fmt.Errorf("%s: %w", excerpt(source), needsBrackets(name)))
		return
	}
	var reported []string
	for _, parsed := range p.refs {
		r := *parsed
		r.Field, r.Resource = field, r.Resource || !slices.Contains(c.names.Vars, r.Name)
		if !r.Resource || c.names.hasResource(r.Name) {
			c.refs = append(c.refs, r)
		} else if !slices.Contains(reported, r.Name) && len(c.errs) < maxErrors {
			reported = append(reported, r.Name)
			c.fail(field, fmt.Errorf("%s: %w", excerpt(source), c.unknownName(parsed, source)))
		}
	}
}

var hyphenatedField = regexp.MustCompile(`\.([A-Za-z_]\w*(-\w+)+)`)

func (c *checker) unknownName(r *Reference, source string) error {
	if r.Resource {
		return fmt.Errorf("unknown resource %.64q%s", r.Name, spell.Hint(r.Name, c.names.Resources))
	}
	if where, ok := c.names.Elsewhere[r.Name]; ok {
		return errors.New(r.Name + " is in scope " + where)
	}
	for _, match := range hyphenatedField.FindAllStringSubmatch(source, -1) {
		if field := match[1]; slices.Contains(strings.Split(field, "-")[1:], r.Name) {
			return fmt.Errorf("unknown name %.64q: CEL reads a hyphen as a minus, so write that field as [%.64q]", r.Name, field)
		}
	}
	hint := spell.Hint(r.Name, c.names.Vars)
	if hint == "" {
		hint = spell.Hint(r.Name, c.names.Resources)
	}
	if hint == "" && len(c.names.Resources) == 0 {
		hint = " (in scope: " + strings.Join(c.names.Vars, ", ") + ")"
	}
	return fmt.Errorf("unknown name %.64q%s%s", r.Name, hint, escapeHint)
}

func needsBrackets(name string) error {
	return fmt.Errorf("CEL does not read %s as a name: for that resource write resources[%q]", name, name)
}

// bareWords matches string literals, so that they are passed over, and the
// words that do not follow a dot.
var bareWords = regexp.MustCompile(`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\.\s*\w+|[A-Za-z_][\w-]*`)

// misreadResource returns a resource that the source names bare although CEL takes
// the name for something else: a subtraction, a type or one of its own words.
// p is nil if the source does not parse.
func (c *checker) misreadResource(source string, p *program) string {
	if p != nil {
		if i := slices.IndexFunc(p.typeNames, c.names.hasResource); i >= 0 {
			return p.typeNames[i]
		}
		if !strings.Contains(source, "-") {
			return ""
		}
	}
	for _, word := range bareWords.FindAllString(source, -1) {
		reserved := p == nil && (word == resourcesName || slices.Contains(reservedWords, word))
		misread := reserved || strings.Contains(word, "-")
		if misread && c.names.hasResource(word) {
			return word
		}
	}
	return ""
}
