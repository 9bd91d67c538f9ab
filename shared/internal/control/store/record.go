package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// Reply is a command that waits to be answered when its run has come to rest.
type Reply struct {
	CommandID string `cbor:"1,keyasint"`
	Queue     string `cbor:"2,keyasint"`
	Message   string `cbor:"3,keyasint"`
	// Epoch is the run's after the command. No earlier rest answers it.
	Epoch int64 `cbor:"4,keyasint"`
	// Rollout, if set, answers it at once by being aborted.
	Rollout string `cbor:"9,keyasint,omitempty"`

	stored table.Item
}

// Finish records that a run came to rest. It stays in the deadline index until
// it is removed, so the sweeper delivers it again and again until it is handled.
type Finish struct {
	ID   string   `json:"id"`
	Time run.Time `json:"time"`
	// Depth counts the triggers that led to the run's last command.
	Depth int `json:"depth,omitempty"`
	// Run has no resources.
	Run api.RunStatus `json:"run"`
	// Outputs stands for the run's, if they are large.
	Outputs api.Staged `json:"outputs,omitzero"`
	// Due is when the sweeper next delivers it.
	Due run.Time `json:"due"`
	// Triggers names those that it matched when it was first handled.
	Triggers []string `json:"triggers,omitempty"`

	Rev string `json:"-"`
}

// idKey keeps an id of the sender's choosing within a key's limit.
func idKey(id string) string {
	if len(id) > 200 {
		return "sha256:" + run.Sum([]byte(id))
	}
	return id
}

func receiptKey(id string) table.Key { return table.Key{PK: pkReceipt + idKey(id), SK: skOnly} }

func finishKey(id string) table.Key { return table.Key{PK: pkFinish + id, SK: skOnly} }

// maxFinish is the largest finish record that has the run's outputs inside it.
const maxFinish = 32 << 10

func (s *Store) finishItem(ctx context.Context, f Finish) (table.Item, error) {
	item := table.JSON.Item(finishKey(f.ID), s.env.ID(), f)
	if len(item.Data) <= maxFinish || f.Run.Outputs == nil {
		item.Index = dueAt(f.ID, f.Due)
		return item, nil
	}
	outputs, err := api.Marshal(f.Run.Outputs)
	if err != nil {
		return item, fmt.Errorf("encode the outputs of run %s: %w", f.Run.Name, err)
	}
	f.Outputs, err = s.Stage(ctx, outputs)
	if err != nil {
		return item, err
	}
	f.Run.Outputs = nil
	return s.finishItem(ctx, f)
}

// FillFinish reads the run's outputs if they were too large for the record. They
// expire long after any trigger has given up, and are then left out.
func (s *Store) FillFinish(ctx context.Context, f *Finish) error {
	if f.Outputs.Digest == "" {
		return nil
	}
	outputs, err := s.Staged(ctx, f.Outputs)
	if err == nil {
		err = json.Unmarshal(outputs, &f.Run.Outputs)
	}
	if err != nil && !errors.Is(err, ErrNotStaged) {
		return fmt.Errorf("read the outputs of run %s: %w", f.Run.Name, err)
	}
	return nil
}

func (s *Store) putRecords(ctx context.Context, c Change) ([]table.Write, error) {
	var writes []table.Write
	if c.Receipt != nil {
		writes = append(writes, s.PutReceipt(c.Receipt))
	}
	if c.Reply != nil {
		writes = append(writes, table.Put(s.newItem(RunKey(c.RunID, skReply+idKey(c.Reply.CommandID)), c.Reply), ""))
	}
	if c.Finish != nil {
		item, err := s.finishItem(ctx, *c.Finish)
		if err != nil {
			return nil, err
		}
		writes = append(writes, table.Put(item, ""))
	}
	if c.Tombstone != nil {
		writes = append(writes, s.putTombstone(*c.Tombstone))
	}
	return writes, nil
}

// PutReceipt returns the write that creates a receipt.
func (s *Store) PutReceipt(receipt *api.Receipt) table.Write {
	item := table.JSON.Item(receiptKey(receipt.CommandID), s.env.ID(), receipt)
	item.Expires = s.env.Now().Add(run.Retention)
	return table.Put(item, "")
}

// HaveReceipts reports which of some commands have a receipt.
func (s *Store) HaveReceipts(ctx context.Context, ids []string) (map[string]bool, error) {
	items, err := s.table.Get(ctx, lists.Map(ids, receiptKey)...)
	if err != nil {
		return nil, fmt.Errorf("read receipts: %w", err)
	}
	have := map[string]bool{}
	for i, item := range items {
		have[ids[i]] = item.Exists()
	}
	return have, nil
}

// Receipt reads a command's receipt, and reports whether there is one.
func (s *Store) Receipt(ctx context.Context, id string) (receipt api.Receipt, found bool, err error) {
	item, err := s.get(ctx, receiptKey(id), table.JSON, &receipt)
	return receipt, item.Exists(), err
}

// Finish reads a finish record, and reports whether it is still there.
func (s *Store) Finish(ctx context.Context, id string) (finish Finish, found bool, err error) {
	item, err := s.get(ctx, finishKey(id), table.JSON, &finish)
	finish.Rev = item.Rev
	return finish, item.Exists(), err
}

// KeepFinish stores a finish record's new Due and Triggers. table.Lost tells
// that another handler has changed or removed it.
func (s *Store) KeepFinish(ctx context.Context, f Finish) error {
	item, err := s.finishItem(ctx, f)
	if err != nil {
		return err
	}
	return s.table.Commit(ctx, table.Put(item, f.Rev))
}

// RemoveFinish removes a finish record that has been handled.
func (s *Store) RemoveFinish(ctx context.Context, f Finish) error {
	return s.remove(ctx, finishKey(f.ID), f.Rev)
}

// Replies reads the commands that the head's rest answers.
func (s *Store) Replies(ctx context.Context, h *run.Head) ([]Reply, error) {
	replies, err := list(ctx, s, pkRun+h.ID, skReply, func(item table.Item) (Reply, error) {
		reply := Reply{stored: item}
		err := compact.Decode(item, &reply)
		return reply, err
	})
	return slices.DeleteFunc(replies, func(r Reply) bool { return r.Epoch > h.Epoch }), err
}

// RemoveReply forgets a command that has been answered.
func (s *Store) RemoveReply(ctx context.Context, r Reply) error {
	return s.remove(ctx, r.stored.Key, r.stored.Rev)
}
