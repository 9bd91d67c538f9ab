package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/sys/metrics"
)

// dispatch hands the operations that a wave has claimed, and its reads, to their drivers, in
// one batch for each, and records what came of every one.
func (s *session) dispatch(ctx context.Context, visits []*visit) {
	batches := groups(len(visits), func(i int) string {
		if action := visits[i].step.Action; action != run.Dispatch && action != run.Resync {
			return ""
		}
		return string(visits[i].r.Driver)
	})
	s.Env.Each(len(batches), func(b int) {
		batch := batches[b]
		requests := lists.Map(batch, func(i int) driver.Request {
			if visits[i].step.Action == run.Resync {
				return s.current().ResyncRequest(&visits[i].r)
			}
			return s.base.Request(&visits[i].r)
		})
		results := s.callDriver(ctx, visits[batch[0]].r.Driver, requests)
		marked := s.markTogether(ctx, lists.Map(batch, func(i int) *visit { return visits[i] }), results)
		s.Env.Each(len(batch), func(i int) {
			switch v := visits[batch[i]]; {
			case v.step.Action == run.Resync:
				v.err = s.finishResync(ctx, v, results[i])
			case !marked[v]:
				v.err = s.finishClaim(ctx, v, results[i])
			}
		})
	})
}

// quickAnswer is the time within which a provider's answer is likely to meet the mark on its claim.
const quickAnswer = time.Second

// nameBatch gives the claims of a wave a batch to join, if it may make more than one. A lone claim is
// better marked in its own item, where a look finds that, unless an answer may be writing there already.
func (s *session) nameBatch(visits []*visit) {
	f := s.current()
	idle := lists.Filter(visits, func(v *visit) bool { return !s.head.Settled(&v.r) && !f.Busy(&v.r) })
	quick := slices.ContainsFunc(s.walk.reported, func(key string) bool { return f.Now.Sub(s.cache.resources[key].Op.At) < quickAnswer })
	if len(idle) == 0 || (len(idle) == 1 && !quick) {
		return
	}
	batch := s.Env.ID()
	for _, v := range idle {
		v.deps.Batch = batch
	}
}

// markTogether marks as sent, with one write, the claims of which there is no more to say, and
// returns them. If that write fails it returns none, and each is marked by itself.
func (s *session) markTogether(ctx context.Context, visits []*visit, results []driver.Result) map[*visit]bool {
	marked := map[*visit]bool{}
	var claims []run.Op
	for i, v := range visits {
		if v.step.Action != run.Dispatch || v.deps.Batch == "" {
			continue
		}
		step, _ := s.current().Dispatched(v.r, v.r.Op, results[i])
		if run.OnlySent(v.r, step) {
			marked[v], claims = true, append(claims, v.r.Op)
		}
	}
	if len(claims) == 0 || s.Store.MarkSent(ctx, s.head.ID, claims) != nil {
		return nil
	}
	return marked
}

func (s *session) callDriver(ctx context.Context, kind api.Driver, requests []driver.Request) []driver.Result {
	if d := s.Drivers[kind]; d != nil {
		s.Metrics.Add(metrics.Dispatches, len(requests))
		return d.Dispatch(ctx, requests)
	}
	return slices.Repeat([]driver.Result{{Err: fmt.Errorf("this release has no driver %q", kind)}}, len(requests))
}

// finishClaim marks a claim as sent, or releases it. It returns an error if the
// message must be delivered again.
func (s *session) finishClaim(ctx context.Context, v *visit, result driver.Result) error {
	claim, applied := v.r.Op, false
	var cause error
	if result.Err != nil && !errors.As(result.Err, new(*driver.RefusalError)) {
		cause = fmt.Errorf("dispatch %s: %s", v.r.Name, v.r.Redact(result.Err.Error()))
	}
	var err error
	v.r, err = s.update(ctx, v.r, false, func(r run.Resource) (run.StepResult, error) {
		var step run.StepResult
		step, applied = s.current().Dispatched(r, claim, result)
		v.step.WatchCatalog = v.step.WatchCatalog || step.WatchCatalog
		return step, nil
	})
	if errors.Is(err, errOutdated) {
		err = s.finishAcrossEpochs(ctx, v.r.Key, claim, result)
	}
	switch {
	case result.Err == nil:
		return err
	case err != nil:
		s.lostRelease(ctx, &v.r, err)
		return errors.Join(cause, err)
	case !applied:
		// Its answer, or another claimer, got there first: nothing is left to retry.
		s.lostRelease(ctx, &v.r, errors.New("the operation has moved on"))
		return nil
	}
	return cause
}

// finishAcrossEpochs finishes a claim although the run has changed course since,
// so that the new epoch need not wait out its lease. It ends in errOutdated.
func (s *session) finishAcrossEpochs(ctx context.Context, key string, claim run.Op, result driver.Result) error {
	later := s.newSession(job{run: s.head.Name})
	if err := later.open(ctx); err != nil {
		return err
	}
	if later.head.ID != s.head.ID || !later.head.Exists() {
		return errOutdated
	}
	r, err := later.reread(ctx, key)
	if err == nil {
		_, err = later.update(ctx, r, false, func(r run.Resource) (run.StepResult, error) {
			step, _ := later.current().Dispatched(r, claim, result)
			return step, nil
		})
	}
	return errors.Join(errOutdated, err)
}

func (s *session) lostRelease(ctx context.Context, r *run.Resource, why error) {
	s.Metrics.Add(metrics.LostReleases, 1)
	s.Log.WarnContext(ctx, "the release of a claim did not apply",
		"run", s.head.Name, "resource", r.Name, "resourceId", r.ID, "state", r.State, "cause", why.Error())
}
