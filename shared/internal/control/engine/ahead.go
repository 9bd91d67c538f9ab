package engine

import (
	"context"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
)

// A session's first request reads, with the head, what it is likely to visit. Such a
// reading is older than the session's writes, so a decision made from it stands only if
// it is written, or if run.Premise vouches for it. Any other is made again.

// aheadJoin is the widest join that is read ahead. Every member pays for that, and only the last gains.
const aheadJoin = 3

// opening returns what a job's first request reads.
func (e *Engine) opening(j *job) store.Want {
	want := store.Want{Run: j.run, Catalog: true, RunID: j.incarnation()}
	if j.created != "" && len(j.visits) <= waveWidth {
		want.Keys = j.visits
	}
	if len(j.callbacks) == 0 {
		return want
	}
	var known run.Context
	known.Head, _ = e.heads.Get(want.RunID)
	if known.Head != nil {
		known.Target, known.Order = e.Store.Cached(known.Head)
	}
	for _, t := range j.callbacks {
		want.Keys = append(want.Keys, t.token.Key)
		if known.Target == nil {
			continue
		}
		for _, follower := range nearFollowers(&known, t.token.Key) {
			want.Keys = append(append(want.Keys, follower), awaited(&known, follower)...)
		}
		if t.report != nil && t.report.Status == api.Running {
			want.Keys = append(want.Keys, premiseOf(&known, t.token.Key)...)
		}
	}
	want.Keys = lists.Union(want.Keys)
	return want
}

// opening returns what a command's first request reads.
func (c *command) opening() store.Want {
	if c.kind != api.KindRun || c.invalid != nil {
		return store.Want{Receipt: c.delivery.ID}
	}
	return store.Want{Receipt: c.delivery.ID, Run: c.name, Catalog: true}
}

// openTogether makes the first requests of several runs' jobs as one.
func (e *Engine) openTogether(ctx context.Context, jobs []*job) {
	// Answers are stored before their session begins.
	jobs = lists.Filter(jobs, func(j *job) bool { return len(j.answers) == 0 })
	for i, v := range e.loadTogether(ctx, lists.Map(jobs, e.opening)) {
		jobs[i].opened = &v
	}
}

// loadTogether reads several wants in one request. If that fails it returns
// nothing, and each is read by itself, so that none fails for another's sake.
func (e *Engine) loadTogether(ctx context.Context, wants []store.Want) []store.View {
	if len(wants) < 2 {
		return nil
	}
	views, _ := e.Store.LoadAll(ctx, wants...)
	return views
}

// loadUnless reads what is wanted, unless loadTogether has.
func (e *Engine) loadUnless(ctx context.Context, opened *store.View, want store.Want) (store.View, error) {
	if opened != nil {
		return *opened, nil
	}
	return e.Store.Load(ctx, want)
}

// nearFollowers returns the followers of the resource at key that wait for little else, if it has few.
func nearFollowers(f *run.Context, key string) []string {
	all := followers(f, key)
	if len(all) > waveWidth {
		return nil
	}
	return slices.DeleteFunc(all, func(follower string) bool {
		if f.Head.Stage != run.Converge {
			return len(f.Order.Dependents(follower)) > aheadJoin
		}
		return len(f.Target.Declares(follower).Parents) > aheadJoin
	})
}

// premiseOf returns the parents that make up the run.Premise of the resource at key. It has none if they
// are many, or if a forEach is involved, whose revision says nothing of its instances.
func premiseOf(f *run.Context, key string) []string {
	n := f.Target.Declares(key)
	if f.Head.Stage != run.Converge || n == nil || n.Each || len(n.Parents) > narrowJoin {
		return nil
	}
	if slices.ContainsFunc(n.Parents, func(parent int) bool { return f.Target.Nodes[parent].Each }) {
		return nil
	}
	return f.Target.SlotsOf(n.Parents)
}

// premise returns the run.Premise of the resource at key, whose parents a wave has read anyway.
func (s *session) premise(ctx context.Context, key string) (string, error) {
	parents, err := s.get(ctx, premiseOf(&s.base, key)...)
	return run.Premise(parents), err
}

// takeAhead takes from the queue the visits that need no more than has been read.
func (s *session) takeAhead() []string {
	likely := map[string]bool{}
	for _, key := range s.walk.reported {
		if s.walk.undisturbed[key] {
			likely[key] = true
		}
		for _, follower := range nearFollowers(&s.base, key) {
			likely[follower] = true
		}
	}
	unread := func(key string) bool { return s.cache.fresh(key) == nil }
	return s.walk.take(waveWidth, func(key string) bool {
		return (likely[key] || s.job.created != "") && !unread(key) && !slices.ContainsFunc(awaited(&s.base, key), unread)
	})
}
