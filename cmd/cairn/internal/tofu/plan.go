package tofu

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/provider"
)

// plan is a saved plan, with the root module that it was made in.
type plan struct {
	*root
	spec  spec
	files *bundle
	path  string
	// needed says that applying it would change something, if only an output.
	needed         bool
	steps, drifted []step
}

// makePlan takes no lock, which a kill would leave behind. OpenTofu refuses to
// apply the plan if the state has changed meanwhile.
func (j *job) makePlan(ctx context.Context, s spec, files *bundle, destroy bool) (*plan, error) {
	root, err := j.initRoot(ctx, s, files)
	if err != nil {
		return nil, err
	}
	p := &plan{root: root, spec: s, files: files, path: j.folder.join("plan")}
	var out events
	p.needed, err = root.tf.PlanJSON(ctx, &out, tfexec.Out(p.path), tfexec.VarFile(valuesFile), tfexec.Lock(false), tfexec.Destroy(destroy))
	p.steps, p.drifted = lists.Filter(out.planned, step.changes), out.drifted
	return p, out.failure("plan", err)
}

// planApply returns the plan that would bring the workspace to s.
func (j *job) planApply(ctx context.Context, s spec) (*plan, error) {
	if j.holds() && j.state.manages() && j.record.Shape != s.shape() {
		return nil, j.needsReplacement(fmt.Errorf("it was a %s, and is now a %s", j.record.Shape, s.shape()))
	}
	files, err := j.bundleOf(ctx, s)
	if err != nil {
		return nil, err
	}
	return j.makePlan(ctx, s, files, false)
}

// checkImport refuses an import that cannot be carried out.
func (j *job) checkImport(s spec) error {
	id := j.importID()
	switch {
	case id == "":
		return nil
	case s.Data != "":
		return errors.New("a data source has nothing to import")
	case !s.isModule():
		return nil
	case id != j.workspace:
		return fmt.Errorf("cannot import the workspace %s, since the resource has the workspace %s already: "+
			"import single things into that with `tofu import`, or abandon the resource first", id, j.workspace)
	case !j.adopting:
		return nil
	case j.record.live():
		// A release may be on its way.
		return provider.Retryable(fmt.Errorf("cannot import the workspace %s, since %s holds it. If that resource has been abandoned or retained, "+
			"free the workspace with `tofu workspace delete %s`", id, j.record.HolderName, recordWorkspace(id)))
	case strings.HasPrefix(id, recordPrefix) || !j.backend.has(id):
		return fmt.Errorf("cannot import the workspace %q: the backend has none of that name", id)
	}
	return nil
}

// judge refuses a plan that would do more than the request allows.
func (j *job) judge(p *plan) error {
	destroyed := lists.Filter(p.steps, step.destroys)
	vanished := slices.ContainsFunc(p.drifted, step.destroys)
	switch {
	case j.adopting && j.state.Lineage == "":
		return fmt.Errorf("cannot import the workspace %s: it has no state", j.workspace)
	case j.adopting && len(p.steps) > 0:
		return fmt.Errorf("cannot import the workspace %s, since that must change nothing, and this spec would %s: "+
			"import it with the source and inputs that it was made with", j.workspace, list(p.steps))
	case len(destroyed) > 0 && j.borrows(p.spec):
		return fmt.Errorf("cannot import %s, since this spec would %s", j.importID(), list(destroyed))
	case vanished && j.holds() && j.record.Providers != providersDigest(p.spec):
		// Applying would forget the things where they are, and make them again elsewhere.
		return j.needsReplacement(errors.New("its providers now lead to a place where its things are not"))
	}
	changes := lists.Map(destroyed, func(s step) api.ProviderChange {
		return api.ProviderChange{Action: api.ChangeAction(s.Action), Path: j.secrets.hide(s.Resource.Addr)}
	})
	if err := j.req.CheckShown(changes); err != nil {
		return err
	}
	if len(destroyed) > 0 && j.req.Protect {
		return fmt.Errorf("its deletionPolicy is Protect, and the plan would %s", list(destroyed))
	}
	return nil
}

// needsReplacement asks for a new workspace. Cairn would take any replacement that was shown
// as leave for that, and one resource of a module is not the whole of it.
func (j *job) needsReplacement(why error) error {
	partShown := slices.ContainsFunc(j.req.MayDestroy, func(c api.ProviderChange) bool { return c.Action == api.ChangeReplace })
	if err := j.req.CheckShown([]api.ProviderChange{{Action: api.ChangeReplace, Path: "all of it"}}); err != nil && partShown {
		return fmt.Errorf("%w: %w", err, why)
	}
	return provider.NeedsReplacement(why)
}

// borrows reports whether the workspace holds, or is about to hold, what an unfinished import has brought.
func (j *job) borrows(s spec) bool {
	borrowed := j.holds() && j.record.Borrowed && j.state.manages()
	return borrowed || j.adopting || j.singleImport(s) != ""
}

// providersDigest names where a spec's providers lead, leaving out the secrets, which lead nowhere.
func providersDigest(s spec) string {
	places := map[string]any{}
	for plugin, arguments := range s.Providers {
		public := maps.Clone(arguments)
		maps.DeleteFunc(public, func(name string, _ any) bool { return secretName.MatchString(name) })
		places[plugin] = public
	}
	return digest(places)
}
