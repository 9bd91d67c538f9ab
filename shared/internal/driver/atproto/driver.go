// Package atproto keeps records in AT Protocol repositories as they are declared.
//
// Every write is a compare-and-swap, and is entered in the resource's state one
// round before it is made, so that the driver always knows which records are
// its own. A repository's trouble is a wait, never an error. The package
// stores nothing itself and knows nothing of runs.
package atproto

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/sys/ambient"
	"github.com/cairn/cairn/shared/internal/sys/outbound"
)

// Secrets gives passwords. *outbound.Secrets is one.
type Secrets interface {
	Get(ctx context.Context, ref string) (outbound.Secret, error)
	Forget(ref string)
}

// Driver is the driver.Driver for api.DriverATProto. It is safe for concurrent use.
type Driver struct {
	http    *outbound.Client
	secrets Secrets
	env     ambient.Env

	mu       sync.Mutex
	accounts map[login]*account
}

// New returns a driver. It keeps sessions, so a process should have one.
func New(http *outbound.Client, secrets Secrets, env ambient.Env) *Driver {
	return &Driver{http: http, secrets: secrets, env: env, accounts: map[login]*account{}}
}

// Dispatch works on different accounts at once, and on one account's requests
// in turn: a repository takes one commit at a time anyway.
func (d *Driver) Dispatch(ctx context.Context, requests []driver.Request) []driver.Result {
	logins := lists.Map(requests, func(req driver.Request) login {
		return login{req.Provider.Service, req.Provider.Identifier, req.Provider.PasswordFrom}
	})
	byLogin := lists.Group(len(requests), func(i int) login { return logins[i] })
	// What is not begun in the first half of the caller's time waits for the next round.
	window := ctx
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		window, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	results := make([]driver.Result, len(requests))
	d.env.Each(len(byLogin), func(g int) {
		r := d.repo(logins[byLogin[g][0]])
		for _, i := range byLogin[g] {
			if window.Err() != nil && r.down == nil {
				r.down = errors.New("other records took up the time of this round")
			}
			results[i].Answer, results[i].Err = perform(ctx, r, requests[i])
		}
	})
	return results
}

func (d *Driver) repo(l login) *repo {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.accounts[l] == nil {
		d.accounts[l] = &account{}
	}
	return &repo{login: l, http: d.http, secrets: d.secrets, now: d.env.Now, account: d.accounts[l]}
}

func perform(ctx context.Context, r *repo, req driver.Request) (driver.Answer, error) {
	l, err := readState(req.DriverState)
	if err != nil {
		return driver.Answer{}, err
	}
	op := &operation{Request: req, repo: r, state: l}
	answer, err := op.run(ctx)
	if err != nil {
		answer = op.retryLater(err)
		op.state.Failures++
	} else {
		op.state.Failures = 0
	}
	// Nothing is written or removed but under an entry.
	answer.NothingMade = len(l.Entries)+len(op.state.Entries) == 0 && answer.Status != driver.Running && req.Verb == driver.Apply
	answer.DriverState, err = json.Marshal(op.state)
	return answer, err
}

// Waits for a repository double from firstBackoff to maxBackoff.
const (
	firstBackoff = time.Second
	maxBackoff   = 5 * time.Minute
)

// retryLater answers a round that could not finish.
func (op *operation) retryLater(err error) driver.Answer {
	answer := driver.Answer{
		Status:  driver.Pending,
		Reason:  api.ReasonRepoNotReady,
		Message: err.Error(),
		Again:   min(firstBackoff<<min(op.state.Failures, 16), maxBackoff, op.resync()),
	}
	if errors.Is(err, errLinkDenied) {
		answer.Reason = api.ReasonLinkDenied
	}
	if f, ok := errors.AsType[*xrpcError](err); ok {
		answer.Again = max(answer.Again, f.wait)
	}
	// A failed look for drift says nothing of the record, and must not unsettle its run.
	if op.settled() {
		answer.Status, answer.Message = driver.Running, "could not look for drift: "+answer.Message
	}
	return answer
}
