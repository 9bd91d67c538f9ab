package desire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/ambient"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// The last part of each partition key.
const (
	desires  = "desires"
	owners   = "owners"
	statuses = "status"
	leases   = "lease"
)

const readPrefix = "read#"

// attempts bounds the tries of something that loses to other writers.
const attempts = 8

var errContended = errors.New("other writers keep getting there first")

// Store holds one provider's desires. It keeps no state and is safe for concurrent use.
type Store struct {
	table    table.Table
	env      ambient.Env
	provider string
}

// NewStore returns the store of the named provider.
func NewStore(t table.Table, env ambient.Env, provider string) *Store {
	return &Store{table: t, env: env, provider: provider}
}

// KeyPrefix starts every partition key of a provider, and no other provider's.
func KeyPrefix(provider string) string { return "desire#" + provider + "#" }

func (s *Store) partition(name string) string { return KeyPrefix(s.provider) + name }

// slotItems is how many items a slot has: in order, apply, delete, read and status.
const slotItems = 4

func (s *Store) slotKeys(id ID) [slotItems]table.Key {
	pk := s.partition(desires)
	return [slotItems]table.Key{
		{PK: pk, SK: "apply#" + string(id)},
		{PK: pk, SK: "delete#" + string(id)},
		{PK: pk, SK: readPrefix + string(id)},
		{PK: s.partition(statuses), SK: "status#" + string(id)},
	}
}

// readItem is a read desire, with what makes it stand for its slot.
type readItem struct {
	Read
	Serial    int64  `json:"serial"`
	ApplyRev  string `json:"applyRev,omitempty"`
	DeleteRev string `json:"deleteRev,omitempty"`
}

func (s *Store) item(key table.Key, v any) table.Item { return table.JSON.Item(key, s.env.ID(), v) }

// decode leaves into as it is if the item does not exist.
func decode(item table.Item, into any) error { return table.JSON.Decode(item, into) }

// decodeSlot reports false if the items were read on both sides of a change.
func decodeSlot(id ID, items []table.Item) (slot Slot, whole bool, err error) {
	slot = Slot{ID: id, revs: revisions{items[0].Rev, items[1].Rev, items[2].Rev, items[3].Rev}}
	var read readItem
	err = errors.Join(decode(items[0], &slot.Apply), decode(items[1], &slot.Delete), decode(items[2], &read), decode(items[3], &slot.Status))
	if items[2].Exists() {
		slot.Read, slot.serial = &read.Read, read.Serial
	}
	whole = read.ApplyRev == slot.revs.apply && read.DeleteRev == slot.revs.delete && (slot.Read != nil || slot.revs.status == "")
	return slot, whole, err
}

// Load returns the slots, in order. One that holds nothing has only its ID.
func (s *Store) Load(ctx context.Context, ids ...ID) ([]Slot, error) {
	slots, _, err := s.load(ctx, ids)
	return slots, err
}

// load reads slots and, in the same request, other items.
func (s *Store) load(ctx context.Context, ids []ID, also ...table.Key) ([]Slot, []table.Item, error) {
	keys := slices.Clone(also)
	for _, id := range ids {
		slotKeys := s.slotKeys(id)
		keys = append(keys, slotKeys[:]...)
	}
	items, err := s.table.Get(ctx, keys...)
	if err != nil {
		return nil, nil, fmt.Errorf("read the desires of provider %s: %w", s.provider, err)
	}
	slots := make([]Slot, len(ids))
	for i, id := range ids {
		slots[i], err = s.readConsistent(ctx, id, items[len(also)+i*slotItems:][:slotItems])
		if err != nil {
			return nil, nil, fmt.Errorf("read the desires of provider %s: %w", s.provider, err)
		}
	}
	return slots, items[:len(also)], nil
}

func (s *Store) readConsistent(ctx context.Context, id ID, items []table.Item) (Slot, error) {
	for range attempts {
		slot, whole, err := decodeSlot(id, items)
		if whole || err != nil {
			return slot, err
		}
		keys := s.slotKeys(id)
		items, err = s.table.Get(ctx, keys[:]...)
		if err != nil {
			return Slot{}, err
		}
	}
	return Slot{}, errContended
}

// writes turns a change of a slot into one transaction, conditional on all
// three desires as they were seen. The status is touched only to remove it with
// the slot, so a mirror write never disturbs a writer of specs.
func (s *Store) writes(before, after Slot) []table.Write {
	keys := s.slotKeys(before.ID)
	apply, applyRev := change(s, keys[0], before.revs.apply, before.Apply, after.Apply)
	del, deleteRev := change(s, keys[1], before.revs.delete, before.Delete, after.Delete)
	writes := []table.Write{apply, del}
	if before.Apply != nil {
		for _, c := range before.Apply.Claims {
			if _, kept := after.ClaimOf(c.Owner); !kept {
				writes = append(writes, c.Manifest.deletes(keys[0].PK)...)
			}
		}
	}
	if after.Read == nil {
		writes = append(writes, table.Delete(keys[2], before.revs.read), table.Delete(keys[3], before.revs.status))
		return slices.Concat(writes, before.Status.Mirror.Object.deletes(keys[3].PK), before.Status.Prior.Object.deletes(keys[3].PK))
	}
	read := readItem{Read: *after.Read, Serial: after.serial, ApplyRev: applyRev, DeleteRev: deleteRev}
	return append(writes, table.Put(s.item(keys[2], read), before.revs.read))
}

// change returns the write that takes one desire from before to after, and its revision then.
func change[T any](s *Store, key table.Key, rev string, before, after *T) (table.Write, string) {
	switch {
	case before == after:
		return table.Check(key, rev), rev
	case after == nil:
		return table.Delete(key, rev), ""
	default:
		item := s.item(key, after)
		return table.Put(item, rev), item.Rev
	}
}

// Entry is a slot's place in a listing.
type Entry struct {
	ID       ID
	Revision string
	// RunID is the run that last posted to the slot.
	RunID string
	// Declared is set if the slot has an apply desire. It names the target and the active claim's owner.
	Declared *Read
}

// Page lists, in order of ID, up to limit slots (all, if it is zero) that come after the given one.
func (s *Store) Page(ctx context.Context, after ID, limit int) ([]Entry, error) {
	q := table.Query{PK: s.partition(desires), Prefix: readPrefix, Limit: limit}
	if after != "" {
		q.After = readPrefix + string(after)
	}
	items, err := s.table.Query(ctx, q)
	if err != nil {
		return nil, fmt.Errorf("list the desires of provider %s: %w", s.provider, err)
	}
	entries := make([]Entry, len(items))
	for i, item := range items {
		entries[i] = Entry{ID: ID(strings.TrimPrefix(item.SK, readPrefix)), Revision: item.Rev}
		var read readItem
		if err := decode(item, &read); err != nil {
			return nil, fmt.Errorf("list the desires of provider %s: %w", s.provider, err)
		}
		entries[i].RunID = read.Owner.RunID
		if read.ApplyRev != "" {
			entries[i].Declared = &read.Read
		}
	}
	return entries, nil
}

// each calls fn with all of the provider's slots, some at a time.
func (s *Store) each(ctx context.Context, fn func([]Slot) error) error {
	entries, err := s.Page(ctx, "", 0)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(entries, 200) {
		ids := lists.Map(batch, func(e Entry) ID { return e.ID })
		slots, err := s.Load(ctx, ids...)
		if err != nil {
			return err
		}
		if err := fn(slots); err != nil {
			return err
		}
	}
	return nil
}

// List returns every desire, by run and resource.
func (s *Store) List(ctx context.Context) ([]api.Desire, error) {
	list := []api.Desire{}
	err := s.each(ctx, func(slots []Slot) error {
		for _, slot := range slots {
			list = append(list, slot.Desires()...)
		}
		return nil
	})
	slices.SortStableFunc(list, func(a, b api.Desire) int {
		return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.Resource, b.Resource))
	})
	return list, err
}
