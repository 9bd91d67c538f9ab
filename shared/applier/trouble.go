package applier

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
	"github.com/cairn/cairn/shared/internal/sys/redact"
)

// This file decides what an error means, and what may be said of it. It does no I/O.

// maxMessageBytes bounds a condition's message. The server may quote a whole manifest.
const maxMessageBytes = 2000

var errTooMany = fmt.Errorf("the selector matches more than %d objects, far over the limit of %d KiB for one resource's outputs", maxListed, api.MaxOutputsBytes>>10)

var (
	// errLapsed holds back a write to the cluster until the lease has been renewed.
	errLapsed = ownError{errors.New("the lease has lapsed")}
	// errOvertaken says that someone wrote to an object between a pass's read and its write.
	errOvertaken = ownError{errors.New("the object changed during the pass")}
	// errSuspended holds back a write to the cluster until its run is resumed.
	errSuspended = &waitError{api.ReasonSuspended, "not started, because the run is suspended"}
)

// ownError is a failure of the applier's own. The pass is repeated, and reports nothing.
type ownError struct{ error }

func (e ownError) Unwrap() error { return e.error }

func isOwn(err error) bool { return errors.As(err, new(ownError)) }

// overtaken tells a write that lost to another, by its resourceVersion, from other errors.
func overtaken(err error) error {
	if apierrors.IsConflict(err) && strings.Contains(err.Error(), "the object has been modified") {
		return errOvertaken
	}
	return err
}

// waitError says what a desire waits for.
type waitError struct {
	reason  api.Reason
	message string
}

func (e *waitError) Error() string { return e.message }

// precheckError is the applier's own refusal. Nothing was sent.
type precheckError string

func (e precheckError) Error() string { return string(e) }

// unservedError says that the cluster has no such kind at that version.
type unservedError struct {
	kind schema.GroupVersionKind
	// instead is a version at which it has, if there is one.
	instead *schema.GroupVersion
}

func (e *unservedError) Error() string {
	text := fmt.Sprintf("the cluster serves no kind %s in %s", e.kind.Kind, e.kind.GroupVersion())
	if e.instead != nil {
		return text + ": use " + e.instead.String()
	}
	return text
}

func foreign(t desire.Target, live *unstructured.Unstructured) error {
	maker := "Cairn did not make it"
	if mark := markOf(live); mark != "" {
		maker = fmt.Sprintf("it was made for %.200q (stack/provider/run)", mark)
	}
	return precheckError(fmt.Sprintf("%s already exists and %s: set adopt: true on the resource to take it over", t, maker))
}

// impossible reports whether err says that no object can exist at a target.
func impossible(err error) bool {
	return errors.As(err, new(*unservedError)) || errors.As(err, new(precheckError))
}

// inDoubt reports whether a write that returned err may take effect all the same.
func inDoubt(err error) bool {
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		return false
	}
	var status apierrors.APIStatus
	return !errors.As(err, &status) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || status.Status().Code == http.StatusBadGateway
}

// classify fails a desire only for an answer that the same request would get again.
func classify(err error) api.DesireCondition {
	if wait, ok := errors.AsType[*waitError](err); ok {
		return desire.Waiting(wait.reason, wait.message)
	}
	var status apierrors.APIStatus
	switch {
	case errors.As(err, new(*desire.ConflictError)):
		return desire.Failed(api.ReasonOwnerConflict, err.Error())
	case impossible(err):
		return desire.Failed(api.ReasonPreCheckFailed, err.Error())
	case errors.Is(err, errTooMany):
		return desire.Failed(api.ReasonLimitExceeded, err.Error())
	case !errors.As(err, &status):
		// The whole chain names the request and the local port, and would differ at each attempt.
		if network := new(net.OpError); errors.As(err, &network) && network.Addr != nil {
			err = fmt.Errorf("%s: %w", network.Addr, network.Err)
		}
		return desire.Waiting(api.ReasonClusterUnreachable, "cannot reach the cluster: "+err.Error())
	case apierrors.HasStatusCause(err, "NamespaceTerminating"), mentions(err, "custom resource definition is terminating"):
		return desire.Waiting(api.ReasonWaitingForDeletion, err.Error())
	case refusal(int(status.Status().Code), err.Error()) && !mentions(err, "status unknown for quota", "not yet ready to handle request"):
		return desire.Failed(api.ReasonKubeAPIError, err.Error())
	default:
		return desire.Waiting(api.ReasonKubeAPIError, err.Error())
	}
}

func refusal(code int, text string) bool {
	switch code {
	case http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusConflict, http.StatusGone, http.StatusTooManyRequests:
		return false
	case http.StatusInternalServerError:
		// This is how server-side apply answers a manifest that does not fit its schema.
		return strings.Contains(text, "failed to create typed patch object") || strings.Contains(text, "failed to convert new object")
	default:
		return code >= http.StatusBadRequest && code < http.StatusInternalServerError
	}
}

func mentions(err error, signs ...string) bool {
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(err.Error(), sign) })
}

// deniedByRBAC tells a lack of rights from a refusal by admission.
func deniedByRBAC(err error) bool {
	return apierrors.IsForbidden(err) && mentions(err, " cannot ") && mentions(err, " resource ")
}

// passingReason returns the reason to wait under if a refusal may come only from the server's being
// a moment behind, or from what is being made beside the object: a kind, a schema, a role, a namespace.
func passingReason(t desire.Target, err error) api.Reason {
	switch {
	case errors.As(err, new(*unservedError)), lacksNamespace(err):
		return api.ReasonNotFound
	case classify(err).Reason != api.ReasonKubeAPIError:
		return ""
	case driver.CustomGroup(t.Group()) && malformed(err), deniedByRBAC(err), notFound.MatchString(err.Error()),
		mentions(err, "no PriorityClass with name", "exceeded quota", "attempting to grant RBAC permissions"):
		return api.ReasonKubeAPIError
	default:
		return ""
	}
}

// immutableSigns are the ways in which the server says that a field cannot be changed.
var immutableSigns = []string{"immutable", "may not change", "may not be changed", "cannot change", "cannot be changed", "updates to statefulset spec", "field is not mutable"}

// immutableFields returns the fields that err says cannot be changed.
func immutableFields(err error) []string {
	var fields []string
	for _, cause := range detailsOf(err).Causes {
		// The message starts with the value, which may hold any word.
		verdict := cause.Message
		if end := strings.LastIndexAny(verdict, `}]"`); strings.HasPrefix(verdict, "Invalid value") && end > 0 && strings.HasPrefix(verdict[end+1:], ": ") {
			verdict = verdict[end:]
		}
		if apierrors.IsInvalid(err) && slices.ContainsFunc(immutableSigns, func(sign string) bool { return strings.Contains(verdict, sign) }) {
			fields = append(fields, cause.Field)
		}
	}
	return slices.Compact(fields)
}

// explainImmutable puts the field and the way out in the place of a refusal that may quote the whole object.
func explainImmutable(t desire.Target, live, want *unstructured.Unstructured, err error) error {
	fields := immutableFields(err)
	if fields == nil {
		return err
	}
	what := strings.Join(fields, ", ") + " is immutable"
	if slices.Contains(fields, "spec") {
		// Some kinds do not say which part of the spec they mean.
		changed := pathsOf(differences("spec", live.Object["spec"], want.Object["spec"], true))
		what = "part of its spec is immutable, and this changes " + cmp.Or(strings.Join(changed, ", "), "it")
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid, Details: detailsOf(err),
		Message: fmt.Sprintf("%s: %s: set replaceOnChange: true on the resource to have it deleted and made anew", t, what),
	}}
}

// faultyFields names what a refusal is about, without quoting any value.
func faultyFields(err error) string {
	fields := lists.Map(detailsOf(err).Causes, func(cause metav1.StatusCause) string { return cause.Field })
	return clip(cmp.Or(strings.Join(slices.Compact(fields), ", "), "its fields"))
}

// secretsOf returns every spelling of the values in a manifest that must not be shown.
func secretsOf(t desire.Target, m desire.Manifest) []string {
	values := slices.Clone(m.Secrets)
	if t.IsSecret() {
		values = redact.AppendScalars(values, []any{m.Object["data"], m.Object["stringData"]})
	}
	var spellings []string
	for _, v := range values {
		spellings = append(spellings, v, base64.StdEncoding.EncodeToString([]byte(v)))
		if decoded, err := base64.StdEncoding.DecodeString(v); err == nil && t.IsSecret() {
			spellings = append(spellings, string(decoded))
		}
	}
	return spellings
}

// scrub makes a message fit to store and to log.
func scrub(text string, t desire.Target, secrets []string) string {
	secrets = slices.Clone(secrets)
	if t.Hidden {
		secrets = append(secrets, t.Namespace, t.Name, t.Selector)
	}
	return clip(redact.Strict(text, secrets))
}

func clip(text string) string { return shorten(text, maxMessageBytes) }

// shorten cuts out the middle, since the server gives the cause after the value that it quotes.
func shorten(text string, size int) string {
	if len(text) > size {
		text = text[:size/2] + "..." + text[len(text)-size/2:]
	}
	return strings.ToValidUTF8(text, "")
}
