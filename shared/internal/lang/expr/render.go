package expr

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// Result is a rendered template. It shares no memory with the scope.
type Result struct {
	// Data is nil, with Absent set, when the whole template is an empty optional.
	Data   any
	Absent bool
	// Secrets are the sensitive scalars that were read and the strings derived
	// from them, sorted. SecretPaths says where in Data they went.
	Secrets     []string
	SecretPaths []Path
	// UnknownPaths says where Data holds api.Unknown.
	UnknownPaths []Path
	// Consumed lists the resources' outputs that were read, sorted.
	Consumed []string
}

// Render evaluates every expression in a template. The error is an *Error whose
// Field continues field. It wraps a *MissingError only if nothing worse is wrong.
func Render(field string, template any, s Scope) (Result, error) {
	r := newRenderer(field, s, 1)
	result := r.render(template)
	switch {
	case len(r.errs) > 0:
		return Result{}, r.errs[0]
	case r.wait != nil:
		return Result{}, r.wait
	}
	return result, nil
}

// Rehearse renders a template only to find its mistakes: it goes on after one,
// and takes no notice of waits.
func Rehearse(field string, template any, s Scope) []*Error {
	r := newRenderer(field, s, maxErrors)
	r.render(template)
	return r.errs
}

// RenderText renders a string that must give text; a number or a boolean is
// written out, and an empty optional is "". The text is api.Unknown if the
// result has UnknownPaths.
func RenderText(field, template string, s Scope) (string, Result, error) {
	result, err := Render(field, template, s)
	if err != nil || result.Absent {
		return "", result, err
	}
	text, ok := Text(result.Data)
	if !ok {
		return "", Result{}, &Error{Field: field, Err: fmt.Errorf("want a string, got %s", Describe(result.Data))}
	}
	return text, result, nil
}

// Test evaluates a condition. The error is an *Error, which may wrap a
// *MissingError or ErrUnknown.
func Test(field string, c api.Condition, s Scope) (bool, error) {
	source, err := whole(string(c))
	if err != nil {
		return false, &Error{Field: field, Err: err}
	}
	out, err := newRenderer(field, s, 1).eval(source)
	if err != nil {
		return false, &Error{Field: field, Err: err}
	}
	switch data := out.data.(type) {
	case bool:
		return data, nil
	case unknown:
		err = ErrUnknown
	case absent:
		err = errors.New("want true or false, got an empty optional: add .orValue(false)")
	default:
		err = fmt.Errorf("want true or false, got %s", Describe(data))
	}
	return false, &Error{Field: field, Err: fmt.Errorf("%s: %w", excerpt(source), err)}
}

// setupWork is about what it takes to make a scope and a renderer.
const setupWork = 10

// renderer walks one template.
type renderer struct {
	field  string
	scope  Scope
	budget *budget
	cost   uint64
	// path is where the walk is in the template, and spot where it is in the
	// result: they part once a list has dropped an element.
	path, spot Path
	read       map[readKey][]Path
	result     Result
	// errs are terminal, and the walk stops once there are maxErrs of them.
	errs    []*Error
	maxErrs int
	wait    *Error
}

func newRenderer(field string, s Scope, maxErrs int) *renderer {
	s.Spend(setupWork)
	return &renderer{
		field: field, scope: s, maxErrs: maxErrs,
		budget: newBudget(cmp.Or(s.MaxBytes, api.MaxSpecBytes)), read: map[readKey][]Path{},
	}
}

func (r *renderer) render(template any) Result {
	data := r.value(template)
	r.result.Absent = data == (absent{})
	if !r.result.Absent {
		r.result.Data = data
	}
	r.result.Secrets = lists.Union(r.result.Secrets)
	r.result.Consumed = lists.Union(r.result.Consumed)
	r.scope.Spend(r.budget.values + r.budget.bytes/100)
	return r.result
}

func (r *renderer) fail(err error) {
	located := &Error{Field: r.path.From(r.field), Err: err}
	if is[*MissingError](err) {
		r.wait = cmp.Or(r.wait, located)
		return
	}
	r.errs = append(r.errs, located)
	if errors.Is(err, ErrLimit) {
		r.maxErrs = 0
	}
}

func (r *renderer) stopped() bool { return len(r.errs) >= r.maxErrs }

func (r *renderer) value(template any) any {
	if r.stopped() {
		return nil
	}
	switch t := plain(template).(type) {
	case string:
		out, err := r.text(t)
		if err != nil {
			r.fail(err)
		}
		return out
	case []any:
		return r.list(t)
	case map[string]any:
		return r.fields(t)
	default:
		return t
	}
}

func (r *renderer) child(step, spot string, template any) any {
	r.path, r.spot = append(r.path, step), append(r.spot, spot)
	v := r.value(template)
	r.path, r.spot = r.path[:len(r.path)-1], r.spot[:len(r.spot)-1]
	return v
}

func (r *renderer) list(template []any) []any {
	out := make([]any, 0, len(template))
	eachChild(template, func(step string, element any) {
		if v := r.child(step, strconv.Itoa(len(out)), element); v != (absent{}) {
			out = append(out, v)
		}
	})
	return out
}

func (r *renderer) fields(template map[string]any) map[string]any {
	out := make(map[string]any, len(template))
	eachChild(template, func(step string, field any) {
		if !IsLiteral(step) {
			r.fail(errKey)
		}
		key := strings.ReplaceAll(step, "$${", "${")
		if v := r.child(step, key, field); v != (absent{}) {
			out[key] = v
		}
	})
	return out
}

func (r *renderer) text(template string) (any, error) {
	if !strings.Contains(template, "${") {
		return template, nil
	}
	segments, err := scan(template)
	if err != nil {
		return nil, err
	}
	var out outcome
	if len(segments) == 1 && segments[0].code {
		out, err = r.eval(segments[0].text)
	} else {
		out, err = r.interpolate(segments)
	}
	if err != nil || out.data == (absent{}) {
		return out.data, err
	}
	for _, spot := range out.secretPaths {
		r.result.SecretPaths = append(r.result.SecretPaths, append(r.here(), spot...))
	}
	if out.data == (unknown{}) {
		r.result.UnknownPaths = append(r.result.UnknownPaths, r.here())
		return api.Unknown, nil
	}
	return out.data, nil
}

func (r *renderer) here() Path { return append(Path{}, r.spot...) }

func (r *renderer) interpolate(segments []segment) (outcome, error) {
	var joined strings.Builder
	var out outcome
	for _, s := range segments {
		if !s.code {
			joined.WriteString(s.text)
			continue
		}
		piece, err := r.eval(s.text)
		if err != nil {
			// A wait must not hide a mistake later in the string.
			r.fail(err)
			if r.stopped() {
				break
			}
			continue
		}
		if len(piece.secretPaths) > 0 {
			out.secretPaths = []Path{{}}
		}
		text, ok := Text(piece.data)
		if piece.data == (unknown{}) {
			out.data = unknown{}
		} else if !ok {
			return outcome{}, fmt.Errorf("%s: %w", excerpt(s.text), notText(piece.data))
		}
		joined.WriteString(text)
	}
	if out.data == nil {
		out.data = joined.String()
		if len(out.secretPaths) > 0 {
			r.result.Secrets = appendScalars(r.result.Secrets, out.data, false)
		}
	}
	return out, nil
}

func notText(v any) error {
	switch v.(type) {
	case absent:
		return errors.New("an empty optional cannot be part of a string: add .orValue('')")
	case nil:
		return errors.New("null cannot be part of a string")
	}
	return fmt.Errorf("%s cannot be part of a string: make it the whole value, or use join() or json.encode()", Describe(v))
}
