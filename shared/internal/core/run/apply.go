package run

import (
	"fmt"
	"strconv"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/policy"
	"github.com/cairn/cairn/shared/internal/sys/redact"
)

// provision renders the spec and, unless that is what the physical resource already has,
// judges it and seals an operation.
func (s *step) provision(scope graph.Scope) {
	r := s.r
	rendered, err := s.Target.Render(s.node, scope)
	if err != nil {
		s.cannotRender(err)
		return
	}
	rendered.Secrets = s.deps.Inputs.trace(rendered.Secrets)
	if r.reportedGone() && s.mustReapply() {
		r.vanish()
		s.setState(vanished, api.ReasonVanished, "its provider says that it is gone")
	}
	same := renderHash(s.node, rendered) == r.RenderHash && s.node.Type != api.TypeRunRead && !s.mustReapply()
	switch {
	case s.dueForReplacement():
		s.applyPolicies(scope, rendered)
	case same && r.Succeeded && (r.Handled || s.Head.Pass != s.Head.CommandPass):
		// Policy is heard once for each command, so that a new rule cannot block a rollback.
		s.keep(scope, rendered)
	case same && r.Handled && (r.Op.Open || r.Failure != 0 || r.RetryAt > s.Now):
	default:
		if r.RetryAt != 0 {
			s.cause = causeRetry
		}
		s.applyPolicies(scope, rendered)
	}
}

// renderHash fingerprints all that a request depends on, before policy.
func renderHash(n *graph.Node, rendered graph.Rendered) string {
	return fingerprint(n.Type, rendered.Provider, strconv.FormatBool(n.Adopt), string(encode(rendered.Spec)))
}

// policyHash fingerprints which outside policies are asked, and about which spec.
func policyHash(v policy.Verdict) string {
	return fingerprint(string(encode(v.Spec)), string(encode(v.Outside)))
}

// applyPolicies applies policy and placement to a rendered spec and acts on the verdict.
func (s *step) applyPolicies(scope graph.Scope, rendered graph.Rendered) {
	if name := s.slippedPast(); name != "" {
		s.refuse(api.ReasonPolicyDenied, "the run was made by a release that knows no approvals, so policy "+name+" was not heard: apply it again")
		return
	}
	r, renderSum := s.r, renderHash(s.node, rendered)
	facts := s.facts(s.node, r.Name, rendered, s.desire(s.node, r.Name).placed(&r.Physical, s.deps.Retired))
	facts.Former = r.formerProvider(s.node)
	verdict := s.Catalog.rules.Judge(facts)
	policySum := ""
	if verdict.Outcome == policy.Approve && len(verdict.Outside) > 0 {
		policySum = policyHash(verdict)
		r.LastQuestion = fingerprint(policySum, renderSum, s.Catalog.stamp())
		switch {
		case r.Succeeded && renderSum == r.RenderHash && policySum == r.PolicyHash && s.node.Type != api.TypeRunRead && !s.dueForReplacement() && !s.mustReapply():
			r.LastQuestion = ""
			s.keep(scope, rendered)
			return
		case r.LastQuestion == s.before.LastQuestion && (r.Failure != 0 || r.RetryAt > s.Now):
			// Asking again would be a write, and so bring about the next visit and the next question.
			return
		case r.LastQuestion == s.before.LastQuestion && !r.Handled && r.Deadline != 0:
			s.result.WatchCatalog = true
			s.waitToApply(Indeterminate, r.Reason, r.Message)
			return
		case s.deps.Opinions == nil:
			r.LastQuestion = ""
			s.askPolicies(Question{Facts: facts, Verdict: verdict})
			return
		}
		verdict = s.Catalog.rules.Conclude(facts, s.deps.Opinions)
	}
	spec := encode(verdict.Spec)
	switch {
	case verdict.Outcome == policy.Wait:
		s.result.WatchCatalog = true
		s.waitToApply(Indeterminate, verdict.Reason, verdict.Message)
	case verdict.Outcome != policy.Approve:
		s.cause, s.result.WatchCatalog = causePolicy, s.Head.pastRollback()
		s.refuse(verdict.Reason, redact.Text(verdict.Message, rendered.Secrets))
	case len(spec) > api.MaxSpecBytes:
		s.refuse(api.ReasonLimitExceeded,
			fmt.Sprintf("the spec is %d bytes after policy, over the limit of %d KiB", len(spec), api.MaxSpecBytes>>10))
	default:
		want := s.desire(s.node, r.Name)
		want.provider, want.spec, want.reapply = verdict.Decision.Provider, Blob{Data: spec}, s.mustReapply()
		if free := s.prepareSlot(want); !free {
			return
		}
		if r.RenderHash != renderSum {
			r.Attempts = 0
		}
		r.RenderHash, r.PolicyHash, r.PolicyLease, r.LastQuestion = renderSum, policySum, 0, ""
		r.Modified, r.Policies = verdict.Decision.Result == api.Modified, verdict.Decision.Policies
		s.applySpec(scope, rendered, want)
	}
}

func (f *Context) facts(n *graph.Node, name string, rendered graph.Rendered, placed string) policy.Facts {
	return policy.Facts{
		Run: &f.Target.Run, Generation: f.Target.Generation, Name: name, Type: n.Type,
		Spec: rendered.Spec, SecretPaths: rendered.SecretPaths, UnknownPaths: rendered.UnknownPaths,
		Pinned: rendered.Provider, Placed: placed,
	}
}

// applySpec gives the physical resource an approved spec.
func (s *step) applySpec(scope graph.Scope, rendered graph.Rendered, want desired) {
	r, spec := s.r, want.spec.Data
	if r.has(want) && r.Type != api.TypeRunRead {
		s.keep(scope, rendered)
		return
	}
	isNew := r.ID == "" || r.Destroyed
	if isNew {
		// This goes before a read, which says which of the outputs that it takes are sensitive.
		r.DriverState, r.DriverHidden, r.Remote = Blob{}, Hidden{}, Remote{StaleOutputs: r.traits().Reports && !r.Outputs.IsZero()}
	}
	if r.Type == api.TypeRunRead {
		// Its messages name the other run.
		r.setSecrets(secrets{Values: rendered.Secrets, Paths: rendered.SecretPaths})
		if found := s.read(Blob{Data: spec}); !found {
			return
		}
	}
	imports := importID(r, s.deps.Retired, rendered.Import)
	if why := s.Catalog.importRefusal(r.Provider); imports != "" && why != "" {
		s.refuse(api.ReasonInvalidSpec, why)
		return
	}
	if isNew {
		r.ID, r.CreatedIn, r.Destroyed = s.NewID(), s.Target.Generation, false
		r.Provisional, r.Imported, r.ExternalID = driver.TraitsOfType(r.Type).Adopts, "", ""
	}
	switch {
	case imports != "":
		r.Provisional, r.Imported = true, imports
	case !r.MayExist && r.Imported != "":
		r.Provisional, r.Imported = false, "" // an earlier import came to nothing
	}
	r.CannotBecome = ""
	if r.Spec.Sum() != Sum(spec) || r.Driver != "" {
		s.consumed = clipList(rendered.Consumed)
	}
	previous := r.Spec
	r.setSpec(spec)
	r.Adopt, r.Handled, r.Failure, r.RetryAt = s.node.Adopt, true, 0, 0
	if r.Driver == "" {
		if r.Type == api.TypeValue {
			r.Outputs.set(spec)
		}
		r.MayExist, r.Succeeded = true, true
		s.keep(scope, rendered)
		return
	}
	r.rotate(rendered)
	r.Hidden = r.Hidden.with(s.node.Sensitive).with(s.Catalog.hidden(r))
	// Until the apply has succeeded the physical resource may depend on the old and the new.
	r.Edges.setWords(append(r.Edges.words(), s.parents()...))
	s.seal(driver.Apply)
	r.Op.Import = imports
	r.Op.StaleEdges.setWords(lists.Without(r.Edges.words(), s.parents()...))
	if r.Op.Existed {
		r.Op.Previous = previous
	}
}

// maxConsumed bounds the bytes that one history entry spends on consumed fields.
const maxConsumed = 256 << 10

func clipList(fields []string) []string {
	size := 0
	for i, field := range fields {
		size += len(field) + 3
		if size > maxConsumed {
			return lists.Abridge(fields, i, "and %d more")
		}
	}
	if len(fields) == 0 {
		return nil
	}
	return fields
}

// askPolicies claims the resource for as long as the outside policies take to answer.
func (s *step) askPolicies(q Question) {
	r := s.r
	if r.PolicyLease > s.Now {
		s.result.Action, s.result.Until = Defer, r.PolicyLease
		return
	}
	if r.Deadline.Reached(s.Now) {
		s.waitToApply(Indeterminate, api.ReasonPolicyUnavailable, "an outside policy has not answered")
		return
	}
	r.Deadline = earliest(r.Deadline, s.Now.Add(r.timeout()))
	r.Handled, r.Settled, r.Failure, r.RetryAt = false, false, 0, 0
	r.PolicyLease = s.Now.Add(s.Timing.Lease())
	s.setState(policiesAsked, "", "")
	s.result.Action, s.result.Question = AskPolicies, q
}

// PoliciesUnanswered releases the claim of a resource whose outside policy did not answer.
func (f *Context) PoliciesUnanswered(r Resource, cause error) StepResult {
	s := f.start(r, causePolicy)
	s.waitToApply(Indeterminate, api.ReasonPolicyUnavailable, cause.Error())
	return s.finish()
}
