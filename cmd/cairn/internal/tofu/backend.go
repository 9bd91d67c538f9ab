package tofu

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/terraform-exec/tfexec"
)

// minVersion is the earliest that the runner is tested with.
var minVersion = version.Must(version.NewVersion("1.11"))

// backend reads and writes workspaces from a folder that has no plugins, so that a call is cheap.
type backend struct {
	tf  *tfexec.Terraform
	dir string
	// workspaces are those that existed when it was opened, or that it has used since.
	workspaces []string
}

// initBackend initialises the folder of which each request gets a copy.
func (r *Runner) initBackend(ctx context.Context) error {
	dir := r.home.join("backend")
	err := errors.Join(
		writeFiles(dir, r.operator.files),
		writeFiles(dir, map[string][]byte{settingsFile: r.operator.terraformBlock(r.operator.backendBlock, nil, nil), "main.tf": nil, lockFile: nil}),
	)
	if err != nil {
		return err
	}
	tf, err := newCommand(r.cfg.Binary, dir, r.env)
	if err != nil {
		return err
	}
	found, _, err := tf.Version(ctx, false)
	switch {
	case err != nil:
		return failed("version", err)
	case found.Core().LessThan(minVersion):
		return fmt.Errorf("%s is version %s, and the runner needs OpenTofu %s or later", r.cfg.Binary, found, minVersion.Original())
	}
	// Init sets up the backend, and then fails to find the plugins of any state in
	// the default workspace. They are not needed, so it is given none.
	initErr := initialise(ctx, tf, dir)
	if _, _, err := tf.WorkspaceList(ctx); err != nil {
		return cmp.Or(initErr, failed("workspace list", err))
	}
	return nil
}

func (r *Runner) openBackend(ctx context.Context, f *folder) (*backend, error) {
	b := &backend{dir: f.join("backend")}
	err := os.CopyFS(b.dir, os.DirFS(r.home.join("backend")))
	if err != nil {
		return nil, err
	}
	b.tf, err = newCommand(r.cfg.Binary, b.dir, r.env)
	if err != nil {
		return nil, err
	}
	b.workspaces, _, err = b.tf.WorkspaceList(ctx)
	if err != nil {
		return nil, failed("workspace list", err)
	}
	return b, nil
}

func (b *backend) has(workspace string) bool { return slices.Contains(b.workspaces, workspace) }

// use selects a workspace, which the next command makes if there is none.
func (b *backend) use(workspace string) error {
	if !b.has(workspace) {
		b.workspaces = append(b.workspaces, workspace)
	}
	return selectWorkspace(b.dir, workspace)
}

// pull stores a workspace's state in v, and leaves v alone if it has none.
func (b *backend) pull(ctx context.Context, workspace string, v any) error {
	if err := b.use(workspace); err != nil {
		return err
	}
	text, err := b.tf.StatePull(ctx)
	if err != nil {
		return failed("state pull", err)
	}
	if strings.TrimSpace(text) == "" {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(v); err != nil {
		return fmt.Errorf("read the state of the workspace %s: %w", workspace, err)
	}
	return nil
}

// push stores a state file, unless the workspace has another with the same serial or a later one.
func (b *backend) push(ctx context.Context, workspace, path string) error {
	if err := b.use(workspace); err != nil {
		return err
	}
	return failed("state push", b.tf.StatePush(ctx, path, tfexec.Lock(true), tfexec.LockTimeout("5s")))
}

// remove deletes a workspace. Without force it must manage nothing.
func (b *backend) remove(ctx context.Context, workspace string, force bool) error {
	if !b.has(workspace) || workspace == defaultWorkspace {
		return nil
	}
	if err := selectWorkspace(b.dir, defaultWorkspace); err != nil {
		return err
	}
	if err := b.tf.WorkspaceDelete(ctx, workspace, tfexec.Force(force)); err != nil {
		return failed("workspace delete", err)
	}
	b.workspaces = slices.DeleteFunc(b.workspaces, func(name string) bool { return name == workspace })
	return nil
}

// forget takes one thing out of a workspace's state, and leaves it in place.
func (b *backend) forget(ctx context.Context, workspace, address string) error {
	if err := b.use(workspace); err != nil {
		return err
	}
	return failed("state rm", b.tf.StateRm(ctx, address, tfexec.Lock(true), tfexec.Backup(filepath.Join(b.dir, "backup"))))
}

// stateLock is a backend's lock on a workspace.
type stateLock struct {
	id, host string
	created  time.Time
}

var lockInfo = regexp.MustCompile(`Lock Info: ID: (\S+) .*Who: .*?@(\S+) .*Created: (\S+ \S+ \S+) UTC`)

// lockIn returns the lock that a command's failure tells of.
func lockIn(failure error) (stateLock, bool) {
	fields := lockInfo.FindStringSubmatch(fmt.Sprint(failure))
	if fields == nil {
		return stateLock{}, false
	}
	created, err := time.Parse("2006-01-02 15:04:05.999999999 -0700", fields[3])
	return stateLock{id: fields[1], host: fields[2], created: created}, err == nil
}

// lockOn returns the lock on a workspace. OpenTofu shows one only to a command
// that wants it, so this asks to forget a resource that is not there.
func (b *backend) lockOn(ctx context.Context, workspace string) (stateLock, bool) {
	err := b.use(workspace)
	if err == nil {
		err = b.tf.StateRm(ctx, "module.cairn_looks_for_a_lock", tfexec.DryRun(true))
	}
	return lockIn(failed("state rm", err))
}

// unlock breaks a lock on the workspace that was used last.
func (b *backend) unlock(ctx context.Context, lock stateLock) error {
	return failed("force-unlock", b.tf.ForceUnlock(ctx, lock.id))
}
