package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// actions lists what a plan can do, in the order of its last line.
var actions = []struct {
	action api.PlanAction
	sign   string
	tone   tone
	// rare ones are left out of that line unless the plan has them.
	rare bool
}{
	{api.ActionCreate, "+", good, false},
	{api.ActionAdopt, "<", good, true},
	{api.ActionImport, "<", good, true},
	{api.ActionChange, "~", busy, false},
	{api.ActionReplace, "±", bad, false},
	{api.ActionDelete, "-", bad, false},
	{actionRetain, ">", idle, true},
}

// Plan writes each edit and each change with its fields, then what is destroyed once more, and the totals.
func (p *Printer) Plan(plan api.Plan) {
	p.edits(plan.Edits)
	if plan.Name != "" {
		p.linef("%s  %s", p.bold(Safe(plan.Name)), p.faint(fmt.Sprintf("generation %d", plan.Generation)))
	}
	p.planBody(plan)
	if lost := destroyed(plan); len(lost) > 0 {
		p.linef("%s %s", p.colored(bad, "Destroys:"), p.bold(abridged(lost)))
	}
	p.planTotals(plan)
	for _, refusal := range plan.Refusals {
		p.linef("%s %s", p.colored(bad, "Would be rejected:"), Safe(refusal))
	}
}

func (p *Printer) planBody(plan api.Plan) {
	if len(plan.Settings) > 0 {
		p.linef("  %s its settings", p.action(api.ActionChange))
		p.fields("      ", plan.Settings)
	}
	p.changes(plan.Changes)
}

func (p *Printer) edits(edits []api.Edit) {
	for _, e := range edits {
		affects := "it affects no run"
		if len(e.Affects) > 0 {
			affects = fmt.Sprintf("it affects %s: %s", Count(len(e.Affects), "run"), abridged(e.Affects))
		}
		p.linef("  %s %s: %s", p.action(e.Action), p.bold(Title(e.Kind, e.Name)), affects)
		p.fields("      ", e.Fields)
	}
}

// abridged keeps a list of names to what a line can take.
func abridged(names []string) string {
	return Safe(strings.Join(lists.Abridge(names, 20, "and %d more"), ", "))
}

// destroyed names each thing that a plan deletes or replaces, and each part of one that its provider does.
func destroyed(plan api.Plan) []string {
	var lost []string
	for _, c := range plan.Changes {
		if c.DestroysWhole() {
			lost = append(lost, fmt.Sprintf("%s (%s)", c.Name, c.Action))
			continue
		}
		for _, part := range c.ProviderChanges {
			if part.Action.Destroys() {
				lost = append(lost, fmt.Sprintf("%s of %s (%s)", cmp.Or(part.Path, "a part"), c.Name, part.Action))
			}
		}
	}
	return lost
}

// planTotals writes only numbers and Cairn's own words.
func (p *Printer) planTotals(plan api.Plan) {
	counts, unchecked := map[api.PlanAction]int{}, 0
	for _, change := range plan.Changes {
		counts[shownAction(change)]++
		if change.NotChecked != "" {
			unchecked++
		}
	}
	all, unchanged := plan.Counts(), counts[api.ActionUnchanged]
	counts[api.ActionReplace], counts[api.ActionDelete] = all.Replaces, all.Deletes
	var totals []string
	for _, a := range actions {
		if !a.rare || counts[a.action] > 0 {
			totals = append(totals, fmt.Sprintf("%d to %s", counts[a.action], a.action))
		}
	}
	switch {
	case plan.Name == "":
	case !plan.Differs() && len(plan.Refusals) == 0:
		p.linef("No changes: %s unchanged.", Count(unchanged, "resource"))
	default:
		p.linef("Plan: %s, %d unchanged.", joined(", ", totals...), unchanged)
	}
	if plan.Starts && unchanged == len(plan.Changes) && len(plan.Refusals) == 0 {
		p.linef("No resource changes, but an apply starts generation %d.", plan.Generation)
	}
	if len(plan.Edits) > 0 {
		p.linef("Providers, policies, triggers and modules: %s.", Count(len(plan.Edits), "edit"))
	}
	if unchecked > 0 {
		p.linef("%s %s.", p.colored(busy, "Not checked by a provider:"), Count(unchecked, "change"))
	}
	if plan.Supersedes != "" && len(plan.Refusals) == 0 {
		p.linef("%s rollout `%s`.", p.colored(busy, "Would drop what waits for approval:"), Safe(plan.Supersedes))
	}
	if len(plan.HeldBy) > 0 {
		p.linef("%s `%s`.", p.colored(busy, "Would wait for approval under:"), Safe(strings.Join(plan.HeldBy, "`, `")))
	}
}

// actionRetain is how a delete reads that leaves its thing in place.
const actionRetain api.PlanAction = "retain"

func shownAction(c api.Change) api.PlanAction {
	if c.LeftInPlace {
		return actionRetain
	}
	return c.Action
}

// action returns an action after its sign.
func (p *Printer) action(action api.PlanAction) string {
	for _, a := range actions {
		if a.action == action {
			return p.colored(a.tone, a.sign+" "+string(a.action))
		}
	}
	return "  " + Safe(string(action))
}

// changes writes those that say something, each group's under its name.
func (p *Printer) changes(all []api.Change) {
	shown := slices.DeleteFunc(slices.Clone(all), func(c api.Change) bool { return c.Action == api.ActionUnchanged && c.Note == "" })
	last := ""
	for _, g := range grouped(shown, func(c api.Change) string { return c.Group }) {
		if g.name != last {
			p.linef(" %s", p.faint(Safe(cmp.Or(g.name, "others"))+":"))
		}
		last = g.name
		for _, change := range g.members {
			p.change(change)
			p.providerPlan(change)
		}
	}
}

func (p *Printer) change(c api.Change) {
	head := p.action(shownAction(c))
	var uncertain string
	if c.Uncertain {
		uncertain = "if values known after apply call for it"
	}
	p.linef("  %s", joined(": ",
		fmt.Sprintf("%s %s (%s)", head, p.bold(Safe(c.Name)), Safe(joined(" on ", c.Type, c.Provider))),
		joined("; ", Safe(c.Note), uncertain)))
	p.fields("      ", c.Fields)
}

func (p *Printer) fields(indent string, fields []api.FieldDiff) {
	for _, f := range fields {
		switch path := Safe(f.Path); {
		case f.Before != nil && f.After != nil:
			p.linef("%s%s %s: %s -> %s", indent, p.colored(busy, "~"), path, fieldValue(f.Before, f.BeforeLiteral), fieldValue(f.After, f.AfterLiteral))
		case f.After != nil:
			p.linef("%s%s %s: %s", indent, p.colored(good, "+"), path, fieldValue(f.After, f.AfterLiteral))
		case f.Before != nil:
			p.linef("%s%s %s: %s", indent, p.colored(bad, "-"), path, fieldValue(f.Before, f.BeforeLiteral))
		}
	}
}

// fieldValue writes one side of a changed field. Only a placeholder of Cairn's goes without quotes.
func fieldValue(v *api.Value, literal bool) string {
	switch {
	case literal:
		return safeJSON(fmt.Sprintf("%q", v.Data))
	case v.Data == api.Unknown:
		return api.Unknown
	}
	return value(v.Data)
}
