package console

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cairn/cairn/cmd/cairn/internal/view"
	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

// runPage is a run with all that its screen shows.
type runPage struct {
	runSummary
	Resources []resource `json:"resources"`
	Outputs   []field    `json:"outputs"`
	Advice    []advice   `json:"advice"`
	// Actions are the commands worth offering, and Editable says whether a new generation is.
	Actions  []string `json:"actions"`
	Editable bool     `json:"editable"`

	status api.RunStatus
}

// advice is one cause of a run's not being at rest or not being well, with its cure.
type advice struct {
	Reason  api.Reason `json:"reason"`
	Message string     `json:"message"`
	Hint    string     `json:"hint"`
	// Culprit is the key of the first of Count resources that it is about.
	Culprit string `json:"culprit,omitempty"`
	Count   int    `json:"count"`
}

// summary is the one cheap read on which all else about a run hangs.
func (s *server) summary(r *http.Request) (snapshot[api.RunStatus], error) {
	name := r.PathValue("name")
	return s.summaries.get(r.Context(), s.source, question[api.RunStatus]{
		key:  name,
		read: func(ctx context.Context, c *client.Client) (api.RunStatus, error) { return c.Summary(ctx, name) },
	})
}

// aboutRun answers a question about the request's run, which is outdated whenever the run's summary changes.
func aboutRun[T any](s *server, r *http.Request, f *feed[T], q question[T]) (snapshot[T], error) {
	summary, err := s.summary(r)
	if err != nil {
		return snapshot[T]{}, err
	}
	q.key, q.version = summary.value.Name+" "+q.key, summary.etag
	return f.get(r.Context(), s.source, q)
}

func (s *server) run(r *http.Request) (snapshot[runPage], error) {
	return aboutRun(s, r, &s.runs, question[runPage]{
		lasts: func(page runPage) time.Duration { return runPace(page.status) },
		read: func(ctx context.Context, c *client.Client) (runPage, error) {
			run, err := c.Get(ctx, r.PathValue("name"))
			return newRunPage(run, s.source.now()), err
		},
	})
}

// runPace says how often a run's resources are read. They change without its summary doing so.
func runPace(run api.RunStatus) time.Duration {
	working := !run.Phase.AtRest() && run.Phase != api.PhasePreparing && !run.Suspended
	if working || slices.ContainsFunc(run.Resources, inFlight) {
		return pace(len(run.Resources))
	}
	return restFactor * pace(len(run.Resources))
}

func inFlight(r api.ResourceStatus) bool { return isWork(r.State) }

func isWork(state api.State) bool { return state == api.Provisioning || state == api.Deleting }

func newRunPage(run api.RunStatus, now time.Time) runPage {
	page := runPage{runSummary: summarize(run, now), status: run, Resources: newResources(run.Resources), Outputs: fields(run.Outputs)}
	page.Actions = actions(page.runSummary)
	page.Editable = !run.Suspended && !page.Held && run.Phase != api.PhaseDeleted
	page.advise()
	return page
}

// advise adds what the command line would advise, and marks the resources that it is about.
func (p *runPage) advise() {
	given := view.Advise(p.status)
	p.Advice = []advice{}
	if given.Hint != "" && !p.Suspended {
		p.Advice = append(p.Advice, advice{Reason: p.Reason, Message: p.Message, Hint: given.Hint, Culprit: p.named(p.Message)})
	}
	places := map[[2]string]int{}
	for i, r := range p.Resources {
		places[[2]string{r.Name, r.ResourceID}] = i
	}
	for _, blocker := range given.Blockers {
		if blocker.Reason == api.ReasonHalted || blocker.Reason == api.ReasonCancelled {
			continue // these were only never started, and the run says why
		}
		for _, r := range blocker.Resources {
			p.Resources[places[[2]string{r.Name, r.ResourceID}]].Holding = true
		}
		first := blocker.Resources[0]
		p.Advice = append(p.Advice, advice{
			Reason: blocker.Reason, Message: first.Message, Hint: blocker.Hint,
			Culprit: p.Resources[places[[2]string{first.Name, first.ResourceID}]].Key, Count: len(blocker.Resources),
		})
	}
	if len(p.Advice) == 0 && len(given.Blockers) > 0 && !p.Suspended {
		p.Advice = append(p.Advice, advice{Reason: p.Reason, Message: p.Message, Hint: given.Blockers[0].Hint})
	}
}

// named returns the key of the resource that a run's message begins with. After a
// rollback that is all that is left to say which one failed.
func (p *runPage) named(message string) string {
	row, _ := lists.Find(p.Resources, func(r resource) bool { return strings.HasPrefix(message, r.Name+": ") })
	return row.Key
}

// actions lists the commands that would do something to a run as it stands.
func actions(run runSummary) []string {
	switch {
	case run.Phase == api.PhaseDeleted:
		return []string{}
	case run.Suspended:
		return []string{"resume"}
	case run.Phase == api.PhaseDeleteFailed:
		return []string{"retry", "suspend"}
	case run.Phase == api.PhaseDeleting:
		return []string{"cancel", "suspend"}
	case run.Held, run.Phase == api.PhaseReady, run.Reason == api.ReasonRolloutAborted:
		return []string{"suspend", "delete"}
	case run.Phase.AtRest():
		return []string{"retry", "suspend", "delete"}
	}
	return []string{"cancel", "suspend", "delete"}
}
