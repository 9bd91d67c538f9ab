package check

import (
	"context"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/inspect"
	"github.com/cairn/cairn/shared/internal/control/work"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// Answers implements rollout.Asker. The check is named after its questions too, so
// that if the run has moved meanwhile, providers are asked about it as it is.
func (h *Handler) Answers(ctx context.Context, rollout string, plan api.Plan, inquiries []run.Inquiry) (api.Plan, bool, error) {
	c, err := load(ctx, h.Table, digest(rollout+" "+strings.Join(lists.Map(inquiries, fingerprint), " ")))
	switch {
	case err != nil:
		return plan, false, err
	case c.rev == "":
		c.header = header{Run: plan.Name, Started: h.Env.Now().UTC(), Wakes: true}
		if err := h.storeQuestions(ctx, c, inquiries); err != nil {
			return plan, false, err
		}
		if err := h.Table.Commit(ctx, table.Put(h.item(key(c.id, skHeader), c.header), "")); err != nil {
			return plan, false, err
		}
	case c.Waiting(h.Env.Now().Sub(c.Started)) == 0:
		return NewDraft(inspect.Draft{Plan: plan, Inquiries: inquiries}).Checked(c), true, nil
	case c.Sent > 0:
		return plan, false, nil
	}
	return plan, false, work.Post(h.Outbox(), EventPoll, 0, Poll{Check: c.id}).Send(ctx)
}
