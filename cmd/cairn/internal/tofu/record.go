package tofu

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	smithytime "github.com/aws/smithy-go/time"
)

const (
	recordPrefix = "cairn-record-"
	// keepEnded outlasts any request that SQS may still hold.
	keepEnded = 15 * 24 * time.Hour
	// writeTimeout bounds a write that must be made even though its request has been interrupted.
	writeTimeout = 2 * time.Minute
)

// record is what runners know of a workspace beyond its state. It holds no
// value from a spec. Its zero value says that there is none.
type record struct {
	// Revision rises with each write, and Write tells two of one revision apart.
	Revision int64  `json:"revision"`
	Write    string `json:"write"`
	// Identity is random, and Cairn keeps a copy. A backend that lacks it is not
	// the one that the resource was made in, and what it lacks proves nothing.
	Identity  string `json:"identity"`
	Workspace string `json:"workspace"`
	// Holder is the id of the resource that has the workspace, and HolderName its run and name.
	Holder     string `json:"holder"`
	HolderName string `json:"holderName"`

	// Sequence is that of the latest operation begun, and Applied that of the latest apply to succeed.
	Sequence int64 `json:"sequence"`
	Applied  int64 `json:"applied,omitempty"`
	// Lease is set while OpenTofu changes things, and stays if its runner dies.
	Lease *lease `json:"lease,omitempty"`
	// Unfinished is set before an apply, and cleared once its outcome is in the state.
	Unfinished *unfinished `json:"unfinished,omitempty"`
	// Saved says that the workspace has had state.
	Saved bool `json:"saved,omitempty"`
	// Imported says that what the workspace manages was there before.
	Imported bool `json:"imported,omitempty"`
	// Borrowed says that an import has yet to succeed or has been released, so that nothing may be destroyed.
	Borrowed bool `json:"borrowed,omitempty"`
	// Ending says that a delete has begun, so that no sibling may leave anything to this workspace.
	Ending bool `json:"ending,omitempty"`
	// Ended is when the resource was deleted or released. Late requests still find the record.
	Ended time.Time `json:"ended,omitzero"`
	// Leftover says that the workspace of a resource that has ended is to be removed.
	Leftover bool `json:"leftover,omitempty"`

	// The rest describes the configuration that was last applied.
	Shape     string   `json:"shape,omitempty"`
	Providers string   `json:"providers,omitempty"`
	Module    *bundle  `json:"module,omitempty"`
	Outputs   []string `json:"outputs,omitempty"`
	Queue     string   `json:"queue,omitempty"`
	// OwnProviders says that the run or its module has a provider block.
	OwnProviders bool `json:"ownProviders,omitempty"`
}

type lease struct {
	Host  string    `json:"host"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// took reports whether a lock was taken by the runner that had the lease.
func (l lease) took(lock stateLock) bool {
	return lock.host == l.Host && !lock.created.Before(l.Since) && lock.created.Before(l.Until)
}

type unfinished struct {
	Sequence int64 `json:"sequence"`
	// Creating holds the addresses of what the apply was to create.
	Creating []string `json:"creating,omitempty"`
}

func (r record) exists() bool { return r.Revision > 0 }
func (r record) ended() bool  { return !r.Ended.IsZero() }
func (r record) live() bool   { return r.exists() && !r.ended() }

func recordWorkspace(workspace string) string { return recordPrefix + digest(workspace) }

// recordFile is a state file whose one output is a record, so that any backend can keep it.
type recordFile struct {
	Version int    `json:"version"`
	Serial  int64  `json:"serial"`
	Lineage string `json:"lineage"`
	Outputs struct {
		Record struct {
			Type  string `json:"type"`
			Value string `json:"value"`
		} `json:"record"`
	} `json:"outputs"`
}

func (b *backend) readRecord(ctx context.Context, name string) (rec record, err error) {
	var file recordFile
	err = b.pull(ctx, name, &file)
	if err != nil || file.Outputs.Record.Value == "" {
		return rec, err
	}
	if err := json.Unmarshal([]byte(file.Outputs.Record.Value), &rec); err != nil {
		return rec, fmt.Errorf("read the record in the workspace %s: %w", name, err)
	}
	return rec, nil
}

var errOvertaken = errors.New("another runner is at work on it")

// save replaces the job's record, or returns errOvertaken if another runner has
// written since it was read. OpenTofu compares the serials under the backend's lock.
func (j *job) save(ctx context.Context, next record) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	name := recordWorkspace(j.workspace)
	next.Revision, next.Write = j.record.Revision+1, rand.Text()
	// Most backends add one to the serial that is pushed.
	file := recordFile{Version: 4, Serial: 10 * next.Revision, Lineage: name}
	file.Outputs.Record.Type, file.Outputs.Record.Value = "string", string(toJSON(next))
	path := j.folder.join("record.tfstate")
	if err := os.WriteFile(path, toJSON(file), 0o600); err != nil {
		return err
	}

	err := j.backend.push(ctx, name, path)
	// Only runners lock a record, and for a moment: an old lock is that of one that was killed.
	if lock, locked := lockIn(err); locked && time.Since(lock.created) > j.cfg.Lease {
		err = errors.Join(j.backend.unlock(ctx, lock), j.backend.push(ctx, name, path))
	}
	if err != nil {
		stored, readErr := j.backend.readRecord(ctx, name)
		switch {
		case readErr != nil || stored.Write == j.record.Write:
			return fmt.Errorf("write the record of the workspace %s: %w", j.workspace, err)
		case stored.Write != next.Write:
			return errOvertaken
		}
	}
	j.record = next
	return nil
}

func (r *Runner) sweepDaily(ctx context.Context) {
	for ctx.Err() == nil {
		if err := r.sweep(ctx, time.Now()); err != nil && ctx.Err() == nil {
			r.cfg.Log.WarnContext(ctx, "cannot remove old records", "error", r.operator.secrets.hide(err.Error()))
		}
		_ = smithytime.SleepWithContext(ctx, 24*time.Hour) // it fails only when ctx has ended, which ends the loop
	}
}

// sweep removes the records of workspaces that have long been deleted.
func (r *Runner) sweep(ctx context.Context, now time.Time) (err error) {
	f, err := openFolder(ctx, filepath.Join(r.workDir(), "sweep-"+rand.Text()))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.close()) }()
	b, err := r.openBackend(ctx, f)
	if err != nil {
		return err
	}
	inUse := map[string]bool{}
	for _, workspace := range b.workspaces {
		inUse[recordWorkspace(workspace)] = true
	}
	for _, name := range slices.Clone(b.workspaces) {
		if !strings.HasPrefix(name, recordPrefix) || strings.HasPrefix(name, markerPrefix) || inUse[name] {
			continue
		}
		rec, err := b.readRecord(ctx, name)
		if err == nil && rec.ended() && now.Sub(rec.Ended) > keepEnded {
			err = b.remove(ctx, name, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
