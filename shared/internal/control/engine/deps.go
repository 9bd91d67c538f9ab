package engine

import (
	"context"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/core/run"
)

// loadWave reads what a wave's decisions need, as far as it can in one request.
// It leaves out the visits for which the session has no more memory.
func (s *session) loadWave(ctx context.Context, keys []string) ([]*visit, error) {
	wanted := slices.Clone(keys)
	for _, key := range keys {
		wanted = append(wanted, s.probe(key, awaited(&s.base, key))...)
		if a := s.base.Target.Address(key); a.Instance && s.head.Stage == run.Converge {
			wanted = append(wanted, a.Slot)
		}
	}
	found, err := s.get(ctx, wanted...)
	if err != nil {
		return nil, err
	}
	var visits []*visit
	for i, key := range keys {
		if i > 0 && s.footprint.full() && s.canPassOn(key) {
			continue
		}
		v := &visit{found: found[i]}
		s.footprint.loaded += v.found.Spec.Len() + v.found.Outputs.Len()
		v.r, err = s.filled(ctx, v.found)
		if err != nil {
			return nil, err
		}
		v.deps, err = s.loadDeps(ctx, &v.r)
		if err != nil {
			return nil, err
		}
		v.deps.Premise, err = s.premise(ctx, key)
		if err != nil {
			return nil, err
		}
		v.suspect = s.suspectParents(v)
		visits = append(visits, v)
	}
	return visits, s.Store.FillSent(ctx, s.head.ID, lists.Map(visits, func(v *visit) *run.Resource { return &v.r })...)
}

// loadDeps reads what the decision about r needs of other resources.
func (s *session) loadDeps(ctx context.Context, r *run.Resource) (deps run.Deps, err error) {
	if s.current().Busy(r) {
		return deps, nil
	}
	converging := s.head.Stage == run.Converge && s.base.Target.Declares(r.Key) != nil
	if converging {
		deps.Expansion, err = s.expansion(ctx, r)
		if err != nil {
			return deps, err
		}
	}
	if converging && s.head.Expanded(r) {
		deps.InstancesSettled, err = s.instancesSettled(ctx, r, deps.Expansion)
		// A change to its parents brings a visit of its own.
		settles := deps.InstancesSettled && !s.head.Settled(r)
		if err != nil || (s.walk.passing[r.Key] && !settles) {
			return deps, err
		}
	}
	members := awaited(&s.base, r.Key)
	deps.AllSettled, err = s.allSettled(ctx, join{name: r.Key, members: members, opening: s.untouched(r), asker: r.Key})
	if err != nil || !deps.AllSettled {
		return deps, err
	}
	deps.Awaited, err = s.get(ctx, members...)
	if err != nil || !converging {
		return deps, err
	}
	deps.Inputs, deps.AllSettled, err = s.inputs(ctx, r.Key, deps.Expansion)
	if err != nil {
		return deps, err
	}
	deps.Retired, err = s.retired(ctx, r)
	return deps, err
}

// expansion returns that of the forEach that r is or, if this pass has expanded
// it, that r is an instance of.
func (s *session) expansion(ctx context.Context, r *run.Resource) (*run.Expansion, error) {
	a := s.base.Target.Address(r.Key)
	if !a.Instance {
		if !s.base.Target.Declares(r.Key).Each {
			return nil, nil //nolint:nilnil // most resources have none
		}
		return s.Store.Expansion(ctx, s.head.ID, r)
	}
	each, err := s.get(ctx, a.Slot)
	if err != nil || !s.head.Expanded(each[0]) {
		return nil, err
	}
	return s.Store.Expansion(ctx, s.head.ID, each[0])
}

// inputs returns the settled parents that the resource at key reads. It reports
// false if an instance of one of them has become unsettled.
func (s *session) inputs(ctx context.Context, key string, own *run.Expansion) (run.Inputs, bool, error) {
	t := s.base.Target
	reads := t.Declares(key).Reads
	parents, err := s.get(ctx, t.SlotsOf(reads)...)
	if err != nil {
		return nil, false, err
	}
	inputs := make(run.Inputs, len(reads))
	for i, parent := range parents {
		input := &inputs[i]
		input.Node, input.Resource = t.Nodes[reads[i]], parent
		if !s.head.Expanded(parent) {
			continue
		}
		expansion, err := s.Store.Expansion(ctx, s.head.ID, parent)
		if err != nil {
			return nil, false, err
		}
		*input = t.Input(key, own, parent, expansion)
		if settled, err := s.allSettled(ctx, join{name: instancesOf(parent.Key), members: input.Expansion.Keys}); err != nil || !settled {
			return nil, false, err
		}
		input.Instances, err = s.get(ctx, input.Expansion.Keys...)
		if err != nil {
			return nil, false, err
		}
	}
	blobs := inputs.Blobs()
	for _, b := range blobs {
		s.footprint.inputs += b.Len() - len(b.Data)
	}
	return inputs, true, s.Store.Fill(ctx, s.head.ID, blobs...)
}

func (s *session) retired(ctx context.Context, r *run.Resource) ([]run.Resource, error) {
	found, err := s.get(ctx, r.RetiredKeys()...)
	if err != nil {
		return nil, err
	}
	retired := make([]run.Resource, len(found))
	for i := range found {
		retired[i], err = s.filled(ctx, found[i])
		if err != nil {
			return nil, err
		}
	}
	return retired, nil
}
