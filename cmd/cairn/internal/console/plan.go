package console

import (
	"context"
	"net/http"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

// plan is an api.Plan with what destroys first, and only a count of what there is nothing to say about.
type plan struct {
	Name       string       `json:"name"`
	Generation int64        `json:"generation"`
	Changes    []change     `json:"changes"`
	Settings   []difference `json:"settings"`
	Unchanged  int          `json:"unchanged"`
	Destroys   bool         `json:"destroys"`
	// Parts counts what providers would delete or replace inside resources that stay.
	Parts    int      `json:"parts"`
	Refusals []string `json:"refusals,omitempty"`
	HeldBy   []string `json:"heldBy,omitempty"`
	// Supersedes says that a change which waits for approval would be dropped.
	Supersedes bool `json:"supersedes,omitempty"`
	// Shown comes back with the command that says yes to the plan.
	Shown *api.Destruction `json:"shown"`
}

type change struct {
	api.Change
	Fields []difference `json:"fields"`
}

func newPlan(p api.Plan) plan {
	shown := plan{
		Name: p.Name, Generation: p.Generation, Settings: differences(p.Settings),
		Refusals: p.Refusals, HeldBy: p.HeldBy, Supersedes: p.Supersedes != "", Shown: p.Destruction(),
	}
	shown.Changes = []change{} // what destroys comes first
	var others []change
	counts := p.Counts()
	shown.Parts = counts.Deletes + counts.Replaces
	for _, c := range p.Changes {
		if c.DestroysWhole() {
			shown.Parts--
		}
		switch {
		case c.LeftInPlace:
			c.Action = "forget"
			others = append(others, change{c, []difference{}})
		case c.Destroys():
			// This keeps a delete from lying in the part of a long list that is folded.
			c.ProviderChanges = lists.Prefer(c.ProviderChanges, func(part api.ProviderChange) bool { return part.Action.Destroys() })
			shown.Changes = append(shown.Changes, change{c, differences(c.Fields)})
		case c.Action != api.ActionUnchanged || c.Note != "":
			others = append(others, change{c, differences(c.Fields)})
		}
		if c.Action == api.ActionUnchanged {
			shown.Unchanged++
		}
	}
	shown.Destroys = len(shown.Changes) > 0
	shown.Changes = append(shown.Changes, others...)
	return shown
}

// teardown is what a delete would do.
type teardown struct {
	Plan plan `json:"plan"`
	// Readers are the runs that would lose their source.
	Readers []string `json:"readers,omitempty"`
}

func (s *server) planDelete(r *http.Request) (snapshot[teardown], error) {
	return call(r.Context(), s.source, func(ctx context.Context, c *client.Client) (teardown, error) {
		p, err := c.PlanDelete(ctx, r.PathValue("name"))
		if err != nil {
			return teardown{}, err
		}
		run, err := c.Summary(ctx, p.Name)
		if err != nil {
			return teardown{}, err
		}
		if run.Rollout.WaitsForApproval() {
			p.Supersedes = run.Rollout.ID
		}
		readers, err := c.Readers(ctx, p.Name)
		return teardown{Plan: newPlan(p), Readers: readers}, err
	})
}

func (s *server) planRetry(r *http.Request) (snapshot[plan], error) {
	return call(r.Context(), s.source, func(ctx context.Context, c *client.Client) (plan, error) {
		p, err := c.PlanRetry(ctx, r.PathValue("name"))
		return newPlan(p), err
	})
}

func (s *server) planRollback(r *http.Request, body command) (snapshot[plan], error) {
	return call(r.Context(), s.source, func(ctx context.Context, c *client.Client) (plan, error) {
		p, err := c.PlanRollback(ctx, api.RollbackCommand{Name: r.PathValue("name"), To: body.To})
		return newPlan(p.Plan), err
	})
}
