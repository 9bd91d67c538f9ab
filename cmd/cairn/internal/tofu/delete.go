package tofu

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/provider"
)

// Delete destroys what the resource's workspace manages, and removes the workspace.
func (r *Runner) Delete(ctx context.Context, req provider.Request) (provider.Result, error) {
	return r.handle(ctx, req, (*job).end)
}

// Release gives up what the resource has imported, and destroys nothing.
func (r *Runner) Release(ctx context.Context, req provider.Request) (provider.Result, error) {
	req.Release = true
	return r.handle(ctx, req, (*job).end)
}

func (j *job) end(ctx context.Context) (provider.Result, error) {
	s, _ := decodeSpec(j.req.Spec) // a spec that cannot be read has made nothing
	if err := j.open(ctx, s); err != nil {
		return provider.Result{}, err
	}
	if err := j.admit(s, time.Now()); err != nil {
		return provider.Result{}, err
	}
	mine := j.record.Holder == j.req.ResourceID
	switch {
	case !mine && (j.adopting || j.record.exists()):
		return provider.Result{}, nil // it never got the workspace, which is someone else's
	case mine && j.record.ended():
		return provider.Result{}, j.removeLeftover(ctx)
	}

	keep := j.req.Release || j.record.Borrowed
	if !keep {
		if err := j.destroy(ctx); err != nil {
			return provider.Result{}, err
		}
	}
	forget, err := j.forgets(ctx)
	if err != nil {
		return provider.Result{}, err
	}
	last := j.nextRecord()
	err = j.save(ctx, record{
		Identity: last.Identity, Workspace: last.Workspace, Holder: last.Holder, HolderName: last.HolderName, Sequence: last.Sequence,
		Ended: time.Now(), Leftover: !keep || forget, Borrowed: keep,
	})
	if err != nil {
		return provider.Result{}, err
	}
	var result provider.Result
	if len(j.spared) > 0 {
		result.Message = j.secrets.hide("left " + list(j.spared) + ", which another workspace of this resource manages too")
	}
	return result, j.removeLeftover(ctx)
}

// forgets reports whether the workspace is to be removed even if its things stay. That is so
// of the runner's own workspace, if one thing was imported into it or another has all that it has.
func (j *job) forgets(ctx context.Context) (bool, error) {
	switch {
	case !j.holds():
		return false, nil
	case j.record.Imported:
		return j.record.Shape != moduleShape, nil
	case j.req.Release:
		return j.hasTwin(ctx)
	}
	return false, nil
}

// removeLeftover comes after the record's end, so that a missing workspace is never taken for a lost one.
func (j *job) removeLeftover(ctx context.Context) error {
	if err := j.removeMarkers(ctx); err != nil || !j.record.Leftover {
		return err
	}
	return j.backend.remove(ctx, j.workspace, j.record.Borrowed)
}

func (j *job) destroy(ctx context.Context) error {
	if err := j.loadState(ctx); err != nil {
		return err
	}
	if !j.state.manages() {
		return j.breakDeadLock(ctx)
	}
	if j.req.Protect {
		return errors.New("its deletionPolicy is Protect")
	}
	s, err := j.appliedSpec()
	if err != nil {
		return err
	}
	if err := j.leaveShared(ctx); err != nil {
		return err
	}
	// The module may have changed or gone since, and a destroy runs its provisioners.
	files := j.record.Module
	if files == nil {
		files, err = j.bundleOf(ctx, s)
	}
	if err != nil {
		return err
	}
	p, err := j.makePlan(ctx, s, files, true)
	if err != nil {
		return err
	}
	// Things that have gone already leave nothing to do, and must still leave the state.
	p.needed = true
	next := j.nextRecord()
	next.Unfinished = nil
	return j.carryOut(ctx, p, next)
}

// appliedSpec returns the spec to destroy with. A delete carries the last one
// sent, of which perhaps nothing was applied, and whose providers may lead elsewhere.
func (j *job) appliedSpec() (spec, error) {
	candidates := []api.Object{j.req.Spec, j.req.PreviousSpec}
	if j.reported.Refused == digest(j.req.Spec) && j.req.PreviousSpec != nil {
		candidates = candidates[1:]
	}
	if !j.record.exists() {
		return j.checkSpec(candidates[0])
	}
	for _, candidate := range candidates {
		s, err := decodeSpec(candidate)
		if err != nil || s.shape() != j.record.Shape {
			continue
		}
		if s.isModule() {
			// Its files are in the record, even if their source is no longer allowed.
			return s, checkProviders(s, j.cfg.Configurable)
		}
		return j.checkSpec(candidate)
	}
	return spec{}, fmt.Errorf("the workspace %s holds a %s, which the delete's spec does not describe: put that right with `cairn retry --patch`",
		j.workspace, j.record.Shape)
}
