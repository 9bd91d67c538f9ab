// Package check puts a person's question to a run's providers: what a plan would
// really do, or what has drifted. It gathers their answers for whoever asked.
//
// A check is a partition of its own, which expires. It has one item for each
// question, so that no two answers write the same item, and it holds no lock on
// the run. What a read finds is the engine's to record and act on.
package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/inspect"
	"github.com/cairn/cairn/shared/internal/core/descriptor"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

const (
	pkCheck    = "check#" // + the digest of its command's id
	skHeader   = "-"
	skQuestion = "q#" // + the digest of the resource's name
	// retention leaves a slow client time to read the answers.
	retention = time.Hour
)

// header is written once all the questions are, with the command's receipt.
type header struct {
	CommandID string    `json:"commandId"`
	Run       string    `json:"run"`
	Started   time.Time `json:"started"`
	ReplyTo   string    `json:"replyTo,omitempty"`
	// Plan is the packed plan that ReplyTo gets with the answers. A look for drift has none.
	Plan []byte `json:"plan,omitempty"`
	// Command is the packed data of the plan command, if the answers may change which Policies would hold it, and it fits.
	Command []byte `json:"command,omitempty"`
	// Wakes says that a rollout waits for the answers, so that the run is looked at in place of a reply.
	Wakes bool `json:"wakes,omitempty"`
	// Sent counts the questions, in order, that need no first send any more.
	Sent int `json:"sent,omitempty"`

	rev string
}

// question is one resource's part in a check.
type question struct {
	Index    int    `json:"index"`
	Name     string `json:"name"`
	Type     string `json:"type"`
	Provider string `json:"provider"`
	// Digest fingerprints what is asked, and Nonce is the secret part of its token.
	Digest string `json:"digest"`
	Nonce  string `json:"nonce"`
	// Inquiry is packed, and is dropped when Answer comes.
	Inquiry []byte  `json:"inquiry,omitempty"`
	Answer  *answer `json:"answer,omitempty"`
	// Heard is when its provider last said anything of it.
	Heard time.Time `json:"heard,omitzero"`

	rev string
}

// answer has no secret in it.
type answer struct {
	Verdict          verdict              `json:"verdict"`
	Message          string               `json:"message,omitempty"`
	Changes          []api.ProviderChange `json:"changes,omitempty"`
	NeedsReplacement bool                 `json:"needsReplacement,omitempty"`
}

type verdict string

const (
	answered verdict = "answered"
	gone     verdict = "gone"
	refused  verdict = "refused"
	// undecided was asked and could not tell, and unasked could not be asked.
	undecided verdict = "undecided"
	unasked   verdict = "unasked"
)

// Check is a check as the table has it.
type Check struct {
	id string
	header
	questions []*question
}

func digest(text string) string { return descriptor.Sum([]byte(text))[:24] }

func key(id, sk string) table.Key { return table.Key{PK: pkCheck + id, SK: sk} }

func questionKey(id, name string) table.Key { return key(id, skQuestion+digest(name)) }

// Read returns the check that a command began, which must have a receipt.
func Read(ctx context.Context, t table.Table, commandID string) (*Check, error) {
	c, err := load(ctx, t, digest(commandID))
	if err == nil && c.rev == "" {
		err = fmt.Errorf("the answers to command %s have expired", commandID)
	}
	return c, err
}

func load(ctx context.Context, t table.Table, id string) (*Check, error) {
	items, err := t.Query(ctx, table.Query{PK: pkCheck + id})
	if err != nil {
		return nil, fmt.Errorf("read check %s: %w", id, err)
	}
	c := &Check{id: id}
	for _, item := range items {
		if item.SK == skHeader {
			c.rev = item.Rev
			err = table.JSON.Decode(item, &c.header)
		} else {
			q := &question{rev: item.Rev}
			c.questions = append(c.questions, q)
			err = table.JSON.Decode(item, q)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(c.questions, func(a, b *question) int { return a.Index - b.Index })
	return c, nil
}

// Waiting returns how many answers may still come, this long after the check began.
// A provider is waited for as long as it says something about any of its questions.
func (c *Check) Waiting(elapsed time.Duration) int {
	heard := map[string]time.Duration{}
	for _, q := range c.questions {
		if !q.Heard.IsZero() {
			heard[q.Provider] = max(heard[q.Provider], q.Heard.Sub(c.Started))
		}
	}
	awaited := func(q *question) bool {
		return q.Answer == nil && elapsed < min(heard[q.Provider]+api.MaxSilence, api.MaxCheck)
	}
	return len(lists.Filter(c.questions, awaited))
}

// outcome returns the answer, or stands in for one that never came.
func (q *question) outcome() answer {
	silence := &answer{Verdict: undecided, Message: fmt.Sprintf("provider %s did not answer in %s", q.Provider, api.Duration(api.MaxSilence))}
	return *cmp.Or(q.Answer, silence)
}

// Drift returns what the reads have found.
func (c *Check) Drift() api.Drift {
	statuses := map[verdict]api.DriftStatus{
		answered: api.DriftInSync, gone: api.DriftGone, refused: api.DriftCheckFailed, undecided: api.DriftCheckFailed, unasked: api.DriftNotChecked,
	}
	d := api.Drift{Name: c.Run, Time: c.Started, Resources: []api.ResourceDrift{}}
	for _, q := range c.questions {
		a := q.outcome()
		r := api.ResourceDrift{Name: q.Name, Type: q.Type, Provider: q.Provider, Status: statuses[a.Verdict], Message: a.Message}
		if a.Verdict == answered && len(a.Changes) > 0 {
			r.Status, r.Changes = api.DriftFound, a.Changes
		}
		d.Resources = append(d.Resources, r)
	}
	return d
}

// Asked is what a plan needs to know of a question that it raised.
type Asked struct {
	Digest string `json:"digest"`
	// Obstacle is why it could not be put.
	Obstacle string `json:"obstacle,omitempty"`
	// Guess says that the spec has values that are not known yet.
	Guess   bool `json:"guess,omitempty"`
	Protect bool `json:"protect,omitempty"`
}

// Draft is a plan that waits for its providers' answers.
type Draft struct {
	Plan api.Plan `json:"plan"`
	// Basis is nil if it was too large to keep.
	Basis *api.PlanBasis `json:"basis,omitempty"`
	// Asked is by the name of the resource.
	Asked map[string]Asked `json:"asked"`

	// holders is lost in a draft that is stored. Without it HeldBy stays as it was before the answers.
	holders func(api.Plan) []string
}

// NewDraft keeps of a plan's inquiries what it takes to place their answers.
func NewDraft(draft inspect.Draft) Draft {
	d := Draft{Plan: draft.Plan, Basis: &draft.Basis, Asked: map[string]Asked{}, holders: draft.Holders}
	for _, q := range draft.Inquiries {
		r := q.Request
		d.Asked[r.Name] = Asked{Digest: fingerprint(q), Obstacle: q.Obstacle, Guess: len(r.Unknown) > 0, Protect: r.Protect}
	}
	return d
}

// fingerprint tells whether two plans, made a moment apart, ask the same of a resource.
func fingerprint(q run.Inquiry) string {
	r := q.Request
	data, _ := api.Marshal([]any{r.Provider.Name, r.Type, r.ResourceID, r.Sequence, r.Spec}) // all came out of JSON
	return digest(string(data))
}

// Askable reports whether any provider can be asked.
func (d Draft) Askable() bool {
	return lists.AnyValue(d.Asked, func(asked Asked) bool { return asked.Obstacle == "" })
}

// Unchecked returns the plan, saying of each change that its provider was not asked, and why.
func (d Draft) Unchecked(why string) api.Plan { return d.complete(nil, why) }

// Checked returns the plan with the answers that c has.
func (d Draft) Checked(c *Check) api.Plan {
	plan := d.complete(c.questions, "the run changed while it was being planned")
	if d.holders != nil {
		plan.HeldBy = d.holders(plan)
	}
	return plan
}

func (d Draft) complete(questions []*question, otherwise string) api.Plan {
	byName := lists.ByKey(questions, func(q *question) string { return q.Name })
	plan := d.Plan
	plan.Changes, plan.Refusals = slices.Clone(plan.Changes), slices.Clone(plan.Refusals)
	for i := range plan.Changes {
		c := &plan.Changes[i]
		asked, isAsked := d.Asked[c.Name]
		q := byName[c.Name]
		switch {
		case !isAsked || c.Action == api.ActionDelete:
		case q == nil || q.Digest != asked.Digest:
			c.NotChecked = cmp.Or(asked.Obstacle, otherwise)
		default:
			c.NotChecked = ""
			plan.Refusals = append(plan.Refusals, amend(c, asked, q.outcome())...)
		}
	}
	return plan
}

// amend puts a provider's answer in its change, and returns why the change would fail, if it would.
func amend(c *api.Change, asked Asked, a answer) (refusals []string) {
	switch {
	case a.NeedsReplacement && c.Action == api.ActionChange:
		c.Action, c.Uncertain = api.ActionReplace, c.Uncertain || asked.Guess
		c.Note = "its provider cannot change it in place"
		if asked.Protect && !c.Uncertain {
			refusals = append(refusals, fmt.Sprintf("%s: %s: provider %s would replace it, and its deletionPolicy is Protect", c.Name, api.ReasonProtected, c.Provider))
		}
	case a.Verdict == refused && (asked.Guess || c.Uncertain):
		c.NotChecked = fmt.Sprintf("provider %s refuses it as far as it is known: %s", c.Provider, a.Message)
		return nil
	case a.Verdict == refused:
		refusals = append(refusals, fmt.Sprintf("%s: provider %s would refuse it: %s", c.Name, c.Provider, a.Message))
	case a.Verdict != answered:
		c.NotChecked = cmp.Or(a.Message, "provider "+c.Provider+" answered that it is gone")
		return nil
	}
	c.ProviderChanges = append([]api.ProviderChange{}, a.Changes...)
	return refusals
}
