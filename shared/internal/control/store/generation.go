package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/lang/graph"
	"github.com/cairn/cairn/shared/internal/lang/keep"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

const skGeneration = "g#"

// filed is a generation in an item of its own, which is immutable.
type filed struct {
	run.Generation
	item table.Item
}

func (s *Store) filed(ctx context.Context, id string) ([]filed, error) {
	return list(ctx, s, pkRun+id, skGeneration, func(item table.Item) (filed, error) {
		g, err := decode[run.Generation](item)
		return filed{g, item}, err
	})
}

// putGenerations files the generations that a head has let go of, and removes those that are then too old.
func (s *Store) putGenerations(ctx context.Context, h *run.Head, blobs *blobWrites) ([]table.Write, error) {
	if h == nil || len(h.Outgoing) == 0 {
		return nil, nil
	}
	outgoing, oldest := h.Outgoing, h.Latest.Generation-api.MaxGenerations+1
	h.Outgoing = nil
	var earlier []filed
	if oldest > 1 || len(outgoing) > 1 {
		var err error
		earlier, err = s.filed(ctx, h.ID)
		if err != nil {
			return nil, err
		}
	}
	var writes []table.Write
	for _, g := range earlier {
		if g.Generation.Generation < oldest {
			blobs.refer([]string{g.Body.Key}, nil)
			writes = append(writes, table.Delete(g.item.Key, g.item.Rev))
		}
	}
	for _, g := range outgoing {
		key := RunKey(h.ID, fmt.Sprintf("%s%016x", skGeneration, g.Generation))
		if g.Generation < oldest || slices.ContainsFunc(earlier, func(f filed) bool { return f.item.Key == key }) {
			continue
		}
		if err := s.Fill(ctx, h.ID, &g.Body); err != nil {
			return nil, err
		}
		// The head deletes a blob that it stops referring to, so the item shares none with it.
		clear(blobs.byDigest)
		g.Body = run.Blob{Data: g.Body.Data}
		blobs.externalize(0, &g.Body)
		g.Body.Data = nil
		writes = append(writes, table.Put(s.newItem(key, g), ""))
	}
	return writes, nil
}

// expiry is the writes of one transaction that expire filed generations and remove their documents.
type expiry struct {
	items  []table.Item
	writes []table.Write
	bytes  int
}

// add takes the writes for a generation's item, and reports whether they fit beside a head and a page of its history.
func (e *expiry) add(item table.Item, g run.Generation, writes []table.Write) bool {
	const perWrite = 1 << 10 // more than keys and names take
	bytes := e.bytes + item.Size() + min(g.Body.Size, (len(writes)-1)*chunkSize) + len(writes)*perWrite
	if bytes > table.MaxTransactionBytes-2*table.MaxItemBytes || len(e.writes)+len(writes) > table.MaxTransactionItems-2 {
		return false
	}
	e.items, e.writes, e.bytes = append(e.items, item), append(e.writes, writes...), bytes
	return true
}

// expiries packs the generations among a deleted run's items into as few transactions as they are sure to fit in.
// rest has the other items, and any generation that is too large for one.
func (s *Store) expiries(id string, items []table.Item) (all []expiry, rest []table.Item) {
	for _, item := range items {
		var g run.Generation
		if item.PK != pkRun+id || !strings.HasPrefix(item.SK, skGeneration) || compact.Decode(item, &g) != nil {
			rest = append(rest, item)
			continue
		}
		writes := append([]table.Write{s.putExpiring(item)}, deleteChunks(id, g.Body.Key)...)
		var next expiry
		switch {
		case len(all) > 0 && all[len(all)-1].add(item, g, writes):
		case next.add(item, g, writes):
			all = append(all, next)
		default:
			rest = append(rest, item)
		}
	}
	return all, rest
}

// Generations returns those that are kept of a run, oldest first.
func (s *Store) Generations(ctx context.Context, h *run.Head) ([]run.Generation, error) {
	if h.Latest.Generation <= 1 {
		return h.Generations(nil), nil
	}
	all, err := s.filed(ctx, h.ID)
	return h.Generations(lists.Map(all, func(f filed) run.Generation { return f.Generation })), err
}

// Source returns the document of one of a run's generations, secrets and all.
func (s *Store) Source(ctx context.Context, h *run.Head, p run.StoredTarget) (*api.Run, error) {
	t, err := s.Target(ctx, h.ID, p)
	if err != nil {
		return nil, err
	}
	return p.Source(t)
}

// FillKept returns doc with the values that its Keep asks of the run's current generation.
// If there are none to be had the error is document.Problems.
func (s *Store) FillKept(ctx context.Context, h *run.Head, doc *api.Run) (*api.Run, error) {
	if !h.Exists() {
		return keep.Fill(doc, nil)
	}
	current, err := s.Source(ctx, h, h.Target())
	if err != nil {
		return nil, err
	}
	return keep.Fill(doc, current)
}

// RollingBack returns the graph that a rollback applies, and the generation that it is from.
// If there is no such generation the error is a run.NoGenerationError.
func (s *Store) RollingBack(ctx context.Context, h *run.Head, to int64) (*graph.Graph, int64, error) {
	all, err := s.Generations(ctx, h)
	if err != nil {
		return nil, 0, err
	}
	g, err := h.RollbackTo(all, to)
	if err != nil {
		return nil, 0, err
	}
	t, err := s.Target(ctx, h.ID, g.StoredTarget)
	if err != nil {
		return nil, 0, err
	}
	return g.Again(t), g.Generation, nil
}
