// Package engine acts on what package run decides: it loads, decides, commits
// and sends.
//
// It holds no rule about runs of its own. What it owns is the order of reads and
// writes that makes a crash at any point repairable by redelivery: a message is
// done only when all that follows from it has been committed or sent on.
package engine

import (
	"context"
	"errors"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/rollout"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/control/work"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/policy"
	"github.com/cairn/cairn/shared/internal/sys/cache"
	"github.com/cairn/cairn/shared/internal/sys/metrics"
	"github.com/cairn/cairn/shared/internal/sys/retry"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// Config is what an engine works with.
type Config struct {
	*work.Base
	Ledger  *rollout.Ledger
	Drivers map[api.Driver]driver.Driver
	Outside Outside
	// CatalogHooks keep other packages' items in step with the catalog.
	CatalogHooks []CatalogHook
	// OnProvider, if set, is called before a Provider is stored.
	OnProvider func(context.Context, api.Provider) error
	// OnCheckReport takes the reports whose tokens start with run.CheckTokenPrefix.
	OnCheckReport func(ctx context.Context, report api.Report, when run.Dating) error
}

// CatalogHook returns the writes that are to be committed with a change of one entry of the catalog.
type CatalogHook func(ctx context.Context, before, after run.Entry) ([]table.Write, error)

// Outside asks an outside policy service. An error means that it has not answered.
type Outside interface {
	Ask(ctx context.Context, p api.Policy, f policy.Facts, v policy.Verdict) (policy.Opinion, error)
}

// Engine handles one stack's messages. It is safe for concurrent use.
type Engine struct {
	Config
	rollouts *rollout.Coordinator
	// heads has the last head seen of each incarnation. It only says what is
	// worth reading ahead.
	heads *cache.Cache[*run.Head]
	// claims has the claims that this instance has just made: see quick.go.
	claims *cache.Cache[*knownClaim]
	// lastUnsettled has where each wide join last had an unsettled member. It only
	// says which is worth reading first.
	lastUnsettled *cache.Cache[int]
	// turns orders the decisions of all sessions.
	turns turns
}

// New returns an engine.
func New(cfg Config) *Engine {
	e := &Engine{
		Config: cfg, heads: cache.New[*run.Head](1 << 20), claims: cache.New[*knownClaim](1 << 20), lastUnsettled: cache.New[int](1 << 20),
	}
	e.Drivers[driver.Catalog] = registrar{e}
	e.rollouts = &rollout.Coordinator{Base: e.Base, Ledger: e.Ledger}
	return e
}

// Delivery is a message whose envelope has been read.
type Delivery struct {
	api.Event
	// SentAt is when the queue first took it, and Count how often it has been delivered.
	SentAt time.Time
	Count  int
	// Sender is SQS's word on who sent it. If it is Redriven, that is who sent it back.
	Sender   string
	Redriven bool
}

// time returns when the event was sent. One dated later than the queue took it
// is clamped, so that a wrong clock cannot outrank all that follows.
func (d Delivery) time() run.Time {
	latest := d.SentAt.Add(time.Millisecond)
	misdated := d.Time.After(latest) || d.Time.IsZero()
	if misdated && !d.SentAt.IsZero() {
		return run.At(latest)
	}
	if d.Time.Unix() <= 0 {
		return 1
	}
	return run.At(d.Time)
}

// futureDate returns the event's own date if time has clamped it, and otherwise zero.
func (d Delivery) futureDate() run.Time {
	sent := d.time()
	if lead := d.Time.Sub(sent.Time()); lead > 0 {
		return sent.Add(lead) // which no date overflows
	}
	return 0
}

// UnreadableError says that no delivery of a message can make sense of it.
type UnreadableError struct{ Err error }

func (u *UnreadableError) Error() string { return u.Err.Error() }

func unreadable(err error) error { return &UnreadableError{err} }

func (e *Engine) now() run.Time { return run.At(e.Env.Now()) }

// errOutdated says that the head that a handler works from has been replaced.
var errOutdated = errors.New("the run has changed course")

// maxTries bounds how often one delivery starts over after losing to other writers.
const maxTries = 12

// isConflict reports whether err is that of losing to another writer.
func isConflict(err error) bool {
	return table.Lost(err) || errors.Is(err, errOutdated) || errors.Is(err, store.ErrMoved)
}

// retry calls try until it does not lose to another writer.
func (e *Engine) retry(ctx context.Context, try func() error) error {
	return retry.Policy{While: isConflict, Tries: maxTries, Immediate: 2, Pause: retry.Linear}.Do(ctx, e.Env, try)
}

// ignore counts and logs a message that is about nothing that exists.
func (e *Engine) ignore(ctx context.Context, what string, attrs ...any) {
	e.Metrics.Add(metrics.StaleTokens, 1)
	e.Log.InfoContext(ctx, "ignored "+what, attrs...)
}

// groups is lists.Group without the positions whose key is empty.
func groups(n int, key func(i int) string) [][]int {
	return lists.Filter(lists.Group(n, key), func(group []int) bool { return key(group[0]) != "" })
}
