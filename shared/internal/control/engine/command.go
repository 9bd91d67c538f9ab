package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/rollout"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/control/work"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/lang/validate"
	"github.com/cairn/cairn/shared/internal/sys/message"
)

// command is a command whose data has been read.
type command struct {
	rollout.Request
	delivery Delivery
	kind     api.Kind
	name     string
	// invalid, if set, is why it is rejected whatever the state.
	invalid error

	document api.Document
	// conditions has no Document.
	conditions api.ApplyCommand
	replace    []string
	rollback   api.RollbackCommand
	force      bool
	patch      api.Object
	suspend    api.SuspendCommand
	resume     api.ResumeCommand
	// rest are those that come after it in its batch, for the same run or for the catalog.
	rest []*command
	// opened, if set, is the answer to its first request.
	opened *store.View
}

// minReading is how long a batch may always spend on reading its documents.
const minReading = 2 * time.Second

// errBatchFull keeps ten large documents from together outlasting the function, so that none is ever decided.
var errBatchFull = errors.New("the documents before it in its batch have taken all the time there is")

// Commands handles commands. It returns an error or nil for each. Those for the
// catalog go first, and those for one name go in the order that they were sent.
func (e *Engine) Commands(ctx context.Context, deliveries []Delivery) []error {
	started := e.now()
	commands := make([]*command, len(deliveries))
	errs := make([]error, len(deliveries))
	for i, d := range deliveries {
		if i > 0 && d.Type == api.EventApply && e.now().Sub(started) > max(minReading, e.Timing.Budget()/8) {
			errs[i] = errBatchFull
			continue
		}
		commands[i], errs[i] = e.readCommand(ctx, d)
		commands[i].invalid = cmp.Or(commands[i].invalid, validate.Note(d.Message))
	}
	for _, forRuns := range []bool{false, true} {
		byName := groups(len(commands), func(i int) string {
			switch c := commands[i]; {
			case errs[i] != nil || (c.kind == api.KindRun) != forRuns:
				return ""
			case c.kind == api.KindModule:
				return "module " + c.name
			case forRuns:
				return "run " + c.name
			default:
				return "catalog"
			}
		})
		for _, positions := range byName {
			slices.SortStableFunc(positions, func(a, b int) int { return commands[a].SendOrder.Compare(commands[b].SendOrder) })
		}
		firsts := lists.Map(byName, func(positions []int) *command { return commands[positions[0]] })
		for i, v := range e.loadTogether(ctx, lists.Map(firsts, (*command).opening)) {
			firsts[i].opened = &v
		}
		e.Env.Each(len(byName), func(g int) {
			for n, i := range byName[g] {
				commands[i].rest = lists.Map(byName[g][n+1:], func(later int) *command { return commands[later] })
				errs[i] = e.command(ctx, commands[i], started)
			}
		})
	}
	return errs
}

func (e *Engine) readCommand(ctx context.Context, d Delivery) (*command, error) {
	c := &command{delivery: d, kind: api.KindRun}
	c.Command = run.Command{
		Type: d.Type, Depth: d.Depth, Actor: d.Actor, Sender: d.Sender, Redriven: d.Redriven, Message: d.Message,
		SendOrder: run.SendOrder{Time: d.time(), ID: d.ID, Queued: run.At(d.SentAt), Dated: d.futureDate()},
	}
	switch d.Type {
	case api.EventApply:
		return c, e.readDocument(ctx, c)
	case api.EventDelete:
		var data api.DeleteCommand
		data, c.invalid = message.StrictData[api.DeleteCommand](d.Event)
		c.name, c.kind, c.force = data.Name, cmp.Or(data.Kind, api.KindRun), data.Force
		c.conditions = data.Conditions()
	case api.EventRetry:
		var data api.RetryCommand
		data, c.invalid = message.StrictData[api.RetryCommand](d.Event)
		c.name, c.Resource, c.patch = data.Name, data.Resource, data.Patch
		c.conditions = data.Conditions()
	case api.EventReplace:
		var data api.ReplaceCommand
		data, c.invalid = message.StrictData[api.ReplaceCommand](d.Event)
		c.name, c.replace = data.Name, data.Resources
	case api.EventRollback:
		c.rollback, c.invalid = message.StrictData[api.RollbackCommand](d.Event)
		c.name = c.rollback.Name
	case api.EventCancel:
		var data api.CancelCommand
		data, c.invalid = message.StrictData[api.CancelCommand](d.Event)
		c.name = data.Name
	case api.EventSuspend:
		c.suspend, c.invalid = message.StrictData[api.SuspendCommand](d.Event)
		c.name = c.suspend.Name
	case api.EventResume:
		c.resume, c.invalid = message.StrictData[api.ResumeCommand](d.Event)
		c.name = c.resume.Name
	case api.EventApprove, api.EventReject:
		c.readDecision()
	case api.EventRolloutCut, api.EventRolloutAbort, api.EventRolloutTakeover:
		var data api.RolloutCommand
		data, c.invalid = message.StrictData[api.RolloutCommand](d.Event)
		c.name, c.FencingToken = data.Name, data.FencingToken
	default:
		var data api.AbandonCommand
		data, c.invalid = message.StrictData[api.AbandonCommand](d.Event)
		c.name, c.Resource, c.conditions = data.Name, data.Resource, data.Conditions()
	}
	if c.invalid == nil {
		c.invalid = c.check()
	}
	return c, nil
}

func (c *command) check() error {
	switch {
	case !slices.Contains([]api.Kind{api.KindRun, api.KindProvider, api.KindPolicy, api.KindTrigger, api.KindModule}, c.kind):
		return fmt.Errorf("data.kind: %.80q is not Run, Provider, Policy, Trigger or Module", c.kind)
	case c.name == "" || len(c.name) > api.MaxNameBytes:
		return fmt.Errorf("data.name: want a name of 1 to %d characters", api.MaxNameBytes)
	case c.kind != api.KindRun && c.conditions.Conditional():
		return fmt.Errorf("data: the delete of a %s takes no ifGeneration or ifRunId", c.kind)
	case len(c.replace) > api.MaxReplaced || slices.Contains(c.replace, ""):
		return fmt.Errorf("data.resources: want at most %d names, none of them empty", api.MaxReplaced)
	case c.Resource == "" && (c.Type == api.EventAbandon || c.patch != nil):
		return errors.New("data.resource: want the name of a resource")
	}
	return nil
}

// firstClient is the source of the commands that the first release of package client sends.
// It drops an empty list of resources, so it means one where there is none.
const firstClient = "cairn/client"

// readDocument reads an apply's document, from the table if it was staged.
func (e *Engine) readDocument(ctx context.Context, c *command) error {
	data := []byte(c.delivery.Data)
	if staged, err := message.StrictData[api.Staged](c.delivery.Event); err == nil && staged.Digest != "" {
		data, err = e.Store.Staged(ctx, staged)
		if errors.Is(err, store.ErrNotStaged) {
			c.invalid = err
			return nil
		}
		if err != nil {
			return err
		}
	}
	data, misworded := c.readConditions(data)
	c.document, c.Graph, c.invalid = validate.Command(data, e.Stack)
	c.invalid = cmp.Or(misworded, c.invalid)
	c.kind, c.name = cmp.Or(c.document.Kind(), api.KindRun), c.document.Name()
	if c.Graph == nil {
		c.Digest = run.Sum(data)
		return nil
	}
	c.Digest = c.Graph.Digest
	c.document.Run = &c.Graph.Run // the graph holds the resources more compactly
	if c.delivery.Source == firstClient {
		c.Graph.ResourcesOmitted = false
	}
	return nil
}

// command gives a command its effect, once, and then sets going all that follows
// from it. A redelivery finds the receipt and repeats only the second part.
func (e *Engine) command(ctx context.Context, c *command, started run.Time) error {
	if err := e.linkModules(ctx, c); err != nil {
		return fmt.Errorf("%s %s: %w", c.Type, c.name, err)
	}
	var receipt api.Receipt
	var first *job
	decide := func() error {
		v, err := e.loadUnless(ctx, c.opened, c.opening())
		c.opened = nil // a second try reads anew
		if err != nil {
			return err
		}
		if v.Receipt != nil {
			receipt = *v.Receipt
			return nil
		}
		receipt = c.receipt(e.Env.Now())
		switch {
		case c.invalid != nil:
			receipt.Status, receipt.Message, receipt.Invalid = api.Rejected, clipProblems(c.invalid.Error()), true
			return e.Store.Commit(ctx, store.Change{Receipt: &receipt})
		case c.kind == api.KindRun:
			first, err = e.decideRun(ctx, c, v, &receipt)
			return err
		case c.kind == api.KindModule:
			return e.updateModule(ctx, c, &receipt)
		default:
			return e.updateCatalog(ctx, c, &receipt)
		}
	}
	var err error
	switch {
	case c.Controls() || c.Certified():
		err = rollout.Retry(ctx, e.Env, isConflict, decide)
	case c.kind != api.KindRun:
		err = e.retryCatalog(ctx, decide)
	default:
		err = e.retry(ctx, decide)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", c.Type, c.name, err)
	}
	e.Log.InfoContext(ctx, "command handled", "messageId", c.delivery.ID, "type", receipt.Type, "kind", receipt.Kind,
		"name", receipt.Name, "receipt", receipt.Status)
	switch {
	case c.Reuses(receipt):
		// The receipt under its id stays the first command's.
		e.Log.WarnContext(ctx, "refused another document under a rollout's command id", "messageId", c.delivery.ID, "reason", api.ReasonConflict)
		receipt.Status = api.Rejected
		receipt.Message = fmt.Sprintf("%s: command %s submitted rollout %s with another document", api.ReasonConflict, c.delivery.ID, receipt.Rollout)
	case receipt.Status == api.Accepted && receipt.RunID != "":
		if err := e.setGoing(ctx, receipt.Name, c, first, started); err != nil || c.awaitsRest() {
			return err
		}
	case c.Type == api.EventRolloutCut && !receipt.Invalid:
		// It may have found the plan outdated, which is then to be made and judged again.
		if err := e.Outbox().Look(work.Look{Run: c.name}, 0).Send(ctx); err != nil {
			return err
		}
	case receipt.Kind != api.KindRun && !receipt.Invalid:
		// Even a refused delete of a provider may have kept resources waiting meanwhile.
		if err := e.wakeWatchers(ctx, c); err != nil {
			return err
		}
	}
	return e.answerNow(ctx, c, receipt)
}

// awaitsRest reports whether the answer to an accepted command waits in the table for its run to come to rest.
func (c *command) awaitsRest() bool { return c.Type != api.EventSuspend }

// setGoing does the work that follows from an accepted command: first, if it is set, or else all that there is.
func (e *Engine) setGoing(ctx context.Context, name string, c *command, first *job, started run.Time) error {
	if e.now().Sub(started) > e.Timing.Budget()/4 {
		// The batch has taken so long that a session's whole budget is no longer there.
		return e.Outbox().Look(work.Look{Run: name}, 0).Send(ctx)
	}
	j := job{run: name, reconcileAll: true}
	if first != nil {
		j = *first
	}
	j.deliveries = c.delivery.Count
	return e.do(ctx, j)
}

func (c *command) receipt(now time.Time) api.Receipt {
	name := strings.ToValidUTF8(c.name[:min(len(c.name), 4*api.MaxNameBytes)], "")
	return c.Sign(api.Receipt{CommandID: c.delivery.ID, Type: c.Type, Kind: c.kind, Name: name, Time: now.UTC()})
}

// maxProblems bounds a receipt's message, which may list a problem for each of 10,000 resources.
const maxProblems = 32 << 10

func clipProblems(problems string) string {
	if len(problems) <= maxProblems {
		return problems
	}
	return fmt.Sprintf("%s\nand %d more lines", strings.ToValidUTF8(problems[:maxProblems], ""), strings.Count(problems[maxProblems:], "\n"))
}

// answerNow answers a command that has nothing to wait for.
func (e *Engine) answerNow(ctx context.Context, c *command, receipt api.Receipt) error {
	if c.delivery.ReplyTo == "" {
		return nil
	}
	answer := api.CommandFinished{CommandID: c.delivery.ID, Receipt: receipt.Status, Message: receipt.Message}
	if receipt.Kind == api.KindRun && !receipt.Invalid {
		head, err := e.Store.Head(ctx, receipt.Name)
		if err != nil {
			return err
		}
		if head.ID != "" {
			status, err := e.Store.Summary(ctx, head)
			if err != nil {
				return err
			}
			answer.Run = &status
		}
	}
	return e.Reply(ctx, c.delivery.ReplyTo, answer)
}
