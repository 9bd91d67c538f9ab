package run

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// Summary returns the run as users see it, without its resources. The head's
// outputs must be filled in.
func (h *Head) Summary() api.RunStatus {
	status := api.RunStatus{
		Name: h.Name, ID: h.ID, Labels: h.Labels, Generation: h.Latest.Generation,
		Phase: h.Phase, Reason: h.Reason, Message: h.Message,
		Since: h.Since.Time(), CreatedAt: h.Created.Time(), ExpiresAt: h.Expiry.Time(),
		Outputs: show(h.Outputs, h.Hidden.Sensitive()), Modules: h.modules(),
	}
	switch {
	case h.Stall != "" && !h.Phase.AtRest():
		status.Reason, status.Message = api.ReasonStalled, stalled+h.Stall
	case h.Stage == Drain && !h.Phase.AtRest():
		status.Message = "waiting for what is in flight to end: " + h.Message
	case h.Reason == "" && h.Phase == api.PhaseReady && len(h.Drifted) > 0:
		status.Reason, status.Message = api.ReasonDrifted, "applying the run repairs "+strings.Join(h.Drifted, ", ")
	case h.Reason == "" && h.Phase == api.PhaseProgressing:
		status.Reason, status.Message = api.ReasonWaitingForResources, "waiting for its resources to be ready"
	case h.Reason == "" && h.Phase == api.PhaseDeleting:
		status.Reason, status.Message = api.ReasonWaitingForResources, "waiting for its resources to be deleted"
	}
	h.showRollout(&status)
	h.showSuspension(&status)
	return status
}

const stalled = "a message keeps failing: "

func show(outputs Blob, hidden api.Sensitive) api.Object {
	if outputs.IsZero() {
		return api.Object{}
	}
	return hidden.Hide(outputs.Object())
}

// Shown returns the resources that status lists: all that the target declares,
// parents first, and all others that still exist or were left behind. A deleted
// run has no target, and shows what it last had.
func (s *Inventory) Shown() []*Resource {
	var shown []*Resource
	instances := map[string][]*Resource{}
	for _, r := range s.Resources {
		if a := s.Target.Address(r.Key); a.Instance && (r.NeedsTeardown() || (r.Pass == s.Head.Pass && s.Head.Stage == Teardown)) {
			instances[a.Slot] = append(instances[a.Slot], r)
		}
	}
	if s.Target != nil {
		for _, slot := range s.Target.Slots {
			// A forEach shows as its instances, or as itself while it has none.
			members := slices.Concat(s.instances(slot), instances[slot])
			if r := s.Get(slot); len(members) == 0 || !r.IsEach() || s.Head.failure(r) != 0 || r.Deadline != 0 {
				shown = append(shown, r)
			}
			shown = append(shown, members...)
		}
	}
	for _, r := range s.Resources {
		last := s.Target == nil && r.Pass == s.Head.Pass
		if !r.IsEach() && r.Type != "" && (r.NeedsTeardown() || r.leftBehind() || last) {
			shown = append(shown, r)
		}
	}
	return lists.UniqueBy(shown, func(r *Resource) string { return r.Key })
}

// Status returns the run as users see it. The outputs of Shown must be filled in.
func (s *Inventory) Status() api.RunStatus {
	status := s.Head.Summary()
	status.Resources = []api.ResourceStatus{}
	dependsOn := map[int][]string{}
	for _, found := range s.Shown() {
		r := *found
		row := api.ResourceStatus{Type: r.Type}
		if s.Target != nil {
			s.Target.syncDeclared(&r)
			if n := s.Target.Declares(r.Key); n != nil {
				if dependsOn[n.Index] == nil && len(n.Parents) > 0 {
					dependsOn[n.Index] = lists.Map(n.Parents, func(p int) string { return s.Target.Nodes[p].Name })
				}
				row.DependsOn, row.Type, row.Group = dependsOn[n.Index], r.Type, n.Group
				if r.IsEach() {
					row.Type = n.Type
				}
			}
			row.Deadline = s.deadline(&r).Time()
		}
		row.Name, row.Provider, row.ResourceID, row.DeletionPolicy = r.Name, r.Provider, r.ID, r.Policy
		row.State, row.Since = cmp.Or(r.State, api.Pending), cmp.Or(r.Since, s.Head.Since).Time()
		row.Outputs = r.hideKeys(show(r.Outputs, s.Catalog.hidden(&r)))
		if r.RenderHash != "" {
			row.Decision = &api.Decision{Result: api.Approved, Provider: r.Provider, Policies: r.Policies}
			if r.Modified {
				row.Decision.Result = api.Modified
			}
		}
		why := s.explain(&r, row.State)
		row.Reason, row.Message = why.Reason, why.Message
		status.Resources = append(status.Resources, row)
	}
	if status.Reason == api.ReasonWaitingForResources {
		if row := blocker(status.Resources); row != nil {
			status.Reason, status.Message = row.Reason, row.Name+": "+row.Message
		}
	}
	return status
}

// explain returns r's reason. The ordinary waits are not stored, since that would
// take a write to every dependent whenever a parent moved.
func (s *Inventory) explain(r *Resource, state api.State) Cause {
	switch drift := r.explainDrift(); {
	case state == api.Running && r.Deadline == 0 && drift != Cause{}:
		return drift
	case s.Head.heldUp(r, state):
		return Cause{api.ReasonSuspended, "not started, because the run is suspended"}
	case r.Reason != "" && (s.Head.Stage != Drain || r.Reason != api.ReasonRetrying), s.Target == nil:
		return Cause{r.Reason, r.Message}
	case r.Op.Open && !r.Succeeded:
		return Cause{api.ReasonWaitingForProvider, cmp.Or(r.Message, "waiting for provider "+r.Provider+" to answer")}
	case state != api.Pending && state != api.PendingDeletion && state != api.Provisioning:
		return Cause{r.Reason, r.Message}
	case s.Head.Stage == Drain && s.Head.Cause.Reason == api.ReasonCancelled:
		return Cause{api.ReasonCancelled, "not started, because the run was cancelled"}
	case s.Head.Stage == Drain:
		return Cause{api.ReasonHalted, "not started, because the run has halted"}
	case r.PolicyLease != 0:
		return Cause{api.ReasonPolicyUnavailable, "waiting for an outside policy to answer"}
	case state == api.PendingDeletion:
		return Cause{api.ReasonWaitingForDependents, s.waitingFor(s.Order.Dependents(r.Key), " to be deleted")}
	}
	var parents []string
	if n := s.Target.Declares(r.Key); n != nil {
		parents = s.Target.SlotsOf(n.Parents)
	}
	return Cause{api.ReasonWaitingForDependencies, s.waitingFor(parents, "")}
}

func (s *Inventory) waitingFor(keys []string, what string) string {
	const shown = 3
	var names []string
	for _, key := range keys {
		r := *s.Get(key)
		if s.Head.Settled(&r) {
			continue
		}
		if len(names) == shown {
			names = append(names, "others")
			break
		}
		s.Target.syncDeclared(&r)
		names = append(names, r.Name)
	}
	if names == nil {
		return "waiting for its turn"
	}
	return "waiting for " + strings.Join(names, ", ") + what
}

// blocker returns the resource that best explains why a run is not at rest.
func blocker(rows []api.ResourceStatus) *api.ResourceStatus {
	var best *api.ResourceStatus
	for i, row := range rows {
		moving := row.State != api.Running && row.State != api.Deleted && row.State != api.Skipped
		switch {
		case row.Reason == "", !moving && row.Deadline.IsZero():
		case row.Reason == api.ReasonWaitingForDependencies, row.Reason == api.ReasonWaitingForDependents:
		case row.Reason != api.ReasonWaitingForProvider:
			return &rows[i]
		case best == nil:
			best = &rows[i]
		}
	}
	return best
}

// Transitions returns events as users see them. resource is empty for the run's own.
func Transitions(resource string, events []Event) []api.Transition {
	return lists.Map(events, func(e Event) api.Transition {
		return api.Transition{
			Time: e.At.Time(), Generation: e.Generation, Resource: resource, From: e.From, To: e.To,
			Reason: e.Reason, Message: e.Message, Cause: e.Cause, Consumed: e.Consumed,
			Actor: e.Actor, Sender: e.Sender, Redriven: e.Redriven,
		}
	})
}
