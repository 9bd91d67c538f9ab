package console

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

// registrations is the stack's catalog, in brief. No document is sent whole: a Trigger's may hold a run's secrets.
type registrations struct {
	Providers []provider `json:"providers"`
	Policies  []policy   `json:"policies"`
	Triggers  []trigger  `json:"triggers"`
}

type provider struct {
	Name     string     `json:"name"`
	Driver   api.Driver `json:"driver"`
	Types    []string   `json:"types,omitempty"`
	Cordoned bool       `json:"cordoned,omitempty"`
}

type policy struct {
	Name    string  `json:"name"`
	Message string  `json:"message,omitempty"`
	Rules   []field `json:"rules"`
}

type trigger struct {
	Name string `json:"name"`
	// Does says in a sentence when it acts, and how.
	Does      string                `json:"does"`
	Suspended bool                  `json:"suspended,omitempty"`
	Fault     *api.TriggerCondition `json:"fault,omitempty"`
	LastRun   time.Time             `json:"lastRun,omitzero"`
	NextRun   time.Time             `json:"nextRun,omitzero"`
}

func (s *server) listRegistrations(r *http.Request) (snapshot[registrations], error) {
	return s.registrations.get(r.Context(), s.source, question[registrations]{
		read: func(ctx context.Context, c *client.Client) (registrations, error) {
			providers, noProviders := registered(ctx, c, api.KindProvider, newProvider)
			policies, noPolicies := registered(ctx, c, api.KindPolicy, newPolicy)
			triggers, noTriggers := registered(ctx, c, api.KindTrigger, newTrigger)
			return registrations{providers, policies, triggers}, cmp.Or(noProviders, noPolicies, noTriggers)
		},
	})
}

func registered[T any](ctx context.Context, c *client.Client, kind api.Kind, brief func(api.Registration) T) ([]T, error) {
	all, err := c.Registrations(ctx, kind)
	return lists.Map(all, brief), err
}

func newProvider(r api.Registration) provider {
	p := r.Document.Provider
	return provider{Name: r.Name, Driver: p.EffectiveDriver(), Types: p.ServedTypes(), Cordoned: p.Cordoned}
}

func newPolicy(r api.Registration) policy {
	doc := *r.Document.Policy
	doc.Endpoint = hostOf(doc.Endpoint)
	rules := api.Object{}
	encoded, err := json.Marshal(doc)
	if errors.Join(err, json.Unmarshal(encoded, &rules)) == nil {
		delete(rules, "name")
		delete(rules, "message")
	}
	return policy{Name: r.Name, Message: doc.Message, Rules: fields(rules)}
}

func newTrigger(r api.Registration) trigger {
	doc, status := r.Document.Trigger, cmp.Or(r.TriggerStatus, &api.TriggerStatus{})
	t := trigger{Name: r.Name, Does: effect(doc.Action) + " " + occasion(doc.On), Suspended: doc.Suspend, LastRun: status.LastRun, NextRun: status.NextRun}
	for _, kind := range []api.TriggerConditionType{api.TriggerDispatched, api.TriggerReady} {
		if condition := status.Condition(kind); condition.Status == "False" {
			t.Fault = &condition
		}
	}
	return t
}

func effect(a api.Action) string {
	switch {
	case a.Apply != nil:
		return "Applies " + a.Apply.Name
	case a.Delete != nil:
		return "Deletes " + a.Delete.Name
	case a.Webhook != nil:
		return "Calls " + hostOf(a.Webhook.URL)
	}
	return "Sends to queue " + a.Queue
}

func occasion(on api.TriggerSource) string {
	if on.Run == nil {
		return strings.TrimSpace("on the schedule " + on.Schedule + " " + on.TimeZone)
	}
	phases := lists.Strings(on.Run.Phases)
	return "when " + cmp.Or(on.Run.Name, "a run") + " is " + cmp.Or(strings.Join(phases, " or "), string(api.PhaseReady))
}

// hostOf leaves out the rest of a URL, since a webhook's path is often its password.
func hostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Host
}
