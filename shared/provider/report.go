package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/ambient"
	"github.com/cairn/cairn/shared/internal/sys/batch"
	"github.com/cairn/cairn/shared/internal/sys/message"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

const (
	eventSource = "cairn/provider"
	// maxMessageBytes leaves room in one SQS message for the largest outputs.
	maxMessageBytes = 8 << 10
	// envelopeBytes is more than an event takes around its data.
	envelopeBytes = 1 << 10
)

// Reporter tells Cairn about an operation at any time and from any process, as
// often as there is news. The latest report wins. It is safe for concurrent use.
type Reporter struct {
	env   ambient.Env
	sends *batch.Batcher[queue.Outgoing, error]
}

// NewReporter returns a Reporter that sends with the given AWS settings.
func NewReporter(cfg aws.Config) *Reporter {
	return newReporter(queue.NewSQS(sqs.NewFromConfig(cfg)))
}

func newReporter(sender queue.Sender) *Reporter {
	send := func(ctx context.Context, messages ...queue.Outgoing) ([]error, error) {
		return sender.Send(ctx, messages...), nil
	}
	return &Reporter{env: ambient.Real(), sends: &batch.Batcher[queue.Outgoing, error]{Flush: send, Max: queue.MaxBatch}}
}

// Report says what a [Func] would have said by returning result and failure.
// New outputs for a resource that is already running flow on to its dependents.
func (r *Reporter) Report(ctx context.Context, h Handle, result Result, failure error) error {
	return r.send(ctx, h, r.env.Now(), reportOf(h, result, failure))
}

// Gone says that the thing no longer exists. If it is still wanted, Cairn asks
// for it again.
func (r *Reporter) Gone(ctx context.Context, h Handle) error {
	return r.send(ctx, h, r.env.Now(), api.Report{Status: api.Deleted})
}

func (r *Reporter) send(ctx context.Context, h Handle, at time.Time, report api.Report) error {
	report.Token = h.Token
	report.Changes = fitChanges(report)
	return sendEvent(ctx, r, h, api.Event{Type: api.EventResourceStatus, Time: at}, report)
}

// sendEvent completes an event, and sends it where a handle says.
func sendEvent[T any](ctx context.Context, r *Reporter, h Handle, event api.Event, data T) error {
	if h.Token == "" || h.ReplyTo == "" {
		return errors.New("report: the handle has no token or no queue to reply to")
	}
	event.ID, event.Source, event.Time = r.env.ID(), eventSource, event.Time.UTC()
	body, err := message.Write(event, data)
	if err == nil {
		err = cmp.Or(r.sends.Do(ctx, queue.Outgoing{Queue: h.ReplyTo, Body: body}))
	}
	if err != nil {
		return fmt.Errorf("send %s: %w", event.Type, err)
	}
	return nil
}

// reportOf puts what a Func returned into a report.
func reportOf(h Handle, result Result, failure error) api.Report {
	report, err := contentOf(result)
	if err != nil {
		// What cannot be sent fails the resource: silence would only time it out.
		failure = errors.Join(failure, err)
	}
	switch {
	case errors.Is(failure, errOutcomeUnknown):
		report.Status, report.OutcomeUnknown = api.Failed, true
	case errors.Is(failure, errNotShown):
		report.Status, report.NotShown = api.Failed, true
		if errors.Is(failure, errNothingMade) {
			report.Exists = new(false)
		}
	case errors.Is(failure, errNeedsReplacement):
		report.Status, report.NeedsReplacement = api.Failed, true
		if h.Operation == api.EventResourcePlan {
			report.Status = api.Running
		}
	case failure != nil:
		report.Status, report.Retryable = api.Failed, errors.Is(failure, errRetryable)
		if errors.Is(failure, errNothingMade) {
			report.Exists = new(false)
		}
	case result.Pending || result.CheckAfter > 0:
		report.Status, report.CheckAfter = api.Provisioning, api.Duration(max(result.CheckAfter, 0))
	case result.Gone || h.Operation == api.EventResourceDelete:
		report.Status = api.Deleted
	default:
		report.Status = api.Running
	}
	if failure != nil {
		report.Message = clip(failure.Error())
	}
	return report
}

// contentOf returns a report, with no status, of all in a result that can be sent.
func contentOf(result Result) (api.Report, error) {
	report := api.Report{Message: clip(result.Message), Sensitive: result.Sensitive, Changes: result.Changes}
	var stateErr, idErr error
	_, outputsErr := encode("outputs", result.Outputs, api.MaxOutputsBytes)
	if outputsErr == nil {
		report.Outputs = result.Outputs
	}
	if result.State != nil {
		report.State, stateErr = encode("state's contents", result.State, api.MaxStateBytes)
	}
	if len(result.ExternalID) > api.MaxExternalIDBytes {
		idErr = fmt.Errorf("the provider's external id is over the limit of %d bytes", api.MaxExternalIDBytes)
	} else {
		report.ExternalID = result.ExternalID
	}
	return report, errors.Join(outputsErr, stateErr, idErr)
}

func encode(what string, v any, limit int) ([]byte, error) {
	data, err := api.Marshal(v)
	if err != nil {
		return nil, fmt.Errorf("the provider's %s are not JSON: %w", what, err)
	}
	if len(data) > limit {
		return nil, fmt.Errorf("the provider's %s take %d bytes, over the limit of %d", what, len(data), limit)
	}
	return data, nil
}

func clip(message string) string {
	if len(message) <= maxMessageBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessageBytes], "") + "…"
}

// fitChanges returns as many of a report's changes as one message holds, and a
// last one that counts the rest.
func fitChanges(report api.Report) []api.ProviderChange {
	all := report.Changes
	for n := len(all) / 2; len(report.Changes) > 1; n /= 2 {
		if _, err := encode("report", report, queue.MaxMessageBytes-envelopeBytes); err == nil {
			break
		}
		rest := api.ProviderChange{Action: api.ChangeUpdate, Message: fmt.Sprintf("and %d more changes", len(all)-n)}
		report.Changes = slices.Concat(all[:n], []api.ProviderChange{rest})
	}
	return report.Changes
}
