package descriptor

import (
	"fmt"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// These keep a certificate and its record small, whatever goes into them.
const (
	maxText      = 300
	maxUnchecked = 100
)

// Clip bounds a text that goes into a certificate or a record.
func Clip(text string) string {
	if len(text) > maxText {
		text = text[:maxText-len("…")] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// Bounded returns a list of what is unchecked that fits in a certificate. One
// that it has returned, it returns as it is.
func Bounded(all []api.Unchecked) []api.Unchecked {
	var kept []api.Unchecked
	for i, u := range all {
		if i == maxUnchecked-1 && len(all) > maxUnchecked {
			return append(kept, api.Unchecked{Resource: fmt.Sprintf("and %d more", len(all)-i), Why: "too many to list"})
		}
		kept = append(kept, api.Unchecked{Resource: Clip(u.Resource), Why: Clip(u.Why)})
	}
	return kept
}

// UnknownFields says that some fields of a spec could not be checked.
func UnknownFields(paths [][]string) string {
	fields := lists.Map(paths, func(path []string) string { return strings.Join(path, ".") })
	return "known only after apply: " + strings.Join(fields, ", ")
}
