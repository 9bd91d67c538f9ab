package enginetest

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/validate"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// Send puts an event on a queue, with a new id and the present time unless it
// has its own, and returns the id.
func Send[D any](h *Harness, to string, event api.Event, data D) string {
	h.T.Helper()
	if event.ID == "" {
		event.ID = h.Env.ID()
	}
	if event.Time.IsZero() {
		h.Jump(time.Millisecond)
		event.Time = h.Env.Now()
	}
	event.Source = "test"
	require.NoError(h.T, message.Send(h.T.Context(), h.Queues, queue.Outgoing{Queue: to}, event, data))
	return event.ID
}

// SendBody puts a body on a queue as it is.
func (h *Harness) SendBody(to, body string) {
	h.T.Helper()
	require.NoError(h.T, h.Queues.Send(h.T.Context(), queue.Outgoing{Queue: to, Body: body})[0])
}

// Documents reads valid YAML.
func (h *Harness) Documents(yaml string) []api.Document {
	h.T.Helper()
	documents, err := validate.Sources([]validate.Source{{Name: "test.yaml", Data: []byte(yaml)}}, validate.Options{Stack: Stack})
	require.NoError(h.T, err)
	return documents
}

// Command sends a command, settles the stack and returns the receipt.
func Command[D any](h *Harness, typ api.EventType, data D) api.Receipt {
	h.T.Helper()
	id := Send(h, Stack.Commands(), api.Event{Type: typ}, data)
	h.Settle()
	return h.Receipt(id)
}

// Submit applies each document in turn, and returns the last one's receipt.
func (h *Harness) Submit(yaml string) (receipt api.Receipt) {
	h.T.Helper()
	for _, document := range h.Documents(yaml) {
		receipt = Command(h, api.EventApply, document)
	}
	return receipt
}

// Apply applies documents that must be accepted.
func (h *Harness) Apply(yaml string) {
	h.T.Helper()
	for _, document := range h.Documents(yaml) {
		h.accepted(Command(h, api.EventApply, document))
	}
}

// Delete deletes a run, which must be accepted.
func (h *Harness) Delete(name string) {
	h.T.Helper()
	h.accepted(Command(h, api.EventDelete, api.DeleteCommand{Name: name}))
}

// Retry retries a run, which must be accepted.
func (h *Harness) Retry(name string) {
	h.T.Helper()
	h.accepted(Command(h, api.EventRetry, api.RetryCommand{Name: name}))
}

// Cancel cancels a run, which must be accepted.
func (h *Harness) Cancel(name string) {
	h.T.Helper()
	h.accepted(Command(h, api.EventCancel, api.CancelCommand{Name: name}))
}

func (h *Harness) accepted(receipt api.Receipt) {
	h.T.Helper()
	require.Equal(h.T, api.Accepted, receipt.Status, receipt.Message)
}

// Receipt returns a receipt that must exist.
func (h *Harness) Receipt(id string) api.Receipt {
	h.T.Helper()
	receipt, err := h.Inspect.Receipt(h.T.Context(), id)
	require.NoError(h.T, err, "logs:\n%s", &h.Logs)
	return receipt
}

// Run returns a run that must exist.
func (h *Harness) Run(name string) api.RunStatus {
	h.T.Helper()
	status, err := h.Inspect.Run(h.T.Context(), name)
	require.NoError(h.T, err)
	return status
}

// RequirePhase returns a run that must be in the given phase.
func (h *Harness) RequirePhase(name string, phase api.Phase) api.RunStatus {
	h.T.Helper()
	status := h.Run(name)
	if status.Phase != phase {
		shown, _ := api.Marshal(status)
		require.FailNow(h.T, "wrong phase", "want %s, got %s", phase, shown)
	}
	return status
}

// Resource returns a resource that a run must show.
func (h *Harness) Resource(run, name string) api.ResourceStatus {
	h.T.Helper()
	resources := h.Run(run).Resources
	i := slices.IndexFunc(resources, func(r api.ResourceStatus) bool { return r.Name == name })
	require.GreaterOrEqual(h.T, i, 0, "run %s shows no resource %s: %+v", run, name, resources)
	return resources[i]
}

// History returns a run's history.
func (h *Harness) History(name string) []api.Transition {
	h.T.Helper()
	history, err := h.Inspect.History(h.T.Context(), name)
	require.NoError(h.T, err)
	return history
}

// Plan returns the plan for one Run document.
func (h *Harness) Plan(yaml string) api.Plan {
	h.T.Helper()
	plan, err := h.Inspect.Plan(h.T.Context(), h.Documents(yaml)[0].Run)
	require.NoError(h.T, err)
	return plan
}
