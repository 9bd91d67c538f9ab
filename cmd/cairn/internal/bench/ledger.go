package bench

import (
	"slices"
	"sync"
	"time"
)

// ledger notes when the provider is asked for each resource in one operation.
// The provider answers at once, so that is also when it answers.
type ledger struct {
	workload Workload

	mu   sync.Mutex
	runs map[string]*runLedger
	last time.Time
}

type runLedger struct {
	asked map[string]time.Time
	// complete is closed once every resource has been asked for.
	complete chan struct{}
}

func newLedger(w Workload, runs []string) *ledger {
	l := &ledger{workload: w, runs: map[string]*runLedger{}, last: time.Now()}
	for _, name := range runs {
		l.runs[name] = &runLedger{asked: map[string]time.Time{}, complete: make(chan struct{})}
	}
	return l
}

// note keeps the first request for a resource.
func (l *ledger) note(run, resource string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.runs[run]
	if r == nil || !r.asked[resource].IsZero() {
		return
	}
	l.last = time.Now()
	if r.asked[resource] = l.last; len(r.asked) == len(l.workload.nodes) {
		close(r.complete)
	}
}

// silence returns the time since the last request.
func (l *ledger) silence() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.last)
}

// level returns the median time from the answer that frees a resource to the
// request for it. In reverse, what frees it is its last dependent.
func (l *ledger) level(reverse bool) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	var all []time.Duration
	for _, r := range l.runs {
		freed := map[string]time.Time{}
		for _, n := range l.workload.nodes {
			for _, parent := range n.parents {
				first, then := parent, n.name
				if reverse {
					first, then = then, first
				}
				if at := r.asked[first]; at.After(freed[then]) {
					freed[then] = at
				}
			}
		}
		for name, at := range freed {
			all = append(all, r.asked[name].Sub(at))
		}
	}
	if len(all) == 0 {
		return 0
	}
	slices.Sort(all)
	return all[len(all)/2]
}
