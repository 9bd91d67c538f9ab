package console

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/cairn/cairn/cmd/cairn/internal/view"
	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

// deadLetter has no body, which may hold tokens and sensitive values.
type deadLetter struct {
	client.DeadLetter
	// Command says that it is one. Kind and Name are then what it acts on, as far as its body tells.
	Command bool     `json:"command,omitempty"`
	Kind    api.Kind `json:"kind,omitempty"`
	Name    string   `json:"name,omitempty"`
}

func newDeadLetter(letter client.DeadLetter, stack api.Stack) deadLetter {
	shown := deadLetter{DeadLetter: letter, Command: letter.Queue == stack.Commands() && letter.Type != ""}
	shown.Body = ""
	type subject struct {
		Kind api.Kind
		Name string
	}
	var event struct {
		Data struct {
			subject
			Document subject
		}
	}
	if shown.Command && json.Unmarshal([]byte(letter.Body), &event) == nil {
		about := cmp.Or(event.Data.Document, event.Data.subject)
		shown.Kind, shown.Name = cmp.Or(about.Kind, api.KindRun), about.Name
	}
	return shown
}

func (s *server) listDeadLetters(r *http.Request) (snapshot[[]deadLetter], error) {
	return s.deadLetters.get(r.Context(), s.source, question[[]deadLetter]{
		lasts:   always[[]deadLetter](4 * checkEvery),
		timeout: roundTripTimeout,
		read: func(ctx context.Context, c *client.Client) ([]deadLetter, error) {
			s.receiving.Lock()
			defer s.receiving.Unlock()
			letters, err := c.DeadLetters(ctx, client.DeadLetterFilter{})
			return lists.Map(letters, func(letter client.DeadLetter) deadLetter { return newDeadLetter(letter, c.Stack()) }), err
		},
	})
}

// redrive sends back the letters that were shown, and none that has come since.
func (s *server) redrive(r *http.Request, cmd command) (snapshot[outcome], error) {
	if len(cmd.IDs) == 0 {
		return snapshot[outcome]{}, failuref(http.StatusBadRequest, "name the dead letters to send back")
	}
	return s.once(r, cmd, func(ctx context.Context, c *client.Client) (outcome, error) {
		s.receiving.Lock()
		defer s.receiving.Unlock()
		sent, err := c.Redrive(ctx, client.DeadLetterFilter{IDs: cmd.IDs})
		return outcome{"sent back " + view.Count(len(sent), "dead letter")}, err
	})
}
