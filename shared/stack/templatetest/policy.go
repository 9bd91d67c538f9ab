package templatetest

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Statement is a statement of an IAM policy.
type Statement struct {
	// Policy is the name of the inline policy that holds it.
	Policy           string
	Sid, Effect      string
	Action, Resource Strings
	Condition        map[string]map[string]Strings
}

// Strings is one string or a list of them, as IAM has it.
type Strings []string

// UnmarshalJSON reads either form.
func (s *Strings) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(s))
}

// Statements is all that a role or a managed policy grants.
type Statements []Statement

// Statements returns those of the role or managed policy with a logical id.
func (t *Template) Statements(tb testing.TB, id string) Statements {
	tb.Helper()
	require.Contains(tb, t.Resources, id)
	type policy struct {
		PolicyName     string
		PolicyDocument struct{ Statement Statements }
	}
	properties := t.Resources[id].Properties
	inline := Decode[struct{ Policies []policy }](tb, properties).Policies
	var all Statements
	for _, p := range append(inline, Decode[policy](tb, properties)) {
		for _, statement := range p.PolicyDocument.Statement {
			require.Equal(tb, "Allow", statement.Effect, "%s: Allows knows no other effect", id)
			statement.Policy = p.PolicyName
			all = append(all, statement)
		}
	}
	return all
}

// Allows reports whether a statement names the action and the resource. It does not judge conditions.
func (s Statements) Allows(action, arn string) bool {
	return slices.ContainsFunc(s, func(statement Statement) bool {
		return statement.Action.Match(action) && statement.Resource.Match(arn)
	})
}

// Match reports whether any of the patterns, in which * is a wildcard, covers text.
func (s Strings) Match(text string) bool {
	return slices.ContainsFunc(s, func(pattern string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(text)
	})
}
