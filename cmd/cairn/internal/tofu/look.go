package tofu

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/provider"
)

// Plan says what Apply would change, or why it would refuse. It writes nothing to the backend.
func (r *Runner) Plan(ctx context.Context, req provider.Request) (provider.Result, error) {
	return r.handle(ctx, req, (*job).preview)
}

// Read returns the current outputs, and what an apply would now change. It writes nothing to the backend.
func (r *Runner) Read(ctx context.Context, req provider.Request) (provider.Result, error) {
	return r.handle(ctx, req, (*job).read)
}

var errUnknownValues = provider.Retryable(errors.New("OpenTofu needs values that are known only after the apply"))

func (j *job) preview(ctx context.Context) (provider.Result, error) {
	unknown := len(j.req.Unknown) > 0
	if slices.ContainsFunc(j.req.Unknown, func(path []string) bool { return len(path) < 2 || path[0] != "inputs" }) {
		return provider.Result{}, errUnknownValues
	}
	s, err := j.checkSpec(j.req.Spec)
	switch {
	case err != nil:
		return provider.Result{}, err
	case unknown && s.isModule():
		// A root module's variables must have values.
		return provider.Result{}, errUnknownValues
	}
	if err := j.openToLook(ctx, s); err != nil {
		return provider.Result{}, err
	}
	if err := j.checkImport(s); err != nil {
		return provider.Result{}, errors.New(err.Error()) // refused, even if not for good
	}
	p, err := j.planApply(ctx, s)
	if err == nil {
		err = j.judge(p)
	}
	if err != nil && unknown {
		return provider.Result{}, provider.Retryable(fmt.Errorf("with values that are known only after the apply: %w", err))
	} else if err != nil {
		return provider.Result{}, err
	}
	details, err := p.details(ctx)
	if err != nil {
		return provider.Result{}, err
	}
	return provider.Result{Changes: j.changesIn(details)}, nil
}

func (j *job) read(ctx context.Context) (provider.Result, error) {
	s, err := j.checkSpec(j.req.Spec)
	if err != nil {
		return provider.Result{}, err
	}
	if err := j.openToLook(ctx, s); err != nil {
		return provider.Result{}, err
	}
	if !j.holds() {
		return provider.Result{Gone: true}, nil
	}
	p, err := j.planApply(ctx, s)
	if err != nil {
		return provider.Result{}, err
	}
	// Cairn never deletes what is gone, and the workspace would be stranded, so a missing
	// thing is a change. Under Protect Cairn must know, since it does not make one again unasked.
	if j.req.Protect && s.Resource != "" && slices.ContainsFunc(p.drifted, step.destroys) {
		return provider.Result{Gone: true}, nil
	}
	details, err := p.details(ctx)
	if err != nil {
		return provider.Result{}, err
	}
	changes := j.changesIn(details)
	j.state.refresh(details, s, len(changes) > 0)
	result := j.result(s)
	result.Changes = changes
	return result, nil
}

func (j *job) openToLook(ctx context.Context, s spec) error {
	if err := j.open(ctx, s); err != nil {
		return provider.Retryable(err)
	}
	if j.holds() && j.record.Lease != nil && j.req.RetriedAfter < j.record.Sequence {
		return provider.Retryable(errors.New("an apply has not finished, so the state may be incomplete"))
	}
	return j.loadState(ctx)
}

// details starts the plugins once more, so an apply does without them.
func (p *plan) details(ctx context.Context) (*tfjson.Plan, error) {
	if !p.needed {
		return &tfjson.Plan{}, nil
	}
	details, err := p.tf.ShowPlanFile(ctx, p.path, tfexec.JSONNumber(true))
	if err != nil {
		// Its own text may quote the plan.
		return nil, provider.Retryable(wordedError{"tofu show cannot read the plan", err})
	}
	return details, nil
}

// changesIn names the resources and attributes that a plan changes. It gives no
// value, since only Cairn knows which of the inputs are secrets.
func (j *job) changesIn(details *tfjson.Plan) (changes []api.ProviderChange) {
	for _, resource := range details.ResourceChanges {
		change := api.ProviderChange{Path: j.secrets.hide(resource.Address)}
		switch actions := resource.Change.Actions; {
		case actions.Create():
			change.Action = api.ChangeCreate
		case actions.Delete():
			change.Action = api.ChangeDelete
		case actions.Update():
			change.Action, change.Message = api.ChangeUpdate, changedAttributes(resource.Change)
		case actions.Replace():
			change.Action, change.Message = api.ChangeReplace, changedAttributes(resource.Change)
		default:
			continue
		}
		changes = append(changes, change)
	}
	return changes
}

func changedAttributes(change *tfjson.Change) string {
	var names []string
	for _, path := range change.ReplacePaths {
		if steps, _ := path.([]any); len(steps) > 0 {
			names = append(names, fmt.Sprint(steps[0]))
		}
	}
	if len(names) > 0 {
		return "because of " + list(slices.Compact(names))
	}
	before, _ := change.Before.(map[string]any)
	after, _ := change.After.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if value, known := after[name]; !reflect.DeepEqual(before[name], value) && (known || !change.Actions.Replace()) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "changes " + strings.Join(names, ", ")
}

// refresh takes the outputs as they now are from a plan. With changes to come,
// a module's planned outputs are not those of what exists, and the saved ones stay.
func (s *state) refresh(details *tfjson.Plan, of spec, drifted bool) {
	s.Outputs = lists.OrEmpty(s.Outputs)
	for name, change := range details.OutputChanges {
		if !drifted && !anyTrue(change.AfterUnknown) {
			s.Outputs[name] = output{Value: change.After, Sensitive: anyTrue(change.AfterSensitive) || anyTrue(change.BeforeSensitive)}
		}
	}
	if of.Resource != "" && details.PriorState != nil && details.PriorState.Values != nil {
		for _, resource := range details.PriorState.Values.RootModule.Resources {
			s.Outputs[singleName] = output{Value: resource.AttributeValues}
		}
	}
}

// anyTrue reads a plan's marks, which have the shape of the value that they mark.
func anyTrue(marks any) bool {
	switch marks := marks.(type) {
	case []any:
		return slices.ContainsFunc(marks, anyTrue)
	case map[string]any:
		return lists.AnyValue(marks, anyTrue)
	}
	return marks == true
}
