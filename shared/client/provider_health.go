package client

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
)

// unreadLimit is how long requests may lie in a queue that nobody reads before that is a failure.
const unreadLimit = time.Minute

// CheckProvider returns the checks of [Client.Doctor] that are about one registered Provider. It only reads.
func (c *Client) CheckProvider(ctx context.Context, provider api.Registration) []api.Check {
	return c.checkProviders(ctx, []api.Registration{provider})
}

func (c *Client) checkProviders(ctx context.Context, providers []api.Registration) []api.Check {
	providers = slices.DeleteFunc(slices.Clone(providers), func(r api.Registration) bool { return r.Document.Provider == nil })
	names := lists.Map(providers, func(r api.Registration) string { return r.Name })
	statuses, err := c.inspect.Answers(ctx, names...)
	if err != nil {
		return []api.Check{failedOn(api.Check{Kind: api.CheckProvider}, c.explain("read the providers' runs", err))}
	}
	checks := make([][]api.Check, len(providers))
	c.env.Each(len(providers), func(i int) { checks[i] = c.checkProvider(ctx, *providers[i].Document.Provider, statuses[names[i]]) })
	return slices.Concat(checks...)
}

func (c *Client) checkProvider(ctx context.Context, p api.Provider, status *api.ProviderStatus) []api.Check {
	traits := driver.TraitsOf(p.EffectiveDriver())
	hasApplier := traits.Certifier == driver.ByApplier
	check := api.Check{Status: api.CheckOK}
	if traits.Reports || hasApplier {
		template := "infra/provider.yaml"
		if hasApplier {
			template = "infra/applier/aws.yaml"
		}
		status.Queue = c.stack.ProviderQueue(p)
		check = c.checkDepth(ctx, api.Check{Name: status.Queue}, fmt.Sprintf("deploy %s for it, or correct the Provider's queue", template))
		status.Depth, check.Depth = check.Depth, nil
		check.Message += "; "
	}
	check.Kind, check.Name, check.Provider = api.CheckProvider, p.Name, status
	check = judgeAnswers(check, c.env.Now())
	if !hasApplier {
		return []api.Check{check}
	}
	return []api.Check{check, c.checkApplier(ctx, p.Name, status)}
}

// judgeAnswers completes the check of a provider's queue with what it has answered.
func judgeAnswers(check api.Check, now time.Time) api.Check {
	status := check.Provider
	if status.LastAnswer.IsZero() {
		check.Message += "no recent answer"
	} else {
		check.Message += fmt.Sprintf("last answer %s ago", since(status.LastAnswer, now))
	}
	if status.Unanswered == 0 {
		return check
	}
	waited := since(status.UnansweredSince, now)
	check.Message += fmt.Sprintf("; %d unanswered, the oldest for %s", status.Unanswered, waited)
	if status.Depth == nil || status.Depth.InFlight > 0 {
		return check
	}
	start := "start the provider, and check that it reads queue " + status.Queue
	idle := waited >= unreadLimit && since(status.LastAnswer, now) >= unreadLimit
	switch {
	case status.Depth.Waiting > 0 && idle:
		return failed(check, start, "%s; nothing reads its queue", check.Message)
	case status.Depth.Waiting > 0:
		return warned(check, "if this lasts, "+start, "%s", check.Message)
	case waited >= unreadLimit:
		return warned(check, "unless it is still at work, read the provider's log and its dead-letter queue, "+
			"and check that it may send to the callbacks queue", "%s", check.Message)
	}
	return check
}

func (c *Client) checkApplier(ctx context.Context, provider string, status *api.ProviderStatus) api.Check {
	check := api.Check{Kind: api.CheckApplier, Name: provider, Provider: status}
	lease, err := c.ApplierLease(ctx, provider)
	if err != nil {
		return failedOn(check, err)
	}
	status.Lease = &lease
	cure, now := fmt.Sprintf("start `cairn applier --provider %s` in or beside the cluster, or read its log", provider), c.env.Now()
	switch {
	case lease.Term == 0:
		return failed(check, cure, "no applier has ever held the lease")
	case !lease.Alive(now):
		return failed(check, cure, "the lease ran out %s ago; %s held it last", since(lease.Expires, now), lease.Holder)
	}
	return passed(check, "%s holds the lease, in term %d", lease.Holder, lease.Term)
}

func since(t, now time.Time) time.Duration { return max(now.Sub(t), 0).Truncate(time.Second) }
