package console

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// input is one field of a form.
type input struct {
	Name string `json:"name"`
	// Control is text, lines, secret or choice.
	Control     string   `json:"control"`
	Title       string   `json:"title,omitempty"`
	Type        string   `json:"type,omitempty"`
	Description string   `json:"description,omitempty"`
	Choices     []string `json:"choices,omitempty"`
	Required    bool     `json:"required,omitempty"`
	// Fallback is the default, and Value what the run was given.
	Fallback *string `json:"fallback,omitempty"`
	Value    string  `json:"value,omitempty"`
	// Kept says that the run has a secret here, which stays unless another is typed.
	Kept bool `json:"kept,omitempty"`
	// KeptParts are the paths of the secrets that have been left out of Value.
	KeptParts []string `json:"keptParts,omitempty"`

	declared bool
}

// inputsOf returns a field for each parameter, and for each input that doc has without one. Those that are required come first.
func inputsOf(parameters map[string]api.Object, doc *api.Run) []input {
	kept := lists.Without(lists.Map(doc.Keep, inputAt), "")
	names := lists.Union(slices.Collect(maps.Keys(parameters)), slices.Collect(maps.Keys(doc.Inputs)), kept)
	inputs := lists.Map(names, func(name string) input { return newInput(name, parameters[name], doc) })
	return append([]input{}, lists.Prefer(inputs, func(in input) bool { return in.Required })...)
}

// newInput takes a nil schema for an input that no parameter declares.
func newInput(name string, schema api.Object, doc *api.Run) input {
	in := input{Name: name, Control: "text", declared: schema != nil}
	in.Title, _ = schema["title"].(string)
	in.Type, _ = schema["type"].(string)
	in.Description, _ = schema["description"].(string)
	fallback, hasDefault := schema["default"]
	given, isGiven := doc.Inputs[name]
	if schema["type"] == nil && schema["enum"] == nil {
		// Otherwise a version that is edited from 1.9.1 to 1.10 would become the number 1.1.
		in.Type = typeOf(fallback)
		if isGiven {
			in.Type = typeOf(given)
		}
	}
	if hasDefault {
		in.Fallback = new(in.write(fallback))
	}
	if isGiven {
		in.Value = in.write(given)
	}
	in.Required = in.declared && !hasDefault && !keepsDefault(doc, name)
	secrets := lists.Filter(doc.Keep, func(path string) bool { return inputAt(path) == name })
	in.Kept = !isGiven && len(secrets) > 0
	if isGiven {
		in.KeptParts = secrets
	}
	if in.Type == "" && (in.Kept || schema["sensitive"] == true) {
		in.Type = "string" // the old value is not there to tell
	}

	choices, _ := schema["enum"].([]any)
	if in.Type == "boolean" && choices == nil {
		choices = []any{true, false}
	}
	switch {
	case in.Kept, schema["sensitive"] == true:
		in.Control = "secret"
	case choices != nil:
		in.Control = "choice"
		in.Choices = lists.Map(choices, in.write)
	case in.isCollection(), strings.Contains(in.Value, "\n"), len(in.Value) > 80:
		in.Control = "lines"
	}
	return in
}

// typeOf names the types that a field's text could otherwise lose.
func typeOf(data any) string {
	switch data.(type) {
	case string:
		return "string"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return ""
}

// keepsDefault reports whether a parameter's default has been left out of doc as a secret.
func keepsDefault(doc *api.Run, name string) bool {
	own := "parameters." + name + ".default"
	return slices.Contains(doc.Keep, own) || slices.Contains(doc.Keep, "modules."+doc.Module+"."+own)
}

func (in input) isCollection() bool { return in.Type == "array" || in.Type == "object" }

// write and read turn a value into a field's text, and back.
func (in input) write(data any) string {
	if text, ok := data.(string); ok && in.Type == "string" {
		return text
	}
	return asText(data)
}

func (in input) read(text string) any {
	if in.Type == "string" {
		return text
	}
	return fromText(text)
}

// inputAt returns the name of the input that a path in a document lies in, or "".
func inputAt(path string) string {
	if rest, ok := strings.CutPrefix(path, "inputs."); ok {
		return rest[:strings.IndexAny(rest+".", ".[")]
	}
	rest, ok := strings.CutPrefix(path, "inputs[")
	if !ok {
		return ""
	}
	quoted, err := strconv.QuotedPrefix(rest)
	if err != nil {
		digits, _, _ := strings.Cut(rest, "]")
		return digits
	}
	name, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
	return name
}
