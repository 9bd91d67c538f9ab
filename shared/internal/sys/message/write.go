package message

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

// Source returns the source of the events that a stack sends.
func Source(stack api.Stack) string { return "cairn/" + string(stack) }

// Write returns e, with data as its data, as a body that SQS takes whatever
// characters are in it. Equal arguments give equal bodies.
func Write[T any](e api.Event, data T) (string, error) {
	e.SpecVersion, e.DataContentType, e.Time = specVersion, "application/json", e.Time.UTC()
	var body []byte
	var err error
	e.Data, err = api.Marshal(data)
	if err == nil {
		body, err = api.Marshal(e)
	}
	if err != nil {
		return "", fmt.Errorf("write a %s event: %w", e.Type, err)
	}
	return escape(string(body)), nil
}

// escape spells out the characters that JSON allows and SQS does not. Valid JSON
// has them only inside strings, where an escape means the same.
func escape(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !queue.Allowed(r) }) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if queue.Allowed(r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}

// Send writes an event as the body of one message, and sends that.
func Send[T any](ctx context.Context, sender queue.Sender, to queue.Outgoing, e api.Event, data T) (err error) {
	to.Body, err = Write(e, data)
	if err != nil {
		return err
	}
	return sender.Send(ctx, to)[0]
}
