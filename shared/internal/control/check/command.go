package check

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/inspect"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/control/work"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/document"
	"github.com/cairn/cairn/shared/internal/lang/validate"
	"github.com/cairn/cairn/shared/internal/sys/deflate"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/retry"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// Handler handles the messages about checks. It is safe for concurrent use.
type Handler struct {
	*work.Base
	Table   table.Table
	Inspect *inspect.Inspector
	Drivers map[api.Driver]driver.Driver
	Engine  Engine
}

// Engine is what a check needs of the engine.
type Engine interface {
	// RecordReadings stores what reads of one run have found, by the tokens of
	// the applies that they are about, and does all that follows.
	RecordReadings(ctx context.Context, readings map[run.Token]run.Reading) error
}

// invalidError says that a command is at fault, whatever the state.
type invalidError struct{ error }

// Command handles an api.EventPlan or an api.EventDrift.
func (h *Handler) Command(ctx context.Context, e api.Event) error {
	receipt, err := retry.AtOnce(ctx, 5, table.Lost, func() (api.Receipt, error) {
		receipt, found, err := h.Store.Receipt(ctx, e.ID)
		if err != nil || found {
			return receipt, err
		}
		return h.begin(ctx, e)
	})
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", e.Type, err)
	case receipt.Status == api.Accepted && receipt.Type == e.Type:
		return h.Poll(ctx, Poll{Check: digest(e.ID)})
	case e.ReplyTo != "":
		return h.Reply(ctx, e.ReplyTo, api.CommandFinished{CommandID: e.ID, Receipt: receipt.Status, Message: receipt.Message})
	}
	return nil
}

// begin stores the command's questions and then, together, its header and its receipt.
func (h *Handler) begin(ctx context.Context, e api.Event) (api.Receipt, error) {
	c := &Check{id: digest(e.ID), header: header{CommandID: e.ID, Started: h.Env.Now().UTC(), ReplyTo: e.ReplyTo}}
	prepare := h.prepareDrift
	if e.Type == api.EventPlan {
		prepare = h.preparePlan
	}
	inquiries, err := prepare(ctx, e, c)
	_, invalid := errors.AsType[invalidError](err)
	receipt := api.Receipt{CommandID: e.ID, Type: e.Type, Kind: api.KindRun, Name: c.Run, Time: c.Started, Status: api.Rejected, Invalid: invalid}
	change := store.Change{Receipt: &receipt}
	switch {
	case invalid:
		receipt.Message = run.Redact(err.Error(), nil)
	case errors.Is(err, inspect.ErrNotFound):
		receipt.Message = "there is no run named " + c.Run
	case err != nil:
		return receipt, err
	default:
		if err := h.storeQuestions(ctx, c, inquiries); err != nil {
			return receipt, err
		}
		receipt.Status, receipt.Message = api.Accepted, fmt.Sprintf("providers are being asked about %d resource(s)", len(inquiries))
		change.Writes = []table.Write{table.Put(h.item(key(c.id, skHeader), c.header), "")}
	}
	return receipt, h.Store.Commit(ctx, change)
}

func (h *Handler) prepareDrift(ctx context.Context, e api.Event, c *Check) ([]run.Inquiry, error) {
	command, err := message.StrictData[api.DriftCommand](e)
	if err != nil {
		return nil, invalidError{err}
	}
	if err := checkName(command.Name); err != nil {
		return nil, err
	}
	c.Run = command.Name
	return h.Inspect.Reads(ctx, command.Name)
}

func checkName(name string) error {
	if name == "" || len(name) > api.MaxNameBytes {
		return invalidError{fmt.Errorf("data.name: want a name of 1 to %d characters", api.MaxNameBytes)}
	}
	return nil
}

func (h *Handler) preparePlan(ctx context.Context, e api.Event, c *Check) ([]run.Inquiry, error) {
	draft, err := h.draft(ctx, e, c)
	if problems, ok := errors.AsType[document.Problems](err); ok {
		return nil, invalidError{problems}
	}
	if missing, ok := errors.AsType[run.NoGenerationError](err); ok {
		return nil, invalidError{missing}
	}
	if err != nil || e.ReplyTo == "" {
		return draft.Inquiries, err
	}
	c.Plan = packDraft(NewDraft(draft))
	if draft.Holders != nil && len(draft.Inquiries) > 0 {
		if command := pack(e.Data); len(c.Plan)+len(command) <= maxPacked {
			c.Command = command
		}
	}
	return draft.Inquiries, nil
}

// holders plans a check's command again, for the sake of inspect.Draft.Holders. It returns nil if that is not to be had.
func (h *Handler) holders(ctx context.Context, c *Check) func(api.Plan) []string {
	if c.Command == nil {
		return nil
	}
	e := api.Event{Type: api.EventPlan}
	data, err := unpack[json.RawMessage](c.Command)
	var draft inspect.Draft
	if err == nil {
		e.Data = data
		draft, err = h.draft(ctx, e, &Check{})
	}
	if err != nil {
		// The rest of the answer is good, and the apply is judged for itself.
		h.Log.WarnContext(ctx, "could not put providers' answers to the policies", "messageId", c.CommandID)
	}
	return draft.Holders
}

// draft plans the rollback or the documents of a plan command, and tells c its run.
func (h *Handler) draft(ctx context.Context, e api.Event, c *Check) (inspect.Draft, error) {
	if data, err := message.StrictData[struct{ Rollback *api.RollbackCommand }](e); err == nil && data.Rollback != nil {
		if err := checkName(data.Rollback.Name); err != nil {
			return inspect.Draft{}, err
		}
		c.Run = data.Rollback.Name
		_, draft, err := h.Inspect.DraftRollback(ctx, *data.Rollback)
		return draft, err
	}
	documents, err := h.documents(ctx, e)
	if err != nil {
		return inspect.Draft{}, err
	}
	runs := lists.Filter(documents, func(d api.Document) bool { return d.Run != nil })
	if len(runs) != 1 {
		return inspect.Draft{}, invalidError{fmt.Errorf("want one Run to plan, got %d", len(runs))}
	}
	c.Run = runs[0].Name()
	draft, err := h.Inspect.Draft(ctx, runs[0].Run, documents...)
	if err != nil || e.ReplyTo == "" {
		return draft, err
	}
	refused, err := h.Inspect.RefusedEdits(ctx, documents...)
	if err != nil {
		return draft, err
	}
	draft.Plan.Refusals = append(refused, draft.Plan.Refusals...)
	draft.Plan.Edits, err = h.Inspect.Edits(ctx, documents)
	return draft, err
}

// documents reads a plan's documents, from the table if they were staged.
func (h *Handler) documents(ctx context.Context, e api.Event) ([]api.Document, error) {
	if staged, err := message.StrictData[api.Staged](e); err == nil && staged.Digest != "" {
		e.Data, err = h.Store.Staged(ctx, staged)
		if errors.Is(err, store.ErrNotStaged) {
			return nil, invalidError{err}
		}
		if err != nil {
			return nil, err
		}
	}
	list, err := message.StrictData[struct{ Documents []json.RawMessage }](e)
	if err != nil {
		list.Documents = []json.RawMessage{e.Data}
	}
	documents := make([]api.Document, len(list.Documents))
	for i, data := range list.Documents {
		documents[i], _, err = validate.Command(data, h.Stack)
		if err != nil {
			return nil, invalidError{err}
		}
	}
	return documents, nil
}

// maxPacked is what fits in an item, as base64 and beside its other fields.
const maxPacked = 280 << 10

// packDraft leaves out of a plan that is too large for an item first its fields, and then its changes.
func packDraft(d Draft) []byte {
	packed := pack(d)
	if len(packed) > maxPacked {
		for i := range d.Plan.Changes {
			d.Plan.Changes[i].Fields = nil
		}
		packed = pack(d)
	}
	if len(packed) > maxPacked {
		return pack(Draft{Plan: api.Plan{Name: d.Plan.Name, Generation: d.Plan.Generation}})
	}
	return packed
}

func pack(v any) []byte {
	data, _ := api.Marshal(v) // all that is packed came out of JSON
	return deflate.Compress(data)
}

func unpack[T any](packed []byte) (v T, err error) {
	data, err := deflate.Expand(bytes.NewReader(packed), 4*api.MaxDocumentBytes)
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil {
		return v, fmt.Errorf("unpack a part of a check: %w", err)
	}
	return v, nil
}

func (h *Handler) item(k table.Key, v any) table.Item {
	item := table.JSON.Item(k, h.Env.ID(), v)
	item.Expires = h.Env.Now().Add(retention)
	return item
}

// storeQuestions writes those that an earlier delivery has not, a transaction's worth at a time.
func (h *Handler) storeQuestions(ctx context.Context, c *Check, inquiries []run.Inquiry) error {
	earlier, err := load(ctx, h.Table, c.id)
	if err != nil {
		return err
	}
	stored := lists.ByKey(earlier.questions, func(q *question) string { return q.Name })
	var batches [][]table.Write
	size := 0
	for i, inquiry := range inquiries {
		if stored[inquiry.Request.Name] != nil {
			continue
		}
		item := h.item(questionKey(c.id, inquiry.Request.Name), h.newQuestion(i, inquiry))
		size += len(item.Data)
		if len(batches) == 0 || len(batches[len(batches)-1]) == table.MaxTransactionItems || size > table.MaxTransactionBytes/2 {
			batches, size = append(batches, nil), len(item.Data)
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], table.Put(item, ""))
	}
	return errors.Join(h.Env.Try(len(batches), func(i int) error { return h.Table.Commit(ctx, batches[i]...) })...)
}

func (h *Handler) newQuestion(index int, inquiry run.Inquiry) question {
	r := inquiry.Request
	q := question{Index: index, Name: r.Name, Type: r.Type, Provider: r.Provider.Name, Digest: fingerprint(inquiry), Nonce: h.Env.ID()}
	switch packed := pack(inquiry); {
	case inquiry.Obstacle != "":
		q.Answer = &answer{Verdict: unasked, Message: inquiry.Obstacle}
	case len(packed) > maxPacked:
		q.Answer = &answer{Verdict: unasked, Message: fmt.Sprintf("its request is over the limit of %d KiB, compressed", maxPacked>>10)}
	default:
		q.Inquiry = packed
	}
	return q
}
