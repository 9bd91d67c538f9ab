package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"time"

	"github.com/cairn/cairn/shared/internal/sys/ambient"
)

// epoch is when every simulation begins. Times are durations since then.
var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// errKilled is all that a dead process gets from any call. It is left to unwind,
// which a recover cannot stop, and nothing that it does has any effect.
var errKilled = errors.New("the process was killed")

// process is one invocation of a function, or one life of an applier.
type process struct {
	name string
	// deadline, if set, is when it is killed.
	deadline time.Duration
	dead     bool
	// sluggish makes all its calls slow, so that others overtake it.
	sluggish bool
}

// task is one thread of a process. It is a coroutine, and is used again when its work is done.
type task struct {
	*process
	work   func()
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
}

// event resumes a task or calls a function.
type event struct {
	at   time.Duration
	task *task
	call func()
	// routine marks what goes on for ever, and so does not count as something to do.
	routine bool
}

// scheduler runs one task at a time, in order of virtual time. Every call takes
// a random while, and that is what interleaves the tasks.
type scheduler struct {
	dice
	now time.Duration
	// agenda has the next event last. Of those at one time, the first to be scheduled comes first.
	agenda []*event
	// pending counts the events that are not routine.
	pending int
	current *task
	idle    []*task
	closing bool
	// onPanic hears of a panic that a task has not recovered from.
	onPanic func(cause string)
}

// env is the surroundings of a process whose clock is ahead by skew.
func (s *scheduler) env(skew time.Duration) ambient.Env {
	now := func() time.Time { return s.clock().Add(skew) }
	return ambient.Env{Now: now, Random: s.fill, Sleep: s.sleep, Each: s.each}
}

// clock never shows the same time twice.
func (s *scheduler) clock() time.Time {
	s.now++
	return epoch.Add(s.now)
}

func (s *scheduler) schedule(after time.Duration, e *event) {
	e.at = s.now + after
	if !e.routine {
		s.pending++
	}
	i, _ := slices.BinarySearchFunc(s.agenda, e.at, func(other *event, at time.Duration) int { return cmp.Compare(at, other.at) })
	s.agenda = slices.Insert(s.agenda, i, e)
}

func (s *scheduler) after(d time.Duration, call func()) { s.schedule(d, &event{call: call}) }

// every calls a function again and again, at about the given interval.
func (s *scheduler) every(interval time.Duration, call func()) {
	s.schedule(s.upTo(interval/2)+interval/2, &event{routine: true, call: func() {
		s.every(interval, call)
		call()
	}})
}

// step carries out the next event.
func (s *scheduler) step() {
	e := s.agenda[len(s.agenda)-1]
	s.agenda = s.agenda[:len(s.agenda)-1]
	s.now = max(s.now, e.at)
	if !e.routine {
		s.pending--
	}
	switch {
	case e.task != nil:
		s.current = e.task
		e.task.resume()
		s.current = nil
	case !s.closing:
		e.call()
	}
}

// spawn starts work as a task of p.
func (s *scheduler) spawn(p *process, after time.Duration, work func()) {
	var t *task
	if n := len(s.idle); n > 0 {
		t, s.idle = s.idle[n-1], s.idle[:n-1]
	} else {
		t = &task{}
		t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
			t.yield = yield
			for more := true; more; more = yield(struct{}{}) {
				s.guard(t.work)
				s.idle = append(s.idle, t)
			}
		})
	}
	t.process, t.work = p, work
	s.schedule(after, &event{task: t})
}

func (s *scheduler) guard(work func()) {
	defer func() {
		if cause := recover(); cause != nil {
			s.onPanic(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
		}
	}()
	work()
}

// alive reports whether the current task's process is.
func (s *scheduler) alive() bool {
	p := s.current.process
	p.dead = p.dead || s.closing || p.deadline != 0 && s.now > p.deadline
	return !p.dead
}

// pause lets all that comes in the next d go first.
func (s *scheduler) pause(d time.Duration) {
	s.schedule(d, &event{task: s.current})
	s.current.yield(struct{}{})
}

func (s *scheduler) sleep(_ context.Context, d time.Duration) error {
	if !s.alive() {
		return errKilled
	}
	s.pause(d)
	return nil
}

// each runs the branches as tasks of their own.
func (s *scheduler) each(n int, branch func(i int)) {
	if n <= 1 || !s.alive() {
		for i := range n {
			branch(i)
		}
		return
	}
	parent, left := s.current, n
	for i := range n {
		s.spawn(parent.process, s.upTo(time.Microsecond), func() {
			s.guard(func() { branch(i) })
			if left--; left == 0 {
				s.schedule(0, &event{task: parent})
			}
		})
	}
	parent.yield(struct{}{})
}

// close kills every process and lets its tasks end.
func (s *scheduler) close() {
	for s.closing = true; s.pending > 0; {
		s.step()
	}
	for _, t := range s.idle {
		t.stop()
	}
}
