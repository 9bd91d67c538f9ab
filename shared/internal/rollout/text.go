package rollout

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cairn/cairn/shared/api"
)

// These keep a record far below the size of an item, whatever goes into it.
const (
	maxText      = 300
	maxUnchecked = 100
	maxNames     = 20
)

func clip(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

func bounded(all []api.Unchecked) []api.Unchecked {
	var kept []api.Unchecked
	for i, u := range all {
		if i == maxUnchecked {
			return append(kept, api.Unchecked{Resource: fmt.Sprintf("and %d more", len(all)-i), Why: "too many to list"})
		}
		kept = append(kept, api.Unchecked{Resource: clip(u.Resource), Why: clip(u.Why)})
	}
	return kept
}

func names(seats []api.Seat) string {
	var list []string
	for i, seat := range seats {
		if i == maxNames {
			list = append(list, fmt.Sprintf("and %d more", len(seats)-i))
			break
		}
		list = append(list, seat.Provider)
	}
	return strings.Join(list, ", ")
}

// who names a command's actor, which is optional.
func who(actor string) string { return cmp.Or(clip(actor), "an unnamed sender") }
