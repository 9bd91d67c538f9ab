package rollout

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/policy"
	"github.com/cairn/cairn/shared/internal/sys/redact"
)

// plannedOp is an operation that a candidate would ask of a provider, as far as
// it can be known before anything is applied.
type plannedOp struct {
	// entry has no Token, and no ResourceID for a thing that is yet to be made.
	entry
	provider string
	timeout  time.Duration
	// unchecked, if set, is why no provider can be asked. Only Name is set beside it.
	unchecked string
}

// Planner collects the operations of a preview, and refuses what nobody could certify.
type Planner struct {
	preview *run.Preview
	ops     []plannedOp
	// size is the bytes that ops hold. A small document can render to gigabytes, so they are counted as they come.
	size int
}

// NewPlanner makes preview that of a certified rollout.
func NewPlanner(preview *run.Preview) *Planner {
	p := &Planner{preview: preview}
	preview.Review = p.review
	return p
}

// PlanIfCertified makes preview that of a certified rollout, if an apply of its target would begin one.
func PlanIfCertified(preview *run.Preview) {
	if g := preview.Target.Graph; g.Run.Rollout == api.Certified && !preview.Head.Same(g) {
		NewPlanner(preview)
	}
}

func (p *Planner) review(c run.Planned) bool {
	switch {
	case errors.Is(c.Err, graph.ErrTooCostly):
		p.preview.Refuse("%s: %s, so it cannot be certified: split it, or apply it directly", api.ReasonLimitExceeded, c.Err)
		return false
	case c.Err != nil:
		p.unrendered(c)
	case c.Action == api.ActionDelete:
		p.delete(c.Resource)
	default:
		p.apply(c)
	}
	return p.size <= api.MaxRolloutBytes
}

// operations returns all that the finished preview asks of providers.
func (p *Planner) operations() []plannedOp {
	if p.liveIsUnfinished() {
		p.skip(fmt.Sprintf("generation %d", p.preview.Head.Target().Generation),
			"it has not finished, and the removal of anything that it has yet to make cannot be checked")
	}
	return p.ops
}

// liveIsUnfinished reports whether the live generation has work left, which it may do before the cut.
func (p *Planner) liveIsUnfinished() bool {
	h := p.preview.Head
	return h.Exists() && !h.NeverApplied() && h.Phase != api.PhaseReady && h.Phase != api.PhaseRolledBack
}

func (p *Planner) skip(name, why string) {
	p.ops = append(p.ops, plannedOp{entry: entry{Proposal: api.Proposal{Name: name}}, unchecked: why})
}

// unrendered refuses a resource that is sure to fail, since the generation would stop there.
func (p *Planner) unrendered(c run.Planned) {
	switch {
	case errors.Is(c.Err, graph.ErrUnknown):
		p.skip(c.Name, "its instances are known only after apply")
	case c.Doubtful || errors.As(c.Err, new(*expr.MissingError)):
		p.skip(c.Name, c.Err.Error())
	default:
		p.preview.Refuse("%s: %s: %s", c.Name, api.ReasonRenderFailed, c.Err)
	}
}

func (p *Planner) apply(c run.Planned) {
	h, r, n := p.preview.Head, c.Resource, c.Node
	if c.Action == api.ActionUnchanged && p.liveIsUnfinished() && !r.In(h).Handled {
		// It matches only because the live generation has not come to it, and by the cut may have to be changed back.
		c.Action, c.Uncertain = api.ActionChange, true
		c.Note = fmt.Sprintf("generation %d may change it first", h.Target().Generation)
	}
	op := plannedOp{entry: entry{Proposal: api.Proposal{Action: api.ActionCreate}}}
	switch {
	case c.Action == api.ActionUnchanged:
		return
	case c.Verdict.Outcome == policy.Wait && !c.Doubtful && !c.Rendered.ProviderUnknown:
		p.preview.Refuse("%s: %s: %s, so nobody can certify it", c.Name, c.Verdict.Reason, c.Verdict.Message)
		return
	case c.Verdict.Outcome != policy.Approve || c.Rendered.ProviderUnknown:
		p.skip(c.Name, "its provider is known only after apply")
		return
	case c.Action == api.ActionCreate, c.Action == api.ActionAdopt, c.Action == api.ActionImport:
	case c.NewFirst:
		p.delete(r)
	default:
		op = p.existing(r, c.Action)
	}
	op.Name, op.Type, op.Spec, op.Adopt = c.Name, n.Type, c.Verdict.Spec, n.Adopt
	op.provider, op.timeout = c.Provider, n.Timeout.Or(api.DefaultTimeout)
	op.Secrets = slices.Concat(op.Secrets, c.Rendered.Secrets)
	for _, path := range c.Rendered.UnknownPaths {
		op.Unknown = append(op.Unknown, path)
	}
	// A field named like a sensitive output is that output, or what it is made from.
	_, hidden := p.preview.Catalog.Sensitive(run.Resource{Physical: run.Physical{Provider: c.Provider}})
	hidden = hidden.Union(n.Sensitive)
	for _, name := range hidden.Names {
		op.Secrets = redact.AppendScalars(op.Secrets, op.Spec[name])
	}
	op.Hidden = op.Hidden.Union(hidden)
	p.add(op)
}

func (p *Planner) delete(r *run.Resource) {
	if r.Policy != api.Retain {
		p.add(p.existing(r, api.ActionDelete))
	}
}

// existing returns an operation on r as it is.
func (p *Planner) existing(r *run.Resource, action api.PlanAction) plannedOp {
	if !p.preview.Filled(&r.Spec, &r.Secrets, &r.Outputs) {
		return plannedOp{}
	}
	op := plannedOp{provider: r.Provider, timeout: r.Timeout.Or(api.DefaultTimeout)}
	op.Proposal = api.Proposal{ResourceID: r.ID, Name: r.Name, Type: r.Type, Action: action, Spec: r.Spec.Object()}
	op.Sequence, op.Outputs = r.Op.Sequence, r.Outputs.Object()
	op.Secrets, op.Hidden = p.preview.Catalog.Sensitive(*r)
	return op
}

// add leaves out what changes nothing in the world, and keeps a spec only if it will be checked.
func (p *Planner) add(op plannedOp) {
	if op.provider == "" || driver.TraitsOfType(op.Type).ReadOnly || p.size > api.MaxRolloutBytes {
		return
	}
	switch provider := p.preview.Catalog.Provider(op.provider); {
	case provider != nil && byApplier(provider.EffectiveDriver()):
		op.Outputs = nil // an applier has the live object
	case provider == nil || !provider.Certifies:
		p.skip(op.Name, "provider "+op.provider+" does not certify")
		return
	}
	op.Secrets = lists.Union(op.Secrets)
	data, _ := api.Marshal([]any{op.Spec, op.Outputs, op.Secrets}) // all three came out of JSON
	p.ops, p.size = append(p.ops, op), p.size+len(data)
	if p.size > api.MaxRolloutBytes {
		p.preview.Refuse("%s: the changes to certify are over the limit of %d MiB", api.ReasonLimitExceeded, api.MaxRolloutBytes>>20)
	}
}

func byApplier(d api.Driver) bool { return driver.TraitsOf(d).Certifier == driver.ByApplier }
func byRequest(d api.Driver) bool { return driver.TraitsOf(d).Certifier == driver.ByRequest }
