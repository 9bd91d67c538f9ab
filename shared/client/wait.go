package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/inspect"
)

const (
	// The pause between polls is a tenth of the time waited so far, within these bounds.
	minPause = 5 * time.Millisecond
	maxPause = time.Second
	// Resources are read for progress alone, and no more often than this.
	minDetailGap         = 200 * time.Millisecond
	detailGapPerResource = time.Millisecond
	// maxFailedReads is how many reads in a row may fail before waiting does.
	maxFailedReads = 3
)

// WaitOptions says how to wait for a run.
type WaitOptions struct {
	// Progress, if set, is called each time the run is read. Calls never overlap.
	Progress func(Outcome)
}

// Wait returns a run, with its resources, once it is at rest in whatever
// generation. A run that is not there gets two seconds to appear, since its
// command may be on its way. Beside an error the run is as it was last read.
func (c *Client) Wait(ctx context.Context, name string, opts WaitOptions) (api.RunStatus, error) {
	outcomes, err := c.follow(ctx, []Outcome{{Kind: api.KindRun, Name: name}}, Options{Progress: opts.Progress})
	if run := outcomes[0].Run; run != nil {
		return *run, err
	}
	return api.RunStatus{}, err
}

// watch is the waiting for one command or, with no command id, for one run.
type watch struct {
	Outcome
	// changed says that Progress has not yet seen Outcome.
	changed     bool
	done        bool
	err         error
	failedReads int
	nextDetail  time.Time
}

// follow polls every unfinished outcome in rounds, until none is left.
func (c *Client) follow(ctx context.Context, outcomes []Outcome, opts Options) ([]Outcome, error) {
	watches := lists.Map(outcomes, func(o Outcome) *watch { return &watch{Outcome: o, changed: true} })
	start := c.env.Now()
	var stopped error
	for open := reportProgress(slices.Clone(watches), opts); len(open) > 0 && stopped == nil; {
		round := c.env.Now()
		c.env.Each(len(open), func(i int) { c.step(ctx, open[i], round.Sub(start), opts) })
		open = reportProgress(open, opts)
		if len(open) > 0 {
			stopped = c.pause(ctx, start, round)
		}
	}
	var errs []error
	for i, w := range watches {
		outcomes[i], errs = w.Outcome, append(errs, w.err)
	}
	return outcomes, joinDistinct(append(errs, stopped))
}

// pause waits between polls. Pausing for as long as the round took keeps many runs from crowding the table.
func (c *Client) pause(ctx context.Context, start, round time.Time) error {
	now := c.env.Now()
	return c.env.Sleep(ctx, min(max(now.Sub(start)/10, now.Sub(round), minPause), maxPause))
}

// reportProgress calls Progress for what has changed, and returns the watches that are not done.
func reportProgress(watches []*watch, opts Options) []*watch {
	for _, w := range watches {
		if w.changed && opts.Progress != nil {
			opts.Progress(w.Outcome)
		}
		w.changed = false
	}
	return slices.DeleteFunc(watches, func(w *watch) bool { return w.done })
}

// step polls once, and decides whether a failed read ends the waiting.
func (c *Client) step(ctx context.Context, w *watch, waited time.Duration, opts Options) {
	err := c.poll(ctx, w, waited, opts)
	switch {
	case err == nil || ctx.Err() != nil:
		w.failedReads = 0
	case errors.Is(err, inspect.ErrNotFound) && w.CommandID == "" && waited < patience:
	case opts.NoWait:
		// The command has left, and a sender may have no right to read the table.
		w.done = true
	default:
		w.failedReads++
		if w.failedReads >= maxFailedReads {
			w.done, w.err = true, c.explain(named(w.Kind, w.Name), err)
		}
	}
}

func (c *Client) poll(ctx context.Context, w *watch, waited time.Duration, opts Options) error {
	if w.CommandID != "" && w.Receipt == nil {
		receipt, err := c.runs.Receipt(ctx, w.CommandID)
		if errors.Is(err, inspect.ErrNotFound) {
			w.done = opts.NoWait && waited >= patience
			return nil
		}
		if err != nil {
			return err
		}
		w.Receipt, w.changed, w.err = &receipt, true, refusal(receipt)
		w.done = w.err != nil || opts.NoWait || w.Kind != api.KindRun || receipt.RunID == "" || immediate(receipt)
		if w.done {
			return nil
		}
	}
	return c.pollRun(ctx, w, opts.Progress != nil)
}

// pollRun makes the one cheap read, and the full one only at the end or for progress.
func (c *Client) pollRun(ctx context.Context, w *watch, progress bool) error {
	run, err := c.runs.Summary(ctx, w.Name)
	if err != nil || w.endIfSuperseded(run) {
		return err
	}
	due := progress && (w.Run == nil || w.Run.Phase != run.Phase || !c.env.Now().Before(w.nextDetail))
	if !due && !arrived(w.Receipt, run) && rolloutLost(w.Receipt, run) == nil {
		if !progress {
			w.Run = &run
		}
		return nil
	}
	run, err = c.runs.Run(ctx, w.Name)
	if err != nil || w.endIfSuperseded(run) {
		return err
	}
	w.err = rolloutLost(w.Receipt, run)
	w.Run, w.changed, w.done = &run, true, arrived(w.Receipt, run) || w.err != nil
	w.nextDetail = c.env.Now().Add(max(minDetailGap, time.Duration(len(run.Resources))*detailGapPerResource))
	return nil
}

// endIfSuperseded ends the watch if run is no longer what its command started.
func (w *watch) endIfSuperseded(run api.RunStatus) bool {
	receipt := w.Receipt
	switch {
	case receipt == nil:
		return false
	case run.ID != receipt.RunID && receipt.Type == api.EventDelete:
		// A name is free only once its run is gone, so the delete has succeeded.
		w.Run = &api.RunStatus{
			Name: w.Name, ID: receipt.RunID, Generation: receipt.Generation, Phase: api.PhaseDeleted,
			Message: "another run has since taken its name", Since: run.CreatedAt,
		}
		w.changed = true
	case run.ID != receipt.RunID:
		w.err = fmt.Errorf("%s was %w: it was deleted, and another run has taken its name", named(w.Kind, w.Name), ErrSuperseded)
	case run.Generation > receipt.Generation && receipt.Type != api.EventDelete:
		w.err = fmt.Errorf("generation %d of %s was %w by generation %d, from a later apply",
			receipt.Generation, named(w.Kind, w.Name), ErrSuperseded, run.Generation)
	default:
		return false
	}
	w.done = true
	return true
}

// refusal returns the error that a receipt stands for, if any.
func refusal(receipt api.Receipt) error {
	switch receipt.Status {
	case api.Rejected:
		return &RejectedError{Receipt: receipt}
	case api.Superseded:
		return fmt.Errorf("the command for %s was %w: %s", named(receipt.Kind, receipt.Name), ErrSuperseded, receipt.Message)
	default:
		return nil
	}
}
