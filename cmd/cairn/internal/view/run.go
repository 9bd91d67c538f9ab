package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

const (
	// fewResources is as many as a summary names one by one.
	fewResources = 50
	// examplesPerReason is how many resources stand for all that share a reason.
	examplesPerReason = 3
)

// Run writes a run with every resource and, if it is not ready, what holds it up.
func (p *Printer) Run(run api.RunStatus) { p.run(run, len(run.Resources)) }

// RunSummary is [Printer.Run] with a count in the place of a long list of resources.
func (p *Printer) RunSummary(run api.RunStatus) { p.run(run, fewResources) }

func (p *Printer) run(run api.RunStatus, limit int) {
	p.linef("%s  %s  %s", p.bold(Safe(run.Name)), state(p, run.Phase),
		p.faint(fmt.Sprintf("generation %d, since %s (%s ago)", run.Generation, stamp(run.Since), p.age(run.Since))))
	p.note("", reasonText(run.Reason, run.Message))
	if s := run.Suspension; s != nil {
		p.suspension(run, *s)
	}
	p.note("Labels: ", labels(run.Labels))
	if !run.ExpiresAt.IsZero() && run.Phase != api.PhaseDeleted {
		when := "in " + span(run.ExpiresAt.Sub(p.Now()))
		if run.Suspended && run.ExpiresAt.Before(p.Now()) {
			when = "as soon as it is resumed, unless that is with --restart-ttl"
		}
		p.linef("Expires: %s (%s)", stamp(run.ExpiresAt), when)
	}
	if n := len(run.Resources); n > limit {
		p.linef("\n%s: %s", Count(n, "resource"), countByState(run.Resources))
	} else if n > 0 {
		p.linef("")
		p.resources(run.Resources)
	}
	if len(run.Outputs) > 0 {
		p.linef("\n%s", p.bold("Outputs"))
		for _, key := range slices.Sorted(maps.Keys(run.Outputs)) {
			p.linef("  %s = %s", Safe(key), value(run.Outputs[key]))
		}
	}
	p.advice(run)
}

// suspension writes what the run's reason has not said of it.
func (p *Printer) suspension(run api.RunStatus, s api.Suspension) {
	if run.Reason != api.ReasonSuspended {
		p.linef("Suspended: %s", whoAndWhy(s))
	}
	p.linef("%s", joined(", ", fmt.Sprintf("Suspended since %s (%s ago)", stamp(s.Since), p.age(s.Since)), prefixed("sender ", Safe(s.Sender))))
}

func whoAndWhy(s api.Suspension) string {
	return Safe(joined(": ", "by "+cmp.Or(s.Actor, s.Sender, "an unnamed sender"), s.Message))
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func (p *Printer) resources(resources []api.ResourceStatus) {
	var rows [][]string
	for _, g := range grouped(resources, groupOf) {
		indent := ""
		if g.name != "" {
			indent, rows = "  ", append(rows, []string{p.bold(Safe(g.name)), "", "", "", "", p.faint(countByState(g.members))})
		}
		for _, r := range g.members {
			rows = append(rows, []string{indent + Safe(r.Name), Safe(r.Type), Safe(r.Provider), p.stateOf(r), p.age(r.Since), detail(r)})
		}
	}
	p.table([]string{"RESOURCE", "TYPE", "PROVIDER", "STATE", "FOR", "DETAIL"}, rows)
}

func detail(r api.ResourceStatus) string {
	parts := []string{reasonText(r.Reason, r.Message)}
	if r.DeletionPolicy != "" && r.DeletionPolicy != api.Delete && r.Reason != api.ReasonRetained {
		parts = append(parts, "deletionPolicy "+Safe(string(r.DeletionPolicy)))
	}
	if d := r.Decision; d != nil && len(d.Policies) > 0 {
		parts = append(parts, Safe(string(d.Result))+" by "+firstFew(d.Policies))
	}
	return joined("; ", parts...)
}

// countByState counts resources by state.
func countByState(resources []api.ResourceStatus) string {
	counts := map[string]int{}
	for _, r := range resources {
		counts[StateWord(r.State, r.Reason)]++
	}
	parts := lists.Map(slices.Sorted(maps.Keys(counts)), func(s string) string { return strconv.Itoa(counts[s]) + " " + Safe(s) })
	return joined(", ", parts...)
}

// firstFew lists the first few names and counts the rest.
func firstFew(names []string) string {
	const few = 5
	if len(names) <= few {
		return Safe(joined(", ", slices.Clone(names)...))
	}
	return fmt.Sprintf("%s and %d more", firstFew(names[:few]), len(names)-few)
}

// advice says what a run waits for or failed on, since when, and what to try.
func (p *Printer) advice(run api.RunStatus) {
	advice := Advise(run)
	if len(advice.Blockers) > 0 {
		title := "Waiting for"
		if run.Phase.AtRest() {
			title = "Needs attention"
		}
		p.linef("\n%s", p.bold(title))
	}
	for _, b := range advice.Blockers {
		for _, r := range b.Resources[:min(len(b.Resources), examplesPerReason)] {
			p.linef("  %s is %s%s", Safe(r.Name), p.stateOf(r), p.timing(r))
			p.note("    ", reasonText(r.Reason, r.Message))
		}
		if more := len(b.Resources) - examplesPerReason; more > 0 {
			p.linef("  and %d more for the same reason", more)
		}
		p.try("    ", b.Hint)
	}
	p.try("\n", advice.Hint)
}

func (p *Printer) timing(r api.ResourceStatus) string {
	var text string
	if !r.Since.IsZero() {
		text = fmt.Sprintf(" since %s (%s ago)", stamp(r.Since), p.age(r.Since))
	}
	if left := r.Deadline.Sub(p.Now()); left > 0 && r.State != api.Failed {
		text += ", times out in " + span(left)
	}
	return text
}

// The levels of urgency.
const (
	notUrgent = iota
	queued
	blocked
	inFlight
	failed
)

// urgency ranks resources for when not all can be shown.
func urgency(r api.ResourceStatus) int {
	switch m := toneOf(r.State); {
	case m == bad:
		return failed
	case m == busy:
		return inFlight
	case m == good || r.State == api.Skipped:
		return notUrgent
	case r.Reason != "" && !waitsForOther(r):
		return blocked
	default:
		return queued
	}
}

// declaredName returns the name by which others depend on r: for an instance, its forEach's.
func declaredName(r api.ResourceStatus) string {
	own, _, _ := strings.Cut(strings.TrimPrefix(r.Name, r.Group), "[")
	if !strings.HasPrefix(r.Name, r.Group) {
		return own
	}
	return r.Group + own
}

// keepers returns, by declared name, a retained resource that depends on each that one does.
func keepers(resources []api.ResourceStatus) map[string]string {
	keepers := map[string]string{}
	for _, r := range slices.Backward(resources) { // dependents first
		keeper := keepers[declaredName(r)]
		if r.DeletionPolicy == api.Retain && r.ResourceID != "" {
			keeper = r.Name
		}
		for _, parent := range r.DependsOn {
			keepers[parent] = cmp.Or(keepers[parent], keeper)
		}
	}
	return keepers
}

// Teardown writes what deleting would do to each of the resources that still exist.
func (p *Printer) Teardown(resources []api.ResourceStatus) {
	var rows [][]string
	kept := keepers(resources)
	for _, r := range resources {
		if r.State == api.Deleted || r.State == api.Skipped {
			continue
		}
		row := []string{"  " + p.colored(bad, "-") + " " + Safe(r.Name), Safe(r.Type), Safe(r.Provider), ""}
		switch keeper := kept[declaredName(r)]; {
		case r.DeletionPolicy == api.Retain:
			row[0], row[3] = "    "+Safe(r.Name), "retained: it stays, with all that it depends on"
		case r.DeletionPolicy == api.Protect:
			row[0], row[3] = "  ! "+Safe(r.Name), "protected: the delete will be rejected"
		case keeper != "":
			row[0], row[3] = "    "+Safe(r.Name), "retained: "+Safe(keeper)+" depends on it"
		}
		rows = append(rows, row)
	}
	for _, line := range align(rows[:min(len(rows), fewResources)]) {
		p.linef("%s", line)
	}
	if more := len(rows) - fewResources; more > 0 {
		p.linef("  and %d more", more)
	}
}
