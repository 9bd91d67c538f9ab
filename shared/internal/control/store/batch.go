package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// batch says which of the claims that name it were sent. It is immutable.
type batch struct {
	Nonces []string `cbor:"1,keyasint"`
}

// batchGrace is how long a batch outlasts its operations' deadlines. Without it they would only be sent again.
const batchGrace = 24 * time.Hour

// MarkSent marks claims of one batch as sent, with one write.
func (s *Store) MarkSent(ctx context.Context, id string, claims []run.Op) error {
	var sent batch
	var last run.Time
	for _, op := range claims {
		sent.Nonces, last = append(sent.Nonces, op.Nonce), max(last, op.Deadline)
	}
	item := s.newItem(RunKey(id, skBatch+claims[0].Batch), sent)
	item.Expires = last.Add(batchGrace).Time()
	return s.table.Commit(ctx, table.Put(item, ""))
}

// FillSent marks those of the resources' claims as sent whose batches say so. It reads only if one is in doubt.
func (s *Store) FillSent(ctx context.Context, id string, resources ...*run.Resource) error {
	inDoubt := lists.Filter(resources, func(r *run.Resource) bool { return r.Op.AwaitsBatch() })
	if len(inDoubt) == 0 {
		return nil
	}
	items, err := s.table.Get(ctx, lists.Map(inDoubt, func(r *run.Resource) table.Key { return RunKey(id, skBatch+r.Op.Batch) })...)
	if err != nil {
		return fmt.Errorf("read which requests were sent: %w", err)
	}
	for i, r := range inDoubt {
		sent, err := decode[batch](items[i])
		if err != nil {
			return err
		}
		if slices.Contains(sent.Nonces, r.Op.Nonce) {
			r.Op.MarkSent()
		}
	}
	return nil
}
