package engine_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/table"
	"github.com/cairn/cairn/shared/internal/sys/table/tabletest"
)

// A handler reads b as it first reported, and c as another handler has since made it from b's second report.
func TestAParentThatIsOlderThanTheDependentReadWithItUndoesNothing(t *testing.T) {
	const replaced = "replaceOnChange: true, spec: {parent: '${b.id}'}"
	approves := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer approves.Close()
	for name, c := range map[string]struct{ fields, policy, made string }{
		"replaceOnChange": {fields: replaced, made: "c"},
		"outside policy":  {fields: replaced, made: "c", policy: "endpoint: " + approves.URL},
		"Protect":         {fields: replaced + ", deletionPolicy: Protect", made: "c"},
		"includeWhen":     {fields: `includeWhen: "${b.id == 'second'}"`, made: "c"},
		"deny":            {fields: "spec: {parent: '${b.id}'}", made: "c", policy: `deny: "${resource.spec.parent == 'first'}"`},
		"forEach":         {fields: "forEach: '${[b.id]}'", made: "c[second]"},
	} {
		t.Run(name, func(t *testing.T) {
			h, p := setUp(t)
			if c.policy != "" {
				h.Apply(`{kind: Policy, name: rule, match: "${resource.name == 'c'}", ` + c.policy + "}")
			}
			p.Hold("apply b", "apply slow")
			var meanwhile func()
			h.InterceptTable(tabletest.Funcs{Get: func(ctx context.Context, next table.Table, keys ...table.Key) ([]table.Item, error) {
				items, err := next.Get(ctx, keys...)
				i := slices.IndexFunc(keys, func(key table.Key) bool { return key.SK == "r#c" })
				if overtake := meanwhile; overtake != nil && i >= 0 {
					meanwhile = nil
					overtake()
					late, err := next.Get(ctx, keys[i])
					require.NoError(t, err)
					items[i] = late[0]
				}
				return items, err
			}})
			// With this many parents c is not read ahead, but together with b.
			h.Apply(shop(plainA, "name: x, type: thing", "name: y, type: thing", "name: slow, type: thing", "name: b, type: thing",
				"name: c, type: thing, dependsOn: [a, x, y], "+c.fields))

			meanwhile = func() { p.Report("apply b", api.Report{Status: api.Running, Outputs: api.Object{"id": "second"}}) }
			p.Report("apply b", api.Report{Status: api.Running, Outputs: api.Object{"id": "first"}})
			require.Nil(t, meanwhile, "c was never read")
			p.Finish("apply slow")

			h.RequirePhase("shop", api.PhaseReady)
			assert.Equal(t, []string{"apply " + c.made}, p.Log()[5:])
			for _, e := range h.History("shop") {
				undone := e.Resource == "c" && e.From == string(api.Running) && e.To != string(api.Provisioning)
				assert.False(t, undone, "c went from RUNNING to %s", e.To)
			}
		})
	}
}
