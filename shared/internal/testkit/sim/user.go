package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// The runs. The second may read the first, and a trigger applies the third.
const (
	firstRun     = "one"
	secondRun    = "two"
	triggeredRun = "echo"
)

const replyQueue = string(stack) + "-events-replies"

// user sends the commands for one run.
type user struct {
	*sim
	name string
	// documents are all that it has applied, in order.
	documents []*document
	leeways   map[string]*leeway
	// retains and protects say that one of them has had that deletionPolicy, and renewed that a replace was sent.
	retains, protects, renewed bool
	// suspends says that it has sent a suspend and no resume since.
	suspends bool
	still    standstill
	// condemned has the ids of what the plans that it has approved destroy.
	condemned []string
	// skew is how far its clock is ahead.
	skew time.Duration
}

// command is one that was sent.
type command struct {
	id   string
	typ  api.EventType
	user *user
	sent time.Duration
	// document is set for the apply of a run, and for a rollback.
	document *document
	// plan is set if the apply is of a saved one.
	plan *savedPlan
	// modules names the registered ones that its document uses.
	modules []string
	// actor is set if someone other than the author sends it.
	actor string
	// awaited says that it has a replyto on which it has not been answered yet.
	awaited bool
	// behind has the commands that were sent after it and handled before it arrived.
	behind []*command
}

func (s *sim) newUser(name string) *user {
	u := &user{sim: s, name: name, leeways: map[string]*leeway{}}
	if name != triggeredRun {
		u.skew = s.skew(userSkew)
	}
	if s.has(overtaken) {
		// A date in the future gives way to the time of arrival, which a late command cannot be ordered by.
		u.skew = min(u.skew, 0)
	}
	s.users[name], s.userList = u, append(s.userList, u)
	return u
}

func (u *user) leeway(base string) *leeway {
	if u.leeways[base] == nil {
		u.leeways[base] = &leeway{}
	}
	return u.leeways[base]
}

func submit[T any](s *sim, c *command, data T) {
	c.id, c.awaited = fmt.Sprint("command-", len(s.commands)), s.chance(.15)
	s.commands = append(s.commands, c)
	c.sent = s.now
	e := api.Event{ID: c.id, Type: c.typ, Time: s.clock(), Actor: c.actor}
	if c.user != nil {
		e.Time = e.Time.Add(c.user.skew)
	}
	if c.awaited {
		e.ReplyTo = replyQueue
	}
	if c.user == nil || !s.happens(overtaken) {
		send(s, stack.Commands(), e, data)
		return
	}
	later := len(s.commands)
	s.after(s.aWhile(), func() {
		for _, other := range s.commands[later:] {
			if other.user == c.user && s.answered(other) {
				c.behind = append(c.behind, other)
			}
		}
		send(s, stack.Commands(), e, data)
	})
}

func (s *sim) hearReply(m queue.Message) {
	answer := open[api.CommandFinished](s, m.Body).Data
	s.inquiries = slices.DeleteFunc(s.inquiries, func(id string) bool { return id == answer.CommandID })
	if i := slices.IndexFunc(s.commands, func(c *command) bool { return c.id == answer.CommandID }); i >= 0 {
		s.commands[i].awaited = false
	}
}

func (s *sim) register(doc api.Document) *command {
	c := &command{typ: api.EventApply}
	submit(s, c, doc)
	return c
}

func (s *sim) answered(c *command) bool {
	_, err := s.inspect.Receipt(s.ctx, c.id)
	return err == nil
}

// await runs until the commands have been answered, or a user would give up, and reports whether they have.
func (s *sim) await(commands ...*command) bool {
	unanswered := func() bool { return slices.ContainsFunc(commands, func(c *command) bool { return !s.answered(c) }) }
	until := s.now + 4*visibility
	s.runWhile(func() bool { return s.pending > 0 && s.now < until && unanswered() })
	return !unanswered()
}

// act sends one random command.
func (u *user) act() {
	if len(u.documents) == 0 {
		u.apply(u.newDocument(u.name))
		return
	}
	last := u.documents[len(u.documents)-1]
	switch n := u.IntN(20); {
	case n < 3 && u.happens(cancelling):
		submit(u.sim, &command{typ: api.EventCancel, user: u}, api.CancelCommand{Name: u.name})
	case n < 6 && u.happens(abandoning):
		d, _ := u.anyOf(last)
		key := ""
		if d.each() {
			key = "x"
		}
		if d.typ != api.TypeKubernetesRead {
			u.abandon(d.shown(key))
		}
	case n >= 6 && n < 9 && u.happens(certified):
		u.steer()
	case n >= 9 && n < 12 && u.happens(renewing):
		u.renewed = true
		submit(u.sim, &command{typ: api.EventReplace, user: u}, api.ReplaceCommand{Name: u.name})
	case n >= 12 && n < 17 && u.happens(goingBack):
		u.rollBack()
	case n >= 17:
		u.delete()
	case n >= 15:
		submit(u.sim, &command{typ: api.EventRetry, user: u}, api.RetryCommand{Name: u.name})
	case n >= 13:
		u.apply(pick(u.dice, u.documents...))
	case u.happens(savingPlans):
		u.applyPlans(last)
	default:
		u.apply(u.edited(last))
	}
}

// declare notes what a document allows.
func (u *user) declare(doc *document) {
	for _, d := range doc.declarations {
		l := u.leeway(d.base)
		l.replaceable = l.replaceable || d.replaces || d.object != 0
		l.forgettable = l.forgettable || d.givesUp || d.imports
		l.renamed = l.renamed || d.naming != naming{name: d.base}
		u.retains = u.retains || d.policy == api.Retain
		u.protects = u.protects || d.policy == api.Protect
	}
	if !slices.Contains(u.documents, doc) {
		doc.edition = int64(len(u.documents))
	}
	u.documents = append(u.documents, doc)
}

func (u *user) apply(doc *document) *command {
	isNew := !slices.Contains(u.documents, doc)
	u.declare(doc)
	c := &command{typ: api.EventApply, user: u, document: doc}
	if isNew && u.has(modules) && u.happens(sharing) {
		c.modules = u.registerModules(doc.run())
	}
	u.submitApply(c)
	return c
}

func (u *user) submitApply(c *command) {
	u.startProviders(c.document)
	u.traceDocument(c.document)
	doc := api.Document{Run: c.document.run()}
	if c.modules != nil {
		doc.Run.Modules = nil
	}
	if c.plan == nil {
		submit(u.sim, c, doc)
	} else {
		submit(u.sim, c, api.ApplyCommand{Document: doc, Plan: &c.plan.basis})
	}
}

func (u *user) abandon(name string) {
	base, _ := splitName(name)
	u.leeway(base).forgettable = true
	submit(u.sim, &command{typ: api.EventAbandon, user: u}, api.AbandonCommand{Name: u.name, Resource: name})
}

func (u *user) delete() {
	submit(u.sim, &command{typ: api.EventDelete, user: u}, api.DeleteCommand{Name: u.name})
}

// dawdle lets the time between two commands pass: none, a little, or all that the first needs.
func (s *sim) dawdle() {
	if s.chance(.25) {
		s.runFor(s.aWhile())
		return
	}
	// Counting calls, not time, lands the next command in the middle of the work.
	until, calls := s.now+4*visibility, s.result.Calls+pick(s.dice, s.IntN(30), s.IntN(100), maxCalls)
	s.runWhile(func() bool { return s.pending > 0 && s.now < until && s.result.Calls < calls })
}
