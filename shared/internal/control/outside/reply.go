package outside

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/policy"
	"github.com/cairn/cairn/shared/internal/sys/outbound"
)

// reply has the documented fields, and the other spellings that services use.
type reply struct {
	Decision, Result, Status api.Value
	Allow, Allowed, Approved api.Value
	Deny, Denied, Rejected   api.Value
	Message, Reason, Error   api.Value
	Spec, Patch              api.Object
	Provider                 string
}

var (
	approvals = []string{"approved", "approve", "modified", "allow", "allowed", "accept", "accepted", "ok", "true"}
	denials   = []string{"rejected", "reject", "deny", "denied", "forbidden", "false"}

	// A reply that is not understood must never pass for an approval.
	errUnclear = errors.New(`the reply holds no decision: want {"decision": "APPROVED"} or {"decision": "REJECTED"}`)
)

// read understands a 2xx body. A reply that both approves and denies denies.
func read(body []byte) (policy.Opinion, error) {
	body = bytes.TrimSpace(body)
	var r reply
	if !bytes.HasPrefix(body, []byte("{")) {
		r.Decision.Data = cmp.Or(strings.Trim(string(body), `"`), "ok")
	} else if err := json.Unmarshal(body, &r); err != nil {
		return policy.Opinion{}, fmt.Errorf("reading the reply: %w", err)
	}
	o := policy.Opinion{Message: r.message(), Spec: r.Spec, Patch: r.Patch, Provider: r.Provider}
	approved := r.Spec != nil || r.Patch != nil || r.Provider != "" || len(bytes.Trim(body, "{} \t\r\n")) == 0
	unclear := r.Error.Data != nil && r.Error.Data != ""
	for _, v := range []api.Value{r.Decision, r.Result, r.Status, r.Allow, r.Allowed, r.Approved} {
		switch word := strings.ToLower(strings.TrimSpace(fmt.Sprint(v.Data))); {
		case slices.Contains(approvals, word):
			approved = true
		case slices.Contains(denials, word):
			o.Denied = true
		case !v.IsZero():
			unclear = true
		}
	}
	for _, v := range []api.Value{r.Deny, r.Denied, r.Rejected} {
		switch reasons := text(v.Data); {
		case v.Data == true || reasons != "":
			o.Denied, o.Message = true, cmp.Or(o.Message, reasons)
		case !v.IsZero():
			approved = true
		}
	}
	if !o.Denied && (unclear || !approved) {
		return policy.Opinion{}, errUnclear
	}
	return o, nil
}

// rejection explains a status that is neither a success nor worth another try.
func rejection(resp outbound.Response) policy.Opinion {
	var r reply
	message := text(string(bytes.TrimSpace(resp.Body)))
	if json.Unmarshal(resp.Body, &r) == nil {
		message = r.message()
	}
	status := "the service answered " + resp.StatusText()
	if message == "" || strings.HasPrefix(message, "<") {
		return policy.Opinion{Denied: true, Message: status}
	}
	return policy.Opinion{Denied: true, Message: message + " (" + status + ")"}
}

func (r reply) message() string {
	return cmp.Or(text(r.Message.Data), text(r.Reason.Data), text(r.Error.Data))
}

// text returns a message or a list of them, short enough for a status.
func text(v any) string {
	switch v := v.(type) {
	case nil, bool:
		return ""
	case []any:
		parts := lists.Map(v, func(part any) string { return fmt.Sprint(part) })
		return text(strings.Join(parts, "; "))
	default:
		return fmt.Sprintf("%.500s", strings.ToValidUTF8(fmt.Sprint(v), "?"))
	}
}
