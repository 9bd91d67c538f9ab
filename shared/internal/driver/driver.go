// Package driver is the seam between the engine and the things that make resources.
//
// A driver answers done, pending, or look again at a time. Later news comes
// back as a message, so a driver never holds the engine. It knows one
// operation at a time and nothing of graphs, generations or runs' phases.
package driver

import (
	"context"
	"time"

	"github.com/cairn/cairn/shared/api"
)

// Verb is what an operation does.
type Verb uint8

const (
	// Apply makes the thing, or makes it match its spec.
	Apply Verb = iota + 1
	// Delete removes the thing.
	Delete
	// Release drops whatever the driver stores for a thing that is left in
	// place. An Observer is asked to, and a provider of what it imported. The answer is Deleted.
	Release
	// Read looks at the thing now and changes nothing. Its request is that of the
	// last apply but for ID, Time and Verb, and needs no claim. The answer is Running,
	// with Changes if the thing differs; Deleted if it is gone; or Pending, and the
	// same request may be dispatched again. Its DriverState is not kept.
	Read
	// Plan asks what an apply of Spec would change, and changes nothing. Only a
	// queue provider that supports it is asked.
	Plan
)

// Request is one sealed operation. Every dispatch of it has the same content,
// Round, DriverState, DeletionPolicy and Provider's settings aside.
type Request struct {
	// ID is the operation's idempotency key, and Time when it was sealed.
	ID   string
	Time time.Time
	Verb Verb
	// Round counts the times that the driver or the provider asked to be called again.
	Round int
	// RunID tells apart runs that have had the same name.
	RunID    string
	Provider api.Provider
	Adopt    bool
	// DeletionPolicy is the resource's present one, for a driver that would
	// otherwise remove or remake a thing of its own accord.
	DeletionPolicy api.DeletionPolicy
	// OnDrift is api.DriftReport if a driver that would repair the thing of its own
	// accord must only answer Changes. A new apply repairs it either way.
	OnDrift api.OnDrift
	// Restore, with Delete, says that no READY generation has had the thing. If Cairn
	// made it, it is deleted. If it was there before, it is put back as it was and
	// released, and the answer is Deleted with api.ReasonReleased. The driver
	// tells which by its own records, so no answer need have come before.
	Restore bool
	// Rollback, with Apply, says that Spec is that of an earlier generation, so
	// that what runs once for each spec does not run again.
	Rollback bool
	// Detaches says that the apply's success lets something go that the thing has depended on.
	Detaches bool
	// Secrets are the sensitive values that went into Spec, and SecretFields
	// the top-level fields of Spec that hold them.
	Secrets      []string
	SecretFields []string
	// DriverState is the last one that the driver answered for this thing.
	DriverState []byte
	// Request has every field but ReplyTo.
	api.Request
}

// Status is how far an operation has come.
type Status uint8

const (
	// Pending has no outcome yet. It is a wait, not an error.
	Pending Status = iota
	// Running exists as specified.
	Running
	// Failed did not succeed.
	Failed
	// Deleted is gone. With a Reason it was left behind instead, for that reason.
	Deleted
)

// Answer is what a driver knows of an operation.
type Answer struct {
	Status Status
	// Reason and Message say what a Pending or Unready operation waits for, why
	// one Failed, or what a Running one did. The engine hides secrets in Message.
	Reason  api.Reason
	Message string
	// Outputs replaces the thing's outputs. Nil keeps them.
	Outputs api.Object
	// Sensitive names outputs to hide beyond those that the documents name.
	Sensitive api.Sensitive
	// Unready, with Running, says that the thing is not ready by the driver's
	// own convention. A readyWhen overrides it.
	Unready bool
	// Changes, with Running, is how the thing differs from its spec and was left so.
	// Those with api.ChangeDelete are additions by hand, which an apply does not undo.
	Changes []api.ProviderChange
	// Repaired, from an Observer, tells of a repair that no earlier answer has told of.
	Repaired string
	// Outdated, with Running, says that what Outputs tell of the thing's state is
	// about an earlier spec, so that no readyWhen may rest on them.
	Outdated bool
	// Protects, from an Observer, says that what it has stored keeps the thing
	// from being made anew. While that differs from the DeletionPolicy, the
	// operation is dispatched again, so a Dispatch must bring it in line.
	Protects bool
	// ExternalID names the thing among all of its type that the provider can reach. Empty keeps it.
	ExternalID string
	// NeedsReplacement, with Failed, says that nothing was changed and the spec needs a new thing.
	NeedsReplacement bool
	// Retryable, with Failed, allows a new attempt.
	Retryable bool
	// NothingMade, with Failed or Pending, says that this operation has
	// certainly changed nothing so far. A Pending one may then be superseded,
	// and is dispatched again when its provider is changed.
	NothingMade bool
	// Again, with Pending or Running, has the same request dispatched again
	// after this long, or for an Observer observed again.
	Again time.Duration
	// DriverState is kept with the thing and comes back in later requests. Nil keeps the last.
	DriverState []byte
}

// Refused returns the answer to an operation that has failed before it changed anything.
func Refused(reason api.Reason, message string) Answer {
	return Answer{Status: Failed, Reason: reason, Message: message, NothingMade: true}
}

// Result is an Answer or an error.
//
// An error that is a *RefusalError is terminal. Any other releases the claim and
// fails the message, so the same request is dispatched again.
type Result struct {
	Answer
	Err error
}

// RefusalError says that a request certainly did not leave and that no retry can mend it.
type RefusalError struct {
	Reason api.Reason
	Err    error
}

func (r *RefusalError) Error() string { return r.Err.Error() }
func (r *RefusalError) Unwrap() error { return r.Err }

// Driver carries out operations.
type Driver interface {
	// Dispatch starts or repeats operations on different things and returns one
	// result for each, in order. It is idempotent. It runs under the things'
	// claims, so no other dispatch for one of them is under way, but the caller
	// may die at any point and the answer be lost.
	Dispatch(ctx context.Context, requests []Request) []Result
}

// Observer is a driver whose operations are stored state, not messages. Once
// dispatched, one is superseded by the next at once, without an outcome.
type Observer interface {
	Driver

	// Observe returns how a dispatched operation stands now. It is called,
	// without a claim, on every api.Changed message for the operation's token
	// and when Again is due. It may therefore be stale or concurrent: it may
	// tidy up after the request's own Sequence and must never start anything.
	Observe(ctx context.Context, request Request) (Answer, error)
}
