package store

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// Want says what to read in one request.
type Want struct {
	// Run names the head to read, if any.
	Run     string
	Catalog bool
	// Keys are resources of the incarnation RunID.
	RunID string
	Keys  []string
	// Receipt is the id of a command whose receipt to read, if any.
	Receipt string
}

// View is what was read. It is not a snapshot.
type View struct {
	Head    run.Head
	Catalog *Catalog
	// Resources has one for each key. One without an item has only its Key.
	Resources []*run.Resource
	// Receipt is nil if there is none.
	Receipt *api.Receipt
}

// Load reads a head, the catalog and resources, without filling in their blobs.
func (s *Store) Load(ctx context.Context, w Want) (View, error) {
	views, err := s.LoadAll(ctx, w)
	if err != nil {
		return View{}, err
	}
	return views[0], nil
}

// LoadAll is Load for several wants in one request. After an error it returns no view.
func (s *Store) LoadAll(ctx context.Context, wants ...Want) ([]View, error) {
	keys := slices.Concat(lists.Map(wants, Want.keys)...)
	catalogAt := len(keys)
	if slices.ContainsFunc(wants, func(w Want) bool { return w.Catalog }) {
		keys = append(keys, s.catalogKeys()...)
	}
	items, err := s.table.Get(ctx, keys...)
	if err != nil {
		return nil, fmt.Errorf("read the table: %w", err)
	}
	var catalog *Catalog
	if len(items) > catalogAt {
		catalog, err = s.decodeCatalog(ctx, items[catalogAt:])
		if err != nil {
			return nil, err
		}
	}
	views := make([]View, len(wants))
	for i, w := range wants {
		views[i], items, err = w.decode(items)
		if err != nil {
			return nil, err
		}
		views[i].Catalog = catalog
	}
	return views, nil
}

// keys returns all that is wanted but the catalog, in the order that decode takes it.
func (w Want) keys() []table.Key {
	keys := lists.Map(w.Keys, func(key string) table.Key { return RunKey(w.RunID, skResource+key) })
	if w.Run != "" {
		keys = append(keys, headKey(w.Run))
	}
	if w.Receipt != "" {
		keys = append(keys, receiptKey(w.Receipt))
	}
	return keys
}

// decode makes a view of the first items, and returns the rest.
func (w Want) decode(items []table.Item) (v View, rest []table.Item, err error) {
	v.Resources = make([]*run.Resource, len(w.Keys))
	for i := range v.Resources {
		v.Resources[i], err = decodeResource(items[i])
		if err != nil {
			return View{}, nil, err
		}
	}
	rest = items[len(w.Keys):]
	if w.Run != "" {
		v.Head, err = decodeHead(rest[0])
		rest = rest[1:]
	}
	if w.Receipt == "" || err != nil {
		return v, rest, err
	}
	if rest[0].Exists() {
		v.Receipt = new(api.Receipt)
		err = table.JSON.Decode(rest[0], v.Receipt)
	}
	return v, rest[1:], err
}

// Head reads a run's head. If there is none it has only its Name.
func (s *Store) Head(ctx context.Context, name string) (run.Head, error) {
	v, err := s.Load(ctx, Want{Run: name})
	return v.Head, err
}

func decodeHead(item table.Item) (run.Head, error) {
	h, err := decode[run.Head](item)
	h.Name, h.Rev, h.StoredBlobs = item.SK, item.Rev, blobKeys(h.Blobs())
	return h, err
}

func decodeResource(item table.Item) (*run.Resource, error) {
	r, err := decode[run.Resource](item)
	r.Key, r.Rev, r.StoredBlobs = strings.TrimPrefix(item.SK, skResource), item.Rev, blobKeys(r.Blobs())
	return &r, err
}

// The most items, and the most chunks, that are held undecoded at once.
const (
	pageSize      = 1000
	chunkPageSize = 100
	headPageSize  = 200
	// bulkFactor makes one page enough for the largest run, and for a shard of 50,000 runs.
	bulkFactor = 16
)

// ReadInBulk trades memory, of which a function has little, for fewer requests one after another.
// It must be called before the store is used.
func (s *Store) ReadInBulk() { s.bulk = true }

func (s *Store) limit(size int) int {
	if s.bulk {
		return bulkFactor * size
	}
	return size
}

// pages visits what q selects, q.Limit items at a time.
func (s *Store) pages(ctx context.Context, q table.Query, visit func([]table.Item) error) error {
	for {
		items, err := s.table.Query(ctx, q)
		if err != nil || len(items) == 0 {
			return err
		}
		q.After = items[len(items)-1].SK
		if err := visit(items); err != nil || len(items) < q.Limit {
			return err
		}
	}
}

// list decodes the items of a partition whose sort keys have a prefix.
func list[T any](ctx context.Context, s *Store, pk, prefix string, decode func(table.Item) (T, error)) ([]T, error) {
	var all []T
	err := s.pages(ctx, table.Query{PK: pk, Prefix: prefix, Limit: s.limit(pageSize)}, func(items []table.Item) error {
		for _, item := range items {
			v, err := decode(item)
			if err != nil {
				return err
			}
			all = append(all, v)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list %s %s: %w", pk, prefix, err)
	}
	return all, nil
}

// Resources reads all the resources of an incarnation, in order of key.
func (s *Store) Resources(ctx context.Context, id string) ([]*run.Resource, error) {
	resources, err := list(ctx, s, pkRun+id, skResource, decodeResource)
	if err != nil {
		return nil, err
	}
	return resources, s.FillSent(ctx, id, resources...)
}

// Inventory reads all the resources of the context's run, with their structure filled in.
func (s *Store) Inventory(ctx context.Context, f *run.Context) (*run.Inventory, error) {
	resources, err := s.Resources(ctx, f.Head.ID)
	if err != nil {
		return nil, err
	}
	inventory := f.Inventory(resources)
	return inventory, s.Fill(ctx, f.Head.ID, inventory.StructureBlobs()...)
}

// shardReader is how far one shard of the heads has been read.
type shardReader struct {
	page []table.Item
	next table.Query
	done bool
}

// refill reads the next page once the last is used up.
func (r *shardReader) refill(ctx context.Context, t table.Table) (err error) {
	if len(r.page) > 0 || r.done {
		return nil
	}
	r.page, err = t.Query(ctx, r.next)
	if err != nil {
		return err
	}
	r.done = len(r.page) < r.next.Limit
	if !r.done {
		r.next.After = r.page[len(r.page)-1].SK
	}
	return nil
}

// Heads reads every head, in order of name, a page of each shard at a time.
func (s *Store) Heads(ctx context.Context) iter.Seq2[run.Head, error] {
	return func(yield func(run.Head, error) bool) {
		shards := make([]shardReader, headShards)
		for i := range shards {
			shards[i].next = table.Query{PK: pkHeads + strconv.Itoa(i), Limit: s.limit(headPageSize)}
		}
		if s.bulk {
			errs := s.env.Try(len(shards), func(i int) error { return shards[i].refill(ctx, s.table) })
			if err := cmp.Or(errs...); err != nil {
				yield(run.Head{}, fmt.Errorf("list runs: %w", err))
				return
			}
		}
		for {
			var first *shardReader
			for i := range shards {
				c := &shards[i]
				if err := c.refill(ctx, s.table); err != nil {
					yield(run.Head{}, fmt.Errorf("list runs: %w", err))
					return
				}
				if len(c.page) > 0 && (first == nil || c.page[0].SK < first.page[0].SK) {
					first = c
				}
			}
			if first == nil || !yield(decodeHead(first.page[0])) {
				return
			}
			first.page = first.page[1:]
		}
	}
}
