package document

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/document/source"
	"github.com/cairn/cairn/shared/internal/lang/expr"
)

// Set applies one path=value from the command line to a run's inputs. Its
// errors never quote the value, which may be a secret.
func Set(run *api.Run, assignment string) error {
	return SetWith(run, assignment, func(_ expr.Path, text string) (any, error) { return ParseSetting(text) })
}

// SetWith is Set with another reader of the value.
func SetWith(run *api.Run, assignment string, parse func(path expr.Path, text string) (any, error)) error {
	name, text, ok := strings.Cut(assignment, "=")
	if !ok {
		return fmt.Errorf("%.40q has no value: want path=value, as in db.size=large", name)
	}
	path, err := expr.ParsePath(name)
	if err != nil {
		return err
	}
	if len(path) >= api.MaxDepth {
		return errDepth
	}
	if source.CheckUTF8([]byte(text)) != nil {
		return fmt.Errorf("%.80s: the value is not valid UTF-8", name)
	}
	value, err := parse(path, text)
	if err == nil {
		run.Inputs = lists.OrEmpty(run.Inputs)
		_, err = put(map[string]any(run.Inputs), path, 0, value)
	}
	if err != nil {
		return fmt.Errorf("%.80s: %w", name, err)
	}
	return nil
}

// ParseSetting gives YAML only what opens with a bracket or a quote. In any
// other value a colon or a # is text.
func ParseSetting(text string) (any, error) {
	if text == "" {
		return "", nil
	}
	if strings.IndexByte(`[{"'`, text[0]) < 0 {
		return resolveExactly(text)
	}
	if doc, problems := ReadJSON([]byte(text)); problems == nil && text[0] == '"' {
		return doc.data, doc.problems.Err()
	}
	roots, err := parseYAML([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("a value that opens with a bracket or a quote is read as YAML: %w", err)
	}
	if len(roots) != 1 {
		return nil, errors.New("the value is more than one YAML document")
	}
	r := yamlReader{walk: &walk{path: expr.Path{"inputs"}}, resolve: resolveExactly}
	value := r.value(roots[0])
	if len(r.problems) > 0 {
		return nil, errors.New(r.problems[0].Message)
	}
	return value, nil
}

// resolveExactly makes a number only of text that the number would be written
// as again. A shell strips the quotes that would protect 1.10 or 007.
func resolveExactly(text string) (any, error) {
	// What resolve refuses, it returns as text.
	v, _ := resolve(text)
	switch v.(type) {
	case int64, float64:
		if again, _ := expr.Text(v); again != text {
			return text, nil
		}
	}
	return v, nil
}

// put returns into with value at path[depth:], making maps on the way.
func put(into any, path expr.Path, depth int, value any) (any, error) {
	if depth == len(path) {
		return value, nil
	}
	var err error
	switch into := into.(type) {
	case nil:
		return put(map[string]any{}, path, depth, value)
	case map[string]any:
		into[path[depth]], err = put(into[path[depth]], path, depth+1, value)
	case []any:
		i, notNumber := strconv.Atoi(path[depth])
		if notNumber != nil || i < 0 || i >= len(into) {
			return into, fmt.Errorf("%s is a list of %d, with no element %.40s", path[:depth], len(into), path[depth])
		}
		into[i], err = put(into[i], path, depth+1, value)
	default:
		err = fmt.Errorf("%s is %s, not a map", path[:depth], expr.Describe(into))
	}
	return into, err
}
