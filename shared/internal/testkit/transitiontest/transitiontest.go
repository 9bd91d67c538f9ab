// Package transitiontest holds the state machine to its table of transitions.
package transitiontest

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/core/run"
)

// Recorder notes every transition that the process makes.
type Recorder struct {
	mu       sync.Mutex
	used     map[string]bool
	unlisted map[string]bool
}

// Record starts recording. Call it once, before any test runs.
func Record() *Recorder {
	r := &Recorder{used: map[string]bool{}, unlisted: map[string]bool{}}
	run.OnTransition = func(when, from string, listed bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.used[when] = true
		if !listed {
			r.unlisted[fmt.Sprintf("%q from %s", when, from)] = true
		}
	}
	return r
}

// Unlisted returns the transitions that began in a state that their row lacks.
func (r *Recorder) Unlisted() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.unlisted))
}

// Unused returns the rows that nothing has used.
func (r *Recorder) Unused() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	resources := lists.Map(run.ResourceTransitions, func(t *run.Transition[api.State]) string { return t.When })
	phases := lists.Map(run.PhaseTransitions, func(t *run.Transition[api.Phase]) string { return t.When })
	return slices.DeleteFunc(append(resources, phases...), func(when string) bool { return r.used[when] })
}
