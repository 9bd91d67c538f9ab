package run_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire/desiretest"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
	"github.com/cairn/cairn/shared/internal/testkit/enginetest"
)

// world is all that the stack talks to. None of it acts unless a command says so.
type world struct {
	// requests has all that reached a queue provider, and things their resource ids.
	requests []*request
	things   []string
	// unanswered has the commands that have no receipt yet.
	unanswered []string

	cluster *desiretest.Applier
	desires *desire.Store

	policyService *httptest.Server
	opinion       atomic.Value
}

type request struct {
	enginetest.Request
	// label is the thing and the sequence, as in t2#1.
	label    string
	answered bool
}

const providerQueue = string(enginetest.Stack) + "-provider-"

func (s *scenario) provider(c step) { s.addProvider(c.word(0), c.Input) }

// addProvider registers a queue provider. Its queue is a standard one, so it sees every repeat.
func (s *scenario) addProvider(name, more string) {
	s.Queues.Create(providerQueue+name, queue.Settings{})
	s.Apply(fmt.Sprintf("kind: Provider\nname: %s\nqueue: %s\n%s", name, providerQueue+name, more))
}

// receive prints a request that has reached a provider's queue.
func (s *scenario) receive(provider, body string) {
	event, err := message.Read(queue.Message{Body: body})
	require.NoError(s.t, err)
	data, err := message.Data[api.Request](event)
	require.NoError(s.t, err)
	if !slices.Contains(s.things, data.ResourceID) {
		s.things = append(s.things, data.ResourceID)
	}
	r := &request{
		Request: enginetest.Request{ID: event.ID, Verb: strings.TrimPrefix(string(event.Type), "cairn.resource."), Body: body, Request: data},
		label:   fmt.Sprintf("t%d#%d", slices.Index(s.things, data.ResourceID)+1, data.Sequence),
	}
	repeat := ""
	if i := slices.IndexFunc(s.requests, func(earlier *request) bool { return earlier.ID == r.ID }); i >= 0 {
		require.Equal(s.t, s.requests[i].Body, body, "one request id has one content")
		repeat = " again"
	}
	s.requests = append(s.requests, r)
	s.printf("%s <- %s %s%s%s", provider, r.Request, r.label, fields(r.Spec), repeat)
}

// latest returns the last request for the resource that the command names, or the one in its to=.
func (s *scenario) latest(c step) *request {
	for _, r := range slices.Backward(s.requests) {
		if r.Name == c.word(0) && r.label == c.option("to", r.label) && r.Verb == c.option("verb", r.Verb) {
			return r
		}
	}
	require.FailNow(c.t, "no such request", c.Pos)
	return nil
}

// request prints what the resource's last request carries besides its spec.
func (s *scenario) request(c step) {
	var event struct{ Data api.Object }
	require.NoError(c.t, json.Unmarshal([]byte(s.latest(c).Body), &event))
	for _, name := range []string{"resourceId", "run", "name", "type", "sequence", "deadline", "spec", "token", "replyTo"} {
		delete(event.Data, name)
	}
	s.printf("%.200s", compact(event.Data))
}

func (s *scenario) report(c step) {
	r := s.latest(c)
	s.answer(c, r, input(c, api.Report{Status: api.State(c.word(1))}))
}

func (s *scenario) answer(c step, r *request, report api.Report) {
	for _, other := range s.requests {
		other.answered = other.answered || other.ID == r.ID
	}
	report.Token = r.Token
	s.send(c, enginetest.Stack.Callbacks(), api.EventResourceStatus, report)
}

// obey answers every open request with success, and all that follow from that.
func (s *scenario) obey(c step) {
	for i := 0; i < len(s.requests); i++ { //nolint:intrange // the list grows
		if r := s.requests[i]; !r.answered {
			s.answer(c, r, *enginetest.Obey(r.Request))
		}
	}
}

// applier has the applier of the cluster k8s make a pass, and prints its desires.
// The first one registers the cluster.
func (s *scenario) applier(c step) {
	if s.cluster == nil {
		s.Apply("{kind: Provider, name: k8s, driver: kubernetes}")
		s.Queues.Create(enginetest.Stack.ProviderQueue(api.Provider{Name: "k8s"}), queue.Settings{})
		s.desires = desire.NewStore(s.Table, s.Env, "k8s")
		s.cluster = desiretest.Start(s.t, s.desires, s.Queues, enginetest.Stack)
	}
	clear(s.cluster.Health)
	clear(s.cluster.Obstacles)
	for _, arg := range c.CmdArgs {
		target := "ConfigMap default/" + arg.SingleVal(c.t)
		switch arg.Key {
		case "unready":
			s.cluster.Health[target] = desire.Health{Message: "0 of 1 are up"}
		case "outdated":
			s.cluster.Health[target] = desire.Health{Outdated: true, Message: "its status is of generation 1"}
		case "repairs":
			s.cluster.Repair(target)
		case "waits":
			s.cluster.Obstacles[target] = desire.Waiting(api.ReasonClusterUnreachable, "no route")
		case "fails":
			s.cluster.Obstacles[target] = desire.Failed(api.ReasonKubeAPIError, "it is invalid")
		default:
			c.Fatalf(c.t, "want unready=, outdated=, repairs=, waits= or fails=")
		}
	}
	s.printSkippedJobs(c)
	s.cluster.Work()
	s.Settle()
	s.printf("desires: [%s]", strings.Join(desiretest.Desires(c.t, s.desires), ", "))
}

// printSkippedJobs names the Jobs that the applier is about to take as done, without running them.
func (s *scenario) printSkippedJobs(c step) {
	ids, err := s.cluster.Session.Survey(c.t.Context())
	require.NoError(c.t, err)
	slots, err := s.desires.Load(c.t.Context(), ids...)
	require.NoError(c.t, err)
	for _, slot := range slots {
		if slot.Apply == nil || slot.Landed() {
			continue
		}
		if claim := slot.Apply.Active(); claim.Rollback && claim.Target.Kind == "Job" {
			s.printf("%s is not run", claim.Target)
		}
	}
}

// service sets what the policy service at $SERVICE answers: a decision, down, or its input.
func (s *scenario) service(c step) {
	s.opinion.Store(cmp.Or(c.Input, c.word(0)))
	if s.policyService != nil {
		return
	}
	s.policyService = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		opinion := fmt.Sprint(s.opinion.Load())
		if opinion == "down" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, opinion)
	}))
	s.t.Cleanup(s.policyService.Close)
}

func (s *scenario) expand(documents string) string {
	if s.policyService == nil {
		return documents
	}
	return strings.ReplaceAll(documents, "$SERVICE", s.policyService.URL)
}
