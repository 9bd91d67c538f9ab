// Package templatetest reads the project's CloudFormation templates as they
// would be deployed, so that tests can hold them to the code.
//
// It resolves the intrinsic functions that those templates use and fails on any
// other. It calls nothing, and only tests may import it.
package templatetest

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
)

// Where templates are taken to be deployed.
const (
	Region  = "us-east-1"
	Account = "123456789012"
)

// Template is a template without intrinsic functions. A reference to a
// resource has become its name, or its ARN where the template asks for that.
type Template struct {
	Globals   struct{ Function Properties }
	Resources map[string]Resource
}

// Resource is one entry of a template's Resources.
type Resource struct {
	Type, DeletionPolicy, UpdateReplacePolicy string
	Metadata                                  struct{ BuildMethod string }
	Properties                                Properties
}

// Properties are a resource's properties, as JSON.
type Properties = json.RawMessage

// Load reads a template as the stack of that name. Parameters that are not
// given take their defaults.
func Load(tb testing.TB, path, stack string, parameters map[string]string) *Template {
	tb.Helper()
	source, err := os.ReadFile(path)
	require.NoError(tb, err)
	var document yaml.Node
	require.NoError(tb, yaml.Unmarshal(source, &document), path)

	root := document.Content[0]
	resolved, err := json.Marshal(newResolver(tb, root, stack, parameters).value(root))
	require.NoError(tb, err)
	var template Template
	require.NoError(tb, json.Unmarshal(resolved, &template), path)
	return &template
}

// Decode reads properties into the shape that a test cares about.
func Decode[T any](tb testing.TB, properties Properties) T {
	tb.Helper()
	var shape T
	require.NoError(tb, json.Unmarshal(properties, &shape))
	return shape
}

// OfType returns the logical ids of the resources of one type, sorted.
func (t *Template) OfType(resourceType string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.Resources)), func(id string) bool {
		return t.Resources[id].Type != resourceType
	})
}
