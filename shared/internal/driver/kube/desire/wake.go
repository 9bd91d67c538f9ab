package desire

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// wakeSlots bounds the slots in one wake, to keep it within one billed request.
const wakeSlots = 1000

func (s *Store) event(stack api.Stack, t api.EventType) api.Event {
	return api.Event{ID: s.env.ID(), Source: message.Source(stack), Type: t, Subject: s.provider, Time: s.env.Now()}
}

// queueItem holds the queue that the Provider names. There is none while that is the default.
type queueItem struct {
	Queue string `json:"queue"`
}

func (s *Store) queueKey() table.Key { return table.Key{PK: s.partition(leases), SK: "queue"} }

func (s *Store) namedQueue(ctx context.Context) (name, rev string, err error) {
	var stored queueItem
	items, err := s.getLease(ctx, []table.Key{s.queueKey()}, &stored)
	return stored.Queue, items[0].Rev, err
}

// Queue returns the queue on which the provider's applier is woken.
func (s *Store) Queue(ctx context.Context, stack api.Stack) (string, error) {
	name, _, err := s.namedQueue(ctx)
	return stack.ProviderQueue(api.Provider{Name: s.provider, Queue: name}), err
}

// NamingQueue returns the writes after which Queue answers name, or the default if that is empty.
func (s *Store) NamingQueue(ctx context.Context, name string) ([]table.Write, error) {
	switch stored, rev, err := s.namedQueue(ctx); {
	case err != nil || stored == name:
		return nil, err
	case name == "":
		return []table.Write{table.Delete(s.queueKey(), rev)}, nil
	default:
		return []table.Write{table.Put(s.item(s.queueKey(), queueItem{Queue: name}), rev)}, nil
	}
}

// Wake tells the applier that reads the named queue to look at the slots.
func (s *Store) Wake(ctx context.Context, sender queue.Sender, stack api.Stack, queueName string, ids []ID) error {
	var out []queue.Outgoing
	for batch := range slices.Chunk(ids, wakeSlots) {
		data := api.DesiresChanged{Slots: lists.Strings(batch)}
		event := s.event(stack, api.EventDesiresChanged)
		body, err := message.Write(event, data)
		if err != nil {
			return fmt.Errorf("wake the applier of provider %s: %w", s.provider, err)
		}
		// Order does not matter, and a group of its own keeps one that a dead applier holds from blocking the rest.
		out = append(out, queue.Outgoing{Queue: queueName, Body: body, Group: event.ID, DedupID: event.ID})
	}
	if len(out) == 0 {
		return nil
	}
	if err := errors.Join(sender.Send(ctx, out...)...); err != nil {
		return fmt.Errorf("wake the applier of provider %s: %w", s.provider, err)
	}
	return nil
}

// Woken returns the slots that an api.EventDesiresChanged event names.
func Woken(e api.Event) ([]ID, error) {
	data, err := message.Data[api.DesiresChanged](e)
	if err != nil {
		return nil, err
	}
	ids := make([]ID, len(data.Slots))
	for i, text := range data.Slots {
		if raw, err := hex.DecodeString(text); err != nil || len(raw) != idBytes {
			return nil, fmt.Errorf("%.40q does not name a slot", text)
		}
		ids[i] = ID(text)
	}
	return ids, nil
}
