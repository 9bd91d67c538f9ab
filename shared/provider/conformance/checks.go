package conformance

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

type check struct {
	name string
	run  func(*session, context.Context) error
	// needs is what the provider must support, if anything.
	needs api.Capability
	// fifoPrevents says that a FIFO queue does this duty for the provider.
	fifoPrevents bool
	meaning      string
}

// checks follow one thing from its creation to its deletion.
var checks = []check{
	{
		name: "create", run: (*session).create,
		meaning: "Nothing can be made. See that the provider is running, accepts this spec, and may send to the request's replyTo.",
	},
	{
		name: "repeat", run: (*session).repeat,
		meaning: "SQS can deliver a request twice, which would make a second thing or fail a run. Find the thing by resourceId before making it.",
	},
	{
		name: "reapply", run: (*session).reapply,
		meaning: "A retry or a rollback applies the same spec again under a new id, and must find the same thing. Key it by resourceId.",
	},
	{
		name: "read", run: (*session).read, needs: api.CapabilityRead,
		meaning: "A thing that nobody has touched would show as drifted or gone, and be repaired. Answer RUNNING with its outputs and no changes.",
	},
	{
		name: "plan", run: (*session).plan, needs: api.CapabilityPlan,
		meaning: "People approve what a plan shows, and may run one at any time. List just what an apply would change, and change nothing.",
	},
	{
		name: "update", run: (*session).update,
		meaning: "A changed spec would fail its run, or orphan the first thing. Change the thing in place, or answer needsReplacement.",
	},
	{
		name: "import", run: (*session).importAndRelease, needs: api.CapabilityImport,
		meaning: "Users would get a copy of the thing that they named, or lose it in a rollback. Take it over, and leave it in place on release.",
	},
	{
		name: "late request", run: (*session).late,
		meaning: "Cairn has given up on such a request and may have rolled back, so its effect would be orphaned. Drop a request past its deadline.",
	},
	{
		name: "delete of nothing", run: (*session).deleteNothing,
		meaning: "A delete follows an apply that failed or never arrived. Answer DELETED, and remove only what was made for that resourceId.",
	},
	{
		name: "delete", run: (*session).delete,
		meaning: "A run could not be taken down, or would leave the thing behind. Remove it, and answer DELETED however often you are asked.",
	},
	{
		name: "reordering", run: (*session).reorder, fifoPrevents: true,
		meaning: "On a standard queue an apply can arrive after the delete that followed it, and orphan a thing. Ignore a sequence lower than one seen.",
	},
}

var cleanUp = check{
	name: "clean-up", run: (*session).cleanUp,
	meaning: "What the provider made for these requests may still exist. Look for it, and remove it by hand.",
}

// skipError says why a check does not apply.
type skipError string

func (e skipError) Error() string { return string(e) }

func (s *session) run(ctx context.Context) (Report, error) {
	var report Report
	var err error
	for i := 0; i < len(checks) && err == nil; i++ {
		err = s.check(ctx, checks[i], &report)
		if s.created == nil {
			break // the other checks need the thing
		}
	}
	return report, errors.Join(err, s.check(context.WithoutCancel(ctx), cleanUp, &report))
}

// check adds the result of one check to the report, unless it could not be carried out.
func (s *session) check(ctx context.Context, c check, report *Report) error {
	var err error = skipError("the provider does not list it in supports")
	if c.needs == "" || s.Provider.Can(c.needs) {
		err = c.run(s, ctx)
	}
	result := Check{Name: c.name, Outcome: Passed}
	switch {
	case errors.As(err, new(skipError)):
		result.Outcome, result.Detail = Skipped, err.Error()
	case errors.As(err, new(faultError)):
		result.Outcome, result.Detail, result.Meaning = Failed, err.Error(), c.meaning
		if c.fifoPrevents && queue.IsFIFO(s.requests) {
			result.Outcome = Warned
		}
	case err != nil:
		return fmt.Errorf("check %s: %w", c.name, err)
	}
	report.Checks = append(report.Checks, result)
	if s.OnCheck != nil {
		s.OnCheck(result)
	}
	return nil
}

func (s *session) create(ctx context.Context) error {
	s.subject = s.newResource()
	c, err := s.operate(ctx, s.subject, api.EventResourceApply)
	if err == nil {
		err = wantStatus(c.answers[0], api.Running)
	}
	if err == nil {
		s.created = c
	}
	return err
}

// repeat sends the first request again. A provider that knows it for a repeat may stay silent.
func (s *session) repeat(ctx context.Context) error {
	c, first := s.created, *s.subject
	answers, notes, took := len(c.answers), c.notes, time.Since(c.event.Time)
	if err := s.send(ctx, c); err != nil {
		return err
	}
	answered := func() bool { return len(c.answers) > answers }
	err := s.follow(ctx, c, time.Now().Add(2*took+s.Quiet), answered)
	if err == nil && c.notes > notes {
		err = s.follow(ctx, c, c.request.Deadline, answered)
	}
	if err == nil && !answered() {
		// The answer to a later request shows that the provider has had its turn.
		_, err = s.operate(ctx, s.subject, api.EventResourceApply)
	}
	if err != nil || !answered() {
		return err
	}
	second := first
	second.absorb(c.answers[answers])
	if err := wantStatus(c.answers[answers], api.Running); err != nil {
		return err
	}
	return s.wantSame(first, second)
}

func (s *session) reapply(ctx context.Context) error {
	before := *s.subject
	if err := s.expect(ctx, s.subject, api.EventResourceApply, api.Running); err != nil {
		return err
	}
	after := *s.subject
	if err := s.wantSame(before, after); err != nil {
		s.subject.absorb(api.Report{Outputs: before.next.Outputs, State: before.next.State, ExternalID: before.externalID})
		return err
	}
	return nil
}

// wantSame checks that two answers are about one thing. If not, the second is left for the clean-up.
func (s *session) wantSame(first, second resource) error {
	err := s.compare(first, second)
	if err != nil {
		s.resources = append(s.resources, &second)
	}
	return err
}

func (s *session) identityChanged(first, second resource) bool {
	return first.externalID != second.externalID && !slices.Contains(s.Volatile, "externalId")
}

func (s *session) compare(first, second resource) error {
	if s.identityChanged(first, second) {
		return faultf("its externalId changed from %q to %q", first.externalID, second.externalID)
	}
	a, b := first.next.Outputs, second.next.Outputs
	names := slices.DeleteFunc(lists.KeysOfEither(a, b), func(name string) bool {
		return slices.Contains(s.Volatile, name) || reflect.DeepEqual(a[name], b[name])
	})
	if len(names) == 0 {
		return nil
	}
	return faultf("these outputs changed, and are not listed as volatile: %s", strings.Join(names, ", "))
}

func (s *session) read(ctx context.Context) error {
	report, err := s.query(ctx, s.newCall(s.subject, api.EventResourceRead), api.Running)
	if err != nil {
		return err
	}
	if len(report.Changes) > 0 {
		return faultf("a read found drift: %s %s", report.Changes[0].Action, report.Changes[0].Path)
	}
	seen := *s.subject
	seen.absorb(report)
	return s.compare(*s.subject, seen)
}

// wantIntact checks that the thing has come through something unharmed.
func (s *session) wantIntact(ctx context.Context, after string) error {
	look := s.reapply
	if s.Provider.Can(api.CapabilityRead) {
		look = s.read
	}
	if err := look(ctx); err != nil {
		return fmt.Errorf("after %s the thing is not as it was: %w", after, err)
	}
	return nil
}

func (s *session) plan(ctx context.Context) error {
	type question struct {
		of       string
		resource *resource
		spec     api.Object
		changes  bool
	}
	questions := []question{{"a new thing", s.newResource(), s.Spec, true}}
	if s.Update != nil {
		// The second answer shows whether the first plan was carried out.
		changed := question{"a changed spec", s.subject, s.Update, true}
		questions = append(questions, changed, changed)
	}
	for _, q := range append(questions, question{"an unchanged spec", s.subject, s.Spec, false}) {
		c := s.newCall(q.resource, api.EventResourcePlan)
		c.request.Spec = q.spec
		// A provider that takes a plan for an apply has made something.
		existed := q.resource.mayExist
		q.resource.mayExist = true
		report, err := s.query(ctx, c, api.Running)
		if err != nil {
			return fmt.Errorf("to the plan of %s %w", q.of, err)
		}
		if changes := len(report.Changes) > 0 || report.NeedsReplacement; changes != q.changes {
			return faultf("the plan of %s has %d changes", q.of, len(report.Changes))
		}
		q.resource.mayExist = existed
	}
	return s.wantIntact(ctx, "the plans")
}

func (s *session) update(ctx context.Context) error {
	if s.Update == nil {
		return skipError("no changed spec was given")
	}
	before := *s.subject
	s.subject.next.Spec = s.Update
	c, err := s.operate(ctx, s.subject, api.EventResourceApply)
	if err != nil {
		return err
	}
	report := c.answers[0]
	if report.Status != api.Running {
		s.subject.next.Spec = s.Spec
	}
	switch {
	case report.Status == api.Failed && report.NeedsReplacement:
		return s.wantIntact(ctx, "needsReplacement")
	case report.Status != api.Running:
		return wantStatus(report, api.Running)
	case s.identityChanged(before, *s.subject):
		return s.wantSame(*s.subject, before)
	}
	return s.wantIntact(ctx, "the update")
}

// importAndRelease has a second resource take the thing over and, as in a rollback, give it up.
func (s *session) importAndRelease(ctx context.Context) error {
	idOf := func(r *resource) string {
		if s.ImportOutput == "" {
			return r.externalID
		}
		id, _ := r.next.Outputs[s.ImportOutput].(string)
		return id
	}
	id := idOf(s.subject)
	if id == "" && s.ImportOutput == "" {
		return skipError("it reports no externalId, and no output was named to import by")
	}
	if id == "" {
		return faultf("it has no output %q that is a string", s.ImportOutput)
	}
	heir := s.newResource()
	heir.next.Spec, heir.next.Import = s.subject.next.Spec, id
	if err := s.expect(ctx, heir, api.EventResourceApply, api.Running); err != nil {
		return err
	}
	if idOf(heir) != id {
		return faultf("it answered with another thing than the one to import")
	}
	if !s.Provider.Can(api.CapabilityRead) {
		return nil // Cairn sends no release, and the clean-up deletes its records
	}
	heir.next.Sequence++
	release := s.newCall(heir, api.EventResourceRead)
	release.request.Release = true
	report, err := s.ask(ctx, release)
	if err != nil {
		return err
	}
	if report.Status == api.Failed {
		return fmt.Errorf("to the release %w", wantStatus(report, api.Deleted))
	}
	heir.mayExist = false
	return s.wantIntact(ctx, "the release")
}

// wantIgnored sends an apply that the provider must not act on. The operation that
// follows it shows that the provider has had its turn.
func (s *session) wantIgnored(ctx context.Context, c *call, then api.EventType) error {
	if err := s.send(ctx, c); err != nil {
		return err
	}
	if _, err := s.operate(ctx, s.subject, then); err != nil {
		return err
	}
	if err := s.listen(ctx); err != nil {
		return err
	}
	acted := c.notes > 0 || slices.ContainsFunc(c.answers, func(r api.Report) bool { return r.Status == api.Running })
	if !acted {
		return nil
	}
	c.resource.mayExist = true
	for _, report := range c.answers {
		c.resource.absorb(report)
	}
	return faultf("it carried out the apply")
}

func (s *session) late(ctx context.Context) error {
	c := s.newCall(s.subject, api.EventResourceApply)
	c.event.Time = c.event.Time.Add(-time.Hour)
	c.request.Deadline = c.event.Time.Add(api.DefaultTimeout).UTC()
	return s.wantIgnored(ctx, c, api.EventResourceApply)
}

// deleteNothing deletes a resource that was never applied, and has the spec of one that was.
func (s *session) deleteNothing(ctx context.Context) error {
	unmade := s.newResource()
	unmade.next.Spec, unmade.next.Sequence = s.subject.next.Spec, 1
	err := s.expect(ctx, unmade, api.EventResourceDelete, api.Deleted)
	unmade.mayExist = false
	if err != nil {
		return err
	}
	return s.wantIntact(ctx, "the delete of another resource")
}

func (s *session) delete(ctx context.Context) error {
	s.delayed = s.newCall(s.subject, api.EventResourceApply)
	if err := s.expect(ctx, s.subject, api.EventResourceDelete, api.Deleted); err != nil {
		return err
	}
	if err := s.expect(ctx, s.subject, api.EventResourceDelete, api.Deleted); err != nil {
		return fmt.Errorf("to a second delete %w", err)
	}
	if !s.Provider.Can(api.CapabilityRead) {
		return nil
	}
	if _, err := s.query(ctx, s.newCall(s.subject, api.EventResourceRead), api.Deleted); err != nil {
		return fmt.Errorf("to a read after the delete %w", err)
	}
	return nil
}

func (s *session) reorder(ctx context.Context) error {
	s.delayed.request.Deadline = time.Now().Add(s.Timeout).UTC()
	return s.wantIgnored(ctx, s.delayed, api.EventResourceDelete)
}
