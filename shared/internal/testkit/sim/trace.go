package sim

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/queue"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// Tracing draws nothing from the dice or the clock, so a seed does the same with it and without.

func (s *sim) tracef(format string, args ...any) {
	if s.trace == nil || s.closing {
		return
	}
	who := "-"
	if s.current != nil {
		who = s.current.name
	}
	text := strings.ReplaceAll(fmt.Sprintf(format, args...), padding, "…")
	fmt.Fprintf(s.trace, "%10.4f %-14s %s\n", s.now.Seconds(), who, text)
}

func (s *sim) traceRead(keys ...table.Key) {
	if s.trace != nil {
		s.tracef("reads %s", strings.Join(lists.Map(keys, shortKey), " "))
	}
}

func (s *sim) traceCommit(writes []table.Write, err error) {
	if s.trace == nil {
		return
	}
	for _, w := range writes {
		switch key := shortKey(w.Item.Key); {
		case err != nil:
			s.tracef("fails to write %s: %v", key, err)
			return
		case w.Op == table.OpPut:
			s.tracef("writes %s %s", key, describe(w.Item))
		case w.Op == table.OpDelete:
			s.tracef("deletes %s", key)
		}
	}
}

func (s *sim) traceSend(m queue.Outgoing) {
	if s.trace != nil {
		s.tracef("sends to %s, after %s: %s", queue.Name(m.Queue), m.Delay, gist(m.Body))
	}
}

func (s *sim) traceBatch(batch []queue.Message) {
	if s.trace == nil {
		return
	}
	for _, m := range batch {
		s.tracef("takes delivery %d of %s", m.Deliveries, gist(m.Body))
	}
}

func shortKey(key table.Key) string {
	kind, _, _ := strings.Cut(key.PK, "#")
	if kind == "run" {
		return key.SK
	}
	return fmt.Sprintf("%s:%.16s", kind, key.SK)
}

// gist returns an event without its envelope, and with its token spelled out.
func gist(body string) string {
	var e api.Event
	var data api.Object
	if json.Unmarshal([]byte(body), &e) != nil || json.Unmarshal(e.Data, &data) != nil {
		return body
	}
	if text, ok := data["token"].(string); ok {
		token, _ := run.ParseToken(text)
		data["token"] = fmt.Sprintf("%s/%s~%d/%.4s", token.Run, token.Key, token.Ordinal, token.Nonce)
	}
	for _, field := range []string{"replyTo", "deadline", "resources"} {
		delete(data, field)
	}
	return fmt.Sprintf("%s %.20s %v", strings.TrimPrefix(string(e.Type), "cairn."), e.ID, data)
}

// describe says what a head or a resource holds.
func describe(item table.Item) string {
	var h run.Head
	var r run.Resource
	switch {
	case strings.HasPrefix(item.PK, "runs#") && cbor.Unmarshal(item.Data, &h) == nil:
		return fmt.Sprintf("%s %s generation=%d good=%d epoch=%d pass=%d stage=%d%s %s",
			h.Phase, h.Reason, h.Latest.Generation, h.LastGood.Generation, h.Epoch, h.Pass, h.Stage,
			flags("fencing owed unstarted awaited due", h.Fencing, h.FollowUpPending, h.Unstarted, h.Awaited, h.Due != 0), h.Message)
	case strings.HasPrefix(item.SK, "r#") && cbor.Unmarshal(item.Data, &r) == nil:
		return fmt.Sprintf("%s %s epoch=%d pass=%d id=%.4s op=%d/%d/%.4s edges=[%s]%s %s",
			r.State, r.Reason, r.Epoch, r.Pass, r.ID, r.Op.Verb, r.Op.Sequence, r.Op.Nonce, r.Edges.Data,
			flags("open sent mayExist succeeded left acted settled skipped blocked failed owed",
				r.Op.Open, r.Op.Sent, r.MayExist, r.Succeeded, r.Retained, r.Handled, r.Settled, r.Skipped, r.Blocked, r.Failure != 0, r.NotifyPending),
			r.Message)
	}
	return ""
}

// flags returns those of the names whose value is true.
func flags(names string, set ...bool) string {
	var shown strings.Builder
	for i, name := range strings.Fields(names) {
		if set[i] {
			shown.WriteString(" +" + name)
		}
	}
	return shown.String()
}

func (s *sim) traceDocument(doc *document) {
	if s.trace == nil {
		return
	}
	for _, r := range doc.run().Resources {
		text, _ := api.Marshal(r) // it is about to be sent, which reports any error
		s.tracef("%s declares %s", doc.name, text)
	}
}

func (s *sim) tracePlan(plan api.Plan) {
	for _, c := range plan.Changes {
		s.tracef("the plan has %s %s%s %s", c.Action, c.Name, flags("uncertain", c.Uncertain), c.Note)
	}
}
