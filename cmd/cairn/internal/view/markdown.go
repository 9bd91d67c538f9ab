package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// Whatever a user or a provider wrote stands in a fenced block, where Markdown, HTML and
// mentions are all text. Outside one there are only Cairn's words, numbers and names of runs.

const (
	// maxComment is in bytes. It leaves room for a heading of the user's own in the 65,536 characters of a GitHub comment.
	maxComment = 60_000
	// minSection is what one plan needs to say anything, maxUnfolded the lines that are
	// shown without a click, and maxLine the bytes of one line.
	minSection  = 1500
	maxUnfolded = 40
	maxLine     = 500
)

// PlansMarkdown writes plans as one comment on a pull request. What is long is folded,
// and what does not fit is left out: first fields, then changes, and last what is destroyed.
func (p *Printer) PlansMarkdown(plans []api.Plan) {
	if len(plans) == 0 {
		p.linef("No changes.")
		return
	}
	// Those that most need reading come first, in case not all fit.
	plans = slices.Clone(plans)
	slices.SortStableFunc(plans, func(a, b api.Plan) int { return weight(b) - weight(a) })
	room := maxComment - 200
	for i, plan := range plans {
		if room < minSection {
			p.linef("And %s, left out to fit. `cairn plan` shows all.", Count(len(plans)-i, "more run"))
			return
		}
		section := planSection(plan, max(minSection, room/(len(plans)-i)))
		p.write(section)
		room -= len(section)
	}
}

func weight(plan api.Plan) int {
	switch {
	case len(plan.Refusals) > 0:
		return 3
	case slices.ContainsFunc(plan.Changes, api.Change.Destroys):
		return 2
	case plan.Differs():
		return 1
	}
	return 0
}

// planSection returns one plan in at most room bytes.
func planSection(plan api.Plan, room int) string {
	var out strings.Builder
	if plan.Name == "" {
		out.WriteString("### Providers, policies, triggers and modules\n\n")
	} else {
		fmt.Fprintf(&out, "### `%s`, generation %d\n\n", plan.Name, plan.Generation)
	}
	out.WriteString(strings.Join(plainLines(func(p *Printer) { p.planTotals(plan) }), "\n") + "\n\n")
	if len(plan.Refusals) > 0 {
		out.WriteString("> [!CAUTION]\n> **The apply would be rejected.**\n\n")
		out.WriteString(fenced(plainLines(func(p *Printer) { p.Say("%s", strings.Join(plan.Refusals, "\n")) }), room/5))
	}
	if lost := destroyed(plan); len(lost) > 0 {
		fmt.Fprintf(&out, "> [!WARNING]\n> **This deletes or replaces %s.**\n\n", Count(len(lost), "thing"))
		for i := range lost {
			lost[i] = "- " + Safe(lost[i])
		}
		out.WriteString(fenced(lost, (room-out.Len())/2))
	}
	room -= out.Len() + 200 // for the fold
	lines, title := diffLines(plan), "All changes"
	if byteSize(lines) > room {
		lines, title = diffLines(withoutFields(plan)), "Changes, without their fields, to fit"
	}
	switch {
	case len(lines) == 0:
	case len(lines) > maxUnfolded || title != "All changes":
		fmt.Fprintf(&out, "<details><summary>%s</summary>\n\n%s</details>\n\n", title, fenced(lines, room))
	default:
		out.WriteString(fenced(lines, room))
	}
	return out.String()
}

// plainLines returns what write prints without colour, with long lines cut.
func plainLines(write func(*Printer)) []string {
	var text strings.Builder
	write(&Printer{W: &text})
	lines := slices.Collect(strings.Lines(text.String()))
	return lists.Map(lines, func(line string) string { return cutLine(strings.TrimSuffix(line, "\n")) })
}

func cutLine(line string) string {
	if len(line) <= maxLine {
		return line
	}
	return strings.ToValidUTF8(line[:maxLine], "") + "…"
}

// diffLines returns a plan's changes with each sign in the first column, where a diff is coloured by it.
func diffLines(plan api.Plan) []string {
	lines := plainLines(func(p *Printer) { p.edits(plan.Edits); p.planBody(plan) })
	marks := map[string]string{"+": "+", "<": "+", "~": "!", "±": "-", "-": "-"}
	for i, line := range lines {
		text := strings.TrimLeft(line, " ")
		indent := line[:len(line)-len(text)]
		if sign, rest, _ := strings.Cut(text, " "); marks[sign] != "" && len(indent) >= 2 {
			lines[i] = marks[sign] + indent[1:] + rest
		}
	}
	return lines
}

func withoutFields(plan api.Plan) api.Plan {
	plan.Changes, plan.Edits = slices.Clone(plan.Changes), slices.Clone(plan.Edits)
	for i := range plan.Changes {
		plan.Changes[i].Fields = nil
	}
	for i := range plan.Edits {
		plan.Edits[i].Fields = nil
	}
	return plan
}

func byteSize(lines []string) int {
	return lists.Sum(lines, func(line string) int { return len(line) + 1 })
}

// fenced returns as many of lines as fit in room bytes, in a block that none of them can end.
func fenced(lines []string, room int) string {
	fence, kept := "```", []string(nil)
	room -= 80 // for the fences, and the line that counts the rest
	for i, line := range lines {
		line = cutLine(line)
		longer := fence
		for strings.Contains(line, longer) {
			longer += "`"
		}
		room -= len(line) + 1 + 2*(len(longer)-len(fence))
		if room < 0 {
			kept = append(kept, fmt.Sprintf("… and %s", Count(len(lines)-i, "more line")))
			break
		}
		fence, kept = longer, append(kept, line)
	}
	return fence + "diff\n" + strings.Join(kept, "\n") + "\n" + fence + "\n\n"
}
