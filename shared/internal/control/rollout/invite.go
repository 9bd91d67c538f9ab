package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/control/work"
	"github.com/cairn/cairn/shared/internal/core/descriptor"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
	"github.com/cairn/cairn/shared/internal/driver/remote"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// requests and applierShare need a reading with the shares. Each gives a participant the descriptor
// without the digest of its own share, so that it cannot certify by copying.

// requests returns the prepare requests of the queue provider at a seat, but for
// their ReplyTo, in the order of their tokens' Index.
func (s *State) requests(i int) []driver.Request {
	seat, r := s.Descriptor.Roster[i], &s.Head.Rollout
	tree, shown := descriptor.NewTree(proposals(s.shares[i])), descriptor.WithShare(s.Descriptor, i, "")
	requests := make([]driver.Request, len(s.shares[i]))
	for n, e := range s.shares[i] {
		requests[n] = driver.Request{
			ID: fmt.Sprintf("%s-%d-%d", r.ID, i, n), Time: r.Since.Time(), Provider: *s.Catalog.Provider(seat.Provider),
			Request: api.Request{
				ResourceID: e.ResourceID, Run: s.Head.Name, Name: e.Name, Type: e.Type, Sequence: e.Sequence,
				Deadline: seat.Deadline, Spec: e.Spec, Outputs: e.Outputs, Token: e.Token,
				Rollout: &api.Preparation{
					Action: e.Action, Unknown: e.Unknown, Descriptor: shown, Provider: seat.Provider, Index: n, Proof: tree.Proof(n),
				},
			},
		}
	}
	return requests
}

// applierShare returns the share of the applier at a seat.
func (s *State) applierShare(i int) desire.Share {
	r := &s.Head.Rollout
	token := Token{Run: s.Head.Name, Rollout: r.ID, Provider: s.Descriptor.Roster[i].Provider, Index: wholeShare}
	return desire.Share{
		Descriptor: descriptor.WithShare(s.Descriptor, i, ""), Token: token.sign(r.Secret),
		Proposals: proposals(s.shares[i]), Secrets: secrets(s.shares[i]),
	}
}

// EventAsk has prepare requests sent. Its data is an Ask.
const EventAsk api.EventType = "cairn.work.prepare"

// Ask names a prepare request that is to be repeated, as its provider's checkAfter asked.
type Ask struct {
	Token string `json:"token"`
	// Onward says instead that it, and those after it in its share, have yet to be sent.
	Onward bool `json:"onward,omitempty"`
}

// invite gives every participant its share, and sets the timer of the first deadline. It passes over those that have
// certified since an earlier try: their answers lead here, so asking them again would multiply the requests.
func (s *session) invite(ctx context.Context) error {
	h, roster := s.Head, s.Descriptor.Roster
	// A registration that changes is a new term.
	if slices.ContainsFunc(roster, func(seat api.Seat) bool { return byRequest(seat.Driver) }) {
		if err := s.Store.Watch(ctx, store.Watch{Topic: store.TopicCatalog, Run: h.Name, RunID: h.ID}); err != nil {
			return err
		}
	}
	until := s.Now.Add(s.State.Timing.Budget())
	err := cmp.Or(s.Env.Try(len(roster), func(i int) error {
		if s.certificate(roster[i].Provider) != nil {
			return nil
		}
		if byRequest(roster[i].Driver) {
			return s.prepare(ctx, s.requests(i), 0, until)
		}
		provider := s.Catalog.Provider(roster[i].Provider)
		return s.Ledger.Applier(provider.Name).Offer(ctx, s.applierShare(i), roster[i].Deadline, s.Sender, s.Stack, s.Stack.ProviderQueue(*provider))
	})...)
	wait := h.Rollout.Deadline.Sub(s.Now)
	if err != nil || len(roster) == 0 || wait > run.MaxDelay {
		return err
	}
	return s.Outbox().Look(work.Look{Run: h.Name}, wait).Send(ctx)
}

// prepareAtOnce bounds the bodies that are held, each of which has the whole roster.
const prepareAtOnce = 100

// prepare sends one queue provider's requests. Once it has sent atLeast, it passes on
// those that are left at until: a handler that timed out would only begin at the first again.
func (co *Coordinator) prepare(ctx context.Context, requests []driver.Request, atLeast int, until run.Time) error {
	queues := remote.New(co.Stack, co.Sender)
	for chunk := range slices.Chunk(requests, prepareAtOnce) {
		if atLeast <= 0 && until.Reached(run.At(co.Env.Now())) {
			return work.Post(co.Outbox(), EventAsk, 0, Ask{Token: chunk[0].Token, Onward: true}).Send(ctx)
		}
		atLeast -= len(chunk)
		for _, result := range queues.Dispatch(ctx, chunk) {
			if result.Err != nil {
				return result.Err
			}
		}
	}
	return nil
}

// Ask sends the requests that ask names. It returns the run if the whole of that then needs a look.
func (co *Coordinator) Ask(ctx context.Context, ask Ask) (look string, err error) {
	token, known := ParseToken(ask.Token)
	if !known {
		return "", nil
	}
	var ended bool
	err = co.retry(ctx, func() error {
		v, err := co.Store.Load(ctx, store.Want{Run: token.Run, Catalog: true})
		ended = v.Head.Rollout.CleanupPending
		if err != nil || !v.Head.Rollout.Phase.Open() {
			return err
		}
		s, err := co.newSession(ctx, v, WithShares)
		if err != nil {
			return err
		}
		err = s.ask(ctx, token, ask.Onward)
		if errors.Is(err, queue.ErrRefused) {
			ended, err = true, s.abort(ctx, undeliverable(err))
		}
		return err
	})
	if err != nil || !ended {
		return "", err
	}
	return token.Run, nil
}

func (s *session) ask(ctx context.Context, token Token, onward bool) error {
	seat, unknown := s.Seat(token)
	if unknown != nil || s.Obstacle().Reason != "" || !byRequest(s.Descriptor.Roster[seat].Driver) {
		return nil //nolint:nilerr // there is nobody to ask any more
	}
	requests := s.requests(seat)[token.Index:]
	if !onward {
		requests = requests[:1]
		requests[0].Round = int(s.Now) // any that is new gets it past a FIFO queue's memory
	}
	// Some leave however slow the reading was, or the rest could be passed on for ever.
	return s.prepare(ctx, requests, 1, s.Now.Add(s.State.Timing.Budget()))
}

// undeliverable is the cause for which a queue that takes no request aborts the rollout.
func undeliverable(err error) run.Cause {
	return run.Cause{Reason: api.ReasonDispatchRefused, Message: err.Error()}
}
