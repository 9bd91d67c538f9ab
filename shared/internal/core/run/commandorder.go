package run

import (
	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// SQS delivers commands in any order. A late one is superseded where it would undo
// what a later one asked for. Otherwise it takes effect as it would have in its
// turn: a retry that overtakes an apply is no reason to lose the document.
//
//	a late          is superseded by a later
//	any command     apply or delete
//	cancel          retry, replace or cut
//	delete          cancel, unless the run was resumed after that
//	apply, replace  cancel or abort, likewise
//	retry           any command but a takeover
//	abandon         retry, replace or cut
//
// A rollback counts as an apply. A cut, an abort and a takeover are ordered by their rollout's fencing, an approve
// and a reject by naming their rollout, and a suspend and a resume only against each other.

// Controls places the latest of each kind of command, other than applies and deletes.
// A handler that drops it only orders fewer commands, so it has no format.
type Controls struct {
	Cancel  SendOrder `cbor:"1,keyasint,omitzero"`
	Resume  SendOrder `cbor:"2,keyasint,omitzero"`
	Abandon SendOrder `cbor:"3,keyasint,omitzero"`
	Abort   SendOrder `cbor:"4,keyasint,omitzero"`
	// Suspension is the latest suspend or resume. Resume, above, is a retry, a replace or a cut.
	Suspension SendOrder `cbor:"10,keyasint,omitzero"`
}

// SupersededBy returns a later command that leaves c without effect, and whether there is one.
func (h *Head) SupersededBy(c Command) (SendOrder, bool) {
	last := h.Controls
	unlessResumed := func(stop SendOrder) SendOrder {
		if stop.Before(last.Resume) {
			return SendOrder{}
		}
		return stop
	}
	rivals := []SendOrder{h.LastCommand}
	switch c.Type {
	case api.EventRolloutCut, api.EventRolloutAbort, api.EventRolloutTakeover, api.EventApprove, api.EventReject:
		return SendOrder{}, false
	case api.EventSuspend, api.EventResume:
		rivals = []SendOrder{last.Suspension}
	case api.EventCancel, api.EventAbandon:
		rivals = append(rivals, last.Resume)
	case api.EventDelete:
		rivals = append(rivals, unlessResumed(last.Cancel))
	case api.EventRetry:
		rivals = append(rivals, last.Cancel, last.Resume, last.Abandon, last.Abort)
	default:
		rivals = append(rivals, unlessResumed(last.Cancel), unlessResumed(last.Abort))
	}
	return lists.Find(rivals, c.SendOrder.Before)
}

// Ordered returns the result of a command that was decided under h, with the command's
// place on record. A cancel that found nothing to stop has one too: what it was
// meant for may be on its way.
func (r CommandResult) Ordered(c Command, h Head, now Time) CommandResult {
	if r.Verdict == api.Rejected && c.Type == api.EventCancel {
		r.Head = &h
		if h.ID == "" {
			h.Since = now
		}
	}
	if r.Head == nil {
		return r
	}
	last := &r.Head.Controls
	latest := &last.Resume
	switch c.Type {
	case api.EventApply, api.EventRollback, api.EventDelete, api.EventRolloutTakeover, api.EventApprove, api.EventReject:
		latest = new(SendOrder)
	case api.EventSuspend, api.EventResume:
		latest = &last.Suspension
	case api.EventCancel:
		latest = &last.Cancel
	case api.EventAbandon:
		latest = &last.Abandon
	case api.EventRolloutAbort:
		latest = &last.Abort
	default:
	}
	if !c.SendOrder.Before(*latest) {
		*latest = c.SendOrder
	}
	if c.Type != api.EventAbandon && c.SendOrder.Before(last.Abandon) {
		r.Head.CommandPass = h.CommandPass // it was no request to make again what was abandoned after it
	}
	return r
}
