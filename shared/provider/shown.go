package provider

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

var errNotShown = errors.New("not shown")

// CheckShown returns an error if changes would delete or replace anything that
// [api.Request.MayDestroy] does not allow. An apply calls it with what its plan
// would answer, before it changes anything, and returns the error.
func (r Request) CheckShown(changes []api.ProviderChange) error {
	if r.MayDestroy == nil {
		return nil
	}
	var unshown []string
	for _, c := range changes {
		allows := func(shown api.ProviderChange) bool { return shown.Action == c.Action && covers(shown.Path, c.Path) }
		if c.Action.Destroys() && !slices.ContainsFunc(r.MayDestroy, allows) {
			unshown = append(unshown, strings.TrimSpace(string(c.Action)+" "+c.Path))
		}
	}
	if len(unshown) == 0 {
		return nil
	}
	return mark(fmt.Errorf("it would %s, which the plan that was reviewed did not show",
		strings.Join(lists.Abridge(unshown, 10, "and %d more"), ", ")), errNotShown)
}

// covers reports whether path is the one that was shown, in which a secret may have been hidden.
func covers(shown, path string) bool {
	if !strings.Contains(shown, api.Hidden) {
		return shown == path || shown == api.AnyPath
	}
	pieces := lists.Map(strings.Split(shown, api.Hidden), regexp.QuoteMeta)
	matches, _ := regexp.MatchString("(?s)^"+strings.Join(pieces, ".+")+"$", path) // only text that is not UTF-8 fails, and matches nothing
	return matches
}
