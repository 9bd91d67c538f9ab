package tofu

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/provider"
)

// reportedState is the provider's state, which Cairn keeps with the resource.
type reportedState struct {
	// Identity and Workspace are those of the record.
	Identity  string `json:"identity,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	// Refused is the digest of the latest spec, if none of it was applied.
	Refused string `json:"refused,omitempty"`
}

// job is the work on one request.
type job struct {
	*Runner
	req      provider.Request
	reported reportedState
	folder   *folder
	backend  *backend
	secrets  secrets

	workspace string
	// adopting says that the workspace was made by someone else, and is being imported.
	adopting bool
	record   record
	state    state
	// spared holds the addresses of what a delete has left to a sibling.
	spared []string
}

var (
	errLate   = errors.New("a later request has been seen")
	errLocked = errors.New("someone else is changing the workspace")
	// A workspace's name goes into paths and URLs.
	workspaceName = regexp.MustCompile(`^[A-Za-z0-9_][\w.-]{0,127}$`)
)

// handle gives work a job, and hides the secrets in what it says.
func (r *Runner) handle(ctx context.Context, req provider.Request, work func(*job, context.Context) (provider.Result, error)) (provider.Result, error) {
	j := &job{Runner: r, req: req, secrets: slices.Clone(r.operator.secrets)}
	j.secrets.addByName(req.Spec)
	j.secrets.addByName(req.PreviousSpec)
	err := req.DecodeState(&j.reported)
	if err != nil {
		return provider.Result{}, err
	}
	// The path is the same each time, since a module may put it in an attribute.
	j.folder, err = openFolder(ctx, filepath.Join(r.workDir(), digest(req.ResourceID)))
	if err != nil {
		return provider.Result{}, provider.Retryable(err)
	}
	started := time.Now()
	result, err := work(j, ctx)
	log := r.cfg.Log.With("request", req.Operation, "run", req.Run, "resource", req.Name, "workspace", j.workspace)
	if err := j.folder.close(); err != nil {
		log.WarnContext(ctx, "cannot remove a working folder", "error", err)
	}
	log.InfoContext(ctx, "answered", "succeeded", err == nil, "took", time.Since(started).Round(time.Millisecond))

	_, locked := lockIn(err)
	switch {
	case errors.Is(err, errLate):
		return provider.Result{Pending: true}, nil
	case errors.Is(err, errOvertaken), errors.Is(err, errLocked), locked && j.record.Unfinished == nil:
		return provider.Result{CheckAfter: max(r.cfg.Lease/6, time.Second), Message: j.secrets.hide(err.Error())}, nil
	case err != nil:
		return result, wordedError{j.secrets.hide(err.Error()), err}
	}
	return result, nil
}

// open finds the resource's workspace and its record.
func (j *job) open(ctx context.Context, s spec) (err error) {
	j.workspace = j.req.ResourceID
	if !workspaceName.MatchString(j.workspace) || strings.HasPrefix(j.workspace, recordPrefix) || j.workspace == defaultWorkspace {
		j.workspace = "resource-" + digest(j.req.ResourceID)
	}
	importsWorkspace := s.isModule() && j.importID() != ""
	if importsWorkspace {
		j.workspace = j.importID()
	}
	j.workspace = cmp.Or(j.reported.Workspace, j.workspace)
	j.backend, err = j.openBackend(ctx, j.folder)
	if name := recordWorkspace(j.workspace); err == nil && j.backend.has(name) {
		j.record, err = j.backend.readRecord(ctx, name)
	}
	if err != nil {
		return err
	}
	if j.reported.Identity != "" && j.reported.Identity != j.record.Identity {
		return fmt.Errorf("this runner's %s backend is not the one that the workspace %s was made in, or has lost it: "+
			"start the runner with the same backend and --data-dir as before and retry, or abandon the resource", j.operator.backend, j.workspace)
	}
	j.adopting = importsWorkspace && j.workspace == j.importID() && !j.holds()
	return nil
}

// importID is what the request asks to take over, until an apply has succeeded.
func (j *job) importID() string {
	if j.req.PreviousSpec != nil || j.req.PreviousSpecOmitted {
		return ""
	}
	return j.req.Import
}

// singleImport returns the id of the thing that a lone resource is to take over now.
func (j *job) singleImport(s spec) string {
	if s.Resource == "" || j.state.manages() || j.req.Operation == api.EventResourceDelete {
		return ""
	}
	// To Cairn all these resources have one type, so an id may need its own to be unique.
	return strings.TrimPrefix(j.importID(), s.Resource+":")
}

func (j *job) holds() bool { return j.record.live() && j.record.Holder == j.req.ResourceID }

// admit decides whether an operation may go on, given what others have recorded.
func (j *job) admit(s spec, now time.Time) error {
	rec, sequence := j.record, j.req.Sequence
	imports := j.req.Operation == api.EventResourceApply && s.Resource != "" && j.importID() != ""
	switch {
	case rec.Holder != j.req.ResourceID:
		return nil
	case sequence < rec.Sequence:
		return errLate
	case rec.Lease != nil && now.Before(rec.Lease.Until):
		return errOvertaken
	case imports, j.req.Release:
		return nil // neither creates or destroys anything
	case rec.Unfinished != nil && j.req.RetriedAfter < rec.Unfinished.Sequence:
		return j.outcomeUnknown("an apply on " + rec.Lease.Host + " was cut short")
	}
	return nil
}

func (j *job) outcomeUnknown(cause string) error {
	doubt := "Its changes may be missing from the state"
	if creating := j.record.Unfinished.Creating; len(creating) > 0 {
		doubt = "It was to create " + list(creating) + ", which may exist and be missing from the state"
	}
	return provider.OutcomeUnknown(fmt.Errorf("%s. %s of the workspace %s. Look for it. If nothing is missing, `cairn retry %s`; "+
		"if something is, `import` it (or remove it) and then retry; or give it up with `cairn abandon %[4]s %s`",
		cause, doubt, j.workspace, j.req.Run, j.req.Name))
}

// readState reads the workspace's state, which makes the workspace if there is none.
func (j *job) readState(ctx context.Context) error {
	var found state
	if err := j.backend.pull(ctx, j.workspace, &found); err != nil {
		return err
	}
	j.state, j.secrets = found, append(j.secrets, found.secrets()...)
	return nil
}

// loadState reads the state if there is any, and refuses to take lost state for empty state.
func (j *job) loadState(ctx context.Context) error {
	if j.backend.has(j.workspace) {
		if err := j.readState(ctx); err != nil {
			return err
		}
	}
	if j.holds() && j.record.Saved && j.state.Lineage == "" {
		return fmt.Errorf("the state of the workspace %s has gone from the backend: restore it and retry, or abandon the resource", j.workspace)
	}
	return nil
}

// nextRecord returns the record with this request as its latest.
func (j *job) nextRecord() record {
	next := j.record
	if !j.holds() {
		next = record{Identity: rand.Text(), Workspace: j.workspace, Holder: j.req.ResourceID}
	}
	if j.record.Holder == j.req.ResourceID {
		next.Identity = j.record.Identity
	}
	next.Sequence, next.HolderName = j.req.Sequence, j.req.Run+"/"+j.req.Name
	return next
}

// stateToReport names the record, if this resource has one.
func (j *job) stateToReport() reportedState {
	if j.record.Holder != j.req.ResourceID {
		return reportedState{Identity: j.reported.Identity, Workspace: j.reported.Workspace}
	}
	return reportedState{Identity: j.record.Identity, Workspace: j.workspace}
}

// result says what the state holds.
func (j *job) result(s spec) provider.Result {
	outputs, sensitive := j.state.outputs(s.isModule(), j.record.Outputs)
	result := provider.Result{Outputs: outputs, Sensitive: sensitive, State: j.stateToReport()}
	// What is alike on two hosts is not the same.
	if !j.record.OwnProviders {
		result.ExternalID = j.state.externalID()
	}
	return result
}
