package tofu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/cairn/cairn/shared/provider"
)

// notePeriod is the least time between two notes of progress.
const notePeriod = time.Second

// carryOut applies a plan under a lease. It stores next before anything is
// changed, and the outcome after, so that a kill between the two is known of.
func (j *job) carryOut(ctx context.Context, p *plan, next record) error {
	if err := j.breakDeadLock(ctx); err != nil {
		return err
	}
	var failure error
	if p.needed {
		now := time.Now()
		next.Lease = &lease{Host: j.host, Since: now, Until: now.Add(j.cfg.Lease)}
		if err := j.save(ctx, next); err != nil {
			return err
		}
		var known bool
		known, failure = j.execute(ctx, p)
		next = j.record
		if !known {
			return j.giveUp(ctx, failure)
		}
	}
	next.Lease, next.Unfinished, next.Saved = nil, nil, j.state.Lineage != ""
	if failure == nil {
		next.Applied, next.Borrowed = j.req.Sequence, false
	}
	err := j.save(ctx, next)
	if err != nil && p.needed {
		// The outcome is in the state. The next request will ask for a look, which does no harm.
		j.cfg.Log.WarnContext(ctx, "cannot record the end of an apply", "workspace", j.workspace, "error", j.secrets.hide(err.Error()))
		return failure
	}
	return errors.Join(failure, err)
}

// giveUp ends the lease on an apply whose outcome is not in the state, and leaves it unfinished.
func (j *job) giveUp(ctx context.Context, cause error) error {
	next := j.record
	next.Lease = &lease{Host: j.host, Since: next.Lease.Since, Until: time.Now()}
	_ = j.save(ctx, next) // or else the lease runs out
	if j.record.Unfinished == nil {
		return provider.Retryable(cause) // destroying again does no harm
	}
	return j.outcomeUnknown(cause.Error())
}

// breakDeadLock removes the backend's lock if a runner that is dead took it. Anyone else's stays.
func (j *job) breakDeadLock(ctx context.Context) error {
	if !j.holds() || j.record.Lease == nil || !j.backend.has(j.workspace) {
		return nil
	}
	if lock, locked := j.backend.lockOn(ctx, j.workspace); locked && j.record.Lease.took(lock) {
		return j.backend.unlock(ctx, lock)
	}
	return nil
}

// execute runs the apply, and reports whether the state holds all that it did.
func (j *job) execute(ctx context.Context, p *plan) (known bool, err error) {
	// From here on a delete carries the identity, whatever becomes of this runner.
	if err := j.req.Progress(ctx, provider.Result{State: j.stateToReport(), Message: startNote(p)}); err != nil {
		return true, provider.Retryable(err)
	}
	var out events
	applying, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- p.tf.ApplyJSON(applying, &out, tfexec.DirOrPlan(p.path), tfexec.VarFile(valuesFile)) }()
	err = j.attend(ctx, &out, ended, stop)
	failure := out.failure("apply", err)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	if err := j.rescueState(ctx, p); err != nil {
		return false, err
	}
	readErr := j.readState(ctx)
	exit, exited := errors.AsType[*exec.ExitError](err)
	crashed := exited && exit.ExitCode() != 1
	switch {
	case out.said("Error acquiring the state lock", "Saved plan is stale"):
		return true, fmt.Errorf("%w: %w", errLocked, failure)
	case out.began() && (crashed || out.said("Plugin did not respond")):
		return false, failure
	case failure != nil && readErr != nil:
		// The diagnostics may quote a secret that only the new state would have told of.
		return true, fmt.Errorf("tofu apply failed, and its state cannot be read: %w", readErr)
	}
	return true, errors.Join(failure, readErr)
}

func startNote(p *plan) string {
	if len(p.steps) == 0 {
		return ""
	}
	return "about to " + list(p.steps)
}

// attend renews the lease and tells of progress until the apply has ended, and
// returns its error. It stops the apply if another runner has taken the record.
func (j *job) attend(ctx context.Context, out *events, ended <-chan error, stop func()) error {
	renew, note := time.NewTicker(j.cfg.Lease/3), time.NewTicker(notePeriod)
	defer renew.Stop()
	defer note.Stop()
	noted := ""
	for {
		select {
		case err := <-ended:
			return err
		case <-renew.C:
			next := j.record
			next.Lease = &lease{Host: j.host, Since: next.Lease.Since, Until: time.Now().Add(j.cfg.Lease)}
			if err := j.save(ctx, next); errors.Is(err, errOvertaken) {
				stop()
			} else if err != nil {
				j.cfg.Log.WarnContext(ctx, "cannot renew a lease", "workspace", j.workspace, "error", j.secrets.hide(err.Error()))
			}
		case <-note.C:
			if progress := out.progress(); progress != "" && progress != noted {
				noted = progress
				limited, cancel := context.WithTimeout(ctx, j.cfg.Lease/6)
				_ = j.req.Progress(limited, provider.Result{Message: j.secrets.hide(progress)}) // a note may be lost
				cancel()
			}
		}
	}
}

// rescueState deals with the file that OpenTofu leaves when the backend would
// not take its state. The working folder is about to be removed.
func (j *job) rescueState(ctx context.Context, p *plan) error {
	left := filepath.Join(p.dir, "errored.tfstate")
	_, err := os.Stat(left)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	err = j.backend.push(ctx, j.workspace, left)
	if err == nil {
		return nil
	}
	kept := filepath.Join(j.cfg.DataDir, fmt.Sprintf("errored-%s-%d.tfstate", j.workspace, j.req.Sequence))
	if keepErr := errors.Join(os.Chmod(left, 0o600), os.Rename(left, kept)); keepErr != nil {
		return fmt.Errorf("the new state could be neither saved nor kept: %w", errors.Join(err, keepErr))
	}
	return fmt.Errorf("the new state could not be saved, and is in %s on %s for `tofu state push`: %w", kept, j.host, err)
}
