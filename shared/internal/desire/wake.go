package desire

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/message"
	"github.com/cairn/cairn/shared/internal/queue"
)

// wakeSlots bounds the slots in one wake, to keep it within one billed request.
const wakeSlots = 1000

func (s *Store) event(stack api.Stack, t api.EventType) api.Event {
	return api.Event{ID: s.env.ID(), Source: message.Source(stack), Type: t, Subject: s.provider, Time: s.env.Now()}
}

// Wake tells the applier that reads the named queue to look at the slots.
func (s *Store) Wake(ctx context.Context, sender queue.Sender, stack api.Stack, queueName string, ids []ID) error {
	var out []queue.Outgoing
	for batch := range slices.Chunk(ids, wakeSlots) {
		var data api.DesiresChanged
		for _, id := range batch {
			data.Slots = append(data.Slots, string(id))
		}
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
