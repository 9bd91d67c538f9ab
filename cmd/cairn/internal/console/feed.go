package console

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// tick is how long an answer that may change at any moment is shared. With the pages'
	// own polling it keeps a change within two seconds of the screen.
	tick = time.Second
	// itemsPerTick bounds the runs or resources that one view reads, so that watching a
	// large run takes little of the table's throughput from the run itself.
	itemsPerTick = 2000
	// restFactor is how much less often something is read while nothing should be changing.
	restFactor = 15
	// untilOutdated is for an answer that changes only when its version does.
	untilOutdated = time.Hour

	// readTimeout allows for the largest run on a slow line. A page says long before that it is waiting.
	readTimeout = time.Minute
	// remembered is how many questions of one kind keep their answers.
	remembered = 32
)

// pace returns how long an answer that took reading so many items is shared.
func pace(items int) time.Duration { return max(tick, tick*time.Duration(items)/itemsPerTick) }

// feed shares the answers to one kind of question among all tabs. It reads only when
// asked, so a console that nobody looks at costs nothing. The zero feed is ready to use.
type feed[T any] struct {
	create  sync.Once
	entries *lru.Cache[string, *entry[T]]
}

// question says what to read, and when to read it again.
type question[T any] struct {
	key string
	// version, if it differs from the last answer's, outdates that.
	version string
	read    reader[T]
	// lasts says how long an answer is shared. Nil means a tick.
	lasts func(T) time.Duration
	// timeout is readTimeout unless it is set.
	timeout time.Duration
	// settled keeps the answer even when the console has changed the stack.
	settled bool
}

// always is a question's lasts that is the same for every answer.
func always[T any](d time.Duration) func(T) time.Duration { return func(T) time.Duration { return d } }

type entry[T any] struct {
	mu      sync.Mutex
	answer  snapshot[T]
	err     error
	version string
	changes int64
	expires time.Time
}

// get returns the shared answer. Those who ask while it is being read wait for that one read.
func (f *feed[T]) get(ctx context.Context, s *source, q question[T]) (snapshot[T], error) {
	e := f.entry(q.key)
	e.mu.Lock()
	defer e.mu.Unlock()
	started, changes := s.now(), s.changes.Load()
	if started.Before(e.expires) && e.version == q.version && (q.settled || e.changes == changes) {
		return e.answer, e.err
	}
	// The read is for every tab, so it does not end with the one that began it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cmp.Or(q.timeout, readTimeout))
	defer cancel()
	e.answer, e.err = call(ctx, s, q.read)
	e.version, e.changes = q.version, changes
	lasts := tick
	if e.err == nil && q.lasts != nil {
		lasts = q.lasts(e.answer.value)
	}
	// However slow the read was, those who waited for it do not each repeat it.
	e.expires = slices.MaxFunc([]time.Time{started.Add(lasts), s.now().Add(tick / 4)}, time.Time.Compare)
	return e.answer, e.err
}

func (f *feed[T]) entry(key string) *entry[T] {
	f.create.Do(func() { f.entries, _ = lru.New[string, *entry[T]](remembered) }) // it fails only for a size below one
	for {
		if e, ok := f.entries.Get(key); ok {
			return e
		}
		f.entries.ContainsOrAdd(key, &entry[T]{})
	}
}
