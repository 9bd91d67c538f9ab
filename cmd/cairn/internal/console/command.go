package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/cairn/cairn/cmd/cairn/internal/view"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

const (
	// receiptPatience is how long a page waits to hear what became of its command.
	receiptPatience = 15 * time.Second
	// commandTimeout allows for providers to be asked first.
	commandTimeout = api.MaxCheck + time.Minute
)

// command is what a page sends when its user says yes. Each action reads the fields that it needs.
type command struct {
	// CommandID is made when the question is shown, so a second yes to it is the same command.
	CommandID string `json:"commandId"`
	// RunID, Generation and Rollout say what the user was looking at.
	RunID      string `json:"runId"`
	Generation int64  `json:"generation"`
	Rollout    string `json:"rollout"`
	// Shown is what its plan said would be destroyed.
	Shown api.Destruction `json:"shown"`

	Message    string   `json:"message"`
	Resource   string   `json:"resource"`
	ResourceID string   `json:"resourceId"`
	RestartTTL bool     `json:"restartTtl"`
	To         int64    `json:"to"`
	IDs        []string `json:"ids"`
}

// outcome is what became of a command, in words.
type outcome struct {
	Message string `json:"message"`
}

// once carries a command out, unless one with its id has been: then it gives the same answer.
func (s *server) once(r *http.Request, cmd command, act reader[outcome]) (snapshot[outcome], error) {
	if cmd.CommandID == "" {
		return snapshot[outcome]{}, failuref(http.StatusBadRequest, "a command needs a commandId")
	}
	defer s.source.changes.Add(1)
	unlessHandled := func(ctx context.Context, c *client.Client) (outcome, error) {
		// A try that seemed to fail may have arrived, and be the very reason why the run has moved on.
		if receipt, err := c.Receipt(ctx, cmd.options().CommandID); err == nil {
			return awaitReceipt(ctx, c, client.Outcome{Receipt: &receipt})
		}
		return act(ctx, c)
	}
	return s.outcomes.get(r.Context(), s.source, question[outcome]{
		key: cmd.CommandID, read: unlessHandled, lasts: always[outcome](untilOutdated), settled: true, timeout: commandTimeout,
	})
}

func (s *server) command(r *http.Request, cmd command) (snapshot[outcome], error) {
	name, action := r.PathValue("name"), r.PathValue("action")
	return s.once(r, cmd, func(ctx context.Context, c *client.Client) (outcome, error) {
		run, err := c.Summary(ctx, name)
		switch {
		case err != nil:
			return outcome{}, err
		case !cmd.isAbout(run):
			return outcome{}, changed(name)
		case action == "drift":
			return lookForDrift(ctx, c, name)
		}
		if err := cmd.checkShown(ctx, c, action, run); err != nil {
			return outcome{}, err
		}
		sent, err := cmd.send(ctx, c, action, name)
		if err != nil {
			return outcome{}, err
		}
		return awaitReceipt(ctx, c, sent)
	})
}

func (cmd command) options() client.Options {
	return client.Options{NoWait: true, CommandID: "console-" + cmd.CommandID}
}

func (cmd command) send(ctx context.Context, c *client.Client, action, name string) (client.Outcome, error) {
	opts := cmd.options()
	switch action {
	case "retry":
		return c.Retry(ctx, api.RetryCommand{Name: name, Seen: cmd.seen()}, opts)
	case "cancel":
		return c.Cancel(ctx, api.CancelCommand{Name: name}, opts)
	case "suspend":
		return c.Suspend(ctx, api.SuspendCommand{Name: name, Message: cmd.Message}, opts)
	case "resume":
		return c.Resume(ctx, api.ResumeCommand{Name: name, RestartTTL: cmd.RestartTTL}, opts)
	case "abandon":
		return c.Abandon(ctx, api.AbandonCommand{Name: name, Resource: cmd.Resource, Seen: cmd.seen()}, opts)
	case "delete":
		return c.Delete(ctx, api.DeleteCommand{Name: name, Seen: cmd.seen()}, opts)
	case "rollback":
		opts.Message = cmd.Message
		return c.Rollback(ctx, api.RollbackCommand{Name: name, To: cmd.To, IfGeneration: cmd.Generation, IfRunID: cmd.RunID, Shown: &cmd.Shown}, opts)
	case "approve":
		return c.Approve(ctx, api.ApprovalCommand{Name: name, Rollout: cmd.Rollout, Message: cmd.Message}, opts)
	case "reject":
		return c.Reject(ctx, api.ApprovalCommand{Name: name, Rollout: cmd.Rollout, Message: cmd.Message}, opts)
	case "cut":
		return c.Cut(ctx, api.RolloutCommand{Name: name}, opts)
	case "abort":
		return c.Abort(ctx, api.RolloutCommand{Name: name}, opts)
	}
	return client.Outcome{}, failuref(http.StatusNotFound, "there is no action %q", action)
}

// awaitReceipt waits for the stack to take a command, and not for its run.
func awaitReceipt(ctx context.Context, c *client.Client, sent client.Outcome) (outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, receiptPatience)
	defer cancel()
	for sent.Receipt == nil {
		if smithytime.SleepWithContext(ctx, tick/2) != nil {
			return outcome{"the command is queued, and the stack has not handled it yet"}, nil
		}
		if receipt, err := c.Receipt(ctx, sent.CommandID); err == nil {
			sent.Receipt = &receipt
		}
	}
	if sent.Receipt.Status != api.Accepted {
		return outcome{}, &client.RejectedError{Receipt: *sent.Receipt}
	}
	return outcome{sent.Receipt.Message}, nil
}

func lookForDrift(ctx context.Context, c *client.Client, name string) (outcome, error) {
	drift, err := c.Drift(ctx, api.DriftCommand{Name: name})
	return outcome{fmt.Sprintf("%s drifted, %d as declared, %d not checked",
		view.Count(drift.Count(api.DriftFound)+drift.Count(api.DriftGone), "resource"),
		drift.Count(api.DriftInSync), drift.Count(api.DriftNotChecked)+drift.Count(api.DriftCheckFailed))}, err
}

// applyPlan applies exactly the plan that was shown.
func (s *server) applyPlan(r *http.Request, cmd command) (snapshot[outcome], error) {
	return s.once(r, cmd, func(ctx context.Context, c *client.Client) (outcome, error) {
		saved, ok := s.plans.Get(r.PathValue("id"))
		if !ok {
			return outcome{}, failuref(http.StatusConflict, "this plan is no longer kept: show the plan again")
		}
		opts := cmd.options()
		opts.Message = cmd.Message
		sent, err := c.ApplyPlan(ctx, saved, opts)
		if invalid, ok := errors.AsType[*client.InvalidError](err); ok {
			return outcome{}, failuref(http.StatusConflict, "%v", invalid)
		}
		if err != nil {
			return outcome{}, err
		}
		return awaitReceipt(ctx, c, sent[0])
	})
}
