package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/testkit/enginetest"
)

// fastClock returns a function that sends reports, all in this millisecond, from a clock that is a minute ahead.
func fastClock(h *enginetest.Harness) func(after time.Duration, to enginetest.Request, report api.Report) {
	now := h.Now()
	return func(after time.Duration, to enginetest.Request, report api.Report) {
		h.Jump(now.Sub(h.Now()))
		report.Token = to.Token
		enginetest.Send(h, enginetest.Stack.Callbacks(), api.Event{Type: api.EventResourceStatus, Time: now.Add(time.Minute + after)}, report)
		h.Settle()
	}
}

func TestAClockThatIsAheadKeepsItsOrderWithinAMillisecond(t *testing.T) {
	const db = "{name: shop, resources: [{name: db, type: thing}]}"
	t.Run("reports", func(t *testing.T) {
		h, p := setUp(t)
		h.Apply(db)
		send := fastClock(h)
		report := func(after time.Duration, id string) any {
			send(after, p.Last("apply db"), api.Report{Status: api.Running, Outputs: api.Object{"id": id}})
			return h.Resource("shop", "db").Outputs["id"]
		}
		assert.Equal(t, "second", report(time.Nanosecond, "second"))
		assert.Equal(t, "second", report(0, "first"))
		assert.Equal(t, "fourth", report(20*time.Microsecond, "fourth"))
		assert.Equal(t, "fourth", report(10*time.Microsecond, "third"))
		h.Jump(time.Second)
		send = fastClock(h)
		assert.Equal(t, "corrected", report(-59*time.Second, "corrected"))
	})
	t.Run("a report on an earlier operation", func(t *testing.T) {
		h, p := setUp(t)
		p.Fail("apply db")
		p.Hold("delete db")
		h.Apply(db)
		report := fastClock(h)
		report(10*time.Microsecond, p.Last("delete db"), api.Report{Status: api.Deleted})
		report(0, p.Last("apply db"), api.Report{Status: api.Running})
		assert.Len(t, p.All("delete db"), 1, "it was made before it was deleted")
		report(20*time.Microsecond, p.Last("apply db"), api.Report{Status: api.Running})
		assert.Len(t, p.All("delete db"), 2, "it was made again")
	})
	t.Run("a note on a failed apply", func(t *testing.T) {
		h, p := setUp(t)
		p.Hold("apply db")
		h.Apply(db)
		report := fastClock(h)
		report(10*time.Microsecond, p.Last("apply db"), api.Report{Status: api.Failed, Exists: new(false)})
		report(0, p.Last("apply db"), api.Report{Status: api.Provisioning})
		assert.Empty(t, p.All("delete db"), "it is of the delivery that failed")
		report(20*time.Microsecond, p.Last("apply db"), api.Report{Status: api.Provisioning})
		assert.Len(t, p.All("delete db"), 1, "it is of another")
	})
	t.Run("a look for drift", func(t *testing.T) {
		h, p := setUp(t)
		h.Apply(p.Document("thing") + "supports: [read]")
		h.Apply(db)
		p.Hold("read db")
		enginetest.Command(h, api.EventDrift, api.DriftCommand{Name: "shop"})
		report := fastClock(h)
		report(10*time.Microsecond, p.Last("apply db"), api.Report{Status: api.Running, Outputs: api.Object{"id": "second"}})
		report(0, p.Last("read db"), api.Report{Status: api.Running, Outputs: api.Object{"id": "first"}})
		assert.Equal(t, "second", h.Resource("shop", "db").Outputs["id"])
	})
	t.Run("commands", func(t *testing.T) {
		h, _ := setUp(t)
		now := h.Now()
		ahead := now.Add(time.Minute)
		second := enginetest.Send(h, commands, api.Event{Type: api.EventApply, Time: ahead.Add(time.Microsecond)}, h.Documents(sized(2))[0])
		h.Settle()
		h.Jump(now.Sub(h.Now()))
		first := enginetest.Send(h, commands, api.Event{Type: api.EventApply, Time: ahead}, h.Documents(sized(1))[0])
		h.Settle()
		assert.Equal(t, api.Accepted, h.Receipt(second).Status)
		assert.Equal(t, api.Superseded, h.Receipt(first).Status)
	})
}
