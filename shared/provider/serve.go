package provider

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cairn/cairn/shared/internal/sys/ambient"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// The pause after a failed receive doubles between these bounds.
const (
	minReceivePause = 50 * time.Millisecond
	maxReceivePause = 10 * time.Second
	// callTimeout bounds a call to SQS that must outlive its caller's context.
	callTimeout = 30 * time.Second
)

// Serve answers the requests on a queue, given by name or URL, until ctx ends.
//
// Resources are handled at once and one resource's requests in order. A request
// stays hidden from other processes for as long as its call takes. A queue that
// cannot be read, or does not exist yet, is logged and tried again.
//
// When ctx ends Serve takes nothing new, gives the calls under way Config.Grace
// to finish, cancels the rest, puts what is unfinished back and returns nil.
func (p *Provider) Serve(ctx context.Context, queueName string) error {
	if queueName == "" {
		return errors.New("provider: Serve needs the name or URL of a queue")
	}
	s := &server{
		Provider: p,
		env:      ambient.Real(),
		queue:    queueName,
		acks:     queue.NewAcks(p.queues, queueName, true, callTimeout),
		slots:    semaphore.NewWeighted(int64(p.cfg.Concurrency)),
		lanes:    map[string][]*held{},
		held:     map[*held]struct{}{},
	}

	life, end := context.WithCancel(context.WithoutCancel(ctx))
	work, interrupt := context.WithCancel(life)
	var extender sync.WaitGroup
	extender.Go(func() { s.extendVisibility(life) })

	for messages := s.receive(ctx); messages != nil; messages = s.receive(ctx) {
		for _, m := range messages {
			h := &held{delivery: p.open(m), since: time.Now()}
			first := s.enqueue(h)
			if first {
				s.running.Go(func() { s.runLane(life, work, ctx, h) })
			}
		}
		runtime.Gosched() // a quick answer leaves before the next poll is prepared
	}

	grace := time.AfterFunc(p.cfg.Grace, interrupt)
	s.running.Wait()
	s.acks.Wait()
	grace.Stop()
	interrupt()
	end()
	extender.Wait()
	return nil
}

// server is the state of one call to Serve.
type server struct {
	*Provider
	env     ambient.Env
	queue   string
	acks    *queue.Acks
	running sync.WaitGroup
	// slots counts each delivery that is held or being asked for.
	slots *semaphore.Weighted

	mu sync.Mutex
	// lanes holds, for each busy lane, the deliveries behind the one under way.
	lanes map[string][]*held
	held  map[*held]struct{}
}

// held is a delivery that this process is keeping from the others.
type held struct {
	delivery
	since time.Time
}

// receive returns the next messages, each with a slot, or nil once ctx has ended.
func (s *server) receive(ctx context.Context) []queue.Message {
	for pause := minReceivePause; ctx.Err() == nil; {
		room := s.reserve(ctx)
		if room == 0 {
			break
		}
		messages, err := s.queues.Receive(ctx, s.queue, queue.Poll{Max: room, Wait: s.pollWait, Visibility: s.cfg.Visibility})
		s.slots.Release(int64(room - len(messages)))
		if len(messages) > 0 {
			return messages
		}
		if err == nil {
			pause = minReceivePause
		} else if ctx.Err() == nil {
			s.cfg.Log.WarnContext(ctx, "cannot read the provider's queue", "queue", s.queue, "error", err)
			_ = s.env.Sleep(ctx, pause) // fails only when ctx has ended, which ends the loop
			pause = min(2*pause, maxReceivePause)
		}
	}
	return nil
}

// reserve waits for one free slot and takes up to a batch of them.
func (s *server) reserve(ctx context.Context) int {
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return 0
	}
	for n := 1; n < queue.MaxBatch; n++ {
		if took := s.slots.TryAcquire(1); !took {
			return n
		}
	}
	return queue.MaxBatch
}

// enqueue holds a delivery and reports whether it opens a lane, which the caller must run.
func (s *server) enqueue(h *held) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held[h] = struct{}{}
	behind, busy := s.lanes[h.lane()]
	if busy {
		behind = append(behind, h)
	}
	s.lanes[h.lane()] = behind
	return !busy
}

// next returns the delivery behind h, or closes the lane and returns nil.
func (s *server) next(h *held) *held {
	s.mu.Lock()
	defer s.mu.Unlock()
	behind := s.lanes[h.lane()]
	if len(behind) == 0 {
		delete(s.lanes, h.lane())
		return nil
	}
	s.lanes[h.lane()] = behind[1:]
	return behind[0]
}

// runLane handles a lane's deliveries in order. After one that is not finished
// the rest are let go too, so that none overtakes it.
func (s *server) runLane(ctx, work, serving context.Context, h *held) {
	for finished := true; h != nil; h = s.next(h) {
		finished = finished && serving.Err() == nil
		if finished {
			finished = s.handle(ctx, work, h.delivery)
		}
		s.mu.Lock()
		delete(s.held, h)
		s.mu.Unlock()
		switch {
		case finished:
			s.ack(ctx, h.Message)
		case serving.Err() != nil:
			s.hide(ctx, h, 0)
		}
		s.slots.Release(1)
	}
}

func (s *server) ack(ctx context.Context, m queue.Message) {
	s.acks.Add(ctx, []queue.Message{m}, func(err error) {
		s.cfg.Log.WarnContext(ctx, "an answered request will be delivered again", "messageId", m.ID, "error", err)
	})
}

// extendVisibility renews the visibility timeout of slow deliveries, with at least a
// third of it to spare.
func (s *server) extendVisibility(ctx context.Context) {
	period := s.cfg.Visibility / 3
	for s.env.Sleep(ctx, period) == nil {
		var slow []*held
		s.mu.Lock()
		for h := range s.held {
			if time.Since(h.since) >= period {
				slow = append(slow, h)
			}
		}
		s.mu.Unlock()
		s.env.Each(len(slow), func(i int) { s.hide(ctx, slow[i], s.cfg.Visibility) })
	}
}

func (s *server) hide(ctx context.Context, h *held, d time.Duration) {
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := s.queues.Hide(call, s.queue, h.Message, d); err != nil && ctx.Err() == nil {
		s.cfg.Log.WarnContext(ctx, "cannot set a request's visibility", "messageId", h.ID, "visibility", d, "error", err)
	}
}
