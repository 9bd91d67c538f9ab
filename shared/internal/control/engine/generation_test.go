package engine_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
	"github.com/cairn/cairn/shared/internal/sys/table"
	"github.com/cairn/cairn/shared/internal/sys/table/tabletest"
	"github.com/cairn/cairn/shared/internal/testkit/enginetest"
)

// ledger is a stack with a provider of things, and the run shop.
type ledger struct {
	*enginetest.Harness
	cloud *enginetest.Provider
	t     *testing.T
}

func newLedger(t *testing.T) ledger {
	t.Parallel()
	h := enginetest.New(t)
	return ledger{h, h.Provider("cloud", "thing"), t}
}

func shopOfSize(size int) string {
	return fmt.Sprintf("{name: shop, resources: [{name: a, type: thing, spec: {size: %d}}]}", size)
}

func (l ledger) send(event api.Event, data any) api.Receipt {
	id := enginetest.Send(l.Harness, enginetest.Stack.Commands(), event, data)
	l.Settle()
	return l.Receipt(id)
}

func (l ledger) rollback(to int64) api.Receipt {
	return l.send(api.Event{Type: api.EventRollback}, api.RollbackCommand{Name: "shop", To: to})
}

func (l ledger) generations() []api.Generation {
	l.t.Helper()
	generations, err := l.Inspect.Generations(l.t.Context(), "shop")
	require.NoError(l.t, err)
	return generations
}

// outcomes gives each generation as its number and its outcome, and the current one with a star.
func (l ledger) outcomes() []string {
	l.t.Helper()
	return lists.Map(l.generations(), func(g api.Generation) string {
		return fmt.Sprintf("%d %s%s", g.Generation, g.Outcome, map[bool]string{true: "*"}[g.Current])
	})
}

func (l ledger) document(generation int64) *api.Run {
	l.t.Helper()
	doc, err := l.Inspect.Document(l.t.Context(), "shop", generation)
	require.NoError(l.t, err)
	return doc
}

func (l ledger) count(prefix string) (n int) {
	for _, item := range l.Table.Items() {
		if strings.HasPrefix(item.PK, prefix) || strings.HasPrefix(item.SK, prefix) {
			n++
		}
	}
	return n
}

// commitsOfGenerations returns the keys of each commit during act that writes a filed generation.
func (l ledger) commitsOfGenerations(act func()) (commits []string) {
	l.InterceptTable(tabletest.Funcs{Commit: func(ctx context.Context, next table.Table, writes ...table.Write) error {
		keys := fmt.Sprint(lists.Map(writes, func(w table.Write) table.Key { return w.Item.Key }))
		if strings.Contains(keys, " g#") {
			commits = append(commits, keys)
		}
		return next.Commit(ctx, writes...)
	}})
	act()
	return commits
}

func TestAGenerationKeepsWhoAppliedItAndHowItEnded(t *testing.T) {
	l := newLedger(t)
	first := l.send(api.Event{Type: api.EventApply, Actor: "ana", Message: "first"}, l.Documents(shopOfSize(1))[0])
	l.send(api.Event{Type: api.EventApply, Actor: "bo", Message: "the same"}, l.Documents(shopOfSize(1))[0])

	l.cloud.Fail("apply broken")
	l.Apply("{name: shop, resources: [{name: broken, type: thing}]}")
	assert.Equal(t, []string{"1 READY*", "2 ROLLED_BACK"}, l.outcomes())
	assert.Equal(t, "a", l.document(0).Resources[0].Name, "the current document is the one that the run has")

	l.cloud.Hold("apply a")
	l.Apply(shopOfSize(3))
	assert.Equal(t, []string{"1 READY", "2 ROLLED_BACK", "3 PROGRESSING*"}, l.outcomes())
	l.Apply(shopOfSize(4))
	l.cloud.Answer = enginetest.Obey
	l.cloud.Finish("apply a")
	assert.Equal(t, []string{"1 READY", "2 ROLLED_BACK", "3 SUPERSEDED", "4 READY*"}, l.outcomes())
	assert.Equal(t, "broken", l.document(2).Resources[0].Name)

	g := l.generations()[0]
	assert.Equal(t, []string{"ana", "first"}, []string{g.Actor, g.Message})
	assert.WithinDuration(t, first.Time, g.Time, enginetest.Visibility)

	l.Delete("shop")
	assert.Equal(t, []string{"1 READY", "2 ROLLED_BACK", "3 SUPERSEDED", "4 READY"}, l.outcomes())
	assert.Contains(t, l.rollback(1).Message, "run shop has been deleted")
	l.Apply(shopOfSize(5))
	assert.Equal(t, []string{"1 READY*"}, l.outcomes(), "a new run of the name begins afresh")

	long := l.send(api.Event{Type: api.EventApply, Message: strings.Repeat("x", api.MaxNoteBytes+1)}, l.Documents(shopOfSize(6))[0])
	assert.Contains(t, long.Message, "message: it is 1001 bytes, over the limit of 1000")
}

func TestTheLastFiftyGenerationsAreKept(t *testing.T) {
	l := newLedger(t)
	for size := 1; size <= api.MaxGenerations; size++ {
		l.Apply(shopOfSize(size))
	}
	blobs := l.count("blob#")
	l.Apply(shopOfSize(51))
	l.Apply(shopOfSize(52))

	generations := l.generations()
	require.Len(t, generations, api.MaxGenerations)
	assert.EqualValues(t, 3, generations[0].Generation)
	assert.Equal(t, api.MaxGenerations-1, l.count("g#"))
	assert.Equal(t, blobs, l.count("blob#"))
	assert.Contains(t, l.rollback(2).Message, "generation 2 of run shop is not kept")
	assert.Contains(t, l.rollback(53).Message, "its latest is 52")

	l.Restart()
	l.rollback(3)
	assert.EqualValues(t, 3, l.cloud.Last("apply a").Spec["size"])

	assert.Len(t, l.commitsOfGenerations(func() { l.Delete("shop") }), 1)
	assert.Zero(t, l.count("blob#"), "the documents go with the run")
	assert.Len(t, l.generations(), api.MaxGenerations)
}

func TestFiledGenerationsCostADeleteNoRequest(t *testing.T) {
	t.Parallel()
	commits := func(generations, padding int) int64 {
		h := enginetest.New(t)
		for n := range generations {
			h.Apply(fmt.Sprintf("{name: shop, inputs: {n: %d, pad: x%s}, resources: [{name: a, type: value}]}", n, strings.Repeat("x", padding)))
		}
		var count atomic.Int64
		h.InterceptTable(tabletest.Funcs{Commit: func(ctx context.Context, next table.Table, writes ...table.Write) error {
			count.Add(1)
			return next.Commit(ctx, writes...)
		}})
		h.Delete("shop")
		assert.Zero(t, ledger{Harness: h}.count("blob#"))
		return count.Load()
	}
	alone := commits(1, 0)
	assert.Equal(t, alone, commits(2, 0))
	assert.Equal(t, alone, commits(2, 100<<10))
	assert.Equal(t, commits(14, 0)+1, commits(14, 256<<10), "more than a transaction is sure to take")
}

func TestAGenerationIsFiledInTheWriteOfItsSuccessor(t *testing.T) {
	l := newLedger(t)
	l.Apply(shopOfSize(1))
	assert.Zero(t, l.count("g#"))
	together := l.commitsOfGenerations(func() { l.Apply(shopOfSize(2)) })
	require.Len(t, together, 1)
	assert.Contains(t, together[0], "receipt#")
}

func TestAFiledDocumentOutlivesTheHeadsCopy(t *testing.T) {
	l := newLedger(t)
	var noise strings.Builder
	for noise.Len() < 2<<20 { // with its copy, more chunks than a transaction takes
		noise.WriteString(l.Env.ID())
	}
	large := l.Documents(shopOfSize(1))[0]
	large.Run.Inputs = api.Object{"noise": noise.String()}
	data, err := api.Marshal(large)
	require.NoError(t, err)
	staged, err := store.New(l.Table, l.Env).Stage(t.Context(), data)
	require.NoError(t, err)
	l.send(api.Event{Type: api.EventApply}, staged)
	// The second replace stores the very bytes that it files.
	for range 2 {
		l.send(api.Event{Type: api.EventReplace}, api.ReplaceCommand{Name: "shop"})
	}
	l.Apply(shopOfSize(2))
	for generation := range int64(3) {
		assert.True(t, large.Run.Inputs["noise"] == l.document(generation + 1).Inputs["noise"], "generation %d", generation+1) //nolint:testifylint // a diff would be megabytes
	}

	l.cloud.Reset()
	l.rollback(3)
	assert.Equal(t, []string{"apply a"}, l.cloud.Log(), "to go back to a replace replaces nothing")
}

func TestAnAbortedCandidateLeavesNoGeneration(t *testing.T) {
	l := newLedger(t)
	certified := func(size int) api.Document {
		return l.Documents(strings.Replace(shopOfSize(size), "{", "{rollout: certified, cut: manual, ", 1))[0]
	}
	l.Apply(shopOfSize(1))
	l.send(api.Event{Type: api.EventApply, Message: "dropped"}, certified(2))
	assert.Equal(t, []string{"1 READY*"}, l.outcomes())
	l.send(api.Event{Type: api.EventRolloutAbort}, api.RolloutCommand{Name: "shop"})

	l.send(api.Event{Type: api.EventApply, Actor: "ana", Message: "kept"}, certified(3))
	l.send(api.Event{Type: api.EventRolloutAbort, Actor: "ana"}, api.RolloutCommand{Name: "shop"})
	l.send(api.Event{Type: api.EventRetry, Actor: "ana"}, api.RetryCommand{Name: "shop"})
	l.send(api.Event{Type: api.EventRolloutCut, Actor: "bo"}, api.RolloutCommand{Name: "shop", FencingToken: 3})
	assert.Equal(t, []string{"1 READY", "2 READY*"}, l.outcomes())
	assert.Equal(t, []string{"ana", "kept"}, []string{l.generations()[1].Actor, l.generations()[1].Message})
	assert.EqualValues(t, 3, l.document(2).Resources[0].Spec["size"])
}

func TestARollbackGoesToTheLastOtherDocumentThatWasReady(t *testing.T) {
	l := newLedger(t)
	assert.Contains(t, l.rollback(0).Message, "there is no run named shop")
	l.Apply(shopOfSize(1))
	assert.Contains(t, l.rollback(0).Message, "no earlier generation that was READY")
	l.cloud.Fail("apply broken")
	l.Apply("{name: shop, resources: [{name: broken, type: thing}]}")
	l.Apply(shopOfSize(3))
	l.send(api.Event{Type: api.EventReplace}, api.ReplaceCommand{Name: "shop"})

	for _, stale := range []api.RollbackCommand{{Name: "shop", IfGeneration: 3}, {Name: "shop", IfGeneration: 4, IfRunID: "another"}} {
		assert.Equal(t, api.ReasonConflict, l.send(api.Event{Type: api.EventRollback}, stale).Reason)
	}

	l.cloud.Reset()
	assert.EqualValues(t, 5, l.rollback(0).Generation)
	assert.Equal(t, []string{"apply a"}, l.cloud.Log())
	assert.EqualValues(t, 1, l.cloud.Last("apply a").Spec["size"])
	assert.EqualValues(t, 1, l.generations()[4].RollbackTo)
	assert.Equal(t, "generation 5 is unchanged", l.Submit(shopOfSize(1)).Message)
}

func TestAGenerationHasTheSenderThatSQSNames(t *testing.T) {
	l := newLedger(t)
	for size, sender := range []string{"AROAEXAMPLE:ana", "AIDAEXAMPLE"} {
		body, err := message.Write(api.Event{Type: api.EventApply, Time: l.Env.Now()}, l.Documents(shopOfSize(size))[0])
		require.NoError(t, err)
		sent := queue.Message{ID: l.Env.ID(), Body: body, Sender: sender, Deliveries: 1}
		require.NoError(t, l.Router.Handle(t.Context(), enginetest.Stack.Commands(), []queue.Message{sent})[0])
		l.Settle()
	}
	assert.Equal(t, []string{"AROAEXAMPLE:ana", "AIDAEXAMPLE"}, lists.Map(l.generations(), func(g api.Generation) string { return g.Sender }))
}

func TestARollbackSaysThatItTakesUpWhatWasRetained(t *testing.T) {
	l := newLedger(t)
	l.Apply("{name: shop, resources: [{name: a, type: thing, deletionPolicy: Retain}]}")
	l.Apply("{name: shop, resources: []}")
	_, draft, err := l.Inspect.DraftRollback(t.Context(), api.RollbackCommand{Name: "shop"})
	require.NoError(t, err)
	assert.Equal(t, "it was retained, and is taken up again", draft.Plan.Changes[0].Note)
}

func TestTheDocumentOfAReplaceStartsNothing(t *testing.T) {
	l := newLedger(t)
	l.Apply(shopOfSize(1))
	l.send(api.Event{Type: api.EventReplace}, api.ReplaceCommand{Name: "shop"})
	plan, err := l.Inspect.Plan(t.Context(), l.document(0))
	require.NoError(t, err)
	assert.False(t, plan.Differs())
}

func TestARollbackDestroysNothingProtected(t *testing.T) {
	l := newLedger(t)
	l.Apply(shopOfSize(1))
	l.Apply("{name: shop, resources: [{name: a, type: thing}, {name: db, type: thing, deletionPolicy: Protect}]}")
	assert.Contains(t, l.rollback(1).Message, "deletionPolicy Protect forbids deleting or replacing db")
	assert.Empty(t, l.cloud.All("delete db"))
}

func TestARollbackUndoesRenamesWithoutMakingAnythingAnew(t *testing.T) {
	const zones = `name: zone, forEach: [{id: a, at: x}, {id: b, at: y}], spec: {at: "${item.at}"}`
	for name, c := range map[string]struct {
		// generations has the resources of each, and a star on the one to go back to.
		generations []string
		want        []string
	}{
		"a chain":                  {generations: []string{"{name: a}", "*{name: b, renamedFrom: a}", "{name: c, renamedFrom: b}"}},
		"a name that is used anew": {[]string{"*{name: a}", "{name: b, renamedFrom: a}", "{name: b}, {name: a}"}, []string{"delete a"}},
		"a spent rename":           {[]string{"{name: a}", "*{name: b, renamedFrom: a}", "{name: b}, {name: a}"}, []string{"delete a"}},
		"a thing that has gone":    {generations: []string{"*{name: a}", "{name: b}", "{name: a, renamedFrom: b}"}},
		"into a forEach":           {generations: []string{"*{name: a}", "{name: a, forEach: [x], renames: {x: a}}"}},
		"out of a forEach":         {generations: []string{"*{name: a, forEach: [x]}", "{name: b, renamedFrom: 'a[x]'}"}},
		"an instance":              {generations: []string{"{name: a, forEach: [x]}", "*{name: a, forEach: [y], renames: {y: x}}", "{name: a, forEach: [z], renames: {z: y}}"}},
		"a forEachKey":             {generations: []string{"*{" + zones + ", forEachKey: '${item.id}'}", "{" + zones + ", forEachKey: '${item.at}'}"}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger(t)
			var to int64
			for i, resources := range c.generations {
				resources, marked := strings.CutPrefix(resources, "*")
				if marked {
					to = int64(i + 1)
				}
				l.Apply("{name: shop, resources: [" + strings.ReplaceAll(resources, "{name:", "{type: thing, name:") + "]}")
			}
			first := l.cloud.Requests[0].ResourceID
			l.cloud.Reset()
			l.Restart()
			require.Equal(t, api.Accepted, l.rollback(to).Status)
			l.RequirePhase("shop", api.PhaseReady)
			assert.ElementsMatch(t, c.want, l.cloud.Log())
			for _, r := range l.cloud.Requests {
				assert.NotEqual(t, first, r.ResourceID, "the oldest thing is the one that stays")
			}
		})
	}
}

func TestSecretsAreKeptByAnApplyAndGoBackInARollback(t *testing.T) {
	l := newLedger(t)
	apply := func(password, message string) {
		l.send(api.Event{Type: api.EventApply, Message: message}, l.Documents(`{name: shop, sensitiveInputs: [password], inputs: {size: 1, password: ` + password + `},
  resources: [{name: a, type: thing, spec: {size: "${inputs.size}", password: "${inputs.password}"}}]}`)[0])
	}
	apply("hush-one", "")
	apply("hush-two", "from hush-two on")

	doc := l.document(0)
	assert.Equal(t, "generation 2 is unchanged", l.send(api.Event{Type: api.EventApply}, api.Document{Run: doc}).Message)
	doc.Inputs["size"] = 2
	plan, err := l.Inspect.Plan(t.Context(), doc)
	require.NoError(t, err)
	require.Len(t, plan.Changes[0].Fields, 1)
	l.send(api.Event{Type: api.EventApply}, api.Document{Run: doc})
	assert.Equal(t, api.Object{"size": int64(2), "password": "hush-two"}, l.cloud.Last("apply a").Spec)

	diff, err := l.Inspect.Diff(t.Context(), "shop", 1, 0)
	require.NoError(t, err)
	mask := &api.Value{Data: api.Hidden}
	assert.Equal(t, api.Diff{Name: "shop", From: 1, To: 3, Fields: []api.FieldDiff{
		{Path: "inputs.password", Before: mask, After: mask},
		{Path: "inputs.size", Before: &api.Value{Data: int64(1)}, After: &api.Value{Data: int64(2)}},
	}}, diff)

	l.rollback(1)
	assert.Equal(t, api.Object{"size": int64(1), "password": "hush-one"}, l.cloud.Last("apply a").Spec)

	doc.Name = "copy"
	refused := l.send(api.Event{Type: api.EventApply}, api.Document{Run: doc})
	assert.True(t, refused.Invalid)
	assert.Contains(t, refused.Message, "run copy has no value at inputs.password to keep")

	shown, err := api.Marshal([]any{l.generations(), l.document(1), l.document(2), plan, l.Logs.String()})
	require.NoError(t, err)
	assert.NotContains(t, string(shown), "hush")
}

func TestMarkingAnInputSensitiveHidesItInEarlierGenerations(t *testing.T) {
	l := newLedger(t)
	l.Apply("{name: shop, inputs: {password: hush-one}, resources: []}")
	l.Apply("{name: shop, inputs: {password: hush-two}, resources: []}")
	l.Apply("{name: shop, inputs: {password: hush-two}, sensitiveInputs: [password], resources: []}")
	diff, err := l.Inspect.Diff(t.Context(), "shop", 1, 2)
	require.NoError(t, err)
	assert.Len(t, diff.Fields, 1)
	shown, err := api.Marshal([]any{diff, l.document(1)})
	require.NoError(t, err)
	assert.NotContains(t, string(shown), "hush")
}

func TestASecretIsHiddenWhereAnotherGenerationOrAMessageRepeatsIt(t *testing.T) {
	l := newLedger(t)
	const marked = `{name: shop, inputs: {p: %s}, sensitiveInputs: [p], resources: [{name: a, type: thing, spec: {p: "${inputs.p}"}}]}`
	l.Apply("{name: shop, resources: [{name: a, type: thing, spec: {p: hush-one}}]}")
	l.Apply(fmt.Sprintf(marked, "hush-one"))
	diff, err := l.Inspect.Diff(t.Context(), "shop", 1, 0)
	require.NoError(t, err)
	first := l.document(1)
	l.send(api.Event{Type: api.EventApply, Message: "hush-one has leaked"}, l.Documents(fmt.Sprintf(marked, "hush-two"))[0])
	l.send(api.Event{Type: api.EventSuspend}, api.SuspendCommand{Name: "shop", Message: "so has hush-two"})

	shown, err := api.Marshal([]any{diff, first, l.generations(), l.Run("shop"), l.History("shop")})
	require.NoError(t, err)
	assert.NotContains(t, string(shown), "hush")
	assert.Contains(t, string(shown), "so has")
}

func TestAFieldThatAProviderCallsSensitiveIsHiddenInPlansAndDocuments(t *testing.T) {
	l := newLedger(t)
	l.Apply(l.cloud.Document("thing") + "sensitive: [listed]")
	l.cloud.On(&api.Report{Status: api.Running, Sensitive: []string{"reported"}}, "apply a")
	const shop = "{name: shop, resources: [{name: a, type: thing, spec: {size: %d, listed: hush-a%[1]d, reported: hush-b%[1]d}}]}"
	l.Apply(fmt.Sprintf(shop, 1))
	plan := l.Plan(fmt.Sprintf(shop, 2))
	assert.Len(t, plan.Changes[0].Fields, 3)
	l.Apply(fmt.Sprintf(shop, 2))
	diff, err := l.Inspect.Diff(t.Context(), "shop", 1, 2)
	require.NoError(t, err)

	doc := l.document(0)
	assert.Equal(t, api.Object{"size": int64(2)}, doc.Resources[0].Spec)
	assert.Equal(t, "generation 2 is unchanged", l.send(api.Event{Type: api.EventApply}, api.Document{Run: doc}).Message)
	l.Apply("{kind: Module, name: m, resources: [{name: a, type: thing, spec: {listed: hush-m}}]}")
	module, err := l.Inspect.Module(t.Context(), "m")
	require.NoError(t, err)
	shown, err := api.Marshal([]any{plan, diff, l.document(1), module})
	require.NoError(t, err)
	assert.NotContains(t, string(shown), "hush")
}

func TestARollbackHasTheModuleThatItsGenerationHad(t *testing.T) {
	l := newLedger(t)
	const module = `{kind: Module, name: tenant, parameters: {key: {sensitive: true}, size: {default: %d}},
  resources: [{name: a, type: thing, spec: {size: "${inputs.size}", key: "${inputs.key}"}}]}`
	l.Apply(fmt.Sprintf(module, 1))
	l.Apply("{name: shop, module: tenant, inputs: {key: hush}}")
	l.Apply(fmt.Sprintf(module, 2))
	assert.Equal(t, "generation 1 is unchanged", l.send(api.Event{Type: api.EventApply}, api.Document{Run: l.document(0)}).Message)
	l.Apply("{name: shop, module: tenant, keep: [inputs.key]}")
	assert.Equal(t, api.Object{"size": int64(2), "key": "hush"}, l.cloud.Last("apply a").Spec)

	l.rollback(0)
	assert.Equal(t, api.Object{"size": int64(1), "key": "hush"}, l.cloud.Last("apply a").Spec)
	assert.Empty(t, l.document(0).Inputs, "what was left to its default still is")
}
