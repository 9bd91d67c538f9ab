package run

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/graph"
)

// converge takes a declared resource with no operation in flight one step
// towards being ready.
func (s *step) converge() {
	if !s.deps.AllSettled {
		// Its parents have deadlines of their own, and bring it back when they settle.
		s.r.Deadline, s.r.RetryAt = 0, 0
		return
	}
	if s.r.Expires != 0 {
		s.Target.syncDeclared(s.r) // no fence has, since it was pruned
	}
	s.r.LastQuestion = "" // it lasts only while each step comes to the same question
	if i := slices.IndexFunc(s.deps.Awaited, func(p *Resource) bool { return p.Skipped }); i >= 0 {
		s.skipWith(s.deps.Awaited[i])
		return
	}
	if err := s.deps.Inputs.check(); err != nil {
		s.refuse(api.ReasonLimitExceeded, err.Error())
		return
	}
	scope := s.deps.Inputs.scope(s.Target.Generation, s.Catalog)
	a := s.Target.Address(s.r.Key)
	if a.Instance {
		scope.Item = s.deps.Expansion.Item(a.Element)
	}
	if a.Instance == s.node.IncludesPerItem {
		included, err := s.Target.Included(s.node, scope)
		if err != nil {
			s.cannotRender(err)
			return
		}
		if !included {
			s.skip(api.ReasonExcluded, "its includeWhen is false")
			return
		}
	}
	if r := s.r; r.LostReason != "" && r.LostInPass >= s.Head.CommandPass {
		s.stayLost()
		return
	}
	s.r.Skipped, s.r.Expires = false, 0
	if s.node.Each && !a.Instance {
		s.expand(scope)
		return
	}
	s.provision(scope)
}

// stayLost deals with a resource that was abandoned, or was protected and
// vanished, and that no command has asked for since.
func (s *step) stayLost() {
	r := s.r
	if r.LostReason == api.ReasonVanished {
		s.fail(Indeterminate, protectedVanished, api.ReasonProtected,
			"its provider says that it is gone, and a protected resource is not made anew unasked: retry to make it")
		return
	}
	// Dependents keep what they were given. Without outputs there is nothing to give.
	r.Settled, r.Skipped, r.Failure = true, r.Outputs.IsZero(), 0
	r.SkippedByAbandon = r.Skipped
	if !r.Skipped { // or its edges would be pruned in every pass
		r.Edges.setWords(s.parents())
	}
}

// skipWith leaves the resource out because a parent is. An abandon does not ask
// for anything to be deleted, so what exists fails as it stands instead.
func (s *step) skipWith(parent *Resource) {
	excluded := slices.ContainsFunc(s.deps.Awaited, func(p *Resource) bool { return p.Skipped && !p.SkippedByAbandon })
	if !excluded && s.r.MayExist && !s.r.Retained {
		s.fail(Indeterminate, applyRefused, api.ReasonMissingReference,
			"it needs "+parent.Name+", which is left out since an abandon: retry to make that anew, or drop the dependency")
		return
	}
	s.skip(api.ReasonDependencySkipped, parent.Name+" is skipped")
	s.r.SkippedByAbandon = !excluded
}

// skip settles the resource without it. Whatever it holds is pruned later.
func (s *step) skip(reason api.Reason, message string) {
	r := s.r
	r.Progress = Progress{Pass: r.Pass, Settled: true, Skipped: true}
	r.Expires = 0
	switch {
	case r.Retained, r.LostReason == api.ReasonAbandoned && r.LostInPass >= s.Head.CommandPass:
	case r.MayExist:
		s.setState(excludedButExists, reason, message)
	default:
		s.setState(excluded, reason, message)
	}
}

// refuse fails a resource that was never claimed for what is now asked of it.
func (s *step) refuse(reason api.Reason, message string) {
	s.r.Handled = false
	s.fail(Definite, applyRefused, reason, message)
}

// waitToApply leaves the resource as it is while it waits for something outside it.
func (s *step) waitToApply(then Failure, reason api.Reason, message string) {
	waits := createWaits
	if s.r.Succeeded {
		waits = updateWaits
	}
	s.r.Handled, s.r.Skipped = false, false
	s.wait(then, waits, reason, message)
}

func (s *step) cannotRender(err error) {
	var missing *expr.MissingError
	switch {
	case errors.Is(err, expr.ErrLimit):
		s.refuse(api.ReasonLimitExceeded, err.Error())
	case !errors.As(err, &missing):
		s.refuse(api.ReasonRenderFailed, err.Error())
	case s.Target.constant(s.node.Reads), slices.ContainsFunc(s.deps.Inputs.Resources(), s.Head.passesOver):
		// Waiting would be in vain: what it reads cannot change, or has failed.
		s.refuse(api.ReasonMissingReference, err.Error())
	default:
		s.waitToApply(Definite, api.ReasonMissingReference, err.Error())
	}
}

// parents returns the identities of what the resource depends on in this generation.
func (s *step) parents() []string {
	if s.Target.Address(s.r.Key).Instance {
		return s.deps.Expansion.Edges
	}
	return lists.Map(s.deps.Awaited, (*Resource).identity)
}

// expand works out the instances of a forEach, and settles it when they have.
func (s *step) expand(scope graph.Scope) {
	r, last := s.r, s.deps.Expansion
	next := Expansion{Edges: s.parents(), Inputs: s.deps.Inputs.fingerprint(), Epoch: s.Head.Epoch}
	// Each instance's report leads here, so the items are worked out only if they can have changed.
	same := s.Head.Expanded(r) && last.Epoch == next.Epoch && last.Inputs == next.Inputs && slices.Equal(last.Edges, next.Edges)
	next.Items = last.Items
	if !same {
		var err error
		scope.KeysInUse = last.keysInUse()
		next.Moved, next.Explicit = s.Target.moved[r.Key], s.node.ForEachKey != ""
		next.Items, next.IsMap, err = s.Target.Expand(s.node, scope)
		if err != nil {
			s.cannotRender(err)
			return
		}
		if count := len(next.Items) + len(s.Target.Nodes) - 1; count > api.MaxResources {
			s.refuse(api.ReasonLimitExceeded, tooMany(count))
			return
		}
	}
	if free := s.prepareSlot(desired{node: s.node, typ: typeEach, generation: s.Target.Generation}); !free {
		return
	}
	if !same {
		r.Spec.set(encode(last.succeed(next)))
		dropped := lists.Without(graph.Keys(last.Items), graph.Keys(next.Items)...)
		s.result.Drastic = s.result.Drastic || len(dropped) > 0
	}
	r.Edges.setWords(next.Edges)
	// The instances that were seen are those of the last expansion.
	settled := len(next.Items) == 0 || (same && s.deps.InstancesSettled)
	r.MayExist, r.Progress = true, Progress{Pass: r.Pass, Handled: true, Settled: settled}
	if settled {
		s.setState(becameReady, "", "")
	} else {
		s.setState(instancesStarted, "", "")
	}
}

func tooMany(n int) string {
	return fmt.Sprintf("the run has %d resources after forEach, over the limit of %d", n, api.MaxResources)
}
