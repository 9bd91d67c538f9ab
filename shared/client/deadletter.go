package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// DeadLetter is a message that the stack gave up on.
type DeadLetter struct {
	// ID and SentAt are those that SQS first gave the message.
	ID     string    `json:"id"`
	SentAt time.Time `json:"sentAt"`
	// Queue is where it came from, and where a redrive sends it.
	Queue string `json:"queue"`
	// Type is empty if the body is not an event.
	Type  api.EventType `json:"type,omitempty"`
	Cause string        `json:"cause"`
	// Body is unchanged, so it may hold tokens and sensitive values.
	Body string `json:"body,omitempty"`
}

// DeadLetterFilter selects dead letters. The zero filter selects all, up to the limit.
type DeadLetterFilter struct {
	// Queue is the name of one of the stack's queues.
	Queue string
	IDs   []string
	// Limit bounds the letters taken from each queue. Zero means DefaultDeadLetterLimit.
	Limit int
}

// DefaultDeadLetterLimit is how many dead letters a call takes from each queue, unless told otherwise.
const DefaultDeadLetterLimit = 1000

// holdTime is how long dead letters stay hidden if the process dies while it looks through them.
const holdTime = 2 * time.Minute

// DeadLetters returns dead letters, oldest first, and leaves them where they
// are. SQS can only show a message by delivering it, so two calls at once each
// see a part.
func (c *Client) DeadLetters(ctx context.Context, filter DeadLetterFilter) ([]DeadLetter, error) {
	return c.takeFromAll(ctx, filter, false)
}

// Redrive sends dead letters back to their queues, and returns those that went,
// also beside an error. Each keeps its first id and time, so an old command
// cannot overtake a newer one.
func (c *Client) Redrive(ctx context.Context, filter DeadLetterFilter) ([]DeadLetter, error) {
	return c.takeFromAll(ctx, filter, true)
}

func (c *Client) takeFromAll(ctx context.Context, filter DeadLetterFilter, redrive bool) ([]DeadLetter, error) {
	queues := c.stack.Queues()
	if filter.Queue != "" {
		if !slices.Contains(queues, filter.Queue) {
			return nil, fmt.Errorf("queue %q %w in stack %s", filter.Queue, ErrNotFound, c.stack)
		}
		queues = []string{filter.Queue}
	}
	found := make([][]DeadLetter, len(queues))
	errs := c.env.Try(len(queues), func(i int) (err error) {
		found[i], err = c.takeFrom(ctx, queues[i], filter, redrive)
		return err
	})
	letters := slices.Concat(found...)
	slices.SortFunc(letters, func(a, b DeadLetter) int { return cmp.Or(a.SentAt.Compare(b.SentAt), cmp.Compare(a.ID, b.ID)) })
	return letters, joinDistinct(errs)
}

// takeFrom takes every letter before it sends any, or one that fails again at once would go round for ever.
func (c *Client) takeFrom(ctx context.Context, from string, filter DeadLetterFilter, redrive bool) ([]DeadLetter, error) {
	dlq := api.DeadLetterQueue(from)
	chosen, others, err := c.receiveMatching(ctx, dlq, filter)
	errs := []error{err}
	var unsent []queue.Message
	switch {
	case err != nil:
		chosen, unsent = nil, chosen
	case redrive:
		chosen, unsent, errs = c.sendBack(ctx, from, chosen)
	default:
		unsent = chosen
	}
	errs = append(errs, c.release(ctx, dlq, append(others, unsent...))...)
	for i, err := range errs {
		errs[i] = c.explain("dead letters of "+from, err)
	}
	letters := lists.Map(chosen, func(m queue.Message) DeadLetter { return deadLetter(from, m) })
	return letters, joinDistinct(errs)
}

// receiveMatching receives, and so hides, messages until it has all that the filter wants.
func (c *Client) receiveMatching(ctx context.Context, dlq string, filter DeadLetterFilter) (chosen, others []queue.Message, err error) {
	limit, seen := cmp.Or(filter.Limit, DefaultDeadLetterLimit), map[string]bool{}
	for fresh := true; fresh && len(chosen) < limit; {
		// Only a long poll asks every one of SQS's servers.
		batch, err := c.queues.Receive(ctx, dlq, queue.Poll{Wait: time.Second, Visibility: holdTime})
		if err != nil {
			return chosen, others, err
		}
		fresh = false
		for _, m := range batch {
			id, _ := message.Origin(m)
			if !seen[m.ID] && len(chosen) < limit && (len(filter.IDs) == 0 || slices.Contains(filter.IDs, id)) {
				chosen = append(chosen, m)
			} else {
				others = append(others, m)
			}
			fresh, seen[m.ID] = fresh || !seen[m.ID], true
		}
	}
	return chosen, others, nil
}

// sendBack deletes a letter only once its copy has left, so a failure can double one but never lose it.
func (c *Client) sendBack(ctx context.Context, to string, letters []queue.Message) (sent, unsent []queue.Message, errs []error) {
	copies := lists.Map(letters, func(m queue.Message) queue.Outgoing { return message.Redrive(to, m) })
	errs = c.queues.Send(ctx, copies...)
	for i, err := range errs {
		if err == nil {
			sent = append(sent, letters[i])
		} else {
			unsent = append(unsent, letters[i])
		}
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	return sent, unsent, append(errs, c.queues.Ack(ctx, api.DeadLetterQueue(to), sent...))
}

func (c *Client) release(ctx context.Context, dlq string, messages []queue.Message) []error {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	return c.env.Try(len(messages), func(i int) error { return c.queues.Hide(ctx, dlq, messages[i], 0) })
}

// cleanupContext returns a context for what must be done even if the caller has given up.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), holdTime)
}

func deadLetter(from string, m queue.Message) DeadLetter {
	letter := DeadLetter{Queue: from, Cause: m.Attributes[api.ErrorAttribute], Body: m.Body}
	letter.ID, letter.SentAt = message.Origin(m)
	event, err := message.Read(m)
	letter.Type = event.Type
	switch {
	case letter.Cause != "":
	case err != nil:
		letter.Cause = err.Error()
	default:
		letter.Cause = fmt.Sprintf("failed %d deliveries: the logs have each error under message id %s", api.MaxDeliveries, m.ID)
	}
	return letter
}
