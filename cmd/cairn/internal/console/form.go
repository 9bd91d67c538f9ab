package console

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

// form is what was typed: for a new run Name of Module, or else to edit Run.
type form struct {
	Module string `json:"module"`
	Name   string `json:"name"`
	Run    string `json:"run"`
	// Values has the text of the fields that were touched. The others stay exactly as they are.
	Values map[string]string `json:"values"`
}

// planned is a plan to show, and the id by which it is applied.
type planned struct {
	ID   string `json:"id"`
	Plan plan   `json:"plan"`
}

func (s *server) listInputs(r *http.Request) (snapshot[[]input], error) {
	return aboutRun(s, r, &s.inputs, question[[]input]{
		lasts: always[[]input](untilOutdated),
		read: func(ctx context.Context, c *client.Client) ([]input, error) {
			_, inputs, err := form{Run: r.PathValue("name")}.start(ctx, c)
			return inputs, err
		},
	})
}

func (s *server) planInputs(r *http.Request, f form) (snapshot[planned], error) {
	return call(r.Context(), s.source, func(ctx context.Context, c *client.Client) (planned, error) {
		doc, inputs, err := f.start(ctx, c)
		if err != nil {
			return planned{}, err
		}
		problems := f.fill(doc, inputs)
		nameProblems, err := f.checkName(ctx, c)
		if err != nil {
			return planned{}, err
		}
		if len(nameProblems) > 0 {
			doc.Name = "unnamed" // so that what is wrong with its inputs is found at the same time
		}
		problems = append(problems, nameProblems...)
		saved, err := c.Review(ctx, []api.Document{{Run: doc}}, client.ReviewOptions{Offline: len(problems) > 0})
		if invalid, ok := errors.AsType[*client.InvalidError](err); ok {
			problems = append(problems, invalid.Problems...)
		}
		if len(problems) > 0 {
			return planned{}, &failure{status: http.StatusUnprocessableEntity, Message: "the form has problems", Problems: byField(problems, inputs)}
		}
		if err != nil {
			return planned{}, err
		}
		id := rand.Text()
		s.plans.Add(id, saved)
		return planned{ID: id, Plan: newPlan(saved.Plans[0])}, nil
	})
}

// start returns the document that the form edits, and its fields. Neither holds a secret.
func (f form) start(ctx context.Context, c *client.Client) (*api.Run, []input, error) {
	if f.Run == "" {
		registered, err := c.Registration(ctx, api.KindModule, f.Module)
		if err != nil {
			return nil, nil, err
		}
		doc := &api.Run{Name: f.Name, Module: f.Module}
		return doc, inputsOf(registered.Document.Module.Parameters, doc), nil
	}
	doc, err := c.Document(ctx, f.Run, 0)
	if err != nil {
		return nil, nil, err
	}
	parameters := doc.Parameters
	if m := doc.Modules[doc.Module]; m != nil {
		parameters = m.Parameters
	}
	return doc, inputsOf(parameters, doc), nil
}

// fill puts what was typed into doc. An emptied field goes back to its default, or keeps its secret.
func (f form) fill(doc *api.Run, inputs []input) (problems []client.Problem) {
	doc.Inputs = lists.OrEmpty(doc.Inputs)
	for _, in := range inputs {
		text, touched := f.Values[in.Name]
		data := in.read(text)
		switch {
		case !touched, text == in.Value:
		case text == "" && (in.declared || in.Kept):
			delete(doc.Inputs, in.Name)
		case in.isCollection() && typeOf(data) != in.Type:
			problems = append(problems, client.Problem{Field: "inputs." + in.Name, Message: `write it as JSON, such as ["a", "b"] or {"key": 1}`})
		default:
			doc.Inputs[in.Name] = data
		}
	}
	return problems
}

// checkName keeps a new run from taking the place of one that exists.
func (f form) checkName(ctx context.Context, c *client.Client) ([]client.Problem, error) {
	if f.Run != "" {
		return nil, nil
	}
	_, err := c.PlanOffline(ctx, []api.Document{{Run: &api.Run{Name: f.Name, Resources: []api.Resource{}}}})
	if invalid, ok := errors.AsType[*client.InvalidError](err); ok {
		return invalid.Problems, nil
	}
	existing, err := c.Summary(ctx, f.Name)
	switch {
	case errors.Is(err, client.ErrNotFound), err == nil && existing.Phase == api.PhaseDeleted:
		return nil, nil
	case err != nil:
		return nil, err
	}
	return []client.Problem{{Field: "name", Message: "there is a run of this name already: choose another, or edit its inputs"}}, nil
}

// byField names each problem after the form's field that it belongs beside, or "" if there is none.
func byField(problems []client.Problem, inputs []input) []client.Problem {
	onForm := map[string]bool{"name": true}
	for _, in := range inputs {
		onForm["inputs."+in.Name] = true
	}
	placed := make([]client.Problem, len(problems))
	for i, p := range problems {
		switch whole := "inputs." + inputAt(p.Field); {
		case onForm[p.Field]:
			placed[i] = p
		case onForm[whole]:
			placed[i] = client.Problem{Field: whole, Message: p.String()}
		default:
			placed[i] = client.Problem{Message: p.String()}
		}
	}
	return placed
}
