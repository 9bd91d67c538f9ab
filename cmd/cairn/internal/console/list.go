package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

// standing says how much of a person's attention a run wants.
type standing string

const (
	attention standing = "attention"
	moving    standing = "moving"
	resting   standing = "resting"
)

var mostUrgentFirst = []standing{attention, moving, resting}

// slow is how long a run may move before someone should look at it, whatever it waits for.
const slow = 10 * time.Minute

// runSummary is a run without its resources and outputs.
type runSummary struct {
	api.RunStatus
	Standing standing `json:"standing"`
	// Held says that a change waits in an open rollout, and Awaits what a person must give it, if anything.
	Held   bool   `json:"held,omitempty"`
	Awaits string `json:"awaits,omitempty"`
}

func (s *server) list(r *http.Request) (snapshot[[]runSummary], error) {
	return s.lists.get(r.Context(), s.source, question[[]runSummary]{
		lasts: func(runs []runSummary) time.Duration { return pace(len(runs)) },
		read:  s.readList,
	})
}

func (s *server) readList(ctx context.Context, c *client.Client) ([]runSummary, error) {
	var runs []api.RunStatus
	for run, err := range c.List(ctx, client.Filter{Deleted: true, NoOutputs: true}) {
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	s.explainWaits(ctx, runs)
	list := lists.Map(runs, func(run api.RunStatus) runSummary { return summarize(run, s.source.now()) })
	slices.SortStableFunc(list, byUrgency)
	return list, nil
}

// byUrgency puts first what needs a person, and among that what waits for a decision.
func byUrgency(a, b runSummary) int {
	return cmp.Or(
		cmp.Compare(slices.Index(mostUrgentFirst, a.Standing), slices.Index(mostUrgentFirst, b.Standing)),
		cmp.Compare(b.Awaits, a.Awaits),
	)
}

func summarize(run api.RunStatus, now time.Time) runSummary {
	run.Resources, run.Outputs = nil, nil
	summary := runSummary{RunStatus: run, Standing: resting, Held: run.Rollout != nil && run.Rollout.Phase.Open()}
	switch {
	case run.Rollout.WaitsForApproval():
		summary.Awaits = "approval"
	case run.Reason == api.ReasonWaitingForCut:
		summary.Awaits = "a cut"
	}
	troubled := hasFailed(run) || slices.Contains(unaided, run.Reason)
	switch {
	case troubled, summary.Awaits != "":
		summary.Standing = attention
	case run.Phase.AtRest(), run.Suspended:
	case now.Sub(run.Since) > slow:
		summary.Standing = attention
	default:
		summary.Standing = moving
	}
	return summary
}

func hasFailed(run api.RunStatus) bool {
	return slices.Contains([]api.Phase{api.PhaseFailed, api.PhaseRolledBack, api.PhaseDeleteFailed}, run.Phase)
}
