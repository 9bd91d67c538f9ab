// Package cloudcontroltest is a strict stand-in for the Cloud Control API and
// CloudFormation's DescribeType, written from AWS's documentation. It never reaches a binary.
//
// Operations end later than they are accepted, and a thing takes one at a time.
// A client token lasts 36 hours and a request token 7 days. A patch is applied
// to a read, which lacks write-only properties, and may not touch a create-only
// one. A failure is not rolled back. It shares no code with the provider.
package cloudcontroltest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/cairn/cairn/internal/lists"
)

// Cloud is one account and region.
type Cloud struct {
	mu       sync.Mutex
	skew     time.Duration
	settings Settings
	things   map[string]Properties // by identifier
	requests []*request
	calls    []Call
	made     int
}

// Settings say how a Cloud behaves where the documentation leaves it open, and what goes wrong.
type Settings struct {
	// Polls is how often an operation is seen in progress before it ends. It also ends within an hour.
	Polls int
	// RefuseRepeats answers a repeat with a conflict that names the first request.
	RefuseRepeats bool
	// Fault, if set, is asked about each call.
	Fault func(Call) Fault
}

// Call is one call, as far as its action has these fields.
type Call struct {
	Action                                          string
	TypeName, Identifier, ClientToken, RequestToken string
	DesiredState, PatchDocument                     string
}

// Fault is what goes wrong with a call. The zero Fault is nothing.
type Fault struct {
	// Drop loses the request, and Lose the answer.
	Drop, Lose bool
	// Exception refuses the call with this error.
	Exception string
	// ErrorCode fails the operation that the call starts, after its effect if Partial is set.
	ErrorCode string
	Partial   bool
}

// Properties are a thing's.
type Properties = map[string]any

// New returns an empty Cloud that has the types [Network], [Database] and [Grant].
func New() *Cloud { return &Cloud{things: map[string]Properties{}} }

// Set changes how the Cloud behaves from now on.
func (c *Cloud) Set(settings Settings) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settings = settings
}

// Now returns the Cloud's time.
func (c *Cloud) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now()
}

func (c *Cloud) now() time.Time { return time.Now().Add(c.skew) }

// Advance lets time pass.
func (c *Cloud) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skew += d
	for _, r := range c.requests {
		if c.now().Sub(r.at) >= time.Hour {
			r.finish()
		}
	}
}

// Things returns all that exists, write-only properties included.
func (c *Cloud) Things() map[string]Properties {
	c.mu.Lock()
	defer c.mu.Unlock()
	return clone(c.things)
}

// Put makes or changes a thing by hand, or with nil deletes it.
func (c *Cloud) Put(identifier string, properties Properties) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.things[identifier] = clone(properties)
	if properties == nil {
		delete(c.things, identifier)
	}
}

// Calls returns the calls of one action that have arrived.
func (c *Cloud) Calls(action string) []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return lists.Filter(c.calls, func(call Call) bool { return call.Action == action })
}

// Config returns cfg with this Cloud behind it, and without the SDK's own retries.
// Calls to other services go where they went before.
func (c *Cloud) Config(cfg aws.Config) aws.Config {
	cfg.HTTPClient = client{c, cfg.HTTPClient}
	cfg.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	return cfg
}

type client struct {
	*Cloud
	next aws.HTTPClient
}

var errConnection = errors.New("the connection was lost")

func (c client) Do(req *http.Request) (*http.Response, error) {
	service, action, _ := strings.Cut(req.Header.Get("X-Amz-Target"), ".")
	if service != "" && service != "CloudApiService" {
		return c.next.Do(req)
	}
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	call := Call{Action: action}
	if service == "" {
		var form url.Values
		form, err = url.ParseQuery(string(body))
		call.Action, call.TypeName = form.Get("Action"), form.Get("TypeName")
	} else {
		err = json.Unmarshal(body, &call)
	}
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	var fault Fault
	if c.settings.Fault != nil {
		fault = c.settings.Fault(call)
	}
	if fault.Drop {
		return nil, errConnection
	}
	c.calls = append(c.calls, call)
	answer, refusal := c.answer(call, fault)
	if fault.Lose {
		return nil, errConnection
	}
	return respond(answer, refusal, service == ""), nil
}

// exception is a call's error.
type exception struct{ code, message string }

func respond(answer any, refusal *exception, asXML bool) *http.Response {
	var body []byte
	status := http.StatusBadRequest
	switch {
	case refusal == nil && asXML:
		status = http.StatusOK
		body = fmt.Appendf(nil, "<DescribeTypeResponse><DescribeTypeResult><Schema>%s</Schema></DescribeTypeResult></DescribeTypeResponse>",
			html.EscapeString(string(encode(answer))))
	case refusal == nil:
		status, body = http.StatusOK, encode(answer)
	case asXML:
		body = fmt.Appendf(nil, "<ErrorResponse><Error><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>", refusal.code, refusal.message)
	default:
		body = encode(map[string]string{"__type": refusal.code, "Message": refusal.message})
	}
	if refusal != nil && refusal.code == "ServiceUnavailable" {
		status = http.StatusServiceUnavailable
	}
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body))}
}

// encode is for values that came from JSON, or are written here.
func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

func clone[T any](v T) (copied T) {
	if err := json.Unmarshal(encode(v), &copied); err != nil {
		panic(err)
	}
	return copied
}
