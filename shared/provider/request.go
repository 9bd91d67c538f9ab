package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cairn/cairn/shared/api"
)

// Func carries out one operation. It may be called again with the same request,
// and for different resources at once. Its context ends at the request's deadline.
//
//	Result{Outputs: o}, nil      it is done
//	Result{Pending: true}, nil   the answer will come through the request's Handle
//	Result{CheckAfter: d}, nil   not yet: call again with this request after d
//	Result{Outputs: o}, err      it failed for good, having got as far as o
//	Result{}, Retryable(err)     it failed, and a new attempt may succeed
//	Result{}, NothingMade(err)   it failed, and there is nothing to delete
//
// A panic is a failure for good. An error after the context has ended is no
// verdict on the resource, and is not reported as one.
type Func func(ctx context.Context, req Request) (Result, error)

// Request asks for one operation on one resource.
type Request struct {
	api.Request
	// ID is the idempotency key: the same each time this operation is asked for.
	ID string
	// Operation is the type of the request's event.
	Operation api.EventType
}

// DecodeSpec stores the spec in v, as [json.Unmarshal] does.
func (r Request) DecodeSpec(v any) error {
	data, err := api.Marshal(r.Spec)
	if err == nil {
		err = json.Unmarshal(data, v)
	}
	if err != nil {
		return fmt.Errorf("read the spec of %s: %w", r.Name, err)
	}
	return nil
}

// Handle returns what a [Reporter] needs to speak of this operation later.
func (r Request) Handle() Handle {
	return Handle{Operation: r.Operation, Token: r.Token, ReplyTo: r.ReplyTo}
}

// Handle names an operation. It can be stored as JSON, and is good until Cairn
// starts another operation on the resource. Whoever holds it can report on the
// resource, so keep it as you would a password.
type Handle struct {
	Operation api.EventType `json:"operation"`
	Token     string        `json:"token"`
	ReplyTo   string        `json:"replyTo"`
}

// Result is how far an operation got. The zero Result says that it is done.
type Result struct {
	// Outputs replaces all earlier outputs. Nil keeps them.
	Outputs api.Object
	// Message is shown beside the resource.
	Message string
	// Pending says that the work goes on, and will be reported through a [Handle].
	Pending bool
	// CheckAfter says that the work goes on, and has the same request sent again then.
	CheckAfter time.Duration
}

// Retryable marks a failure that a new attempt may get past. Cairn makes as many
// as the resource's retries allow. It returns nil for nil.
func Retryable(err error) error { return mark(err, errRetryable) }

// NothingMade marks a failure that left nothing behind, so that no delete
// follows. It combines with [Retryable], and returns nil for nil.
func NothingMade(err error) error { return mark(err, errNothingMade) }

var (
	errRetryable   = errors.New("retryable")
	errNothingMade = errors.New("nothing made")
)

// markedError answers errors.Is for its mark without changing the message.
type markedError struct{ cause, mark error }

func (e markedError) Error() string   { return e.cause.Error() }
func (e markedError) Unwrap() []error { return []error{e.cause, e.mark} }

func mark(err, with error) error {
	if err == nil {
		return nil
	}
	return markedError{cause: err, mark: with}
}
