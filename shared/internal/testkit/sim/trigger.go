package sim

import (
	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

const eventQueue = string(stack) + "-events-finished"

// finish is one way in which a run has come to rest.
type finish struct {
	runID      string
	generation int64
	phase      api.Phase
}

// listener is the receiver of the triggers' events.
type listener struct {
	bodies   map[string]string
	finishes map[finish]int
	ticks    map[string]bool
}

// startTriggers has every finish and every tick sent to a queue, and a run
// applied whenever the first is READY.
func (s *sim) startTriggers() {
	s.listener = &listener{bodies: map[string]string{}, finishes: map[finish]int{}, ticks: map[string]bool{}}
	s.listen(eventQueue, s.hearEvent, func(queue.Message) {})
	resting := lists.Filter(api.Phases(), api.Phase.AtRest)
	u := s.newUser(triggeredRun)
	u.declare(&document{name: triggeredRun, timeout: s.timeout(), declarations: []declaration{
		{base: "a", naming: naming{name: "a"}, typ: queueTypes[0], provider: standardProvider},
	}})
	for _, t := range []api.Trigger{
		{Name: "tell", On: api.TriggerSource{Run: &api.RunSelector{Phases: resting}}, Action: api.Action{Queue: eventQueue}},
		{Name: "tick", On: api.TriggerSource{Schedule: "@every 3m"}, Action: api.Action{Queue: eventQueue}},
		{
			Name: "follow", On: api.TriggerSource{Run: &api.RunSelector{Name: firstRun}}, Action: api.Action{Apply: u.documents[0].run()},
			Concurrency: pick(s.dice, api.Allow, api.Forbid, api.Replace),
		},
	} {
		s.register(api.Document{Trigger: &t})
	}
}

func (s *sim) hearEvent(body string) {
	s.checkText("a trigger's event", body)
	e, l := open[api.RunStatus](s, body), s.listener
	first, repeated := l.bodies[e.ID]
	l.bodies[e.ID] = body
	switch {
	case repeated && first != body:
		s.violate(Triggers, "event %s has two contents:\n%s\n%s", e.ID, first, body)
	case repeated:
	case e.Type == api.EventRunFinished:
		l.finishes[finish{e.Data.ID, e.Data.Generation, e.Data.Phase}]++
	case l.ticks[e.Data.ID]:
		s.violate(Triggers, "tick %s has fired twice", e.Data.ID)
	default:
		l.ticks[e.Data.ID] = true
	}
}

// checkFinishes checks that the trigger has told of a run's present rest, and not
// more often than it happened. An aborted rollout is told of too, and is no rest.
func (s *sim) checkFinishes(status api.RunStatus) {
	if s.listener == nil || !status.Phase.AtRest() {
		return
	}
	happened := len(lists.Filter(s.users[status.Name].history(), func(t api.Transition) bool {
		return t.Resource == "" && t.Generation == status.Generation && t.To == string(status.Phase)
	}))
	if told := s.listener.finishes[finish{status.ID, status.Generation, status.Phase}]; told == 0 || told > happened && status.Rollout == nil {
		s.violate(Triggers, "generation %d of run %s has been %s %d times, and its trigger told of it %d times",
			status.Generation, status.Name, status.Phase, happened, told)
	}
	if _, followed := s.users[triggeredRun].status(); status.Name == firstRun && status.Phase == api.PhaseReady && !followed {
		s.violate(Triggers, "run %s is READY, and its trigger has not applied run %s", firstRun, triggeredRun)
	}
}

func (s *sim) stopTriggers() {
	registered, err := s.inspect.Registrations(s.ctx, api.KindTrigger)
	s.must(err)
	for _, t := range registered {
		submit(s, &command{typ: api.EventDelete}, api.DeleteCommand{Kind: api.KindTrigger, Name: t.Name})
	}
	s.quieten()
}
