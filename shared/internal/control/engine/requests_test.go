package engine_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/queue"
	"github.com/cairn/cairn/shared/internal/testkit/enginetest"
)

// tools/released-requests runs this file in the released commit, so it keeps to what that has.

var writeRequests = flag.String("requests", "", "write the requests that are counted to this `file`")

const diamond = `
name: shop
resources:
  - {name: top, type: thing, spec: {version: 1}}
  - {name: left, type: thing, spec: {version: 1, top: "${top.id}"}}
  - {name: right, type: thing, spec: {version: 1, top: "${top.id}"}}
  - {name: bottom, type: thing, spec: {version: 1, left: "${left.id}", right: "${right.id}"}}
outputs: {id: "${bottom.id}"}
`

// story is the life of a run that uses nothing but what was released.
type story struct {
	*enginetest.Harness
	provider *enginetest.Provider
	// step ends one part of the story, and counts it.
	step func(name string)
}

// life creates, repeats, updates and deletes a run. Its document has `version: 1` in what is to change.
func life(document string) func(story) {
	return func(s story) {
		s.Apply(document)
		s.RequirePhase("shop", api.PhaseReady)
		s.step("create")
		s.Apply(document)
		s.step("same")
		s.Apply(strings.ReplaceAll(document, "version: 1", "version: 2"))
		s.RequirePhase("shop", api.PhaseReady)
		s.step("update")
		s.Delete("shop")
		s.RequirePhase("shop", api.PhaseDeleted)
		s.step("delete")
	}
}

func prepared(documents string, rest func(story)) func(story) {
	return func(s story) {
		s.Queues.Create("events", queue.Settings{})
		s.Apply(documents)
		s.step("register")
		rest(s)
	}
}

func failures(s story) {
	s.Apply(diamond)
	s.step("create")
	s.provider.Fail("apply extra")
	s.Apply(strings.Replace(diamond, "resources:", "resources:\n  - {name: extra, type: thing, dependsOn: [left]}", 1))
	s.RequirePhase("shop", api.PhaseRolledBack)
	s.step("rollback")
	s.provider.Reset()
	s.Retry("shop")
	s.RequirePhase("shop", api.PhaseReady)
	s.step("retry")
	s.Apply(diamond)
	s.RequirePhase("shop", api.PhaseReady)
	s.step("prune")
}

func slowProvider(s story) {
	s.provider.Hold("apply left", "apply right", "apply bottom")
	s.Apply(diamond)
	s.provider.Report("apply left", api.Report{Status: api.Provisioning, Message: "half way"})
	s.Jump(3 * enginetest.Visibility)
	s.Sweep()
	s.Settle()
	s.provider.Finish("apply left")
	s.provider.Finish("apply right")
	s.step("begin")
	s.Cancel("shop")
	s.provider.Finish("apply bottom")
	s.RequirePhase("shop", api.PhaseCancelled)
	s.step("cancel")
}

func atRest(s story) {
	s.Apply(diamond)
	s.step("create")
	s.provider.Finish("apply left")
	s.step("repeat")
	s.provider.Report("apply left", api.Report{Status: api.Running, Outputs: api.Object{"id": "moved"}})
	s.RequirePhase("shop", api.PhaseReady)
	s.step("news")
	s.Jump(time.Hour)
	s.Sweep()
	s.Settle()
	s.step("sweep")
}

// news has the root of a READY run report another id, which its dependents read.
func news(dependents ...string) func(story) {
	return func(s story) {
		s.Apply("{name: shop, resources: [{name: root, type: thing}, {name: other, type: thing}, {" + strings.Join(dependents, "}, {") + "}]}")
		s.step("create")
		s.provider.Report("apply root", api.Report{Status: api.Running, Outputs: api.Object{"id": "moved"}})
		s.RequirePhase("shop", api.PhaseReady)
		s.step("news")
	}
}

var stories = []struct {
	name string
	tell func(story)
}{
	{"one", life("{name: shop, resources: [{name: a, type: thing, spec: {version: 1}}]}")},
	{"chain", life(graphOf(10, 1, inARow))},
	{"diamond", life(diamond)},
	{"fan", life(graphOf(50, 1, outAndIn))},
	{"unconnected", life(graphOf(12, 1, unconnected))},
	{"forEach", life(overInstances(13, 1))},
	{"value", life(`{name: shop, ttl: 1h, resources: [{name: v, type: value, spec: {version: 1}}, {name: a, type: thing, spec: {of: "${v.version}"}}]}`)},
	{"run.read", prepared("{name: base, resources: [{name: a, type: thing}], outputs: {id: '${a.id}'}}",
		life(`{name: shop, resources: [{name: base, type: run.read, spec: {name: base}}, {name: a, type: thing, spec: {version: 1, of: "${base.id}"}}]}`))},
	{"policy", prepared("{kind: Policy, name: backups, patch: {backups: true}}", life(diamond))},
	{"trigger", prepared("{kind: Trigger, name: tell, on: {run: {}}, action: {queue: events}}", life(diamond))},
	{"failures", failures},
	{"slow", slowProvider},
	{"rest", atRest},
	{"siblings", news(
		`name: a, type: thing, spec: {of: "${root.id}${other.id}"}`, `name: b, type: thing, spec: {of: "${root.id}${other.id}"}`,
		`name: c, type: thing, spec: {of: "${root.id}${other.id}"}`,
	)},
	{"values", news(
		`name: a, type: value, spec: {id: "${root.id}"}`, `name: b, type: value, spec: {id: "${a.id}"}`,
		`name: c, type: value, spec: {id: "${b.id}"}`, `name: d, type: thing, spec: {of: "${c.id}"}`,
	)},
	{"instances", news(`name: a, type: thing, forEach: [x, y, z], spec: {of: "${root.id}"}`)},
	{"replaced", news(`name: a, type: thing, replaceOnChange: true, spec: {of: "${root.id}"}`)},
}

// countRequests returns a line for each step of each story: its name, its requests to the table, and its sends.
func countRequests(t *testing.T) string {
	var lines strings.Builder
	for _, s := range stories {
		h, p := setUp(t)
		c := countCalls(h)
		s.tell(story{h, p, func(step string) {
			sends := 0
			for _, call := range c.calls {
				if call == "send" {
					sends++
				}
			}
			fmt.Fprintf(&lines, "%-20s %4d %4d\n", s.name+"/"+step, len(c.calls)-sends, sends)
			*c = tally{}
		}})
	}
	return lines.String()
}

// Today's counts are kept as well, or what has been saved since the release would hide a request that is added.
func TestWhatARunDoesNotUseCostsItNoRequest(t *testing.T) {
	counted := countRequests(t)
	if *writeRequests != "" {
		require.NoError(t, os.WriteFile(*writeRequests, []byte(counted), 0o600))
		return
	}
	today, err := os.ReadFile("testdata/requests.txt")
	require.NoError(t, err)
	assert.Equal(t, string(today), counted, "if the change is meant, run this test with -requests testdata/requests.txt")

	released, err := os.Open("testdata/requests-released.txt")
	require.NoError(t, err)
	defer released.Close()
	for line := range strings.Lines(counted) {
		var now, then struct {
			step         string
			table, sends int
		}
		_, err := fmt.Sscan(line, &now.step, &now.table, &now.sends)
		require.NoError(t, err)
		_, err = fmt.Fscan(released, &then.step, &then.table, &then.sends)
		require.NoError(t, err)
		require.Equal(t, then.step, now.step, "the stories have changed: run tools/released-requests")
		assert.LessOrEqual(t, now.table, then.table, "%s: requests to the table", now.step)
		assert.LessOrEqual(t, now.sends, then.sends, "%s: sends", now.step)
	}
}
