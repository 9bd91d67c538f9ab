// Package router puts the engine, its drivers and the triggers together, and
// takes each message of a batch to whichever handles its type.
//
// It works on the table and queue interfaces and knows nothing of AWS or Lambda,
// so tests and the simulation run exactly what is deployed.
package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/check"
	"github.com/cairn/cairn/shared/internal/control/engine"
	"github.com/cairn/cairn/shared/internal/control/inspect"
	"github.com/cairn/cairn/shared/internal/control/outside"
	"github.com/cairn/cairn/shared/internal/control/rollout"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/control/trigger"
	"github.com/cairn/cairn/shared/internal/control/work"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/driver/atproto"
	"github.com/cairn/cairn/shared/internal/driver/kube"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
	"github.com/cairn/cairn/shared/internal/driver/remote"
	"github.com/cairn/cairn/shared/internal/sys/ambient"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/metrics"
	"github.com/cairn/cairn/shared/internal/sys/outbound"
	"github.com/cairn/cairn/shared/internal/sys/queue"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// Config is the world that a stack's handlers live in.
type Config struct {
	Stack      api.Stack
	Table      table.Table
	Sender     queue.Sender
	HTTP       *outbound.Client
	Parameters outbound.Parameters
	// Outside, if set, is asked in place of the policies' services.
	Outside engine.Outside
	Env     ambient.Env
	// Visibility is the visibility timeout of the stack's queues.
	Visibility time.Duration
	// Sweep is how often Sweep is called, or zero if it is not.
	Sweep   time.Duration
	Log     *slog.Logger
	Metrics metrics.Counter
	// OnProvider, if set, is called before a Provider is stored.
	OnProvider func(context.Context, api.Provider) error
}

// Router handles a stack's messages. It is safe for concurrent use.
type Router struct {
	cfg      Config
	engine   *engine.Engine
	triggers *trigger.Handler
	// routes has the handlers of each of the stack's queues, by type of event.
	routes map[string][]route
}

type route struct {
	types  []api.EventType
	handle handler
}

// handler returns an error or nil for each delivery.
type handler func(context.Context, []engine.Delivery) []error

// New returns a router.
func New(cfg Config) *Router {
	secrets := outbound.NewSecrets(cfg.Parameters, cfg.Stack, cfg.Env.Now)
	runs := store.New(cfg.Table, cfg.Env)
	base := &work.Base{
		Stack: cfg.Stack, Store: runs, Sender: cfg.Sender, Env: cfg.Env,
		Timing: run.Timing{Visibility: cfg.Visibility}, Log: cfg.Log, Metrics: cfg.Metrics,
	}
	e := engine.New(engine.Config{
		Base: base, Ledger: rollout.NewLedger(cfg.Table, runs, cfg.Env),
		Drivers: map[api.Driver]driver.Driver{
			api.DriverQueue:      remote.New(cfg.Stack, cfg.Sender),
			api.DriverKubernetes: kube.New(cfg.Table, cfg.Sender, cfg.Stack, cfg.Env),
			api.DriverATProto:    atproto.New(cfg.HTTP, secrets, cfg.Env),
		},
		Outside: cmp.Or[engine.Outside](cfg.Outside, outside.New(cfg.HTTP)), OnProvider: cfg.OnProvider,
		CatalogHooks: []engine.CatalogHook{wakeQueue(cfg), trigger.NewReader(cfg.Table, runs, cfg.Env).Removal},
	})
	triggers := trigger.New(trigger.Config{Base: base, Table: cfg.Table, HTTP: cfg.HTTP, Secrets: secrets})
	finished := func(ctx context.Context, record engine.Record) error { return triggers.Finished(ctx, record.ID) }
	checks := &check.Handler{Base: e.Base, Table: cfg.Table, Inspect: inspect.New(cfg.Table, cfg.Env), Drivers: e.Drivers, Engine: e}
	e.OnCheckReport = checks.Report
	e.AskWith(checks)
	beginCheck := func(ctx context.Context, d engine.Delivery) error { return checks.Command(ctx, d.Event) }
	r := &Router{cfg: cfg, engine: e, triggers: triggers}
	r.routes = map[string][]route{
		cfg.Stack.Commands(): {
			{[]api.EventType{
				api.EventApply, api.EventDelete, api.EventRetry, api.EventCancel, api.EventAbandon, api.EventReplace, api.EventRollback,
				api.EventRolloutCut, api.EventRolloutAbort, api.EventRolloutTakeover, api.EventApprove, api.EventReject, api.EventSuspend, api.EventResume,
			}, e.Commands},
			{[]api.EventType{api.EventPlan, api.EventDrift}, r.oneByOne(beginCheck)},
		},
		cfg.Stack.Callbacks(): {
			{[]api.EventType{api.EventResourceStatus, api.EventResourceChanged}, e.Callbacks},
			{[]api.EventType{api.EventRolloutCertificate, api.EventRolloutRestarted}, e.Answers},
		},
		cfg.Stack.Work(): {
			{[]api.EventType{work.EventLook}, e.Looks},
			{[]api.EventType{engine.EventExpire}, r.oneByOne(withData(e.Expire))},
			{[]api.EventType{rollout.EventAsk}, r.oneByOne(withData(e.Ask))},
			{[]api.EventType{engine.EventFinish}, r.oneByOne(withData(finished))},
			{[]api.EventType{check.EventPoll}, r.oneByOne(withData(checks.Poll))},
			{[]api.EventType{trigger.EventSchedule}, r.oneByOne(withData(triggers.Tick))},
			{[]api.EventType{trigger.EventFire}, r.oneByOne(withData(triggers.Fire))},
		},
	}
	return r
}

// wakeQueue tells an applier, whose role cannot read the catalog, which queue its Provider names.
func wakeQueue(cfg Config) engine.CatalogHook {
	named := func(e run.Entry) string {
		if e.Document == nil || e.Document.Provider == nil || e.Document.Provider.Driver != api.DriverKubernetes {
			return ""
		}
		return e.Document.Provider.Queue
	}
	return func(ctx context.Context, before, after run.Entry) ([]table.Write, error) {
		if named(before) == "" && named(after) == "" {
			return nil, nil
		}
		return desire.NewStore(cfg.Table, cfg.Env, after.Name).NamingQueue(ctx, named(after))
	}
}

// oneByOne makes a handler of a function that takes one delivery.
func (r *Router) oneByOne(handle func(context.Context, engine.Delivery) error) handler {
	return func(ctx context.Context, deliveries []engine.Delivery) []error {
		return r.cfg.Env.Try(len(deliveries), func(i int) error { return handle(ctx, deliveries[i]) })
	}
}

// withData adapts a function that needs only a delivery's data.
func withData[T any](handle func(context.Context, T) error) func(context.Context, engine.Delivery) error {
	return func(ctx context.Context, d engine.Delivery) error {
		data, err := message.Data[T](d.Event)
		if err != nil {
			return &engine.UnreadableError{Err: err}
		}
		return handle(ctx, data)
	}
}

// Sweep has everything that is due looked at.
func (r *Router) Sweep(ctx context.Context) error {
	return errors.Join(r.engine.Sweep(ctx), r.triggers.Sweep(ctx))
}

// Handle handles a batch from one of the stack's queues. It returns, for each
// message, nil if it is done with and an error if it must be delivered again.
func (r *Router) Handle(ctx context.Context, from string, messages []queue.Message) []error {
	routes := append(slices.Clone(r.routes[from]), r.probes(from))
	errs := make([]error, len(messages))
	batches, positions := map[int][]engine.Delivery{}, map[int][]int{}
	for i, m := range messages {
		event, err := message.Read(m)
		k := slices.IndexFunc(routes, func(rt route) bool { return slices.Contains(rt.types, event.Type) })
		if event.Source == store.ProbeSource {
			k = len(routes) - 1
		}
		if err == nil && k < 0 {
			err = fmt.Errorf("queue %s does not take events of type %.80q", from, event.Type)
		}
		if err != nil {
			errs[i] = &engine.UnreadableError{Err: err}
			continue
		}
		id, sent := message.Origin(m)
		batches[k] = append(batches[k], engine.Delivery{Event: event, SentAt: sent, Count: m.Deliveries, Sender: m.Sender, Redriven: id != m.ID})
		positions[k] = append(positions[k], i)
	}
	// Most batches take one route, which then needs no goroutine.
	taken := slices.Sorted(maps.Keys(batches))
	r.cfg.Env.Each(len(taken), func(n int) {
		k := taken[n]
		for j, err := range recoverPanics(ctx, routes[k].handle, batches[k]) {
			errs[positions[k][j]] = err
		}
	})
	for i, m := range messages {
		errs[i] = r.outcome(ctx, from, m, errs[i])
	}
	return errs
}

// recoverPanics keeps a panic to the message that causes it.
func recoverPanics(ctx context.Context, handle handler, deliveries []engine.Delivery) (errs []error) {
	defer func() {
		cause := recover()
		switch {
		case cause == nil:
		case len(deliveries) == 1:
			errs = []error{fmt.Errorf("panic: %v\n%s", cause, debug.Stack())}
		default:
			for i := range deliveries {
				errs = append(errs, recoverPanics(ctx, handle, deliveries[i:i+1])...)
			}
		}
	}()
	return handle(ctx, deliveries)
}

// outcome dead-letters a message that cannot be understood, and logs and counts one that failed.
func (r *Router) outcome(ctx context.Context, from string, m queue.Message, err error) error {
	if unreadable, ok := errors.AsType[*engine.UnreadableError](err); ok {
		err = r.cfg.Sender.Send(ctx, message.DeadLetter(from, m, unreadable.Err))[0]
		if err == nil {
			r.cfg.Metrics.Add(metrics.DeadLetters, 1)
			r.cfg.Log.WarnContext(ctx, "dead-lettered a message that cannot be understood",
				"queue", from, "messageId", m.ID, "cause", unreadable.Error())
		}
	}
	if err == nil {
		return nil
	}
	log := r.cfg.Log
	if about, ok := errors.AsType[*engine.RunError](err); ok {
		log = log.With("run", about.Run)
	}
	r.cfg.Metrics.Add(metrics.Errors, 1)
	log.ErrorContext(ctx, "a message failed and will be delivered again",
		"queue", from, "messageId", m.ID, "delivery", m.Deliveries, "cause", err.Error())
	return err
}
