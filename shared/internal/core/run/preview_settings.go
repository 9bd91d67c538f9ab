package run

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/policy"
)

// settingsDiff lists what an apply changes besides specs: the run's own fields, and
// those of its resources that no provider is sent, such as deletionPolicy.
func settingsDiff(before, after *graph.Graph) []api.FieldDiff {
	var d differ
	d.objects(nil, settings(before, after), settings(after, before))
	return d.fields
}

// settings covers only the resources that other has too. One that comes or goes has a change of its own.
func settings(g, other *graph.Graph) api.Object {
	doc := g.Run
	all := decode[api.Object](Blob{Data: encode(api.Run{
		Labels: doc.Labels, TTL: doc.TTL, Outputs: doc.Outputs,
		OnFailure: cmp.Or(doc.OnFailure, api.Rollback), Rollout: cmp.Or(doc.Rollout, api.Direct), Cut: cmp.Or(doc.Cut, api.CutAuto),
	})})
	resources := map[string]any{}
	for _, n := range g.Nodes {
		if o := other.Node(n.Name); o == nil || reflect.DeepEqual(o.Resource, n.Resource) {
			continue
		}
		// What these fields do shows in its change.
		r := n.Resource
		r.Type, r.Provider, r.Import, r.RenamedFrom, r.Renames = "", "", "", "", nil
		r.DeletionPolicy, r.DependsOn = cmp.Or(r.DeletionPolicy, api.Delete), lists.Union(r.DependsOn)
		resources[n.Name] = map[string]any(decode[api.Object](Blob{Data: encode(r)}))
	}
	all["resources"] = resources
	return all
}

// Matched reports, for each of some policies, whether it matches a resource of the
// target or may turn out to.
func (p *Preview) Matched(policies []api.Policy) ([]bool, error) {
	matched := make([]bool, len(policies))
	p.Review = func(c Planned) bool {
		for i, rule := range policies {
			if !matched[i] && c.Node != nil {
				matched[i] = policy.MayMatch(rule, p.facts(c.Node, c.Name, c.Rendered, c.Resource.Provider))
			}
		}
		return slices.Contains(matched, false)
	}
	_, err := p.Plan()
	return matched, err
}
