package run

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/lang/policy"
)

// Entry is one Provider, Policy or Trigger, or the mark of a deleted one.
type Entry struct {
	Kind        api.Kind  `json:"kind"`
	Name        string    `json:"name"`
	LastCommand SendOrder `json:"mark"`
	// Document is nil once deleted.
	Document *api.Document `json:"document,omitempty"`
	// Forced says that a provider was deleted although it had resources.
	Forced     bool  `json:"forced,omitempty"`
	Generation int64 `json:"generation,omitempty"`
	Created    Time  `json:"created,omitempty"`
	Updated    Time  `json:"updated,omitempty"`
	// Closing says that a command is finding out whether a provider can be deleted.
	// If a handler drops it, that command loses its write and begins again.
	Closing bool `json:"closing,omitempty"`
	// Owner is set for a provider that a run has registered.
	Owner *Owner `json:"owner,omitempty" format:"2"`
	// ActiveSince is when a trigger was created or last unsuspended.
	ActiveSince Time `json:"activeSince,omitempty"`
	// ResourcesOmitted says that a trigger's run lists no resources, though its sender could have sent an empty list.
	ResourcesOmitted bool `json:"resourcesOmitted,omitempty"`
}

// Catalog is every Provider, Policy and Trigger of a stack. It is immutable.
type Catalog struct {
	// Entries is in order of kind and name.
	Entries []Entry
	rules   *policy.Set
}

// NewCatalog compiles entries.
func NewCatalog(entries []Entry) (*Catalog, error) {
	c := &Catalog{Entries: slices.SortedFunc(slices.Values(entries), compareEntries)}
	var providers []api.Provider
	for _, e := range c.Of(api.KindProvider) {
		p := *e.Document.Provider
		p.Cordoned = p.Cordoned || e.Closing
		providers = append(providers, p)
	}
	policies := lists.Map(c.Of(api.KindPolicy), func(e Entry) api.Policy { return *e.Document.Policy })
	var err error
	c.rules, err = policy.Compile(providers, policies)
	if err != nil {
		return nil, fmt.Errorf("compile the catalog: %w", err)
	}
	return c, nil
}

func compareEntries(a, b Entry) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

// Entry returns what is kept under a name. If that is nothing it has only its Kind and Name.
func (c *Catalog) Entry(kind api.Kind, name string) Entry {
	e := Entry{Kind: kind, Name: name}
	if kind == api.KindProvider && name == driver.Registrar.Name {
		e.Document = &api.Document{Provider: &driver.Registrar}
	}
	if i, found := slices.BinarySearchFunc(c.Entries, e, compareEntries); found {
		return c.Entries[i]
	}
	return e
}

// Of returns the documents of one kind that exist, by name.
func (c *Catalog) Of(kind api.Kind) []Entry {
	return lists.Filter(c.Entries, func(e Entry) bool { return e.Kind == kind && e.Document != nil })
}

// Provider returns the named provider, or nil.
func (c *Catalog) Provider(name string) *api.Provider {
	if e := c.Entry(api.KindProvider, name); e.Document != nil {
		return e.Document.Provider
	}
	return nil
}

// stamp changes whenever a Provider or a Policy does.
func (c *Catalog) stamp() string {
	var sum int64
	for _, e := range c.Entries {
		if e.Kind != api.KindTrigger {
			sum += e.Generation + int64(e.Updated)
		}
	}
	return strconv.FormatInt(sum, 10)
}

// With returns the catalog with e in it, and without marks too old to matter.
func (c *Catalog) With(now Time, e Entry) (*Catalog, error) {
	entries := slices.DeleteFunc(slices.Clone(c.Entries), func(old Entry) bool {
		forgotten := old.Document == nil && !old.Forced && old.Updated.Add(Retention).Reached(now)
		return forgotten || compareEntries(old, e) == 0
	})
	return NewCatalog(append(entries, e))
}

// Applied returns the entry after an apply of doc.
func (e Entry) Applied(now Time, sent SendOrder, doc api.Document) Entry {
	e.LastCommand, e.Closing, e.Owner = sent, false, nil
	switch {
	case e.Document == nil:
		e.Created, e.ActiveSince, e.Forced = now, now, false
	case bytes.Equal(encode(e.Document), encode(doc)):
		return e
	case doc.Trigger != nil && e.Document.Trigger.Suspend:
		e.ActiveSince = now
	}
	e.Document, e.Updated = &doc, now
	e.Generation++
	return e
}

// Deleted returns the entry after a delete.
func (e Entry) Deleted(now Time, sent SendOrder, force bool) Entry {
	return Entry{Kind: e.Kind, Name: e.Name, LastCommand: sent, Forced: force || e.Forced, Generation: e.Generation, Updated: now}
}

// hidden returns r's sensitive outputs, with those that its provider names today.
func (c *Catalog) hidden(r *Resource) api.Sensitive {
	if p := c.Provider(r.Provider); p != nil {
		return r.Hidden.with(p.Sensitive).Sensitive()
	}
	return r.Hidden.Sensitive()
}

// value returns r's filled outputs as expressions see them.
func (c *Catalog) value(r *Resource) expr.Value {
	outputs := lists.OrEmpty(r.Outputs.sharedObject())
	return expr.Value{Data: map[string]any(outputs), Sensitive: c.hidden(r), SecretKeys: r.secretKeys(outputs)}
}
