package view

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// Safe returns text as one line that a terminal only displays: control
// characters, those that reorder text and invalid bytes are spelled as escapes.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isControl) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if isControl(r) || (r == utf8.RuneError && size == 1) {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// isControl reports whether r does something to a display besides appear on it.
func isControl(r rune) bool {
	return unicode.IsControl(r) || (r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
}

// safeJSON escapes what encoding/json leaves in strings and a terminal would act on.
func safeJSON(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		if r != '\n' && isControl(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// value writes a user's value on one line as JSON, and the mask of a secret bare.
func value(v any) string {
	if v == api.Hidden {
		return api.Hidden
	}
	data, err := api.Marshal(v)
	if err != nil {
		return Safe(fmt.Sprint(v))
	}
	return safeJSON(string(data))
}

// span writes a duration in its two largest units.
func span(d time.Duration) string {
	s := int64(max(d, 0) / time.Second)
	switch {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s%3600/60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s%86400/3600)
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// joined joins the parts that are not empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}

// reasonText writes a reason and its message.
func reasonText(reason api.Reason, message string) string {
	return Safe(joined(": ", string(reason), message))
}

func labels(m map[string]string) string {
	pairs := lists.Map(slices.Sorted(maps.Keys(m)), func(key string) string { return key + "=" + m[key] })
	return Safe(strings.Join(pairs, ","))
}

// Count writes a number with a noun whose plural ends in s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Title names a document, as in "provider rds".
func Title(kind api.Kind, name string) string {
	return Safe(strings.ToLower(string(kind)) + " " + name)
}
