package redact

import (
	"encoding/base64"
	"encoding/hex"
	"html"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/cairn/cairn/internal/lists"
)

// Escapes have too many variants to list: each encoder chooses its own characters and
// letter case. So they are undone in the text, and only what cannot be is spelled out.

// spellings returns the forms in which a secret is looked for in each view of a text.
func spellings(secret string) []string {
	inHex := hex.EncodeToString([]byte(secret))
	all := []string{strings.TrimSpace(secret), inHex, strings.ToUpper(inHex)}
	forms := []string{secret, strings.ReplaceAll(secret, `"`, `""`)}
	for _, quote := range []string{`''`, `'\''`, `'"'"'`} {
		forms = append(forms, strings.ReplaceAll(secret, "'", quote))
	}
	for _, form := range slices.Compact(append(forms, strings.ReplaceAll(secret, " ", "+"))) {
		// What looks like an escape in the secret itself is undone along with those around it.
		for v := range views(form) {
			all = append(all, v.text)
		}
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		whole := encoding.EncodeToString([]byte(secret))
		all = append(all, whole, strings.TrimRight(whole, "="))
		// Inside longer data it may start at any of three places in a group. These
		// are the characters that its neighbours have no part in.
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), secret...))
			if own := encoded[(offset*8+5)/6 : (offset+len(secret))*8/6]; len(own) >= 2*Short {
				all = append(all, own)
			}
		}
	}
	return lists.Union(all)
}

// view is a text with some layers of escapes undone.
type view struct {
	text string
	// origins has the place in the original of each byte, and of the end. Nil says that nothing has moved.
	origins []int
}

func (v view) origin(i int) int {
	if v.origins == nil {
		return i
	}
	return v.origins[i]
}

// maxLayers is enough for a URL in JSON in a quoted error in a JSON log.
const maxLayers = 4

// views yields text, and then what is under each layer of its escapes.
func views(text string) iter.Seq[view] {
	return func(yield func(view) bool) {
		v := view{text: text}
		for range maxLayers + 1 {
			if !yield(v) || !strings.ContainsAny(v.text, `\%&`) {
				return
			}
			next := v.unescaped()
			if next.text == v.text {
				return
			}
			v = next
		}
	}
}

var escape = regexp.MustCompile(`(?s)\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}` +
	`|\\(?:u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|x[[:xdigit:]]{2}|[0-3][0-7]{2}|[abfnrtv[:punct:] ])` +
	`|%[[:xdigit:]]{2}|&#?\w{1,8};`)

func (v view) unescaped() view {
	var text strings.Builder
	origins := make([]int, 0, len(v.text)+1)
	done := 0
	keep := func(end int) {
		text.WriteString(v.text[done:end])
		for ; done < end; done++ {
			origins = append(origins, v.origin(done))
		}
	}
	for _, at := range escape.FindAllStringIndex(v.text, -1) {
		keep(at[0])
		plain := unescape(v.text[at[0]:at[1]])
		text.WriteString(plain)
		origins = append(origins, slices.Repeat([]int{v.origin(at[0])}, len(plain))...)
		done = at[1]
	}
	keep(len(v.text))
	return view{text.String(), append(origins, v.origin(done))}
}

// unescape returns what one match of escape stands for.
func unescape(code string) string {
	switch {
	case code[0] == '&':
		return html.UnescapeString(code)
	case code[0] == '%':
		return string([]byte{byte(fromHex(code[1:]))}) //nolint:gosec // two digits
	case code[1] == 'u' && len(code) > len(`\u0000`):
		return string(utf16.DecodeRune(fromHex(code[2:6]), fromHex(code[8:])))
	}
	if plain, err := strconv.Unquote(`"` + code + `"`); err == nil {
		return plain
	}
	return code[1:]
}

func fromHex(digits string) rune {
	n, _ := strconv.ParseInt(digits, 16, 32) // escape lets only digits through
	return rune(n)
}
