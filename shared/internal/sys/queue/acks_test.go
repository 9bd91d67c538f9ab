package queue_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// ackLog is a Receiver that notes the size of each acknowledgement.
type ackLog struct {
	queue.Receiver
	mu    sync.Mutex
	sizes []int
	err   error
}

func (l *ackLog) Ack(ctx context.Context, _ string, messages ...queue.Message) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sizes = append(l.sizes, len(messages))
	return errors.Join(l.err, ctx.Err())
}

func TestAcksShareARequestOnlyIfAsked(t *testing.T) {
	for share, want := range map[bool][]int{true: {10, 2}, false: {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}} {
		synctest.Test(t, func(t *testing.T) {
			ended, end := context.WithCancel(t.Context())
			end()
			log := &ackLog{}
			acks := queue.NewAcks(log, "q", share, time.Minute)
			for range 12 {
				acks.Add(ended, make([]queue.Message, 1), func(err error) { assert.NoError(t, err) })
				time.Sleep(queue.AckLinger / 20)
			}
			acks.Wait()
			assert.Equal(t, want, log.sizes)
		})
	}
}

func TestAFailedAckIsReported(t *testing.T) {
	log := &ackLog{err: errors.New("503")}
	acks := queue.NewAcks(log, "q", false, time.Minute)
	var failure error
	acks.Add(t.Context(), make([]queue.Message, 3), func(err error) { failure = err })
	acks.Wait()
	assert.ErrorIs(t, failure, log.err)
}
