package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/sys/build"
	"github.com/cairn/cairn/shared/internal/sys/format"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// probe is a round trip through one function.
type probe struct {
	function, queue string
	// A release that knows of no probes does nothing with an event of this type and
	// data: it rejects a cancel of no run, and finds no such token and no such grave.
	typ  api.EventType
	data map[string]string

	check    api.Check
	answer   store.ProbeAnswer
	answered bool
}

var errOlderStack = errors.New("the stack took the probe for a command")

func (c *Client) checkFunctions(ctx context.Context, timeout time.Duration) []api.Check {
	id := c.env.ID()
	probes := []*probe{
		{function: "commands", queue: c.stack.Commands(), typ: api.EventCancel, data: map[string]string{"name": ""}},
		{function: "callbacks", queue: c.stack.Callbacks(), typ: api.EventResourceChanged, data: map[string]string{"token": "none"}},
		{function: "worker", queue: c.stack.Work(), typ: "cairn.work.bury", data: map[string]string{"id": "none"}},
	}
	commands, worker := probes[0], probes[2]
	for _, err := range c.env.Try(len(probes), func(i int) error { return c.roundTrip(ctx, id, probes[i], timeout) }) {
		if errors.Is(err, errOlderStack) {
			return []api.Check{
				passed(commands.check, "it answered"),
				failed(api.Check{Kind: api.CheckVersion}, cureDeploy,
					"the stack is older than this program: it cannot say its version, and its other functions cannot be checked"),
			}
		}
	}
	var checks []api.Check
	var answers []store.ProbeAnswer
	for _, p := range probes {
		checks = append(checks, p.check)
		if p.answered {
			answers = append(answers, p.answer)
		}
	}
	sweeper := c.functionCheck("sweeper")
	switch {
	case !commands.answered || !worker.answered:
		sweeper = warned(sweeper, "see to the functions above first", "not checked: it is reached through the commands function and the worker")
	case commands.answer.Sweep == 0:
		sweeper = warned(sweeper, "start `cairn dev` without `--sweep 0`", "it is turned off, so no schedule ticks and no lost timer is noticed")
	default:
		sweeper = c.awaitSweep(ctx, id, commands.answer.Sweep+timeout)
	}
	checks = append(checks, sweeper)
	if len(answers) > 0 {
		checks = append(checks, checkVersions(build.Version(), answers))
	}
	return checks
}

func (c *Client) functionCheck(function string) api.Check {
	return api.Check{Kind: api.CheckFunction, Name: fmt.Sprintf("%s-%s", c.stack, function)}
}

// roundTrip sends a probe, waits for the answer and fills in p. Its only error is errOlderStack.
func (c *Client) roundTrip(ctx context.Context, id string, p *probe, timeout time.Duration) error {
	p.check = c.functionCheck(p.function)
	start := c.env.Now()
	event := api.Event{ID: id, Source: store.ProbeSource, Type: p.typ, Time: start, Actor: c.actor}
	err := message.Send(ctx, c.queues, queue.Outgoing{Queue: p.queue}, event, p.data)
	if errors.Is(err, api.ErrDenied) {
		p.check = warned(p.check, "run `cairn doctor` with the stack's operator policy", "not checked: no permission to send to %s", p.queue)
		return nil
	}
	if err == nil {
		p.answered, err = c.waitUntil(ctx, timeout, func() (bool, error) { return c.readAnswer(ctx, id, p) })
	}
	switch {
	case errors.Is(err, errOlderStack):
		return err
	case errors.Is(err, api.ErrNoQueue):
		p.check = failed(p.check, cureDeploy+orOperator, "its queue %s does not exist, or may not be seen", p.queue)
	case err != nil:
		p.check = failedOn(p.check, c.explain("probe "+p.queue, err))
	case !p.answered:
		p.check = failed(p.check, fmt.Sprintf("read the log /aws/lambda/%s and check that its event source is enabled; "+
			"`make deploy` replaces code that was deployed unbuilt; locally, start `cairn dev` without --no-functions", p.check.Name),
			"no answer in %s to a message on %s", timeout, p.queue)
	default:
		p.check = passed(p.check, "it answered in %s", c.env.Now().Sub(start).Round(time.Millisecond))
	}
	return nil
}

func (c *Client) readAnswer(ctx context.Context, id string, p *probe) (answered bool, err error) {
	p.answer, answered, err = c.store.ProbeAnswer(ctx, id, p.queue)
	if err != nil || answered {
		return answered, err
	}
	_, rejected, err := c.store.Receipt(ctx, id)
	if rejected {
		return false, errOlderStack
	}
	return false, err
}

func (c *Client) awaitSweep(ctx context.Context, id string, timeout time.Duration) api.Check {
	check, start := c.functionCheck("sweeper"), c.env.Now()
	swept, err := c.waitUntil(ctx, timeout, func() (bool, error) { return c.store.ProbeSwept(ctx, id) })
	switch {
	case err != nil:
		return failedOn(check, c.explain("probe the sweeper", err))
	case !swept:
		return failed(check, fmt.Sprintf("read the log /aws/lambda/%s and check that its schedule is enabled", check.Name), "no sweep in %s", timeout)
	}
	return passed(check, "it swept within %s", c.env.Now().Sub(start).Round(time.Millisecond))
}

// waitUntil calls done until it says so or fails, for as long as timeout.
func (c *Client) waitUntil(ctx context.Context, timeout time.Duration, done func() (bool, error)) (bool, error) {
	for start := c.env.Now(); ; {
		ok, err := done()
		waited := c.env.Now().Sub(start)
		if ok || err != nil || waited >= timeout {
			return ok, err
		}
		if err := c.env.Sleep(ctx, min(max(waited/10, minPause), maxPause)); err != nil {
			return false, err
		}
	}
}

// checkVersions compares what the functions said of themselves with one another and with this program.
func checkVersions(own string, answers []store.ProbeAnswer) api.Check {
	describe := func(version string, format int) string {
		return fmt.Sprintf("%s (format %d)", cmp.Or(version, "an unnamed build"), format)
	}
	check := api.Check{Kind: api.CheckVersion}
	oldest := slices.MinFunc(answers, func(a, b store.ProbeAnswer) int { return cmp.Compare(a.Format, b.Format) })
	theirs, ours := describe(oldest.Version, oldest.Format), describe(own, format.Current)
	differs := func(a store.ProbeAnswer) bool { return a.Version != oldest.Version || a.Format != oldest.Format }
	switch {
	case oldest.Format < format.Current:
		return failed(check, cureDeploy, "the stack, %s, is older than this program, %s", theirs, ours)
	case slices.ContainsFunc(answers, differs):
		return warned(check, "wait for the deployment under way, or run `make deploy` again", "the functions are of different versions")
	case oldest.Format > format.Current:
		return warned(check, "upgrade this program", "the stack, %s, is newer than this program, %s", theirs, ours)
	case own != "" && oldest.Version != "" && own != oldest.Version:
		return warned(check, "upgrade whichever is older, the stack first", "the stack is %s and this program is %s", theirs, ours)
	}
	return passed(check, "the stack is %s and this program is %s", theirs, ours)
}
