package rollout

import (
	"cmp"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/core/descriptor"
)

// maxNames bounds the participants that one message names.
const maxNames = 20

func names(seats []api.Seat) string {
	providers := lists.Map(seats, func(seat api.Seat) string { return seat.Provider })
	return strings.Join(lists.Abridge(providers, maxNames, "and %d more"), ", ")
}

// who names a command's actor, which is optional.
func who(actor string) string { return cmp.Or(descriptor.Clip(actor), "an unnamed sender") }
