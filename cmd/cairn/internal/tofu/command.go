package tofu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/provider"
)

const (
	defaultWorkspace = "default"
	lifelineFile     = "lifeline"
	lifelineVariable = "CAIRN_TOFU_LIFELINE"
	// stopTimeout is how long OpenTofu has to stop and save before it is killed.
	stopTimeout = 10 * time.Minute
)

// command returns what runs OpenTofu in dir. All that it starts ends with the job.
func (j *job) command(dir string) (*tfexec.Terraform, error) {
	env := maps.Clone(j.env)
	env[lifelineVariable] = j.folder.join(lifelineFile)
	return newCommand(j.launcher, dir, env)
}

func newCommand(program, dir string, env map[string]string) (*tfexec.Terraform, error) {
	tf, err := tfexec.NewTerraform(dir, program)
	if err != nil {
		return nil, err
	}
	_ = tf.SetWaitDelay(stopTimeout) // refused only on Windows, where there is no asking to stop
	return tf, tf.SetEnv(env)
}

// selectWorkspace does what `tofu workspace select` does, without a process or a
// call to the backend. A backend makes a workspace when it is first used.
func selectWorkspace(dir, workspace string) error {
	return writeFiles(filepath.Join(dir, ".terraform"), map[string][]byte{"environment": []byte(workspace)})
}

func initialise(ctx context.Context, tf *tfexec.Terraform, pluginDir string) error {
	var options []tfexec.InitOption
	if pluginDir != "" {
		options = append(options, tfexec.PluginDir(pluginDir))
	}
	var out events
	return out.failure("init", tf.InitJSON(ctx, &out, options...))
}

// failed words the failure of a command that has no output for machines, and
// calls only a backend or a module's host. Another attempt may get past it. It returns nil for nil.
func failed(command string, err error) error {
	if err == nil {
		return nil
	}
	text := strings.NewReplacer("╷", "", "│", "", "╵", "").Replace(ansi.Strip(err.Error()))
	if _, message, found := strings.Cut(text, "Error: "); found {
		text = message
	}
	return provider.Retryable(wordedError{fmt.Sprintf("tofu %s: %s", command, strings.Join(strings.Fields(text), " ")), err})
}

// wordedError has a text of its own in place of its cause's.
type wordedError struct {
	text  string
	cause error
}

func (e wordedError) Error() string { return e.text }
func (e wordedError) Unwrap() error { return e.cause }

// event is a line of OpenTofu's output for machines.
type event struct {
	Type       string
	Change     step
	Hook       step
	Diagnostic tfjson.Diagnostic
}

// step is something that OpenTofu does, or would do, to one resource.
type step struct {
	Resource struct{ Addr string }
	Action   string
}

func (s step) creates() bool  { return s.Action == "create" || s.Action == "replace" }
func (s step) destroys() bool { return s.Action == "delete" || s.Action == "replace" }
func (s step) changes() bool  { return s.creates() || s.destroys() || s.Action == "update" }

func (s step) String() string { return s.Action + " " + s.Resource.Addr }

// events gathers what a command says. It keeps no event's own message, which may
// hold an id or a provisioner's output, and no excerpt of the configuration.
type events struct {
	mu sync.Mutex
	// planned and drifted come from a plan, and running and finished from an apply.
	planned, drifted  []step
	running, finished []step
	errors            []tfjson.Diagnostic
}

// Write takes one whole line, as the library hands them over.
func (e *events) Write(line []byte) (int, error) {
	var next event
	_ = json.Unmarshal(line, &next) // a line that is not for machines has no type
	e.mu.Lock()
	defer e.mu.Unlock()
	switch next.Type {
	case "planned_change":
		e.planned = append(e.planned, next.Change)
	case "resource_drift":
		e.drifted = append(e.drifted, next.Change)
	case "apply_start":
		e.running = append(e.running, next.Hook)
	case "apply_complete", "apply_errored":
		e.running = slices.DeleteFunc(e.running, func(s step) bool { return s == next.Hook })
		e.finished = append(e.finished, next.Hook)
	case "diagnostic":
		if next.Diagnostic.Severity == tfjson.DiagnosticSeverityError {
			e.errors = append(e.errors, next.Diagnostic)
		}
	}
	return len(line), nil
}

// progress says what an apply is doing, or nothing between two steps.
func (e *events) progress() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.running) == 0 {
		return ""
	}
	return fmt.Sprintf("%d done; now: %s", len(e.finished), list(e.running))
}

func (e *events) began() bool { return len(e.running)+len(e.finished) > 0 }

func (e *events) said(summaries ...string) bool {
	return slices.ContainsFunc(e.errors, func(d tfjson.Diagnostic) bool { return slices.Contains(summaries, d.Summary) })
}

// failure words the error of the command that wrote to e, if it had one.
func (e *events) failure(command string, err error) error {
	if err == nil || len(e.errors) == 0 {
		return failed(command, err)
	}
	var all []error
	for _, d := range e.errors {
		text := strings.TrimSpace(d.Summary)
		if d.Range != nil && !strings.Contains(filepath.Base(d.Range.Filename), "cairn") {
			text += fmt.Sprintf(" (%s:%d)", d.Range.Filename, d.Range.Start.Line)
		}
		if d.Detail != "" {
			text += ": " + strings.TrimSpace(d.Detail)
		}
		all = append(all, errors.New(text))
	}
	return wordedError{fmt.Sprintf("tofu %s: %v", command, errors.Join(all...)), err}
}

// list names the first few items.
func list[T any](items []T) string {
	names := lists.Map(items, func(item T) string { return fmt.Sprint(item) })
	return strings.Join(lists.Abridge(names, 8, "and %d more"), ", ")
}
