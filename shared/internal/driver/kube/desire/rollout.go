package desire

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// This file holds an applier's part in certified rollouts: its shares, and the
// pins on its lease.
//
// A cut cannot check a hundred leases in one transaction. So recording a
// certificate pins its rollout on the lease, and no term begins while there is a
// pin: the applier that would begin it has the control plane end the rollout,
// which removes the pin. A cut therefore always comes before the next term.

const (
	shares      = "shares"
	sharePrefix = "share#"
	// shareLifetime is how long after its deadline a share that nobody withdrew is kept.
	shareLifetime = 24 * time.Hour
)

// Share is what an applier is given to check.
type Share struct {
	// Descriptor lacks the digest of this share, which the applier computes.
	Descriptor api.Descriptor `json:"descriptor"`
	// Token takes the certificate for all of Proposals.
	Token     string         `json:"token"`
	Proposals []api.Proposal `json:"proposals"`
	// Secrets are the values that no message may show.
	Secrets []string `json:"secrets,omitempty"`
}

// Offer is a stored share.
type Offer struct {
	Rollout  string    `json:"rollout"`
	Deadline time.Time `json:"deadline"`
	Payload  Payload   `json:"payload"`
}

func (s *Store) shareKey(rollout string) table.Key {
	return table.Key{PK: s.partition(shares), SK: sharePrefix + rollout}
}

// Offer stores a share and wakes the applier. It is safe to repeat.
func (s *Store) Offer(ctx context.Context, share Share, deadline time.Time, sender queue.Sender, stack api.Stack, queueName string) error {
	data, err := api.Marshal(share)
	if err != nil {
		return fmt.Errorf("encode the share of provider %s: %w", s.provider, err)
	}
	rollout := share.Descriptor.Rollout
	payload, parts := pack(data, func() string { return rollout })
	offer := s.item(s.shareKey(rollout), Offer{Rollout: rollout, Deadline: deadline, Payload: payload})
	// A share may be too large for one transaction, so the item that names the chunks goes last.
	for _, w := range append(payload.puts(s.partition(shares), parts), table.Put(offer, "")) {
		w.Item.Expires = deadline.Add(shareLifetime)
		if err := s.table.Commit(ctx, w); err != nil && !table.Lost(err) {
			return fmt.Errorf("store the share of provider %s: %w", s.provider, err)
		}
	}
	event := s.event(stack, api.EventRolloutOffered)
	err = message.Send(ctx, sender, queue.Outgoing{Queue: queueName, Group: event.ID, DedupID: event.ID}, event, struct{}{})
	if err != nil && !errors.Is(err, queue.ErrRefused) { // an applier without a queue polls the table
		return fmt.Errorf("wake the applier of provider %s: %w", s.provider, err)
	}
	return nil
}

// Offers lists the shares whose deadline is still to come.
func (s *Store) Offers(ctx context.Context) ([]Offer, error) {
	items, err := s.table.Query(ctx, table.Query{PK: s.partition(shares), Prefix: sharePrefix})
	offers := make([]Offer, len(items))
	for i, item := range items {
		err = errors.Join(err, decode(item, &offers[i]))
	}
	if err != nil {
		return nil, fmt.Errorf("list the shares of provider %s: %w", s.provider, err)
	}
	now := s.env.Now()
	return slices.DeleteFunc(offers, func(o Offer) bool { return !now.Before(o.Deadline) }), nil
}

// Share returns what an offer holds, or ErrReplaced if it has been withdrawn.
func (s *Store) Share(ctx context.Context, o Offer) (Share, error) {
	return unpack[Share](ctx, s, shares, o.Payload, "the share in rollout "+o.Rollout)
}

// Pin is a rollout that rests on the present term.
type Pin struct {
	Rollout string `json:"rollout"`
	// Token is where word of a new term goes.
	Token string `json:"token"`
}

func (s *Store) pinsKey() table.Key { return table.Key{PK: s.partition(leases), SK: "pins"} }

// Pin returns the present term and boot id, and the writes that pin a rollout if they still hold.
func (s *Store) Pin(ctx context.Context, pin Pin) (api.ApplierLease, []table.Write, error) {
	var term termItem
	var pins []Pin
	items, err := s.getLease(ctx, []table.Key{s.termKey(), s.pinsKey()}, &term, &pins)
	if err != nil {
		return api.ApplierLease{}, nil, err
	}
	writes := []table.Write{table.Check(s.termKey(), items[0].Rev), table.Put(s.item(s.pinsKey(), append(pins, pin)), items[1].Rev)}
	return api.ApplierLease{Term: term.Term, Boot: term.Boot}, writes, nil
}

// Dismiss removes the pin and the share of a rollout that has ended. table.Lost
// tells that it must be called again.
func (s *Store) Dismiss(ctx context.Context, rollout string) error {
	var pins []Pin
	var offer Offer
	items, err := s.getLease(ctx, []table.Key{s.pinsKey(), s.shareKey(rollout)}, &pins, &offer)
	if err != nil {
		return err
	}
	var writes []table.Write
	switch rest := slices.DeleteFunc(slices.Clone(pins), func(p Pin) bool { return p.Rollout == rollout }); {
	case len(rest) == len(pins):
	case len(rest) == 0:
		writes = append(writes, table.Delete(s.pinsKey(), items[0].Rev))
	default:
		writes = append(writes, table.Put(s.item(s.pinsKey(), rest), items[0].Rev))
	}
	if items[1].Exists() {
		writes = append(writes, table.Delete(items[1].Key, items[1].Rev))
	}
	if len(writes) == 0 {
		return nil
	}
	if err := s.table.Commit(ctx, writes...); err != nil {
		return fmt.Errorf("unpin the lease of provider %s: %w", s.provider, err)
	}
	for _, w := range offer.Payload.deletes(s.partition(shares)) {
		_ = s.table.Commit(ctx, w) // one that is left expires
	}
	return nil
}

// unpinned returns nil if no pin is left, so that a new term may begin. Otherwise it asks
// for the pinned rollouts to be ended, and returns ErrHeld.
func (s *Store) unpinned(ctx context.Context, pins []Pin, c Candidate) error {
	if len(pins) == 0 {
		return nil
	}
	for _, pin := range pins {
		if err := tell(ctx, s, c, api.EventRolloutRestarted, api.Changed{Token: pin.Token}); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: its term ends once the %d rollout(s) that it certified have", ErrHeld, len(pins))
}

// Seated reports whether the session's process may certify for a seat.
func (s *Session) Seated(seat api.Seat) bool {
	own := seat.Boot == s.candidate.Boot && seat.Term == s.term
	return seat.Boot == "" || own
}

// Certify sends a certificate under the session's boot id and term.
func (s *Session) Certify(ctx context.Context, c api.Certificate) error {
	c.Boot, c.Term = s.candidate.Boot, s.term
	return tell(ctx, s.store, s.candidate, api.EventRolloutCertificate, c)
}

// Refuse aborts the rollout of the proposal that token names.
func (s *Session) Refuse(ctx context.Context, token, words string) error {
	return tell(ctx, s.store, s.candidate, api.EventResourceStatus, api.Report{Token: token, Status: api.Failed, Message: words})
}

// Unseated says that a share was meant for an earlier term.
func (s *Session) Unseated(ctx context.Context, share Share) error {
	return tell(ctx, s.store, s.candidate, api.EventRolloutRestarted, api.Changed{Token: share.Token})
}

func tell[T any](ctx context.Context, s *Store, c Candidate, typ api.EventType, data T) error {
	if err := message.Send(ctx, c.Sender, queue.Outgoing{Queue: c.Stack.Callbacks()}, s.event(c.Stack, typ), data); err != nil {
		return fmt.Errorf("send %s: %w", typ, err)
	}
	return nil
}
