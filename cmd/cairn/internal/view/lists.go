package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

// Runs writes one run a line.
func (p *Printer) Runs(runs []api.RunStatus) {
	rows := make([][]string, len(runs))
	for i, run := range runs {
		rows[i] = []string{
			Safe(run.Name), state(p, run.Phase), strconv.FormatInt(run.Generation, 10),
			p.age(run.Since), Safe(string(run.Reason)), labels(run.Labels),
		}
	}
	header := []string{"NAME", "PHASE", "GENERATION", "FOR", "REASON", "LABELS"}
	if len(runs) > 0 && runs[0].Outdated != nil {
		header = slices.Insert(header, 2, "OUTDATED")
		for i, run := range runs {
			rows[i] = slices.Insert(rows[i], 2, strconv.FormatBool(*run.Outdated))
		}
	}
	if slices.ContainsFunc(runs, func(run api.RunStatus) bool { return run.Suspension != nil }) {
		header = append(header, "SUSPENDED")
		for i, run := range runs {
			if s := run.Suspension; s != nil {
				rows[i] = append(rows[i], p.age(s.Since)+" ago "+whoAndWhy(*s))
			}
		}
	}
	p.table(header, rows)
}

// Registrations writes one Provider, Policy or Trigger a line.
func (p *Printer) Registrations(all []api.Registration) {
	if len(all) > 0 && all[0].Kind == api.KindTrigger {
		p.triggers(all)
		return
	}
	rows := make([][]string, len(all))
	for i, r := range all {
		rows[i] = []string{r.Name, strconv.FormatInt(r.Generation, 10), p.age(r.UpdatedAt) + " ago", summary(r.Document)}
	}
	p.Table([]string{"NAME", "GENERATION", "UPDATED", "DETAIL"}, rows)
}

// summary says in a few words what a registration does.
func summary(doc api.Document) string {
	switch {
	case doc.Provider != nil && doc.Provider.Cordoned:
		return fmt.Sprintf("cordoned %s driver for %s", doc.Provider.EffectiveDriver(), firstFew(doc.Provider.ServedTypes()))
	case doc.Provider != nil:
		return fmt.Sprintf("%s driver for %s", doc.Provider.EffectiveDriver(), firstFew(doc.Provider.ServedTypes()))
	case doc.Module != nil:
		first, _, _ := strings.Cut(doc.Module.Description, "\n")
		return first
	case doc.Policy != nil:
		return cmp.Or(doc.Policy.Endpoint, doc.Policy.Message, string(doc.Policy.Approval), string(doc.Policy.Match))
	case doc.Trigger != nil && doc.Trigger.Suspend:
		return "suspended"
	case doc.Trigger != nil:
		return "on " + cmp.Or(joined(" ", doc.Trigger.On.Schedule, doc.Trigger.On.TimeZone), "a finished run")
	default:
		return ""
	}
}

// Registration writes a Provider, Policy or Trigger with its document.
func (p *Printer) Registration(r api.Registration) {
	p.registrationTitle(r)
	if r.TriggerStatus != nil {
		p.triggerStatus(*r.TriggerStatus)
	}
	p.JSON(r.Document)
}

func (p *Printer) registrationTitle(r api.Registration) {
	p.linef("%s  %s\n", p.bold(Title(r.Kind, r.Name)),
		p.faint(fmt.Sprintf("generation %d, updated %s (%s ago)", r.Generation, stamp(r.UpdatedAt), p.age(r.UpdatedAt))))
}

// History writes one transition a line.
func (p *Printer) History(history []api.Transition) {
	rows := make([][]string, len(history))
	last := map[string]api.Reason{} // what tells a DELETED that a resource comes from
	for i, t := range history {
		from, to := t.From, t.To
		if t.Resource != "" {
			from, to = StateWord(api.State(from), last[t.Resource]), StateWord(api.State(to), t.Reason)
			last[t.Resource] = t.Reason
		}
		consumed := prefixed("consumed ", Safe(strings.Join(t.Consumed, ", ")))
		rows[i] = []string{
			t.Time.UTC().Format("2006-01-02T15:04:05.000Z"), strconv.FormatInt(t.Generation, 10),
			Safe(cmp.Or(t.Resource, "(run)")), joined(" -> ", Safe(from), state(p, to)),
			Safe(t.Cause), sender(t.Sender, t.Redriven), joined("; ", reasonText(t.Reason, t.Message), consumed),
		}
	}
	header := []string{"TIME", "GEN", "RESOURCE", "TRANSITION", "CAUSE", "SENDER", "DETAIL"}
	if !slices.ContainsFunc(history, func(t api.Transition) bool { return t.Sender != "" || t.Redriven }) {
		column := slices.Index(header, "SENDER")
		header = slices.Delete(header, column, column+1)
		for i, row := range rows {
			rows[i] = slices.Delete(row, column, column+1)
		}
	}
	p.table(header, rows)
}

// sender says who SQS had a command from.
func sender(id string, redriven bool) string {
	if redriven {
		return joined(" by ", "redriven", Safe(id))
	}
	return Safe(id)
}

// Receipt writes what became of a command.
func (p *Printer) Receipt(r api.Receipt) {
	p.linef("%s  %s", p.bold(Safe(r.CommandID)), p.verdict(r.Status))
	var generation string
	if r.Generation > 0 {
		generation = fmt.Sprintf("generation %d", r.Generation)
	}
	p.linef("%s", joined(", ", joined(" ", Safe(string(r.Type)), strings.TrimSpace(Title(r.Kind, r.Name))), generation, "at "+stamp(r.Time)))
	p.note("Actor: ", Safe(r.Actor))
	p.note("Sender: ", sender(r.Sender, r.Redriven))
	if r.Message != "" {
		p.Say("%s", r.Message)
	}
}

func (p *Printer) verdict(v api.Verdict) string {
	if v == api.Accepted {
		return p.colored(good, string(v))
	}
	return p.colored(bad, Safe(string(v)))
}

// Outcome writes where a command got to: its run, or else its receipt.
func (p *Printer) Outcome(o client.Outcome) {
	switch {
	case o.Run != nil:
		p.RunSummary(*o.Run)
	case o.Receipt == nil:
		p.linef("%s sent; `cairn receipt %s` will show what became of it", Title(o.Kind, o.Name), o.CommandID)
	case o.Receipt.Status == api.Accepted:
		p.linef("%s %s %s", Title(o.Kind, o.Name), joined(": ", p.verdict(api.Accepted), Safe(o.Receipt.Message)),
			p.faint("(command "+o.CommandID+")"))
	default:
		p.linef("%s %s %s", Title(o.Kind, o.Name), p.verdict(o.Receipt.Status), p.faint("(command "+o.CommandID+")"))
	}
}

// DeadLetters writes one dead letter a line, and under it its body if it has one.
func (p *Printer) DeadLetters(letters []client.DeadLetter) {
	rows := [][]string{{"ID", "QUEUE", "TYPE", "SENT", "CAUSE"}}
	for _, l := range letters {
		rows = append(rows, []string{Safe(l.ID), Safe(l.Queue), Safe(string(l.Type)), stamp(l.SentAt), Safe(l.Cause)})
	}
	lines := align(rows)
	p.linef("%s", p.faint(lines[0]))
	for i, l := range letters {
		p.linef("%s", lines[i+1])
		p.note("  ", Safe(l.Body))
	}
}
