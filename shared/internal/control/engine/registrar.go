package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/validate"
)

// registrar is the driver of the resources that register a Provider while they live.
type registrar struct{ *Engine }

// Dispatch takes the requests in turn, since all of them write the catalog.
func (e registrar) Dispatch(ctx context.Context, requests []driver.Request) []driver.Result {
	results := make([]driver.Result, len(requests))
	for i, r := range requests {
		decide := e.unregister
		if r.Verb == driver.Apply {
			decide = e.register
		}
		results[i].Err = e.retryCatalog(ctx, func() error {
			catalog, err := e.Store.Catalog(ctx)
			if err != nil {
				return err
			}
			results[i].Answer, err = decide(ctx, catalog, r)
			return err
		})
	}
	return results
}

func (e registrar) register(ctx context.Context, catalog *store.Catalog, r driver.Request) (driver.Answer, error) {
	if len(r.SecretFields) > 0 {
		return driver.Refused(api.ReasonInvalidSpec, "a Provider is shown to all, so its "+r.SecretFields[0]+" cannot come from a sensitive value"), nil
	}
	data, err := api.Marshal(r.Spec.Merge(api.Object{"kind": string(api.KindProvider)}))
	if err != nil {
		return driver.Answer{}, fmt.Errorf("encode the Provider: %w", err)
	}
	doc, _, invalid := validate.Command(data, e.Stack)
	if invalid != nil {
		return driver.Refused(api.ReasonInvalidSpec, invalid.Error()), nil //nolint:nilerr // it is the operation's outcome
	}
	done := driver.Answer{Status: driver.Running, Outputs: api.Object{"name": doc.Name()}}
	entry := catalog.Entry(api.KindProvider, doc.Name())
	if entry.Overtaken(r) {
		return done, nil
	}
	next, refusal := entry.Registered(e.now(), r, doc)
	if refusal != "" {
		return driver.Refused(api.ReasonOwnerConflict, refusal), nil
	}
	if entry.LosesDriver(doc) {
		users, err := e.closeProvider(ctx, catalog, entry)
		if err != nil || len(users) > 0 {
			return driver.Refused(api.ReasonOwnerConflict, inUse(entry.Name, users)+", so it cannot change its driver"), err
		}
	}
	if e.OnProvider != nil {
		if err := e.OnProvider(ctx, *doc.Provider); err != nil {
			return done, fmt.Errorf("prepare for provider %s: %w", entry.Name, err)
		}
	}
	if err := e.commitEntry(ctx, catalog, entry, next); err != nil {
		return done, err
	}
	return done, e.wakeWatchers(ctx, &command{kind: api.KindProvider, name: entry.Name, document: doc})
}

// unregister waits for as long as any run, its own included, has something with the provider.
func (e registrar) unregister(ctx context.Context, catalog *store.Catalog, r driver.Request) (driver.Answer, error) {
	done := driver.Answer{Status: driver.Deleted}
	entry := catalog.Entry(api.KindProvider, driver.RegisteredName(r.Spec))
	if !entry.Holds(r.ResourceID) || entry.Overtaken(r) {
		return done, nil
	}
	next := entry.Unregistered(e.now(), r)
	if next.Document == nil {
		users, err := e.closeProvider(ctx, catalog, entry)
		if err != nil || len(users) > 0 {
			return driver.Answer{Reason: api.ReasonWaitingForDependents, Message: inUse(entry.Name, users), Again: e.Timing.Backoff(min(r.Round+1, 4))}, err
		}
	}
	return done, e.commitEntry(ctx, catalog, entry, next)
}

func inUse(provider string, users []string) string {
	return fmt.Sprintf("provider %s still has resources in the run(s) %s", provider, strings.Join(users[:min(len(users), 10)], ", "))
}

func (e registrar) commitEntry(ctx context.Context, catalog *store.Catalog, entry, next run.Entry) error {
	var change store.Change
	if err := e.putEntry(ctx, &change, catalog, entry, next); err != nil {
		return err
	}
	return e.Store.Commit(ctx, change)
}
