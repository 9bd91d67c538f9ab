package inspect

import (
	"context"
	"fmt"
	"slices"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/keep"
	"github.com/cairn/cairn/shared/internal/lang/validate"
)

// Module returns a registered module, without its secrets.
func (i *Inspector) Module(ctx context.Context, name string) (api.Registration, error) {
	if name == "" || len(name) > api.MaxNameBytes {
		return api.Registration{}, fmt.Errorf("module %.80q: %w", name, ErrNotFound)
	}
	m, err := i.store.Module(ctx, name)
	if err != nil {
		return api.Registration{}, err
	}
	if m.Document == nil {
		return api.Registration{}, fmt.Errorf("module %s: %w", name, ErrNotFound)
	}
	known, err := i.known(ctx)
	if err != nil {
		return api.Registration{}, err
	}
	return shownModule(m.Entry, i.store.Registered(ctx), known)
}

func (i *Inspector) modules(ctx context.Context) ([]api.Registration, error) {
	all, err := i.store.Modules(ctx)
	if err != nil {
		return nil, err
	}
	known, err := i.known(ctx)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(m store.Module) bool { return m.Document == nil })
	byName := map[string]*api.Module{}
	for _, m := range all {
		byName[m.Name] = m.Document.Module
	}
	registrations := make([]api.Registration, len(all))
	for n, m := range all {
		registrations[n], err = shownModule(m.Entry, func(name string) (*api.Module, error) { return byName[name], nil }, known)
		if err != nil {
			return nil, err
		}
	}
	return registrations, nil
}

// known returns what the registered providers call sensitive.
func (i *Inspector) known(ctx context.Context) (keep.Known, error) {
	catalog, err := i.store.Catalog(ctx)
	if err != nil {
		return keep.Known{}, err
	}
	return keep.Known{Outputs: catalog.SensitiveOutputs(nil)}, nil
}

func shownModule(e run.Entry, lookup graph.Lookup, known keep.Known) (r api.Registration, err error) {
	r = registration(e)
	r.Document.Module, err = keep.MaskModule(e.Document.Module, lookup, known)
	return r, err
}

func registration(e run.Entry) api.Registration {
	return api.Registration{
		Kind: e.Kind, Name: e.Name, Generation: e.Generation,
		CreatedAt: e.Created.Time(), UpdatedAt: e.Updated.Time(), Document: *e.Document,
	}
}

// Source returns the document of the generation that a run is at or working towards,
// secrets and all.
func (i *Inspector) Source(ctx context.Context, name string) (*api.Run, error) {
	return readExisting(ctx, i, store.Want{Run: name}, func(v store.View) (*api.Run, error) {
		return i.store.Source(ctx, &v.Head, v.Head.Target())
	})
}

// compile gives a run the modules that it lacks, from among with or else from the stack, and the values that it keeps.
func (i *Inspector) compile(ctx context.Context, doc *api.Run, with []api.Document) (*graph.Graph, error) {
	linked, err := graph.WithModules(doc, i.modulesAmong(ctx, with))
	if err != nil {
		return nil, err
	}
	if len(linked.Keep) == 0 {
		return graph.Compile(linked)
	}
	return consistently(ctx, func() (*graph.Graph, error) {
		head, err := i.store.Head(ctx, linked.Name)
		if err != nil {
			return nil, err
		}
		filled, err := i.store.FillKept(ctx, &head, linked)
		if err != nil {
			return nil, err
		}
		return validate.Run(filled)
	})
}

// modulesAmong returns a lookup that tries docs before the stack.
func (i *Inspector) modulesAmong(ctx context.Context, docs []api.Document) graph.Lookup {
	return func(name string) (*api.Module, error) {
		for _, d := range docs {
			if d.Module != nil && d.Module.Name == name {
				return d.Module, nil
			}
		}
		return i.store.Registered(ctx)(name)
	}
}
