package cloudcontrol

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	cc "github.com/aws/aws-sdk-go-v2/service/cloudcontrol"
	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol/types"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/provider"
)

// tokenLife is how long a client token is relied on: AWS's 36 hours, less room for clocks.
const tokenLife = 35 * time.Hour

// operation is one create, update or delete in Cloud Control.
type operation struct {
	Action types.Operation `json:"action"`
	// Sequence and Since are those of the request from Cairn that it serves.
	Sequence    int64     `json:"sequence"`
	Since       time.Time `json:"since"`
	ClientToken string    `json:"clientToken"`
	// RequestToken is set once Cloud Control has been heard to accept it.
	RequestToken string `json:"requestToken,omitempty"`
	// Named says that a create's spec gives the thing its identifier.
	Named bool `json:"named,omitempty"`
}

func (t *task) newOperation(action types.Operation) *operation {
	sum := sha256.Sum256([]byte(t.req.ID + " " + string(action)))
	return &operation{Action: action, Sequence: t.req.Sequence, Since: t.req.Time, ClientToken: hex.EncodeToString(sum[:])}
}

// begin has Cairn store an operation before it can leave, so that the
// resource's next one knows of it even if every answer is lost.
func (t *task) begin(ctx context.Context, op *operation) error {
	if err := t.checkToken(op); err != nil {
		return err
	}
	t.state.Pending = op
	data, err := api.Marshal(t.state)
	// The request token has yet to be added.
	if limit := api.MaxStateBytes - 4<<10; err == nil && len(data) > limit {
		return fmt.Errorf("the spec is too large: an AWS resource's takes at most %d KiB", limit>>10)
	}
	if err := t.req.Progress(ctx, provider.Result{State: t.state}); err != nil {
		return &waitError{cause: err}
	}
	t.advanced = true
	return nil
}

// checkToken fails once a repeat of a create would count as a new one. The other actions can safely be done twice.
func (t *task) checkToken(op *operation) error {
	if op.Action == types.OperationCreate && t.now().Sub(op.Since) > tokenLife {
		return t.unknown(fmt.Errorf("its create of %s is too old to ask Cloud Control about", op.Since.UTC().Format(time.RFC3339)))
	}
	return nil
}

func (t *task) unknown(cause error) error {
	return provider.OutcomeUnknown(fmt.Errorf("%w. Look for the %s in AWS. If it is there and is this resource's, import it; or else retry or abandon",
		doubtError{cause}, t.req.Type))
}

// settle sees an earlier operation to its end, since a thing takes one at a time
// and a create that was never answered may have made it.
func (t *task) settle(ctx context.Context) error {
	op := t.state.Pending
	switch {
	case op == nil:
		return nil
	case op.Action != types.OperationCreate:
		return t.awaitEnd(ctx, op)
	}
	err := t.followCreate(ctx, op)
	// A resource that had an import would not have been created, so one has been added since.
	personLooked := t.req.RetriedAfter >= op.Sequence || t.req.Import != ""
	switch {
	case err == nil:
		t.previous, t.state.Tried, t.justMade = t.state.Tried, nil, true
	case errors.As(err, new(doubtError)) && personLooked:
		t.state = state{}
	case t.state.Pending != nil:
		return err
	}
	return nil
}

// awaitEnd waits for an update or a delete. How it ended does not matter: the thing is read next.
func (t *task) awaitEnd(ctx context.Context, op *operation) error {
	if op.RequestToken == "" {
		return nil // if it is under way, Cloud Control refuses the next until it has ended
	}
	_, err := t.status(ctx, op)
	if errors.As(err, new(*waitError)) {
		return err
	}
	return nil
}

// followCreate records what a create has made. It leaves the create pending until that is known.
func (t *task) followCreate(ctx context.Context, op *operation) error {
	desired, err := api.Marshal(t.state.Tried)
	if err != nil {
		return fmt.Errorf("write the desired state: %w", err)
	}
	event, failure := t.follow(ctx, op, "", string(desired))
	identifier := aws.ToString(event.Identifier)
	switch {
	case errors.Is(failure, errForgotten), errors.Is(failure, errHandlerLost):
		return t.unknown(failure)
	case event.OperationStatus == "" && !errors.Is(failure, errRefused), errors.As(failure, new(*waitError)):
		return failure
	case failure == nil && identifier == "":
		return t.unknown(errors.New("its create succeeded without an identifier"))
	case identifier == "" || event.ErrorCode == types.HandlerErrorCodeAlreadyExists:
		t.state = state{}
		return failure
	case failure == nil || !op.Named || event.ErrorCode == types.HandlerErrorCodeNotStabilized:
		t.state.Identifier, t.state.Pending = identifier, nil
		return failure
	}
	// Cloud Control only echoes a name from the spec, so a thing of that name may be someone else's.
	_, err = t.get(ctx, identifier)
	switch {
	case errors.Is(err, errNotFound):
		t.state = state{}
		return failure
	case errors.As(err, new(*waitError)):
		return err
	}
	return t.unknown(fmt.Errorf("%s; it may have made %s", failure.Error(), identifier))
}

// follow sends an operation, or finds it again, and returns nil once it has
// succeeded. The event is empty if Cloud Control gave none.
func (t *task) follow(ctx context.Context, op *operation, identifier, document string) (types.ProgressEvent, error) {
	verb := strings.TrimSpace(strings.ToLower(string(op.Action)) + " " + identifier)
	if op.RequestToken == "" {
		if err := t.checkToken(op); err != nil {
			return types.ProgressEvent{}, err
		}
		token, err := t.send(ctx, op, identifier, document)
		if err != nil {
			return types.ProgressEvent{}, fmt.Errorf("%s: %w", verb, err)
		}
		op.RequestToken = token
	}
	// The answer to a repeat may be the first one over again.
	event, err := t.status(ctx, op)
	if err != nil {
		return event, fmt.Errorf("%s: %w", verb, err)
	}
	return event, nil
}

// tokenInConflict finds the request that AWS names when it refuses a repeat.
var tokenInConflict = regexp.MustCompile(`RequestToken ([\w+/=-]+)`)

// send returns an operation's request token.
func (t *task) send(ctx context.Context, op *operation, identifier, document string) (string, error) {
	event, err := t.call(ctx, op, identifier, document)
	if conflict, ok := errors.AsType[*types.ClientTokenConflictException](err); ok {
		// No other operation has this client token, so that request is this one.
		if match := tokenInConflict.FindStringSubmatch(conflict.ErrorMessage()); match != nil {
			return match[1], nil
		}
	}
	if err != nil {
		return "", callError(err)
	}
	return aws.ToString(cmp.Or(event, &types.ProgressEvent{}).RequestToken), nil
}

func (t *task) call(ctx context.Context, op *operation, identifier, document string) (*types.ProgressEvent, error) {
	typeName, token := &t.req.Type, &op.ClientToken
	switch op.Action {
	case types.OperationCreate:
		out, err := t.client.CreateResource(ctx, &cc.CreateResourceInput{TypeName: typeName, ClientToken: token, DesiredState: &document})
		return cmp.Or(out, &cc.CreateResourceOutput{}).ProgressEvent, err
	case types.OperationUpdate:
		out, err := t.client.UpdateResource(ctx, &cc.UpdateResourceInput{
			TypeName: typeName, ClientToken: token, Identifier: &identifier, PatchDocument: &document,
		})
		return cmp.Or(out, &cc.UpdateResourceOutput{}).ProgressEvent, err
	default:
		out, err := t.client.DeleteResource(ctx, &cc.DeleteResourceInput{TypeName: typeName, ClientToken: token, Identifier: &identifier})
		return cmp.Or(out, &cc.DeleteResourceOutput{}).ProgressEvent, err
	}
}

// status asks how an operation stands, and returns nil only once it has succeeded.
func (t *task) status(ctx context.Context, op *operation) (types.ProgressEvent, error) {
	out, err := t.client.GetResourceRequestStatus(ctx, &cc.GetResourceRequestStatusInput{RequestToken: &op.RequestToken})
	if err == nil {
		event := *cmp.Or(out.ProgressEvent, &types.ProgressEvent{})
		return event, eventError(event)
	}
	err = callError(err)
	switch {
	case errors.Is(err, errForgotten) && t.now().Sub(op.Since) < tokenLife:
		err = &waitError{cause: errors.New(err.Error())} // it is too young to have expired
	case errors.Is(err, errRefused):
		err = errors.New(err.Error()) // what was refused is the question, not the operation
	}
	return types.ProgressEvent{}, err
}
