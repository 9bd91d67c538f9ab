package validate

import (
	"slices"
	"strings"
	"time"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/document"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/schedule"
	"github.com/cairn/cairn/shared/internal/sys/outbound"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// The fields of event, for a finished run and for a tick.
var (
	finishFields = strings.Fields("createdAt expiresAt generation id labels message name outputs phase reason rollout since time")
	tickFields   = strings.Fields("id name time")
)

var eventScope = expr.Names{Vars: []string{"event"}}

// triggerChecker collects a trigger's problems, and what it reads of its event.
type triggerChecker struct {
	problems document.Problems
	reads    []expr.Reference
}

func checkTrigger(t *api.Trigger, stack api.Stack) document.Problems {
	var c triggerChecker
	documentName.check(&c.problems, "name", t.Name)
	c.source(t.On)
	c.note(expr.CheckCondition("when", t.When, eventScope))
	checkOneOf(&c.problems, "concurrency", t.Concurrency, api.Allow, api.Forbid, api.Replace)
	c.action(t.Action, stack)
	fields := finishFields
	if t.On.Run == nil {
		fields = tickFields
	}
	for _, r := range c.reads {
		if len(r.Path) > 0 && !slices.Contains(fields, r.Path[0]) {
			c.problems.Addf(r.Field, "this trigger's event has no field %.64q: it has %s", r.Path[0], strings.Join(fields, ", "))
		}
	}
	return c.problems
}

func (c *triggerChecker) note(reads []expr.Reference, errs []*expr.Error) {
	c.reads = append(c.reads, reads...)
	addErrors(&c.problems, errs)
}

func (c *triggerChecker) source(on api.TriggerSource) {
	switch {
	case (on.Run == nil) == (on.Schedule == ""):
		c.problems.Addf("on", "want either run or schedule; `run: {}` is every run")
	case on.Run != nil:
		c.selector(on.Run)
		if on.TimeZone != "" {
			c.problems.Addf("on.timeZone", "only a schedule has a time zone")
		}
	default:
		if _, err := schedule.Parse(on.Schedule, time.UTC, time.Time{}); err != nil {
			c.problems.Addf("on.schedule", "%v", err)
		}
		if _, err := schedule.Zone(on.TimeZone); err != nil {
			c.problems.Addf("on.timeZone", "%v", err)
		}
	}
}

func (c *triggerChecker) selector(s *api.RunSelector) {
	if s.Name != "" {
		documentName.check(&c.problems, "on.run.name", s.Name)
	}
	checkLabels(&c.problems, "on.run.labels", s.Labels)
	// PREPARING is heard of when a change begins to wait for approval.
	heard := slices.DeleteFunc(api.Phases(), func(p api.Phase) bool { return !p.AtRest() && p != api.PhasePreparing })
	for i, phase := range s.Phases {
		if phase == "" {
			c.problems.Addf(element("on.run.phases", i), "want a phase, such as READY")
		}
		checkOneOf(&c.problems, element("on.run.phases", i), phase, heard...)
	}
}

func (c *triggerChecker) action(a api.Action, stack api.Stack) {
	given := 0
	if a.Apply != nil {
		given++
		c.apply(a.Apply)
	}
	if a.Delete != nil {
		given++
		c.runName("action.delete.name", a.Delete.Name)
	}
	if a.Queue != "" {
		given++
		checkQueue(&c.problems, "action.queue", a.Queue)
		if name := queue.Name(a.Queue); slices.Contains(stack.Queues(), strings.TrimSuffix(name, api.DeadLetterQueue(""))) {
			c.problems.Addf("action.queue", "%s is one of the stack's own queues: use one such as %s-events-NAME", name, stack)
		}
	}
	if a.Webhook != nil {
		given++
		c.webhook(a.Webhook, stack)
	}
	if given != 1 {
		c.problems.Addf("action", "want exactly one of apply, delete, queue and webhook, got %d", given)
	}
}

func (c *triggerChecker) apply(run *api.Run) {
	const at = "action.apply"
	c.runName(at+".name", run.Name)
	c.note(expr.Check(at+".inputs", run.Inputs, eventScope))
	for _, p := range slices.Concat(checkRun(run), graph.Check(run)) {
		p.Field = strings.TrimSuffix(at+"."+p.Field, ".")
		c.problems.Add(p)
	}
}

func (c *triggerChecker) runName(field, name string) {
	if expr.IsLiteral(name) {
		documentName.check(&c.problems, field, name)
	} else {
		c.note(expr.Check(field, name, eventScope))
	}
}

func (c *triggerChecker) webhook(w *api.Webhook, stack api.Stack) {
	if err := outbound.CheckURL(w.URL); err != nil {
		c.problems.Addf("action.webhook.url", "%v", err)
	} else if !expr.IsLiteral(w.URL) {
		c.problems.Addf("action.webhook.url", "it is plain text: expressions are not evaluated here")
	}
	checkOneOf(&c.problems, "action.webhook.contentType", w.ContentType, api.ContentTypeJSON, api.ContentTypeCloudEvents)
	if _, err := outbound.ParameterName(w.SecretFrom, stack); w.SecretFrom != "" && err != nil {
		c.problems.Addf("action.webhook.secretFrom", "%v", err)
	}
}
