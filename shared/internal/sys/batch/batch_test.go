package batch_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/cairn/cairn/shared/internal/sys/batch"
)

// sizes calls Do for seven items, one after another, while no flush can end. It
// returns the sizes of the batches that had left by then, and of all in the end.
func sizes(t *testing.T, most int) (early, all []int) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		release := make(chan struct{})
		b := batch.Batcher[int, int]{Max: most, Flush: func(_ context.Context, items ...int) ([]int, error) {
			mu.Lock()
			all = append(all, len(items))
			mu.Unlock()
			<-release
			return items, nil
		}}
		for i := range 7 {
			go func() {
				got, err := b.Do(t.Context(), i)
				assert.NoError(t, err)
				assert.Equal(t, i, got)
			}()
			synctest.Wait()
		}
		early = append(early, all...)
		close(release)
		synctest.Wait()
	})
	return early, all
}

func TestABatchIsWhatArrivedDuringTheOneBefore(t *testing.T) {
	early, all := sizes(t, 0)
	assert.Equal(t, []int{1}, early)
	assert.Equal(t, []int{1, 6}, all)
}

func TestAFullBatchWaitsForNoOther(t *testing.T) {
	early, all := sizes(t, 4)
	assert.Equal(t, []int{1, 4}, early)
	assert.Equal(t, []int{1, 4, 2}, all)
}

func TestACallerThatLeavesCancelsNoBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, leave := context.WithCancel(t.Context())
		left, seen := make(chan struct{}), make(chan error)
		b := batch.Batcher[int, int]{Flush: func(ctx context.Context, items ...int) ([]int, error) {
			leave()
			<-left
			seen <- ctx.Err()
			return items, nil
		}}
		_, err := b.Do(ctx, 1)
		assert.ErrorIs(t, err, context.Canceled)
		close(left)
		assert.NoError(t, <-seen)
	})
}

func TestTheErrorOfAFlushReachesItsCallers(t *testing.T) {
	failure := errors.New("unreachable")
	b := batch.Batcher[int, int]{Flush: func(context.Context, ...int) ([]int, error) { return nil, failure }}
	_, err := b.Do(t.Context(), 1)
	assert.ErrorIs(t, err, failure)
}
