package run

import (
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
)

// A provider must not be deleted while a handler is about to give it something. So a
// run reserves a provider in its head before it claims anything on it: with the apply
// that plans to, or else once, when the first resource comes to it. A delete first
// marks the provider as Closing, which ends reservations, and then reads the heads.
// One of the two always sees the other, and a claim writes nothing but its resource.

// Reserve adds providers to the head's, and reports whether any is new.
func (h *Head) Reserve(providers ...string) bool {
	before := len(h.Providers)
	h.Providers = lists.Unique(slices.Concat(h.Providers, providers))
	return len(h.Providers) > before
}

// PlannedProviders returns those that a plan is sure to apply something with.
func PlannedProviders(plan api.Plan) []string {
	sure := lists.Filter(plan.Changes, func(c api.Change) bool { return c.Provider != "" && !c.Uncertain && c.Action != api.ActionDelete })
	return lists.Map(sure, func(c api.Change) string { return c.Provider })
}

// Unreserved reports whether a step from before begins an apply on a provider that the run has yet to reserve.
func (h *Head) Unreserved(before *Resource, step StepResult) bool {
	r := &step.Resource
	begins := step.Action == Dispatch && r.Op.Verb == driver.Apply && r.Op.Nonce != before.Op.Nonce
	return begins && !slices.Contains(h.Providers, r.Provider)
}

// MayClaim reports whether a handler may yet apply something without a new command.
func (h *Head) MayClaim() bool {
	return h.Exists() && (h.Fencing || h.Stage == Converge || h.Stage == Prune)
}

// releaseProviders leaves a run at rest with the providers that it still needs.
func (s *Inventory) releaseProviders(h *Head) {
	// The rest of a failed run goes on, and a run that was at rest may be just about to move.
	keeps := h.Stage == Converge && (h.Phase == api.PhaseFailed || h.Phase == s.Head.Phase)
	if !keeps {
		h.Providers = nil
	}
	h.Reserve(s.Providers()...)
}
