package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
)

// A quick answer often comes to the very instance that made the claim. That one knows the
// resource, so it writes the outcome while its first read is still under way. This is what
// the claim's own handler might have done, had it been a little slower, and it stands as
// any slow handler's write does. Nothing else is decided until the read has confirmed the
// head and the catalog.

// knownClaim is a claim as it was stored, with what it was made under.
type knownClaim struct {
	resource run.Resource
	under    store.View
	// since is when its session began.
	since run.Time
}

// rememberClaims keeps those of a wave's claims whose items nothing is going to write before their answers.
func (s *session) rememberClaims(visits []*visit) {
	if s.eventful.Load() || s.job.reconcileAll {
		return // the head is likely to change
	}
	for _, v := range visits {
		if v.step.Action == run.Dispatch && v.r.Op.AwaitsBatch() {
			token := run.Token{Run: s.head.Name, RunID: s.head.ID, Key: v.r.Key, Ordinal: v.r.Ordinal, Nonce: v.r.Op.Nonce}
			size := lists.Sum(slices.Concat(v.r.Blobs(), s.head.Blobs()), (*run.Blob).Len)
			s.claims.Put(token.String(), &knownClaim{v.r, store.View{Head: s.head, Catalog: s.catalog}, s.started}, size+knownClaimBytes)
		}
	}
}

// knownClaimBytes is about what a knownClaim takes without its blobs.
const knownClaimBytes = 4 << 10

// takeClaim forgets the claims that the job's callbacks are about. It returns
// the claim if the job is nothing but a quick report of its success.
func (s *session) takeClaim() *knownClaim {
	var known *knownClaim
	for _, t := range s.job.callbacks {
		known, _ = s.claims.Take(t.token.String())
	}
	alone := len(s.job.callbacks) == 1 && s.job.opened == nil && !s.job.reconcileAll
	if known == nil || !alone || s.started.Sub(known.since) >= quickAnswer {
		return nil
	}
	if report := s.job.callbacks[0].report; report == nil || (report.Status != api.Running && report.Status != api.Deleted) {
		return nil
	}
	return known
}

// openAndRecord makes the job's first read and stores its reports: both at once, if it knows their claim.
func (s *session) openAndRecord(ctx context.Context) error {
	known := s.takeClaim()
	if known == nil {
		if err := s.open(ctx); err != nil {
			return err
		}
		return s.record(ctx)
	}
	if err := s.setHead(ctx, known.under); err != nil {
		return err
	}
	if err := s.cache.put(&s.head, &known.resource); err != nil {
		return err
	}
	want := s.opening(&s.job)
	want.Keys = lists.Without(want.Keys, known.resource.Key)
	var read store.View
	err := cmp.Or(s.Env.Try(2, func(i int) (err error) {
		if i == 0 {
			read, err = s.Store.Load(ctx, want)
			return err
		}
		return s.record(ctx)
	})...)
	if err != nil {
		return err
	}
	confirmed := read.Head.Rev == known.under.Head.Rev && read.Catalog.Rev == known.under.Catalog.Rev
	if !confirmed || !slices.Contains(s.cache.written, known.resource.Key) {
		return errOutdated
	}
	return s.cache.putAhead(&s.head, s.notOvertaken(known.resource.Key, read.Resources)...)
}

// notOvertaken leaves out of a reading those followers of the resource at key that anyone has begun on. The reading may
// be later than the write, and such a follower may have had a later outcome, which a visit with this one would undo.
func (s *session) notOvertaken(key string, read []*run.Resource) []*run.Resource {
	waiting := followers(&s.base, key)
	return lists.Filter(read, func(r *run.Resource) bool { return s.untouched(r) || !slices.Contains(waiting, r.Key) })
}
