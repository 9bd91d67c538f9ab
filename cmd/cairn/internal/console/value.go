package console

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cairn/cairn/cmd/cairn/internal/view"
	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// value is a user's JSON as text. A browser that parsed it would round large numbers, and take 1.0 for 1.
type value struct {
	Text string `json:"text"`
	// Placeholder says that Text is Cairn's, and stands for a secret or for what is not known yet.
	Placeholder bool `json:"placeholder,omitempty"`
}

// field is a value with its place.
type field struct {
	Path  string `json:"path"`
	Value value  `json:"value"`
}

// show writes data to be read. literal says that it is the user's text even if it reads like a placeholder.
func show(data any, literal bool) value {
	lines := lists.Map(strings.Split(asText(data), "\n"), view.Safe)
	return value{Text: strings.Join(lines, "\n"), Placeholder: !literal && (data == api.Hidden || data == api.Unknown)}
}

// asText writes data as JSON, but a string bare unless it could then be taken for something else.
func asText(data any) string {
	if text, ok := data.(string); ok && text != "" && text == strings.TrimSpace(text) && !json.Valid([]byte(text)) {
		return text
	}
	encoded, err := api.Marshal(data)
	if err != nil {
		return fmt.Sprint(data)
	}
	return string(encoded)
}

// fromText undoes asText.
func fromText(text string) any {
	var v api.Value
	if json.Unmarshal([]byte(text), &v) != nil {
		return text
	}
	return v.Data
}

func fields(object api.Object) []field {
	return lists.Map(slices.Sorted(maps.Keys(object)), func(name string) field {
		return field{Path: name, Value: show(object[name], object[name] == api.Unknown)}
	})
}

// difference is a field before and after. A side that is nil is absent.
type difference struct {
	Path   string `json:"path"`
	Before *value `json:"before,omitempty"`
	After  *value `json:"after,omitempty"`
}

func differences(diffs []api.FieldDiff) []difference {
	list := make([]difference, len(diffs))
	for i, d := range diffs {
		list[i].Path = d.Path
		if d.Before != nil {
			list[i].Before = new(show(d.Before.Data, d.BeforeLiteral))
		}
		if d.After != nil {
			list[i].After = new(show(d.After.Data, d.AfterLiteral))
		}
	}
	return list
}
