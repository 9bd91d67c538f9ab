package view

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cairn/cairn/shared/api"
)

func TestATriggerShowsItsStatus(t *testing.T) {
	r := api.Registration{
		Kind: api.KindTrigger, Name: "nightly",
		Document: api.Document{Trigger: &api.Trigger{Name: "nightly", On: api.TriggerSource{Schedule: "@daily"}}},
		TriggerStatus: &api.TriggerStatus{
			NextRun: time.Date(2030, time.January, 2, 0, 0, 0, 0, time.UTC), Active: []string{"backup-1"},
			Conditions: []api.TriggerCondition{
				{Type: api.TriggerDispatched, Status: "False", Reason: api.ReasonDepthLimit, Message: "too \x1b[2Jdeep"},
			},
		},
	}
	var list, one strings.Builder
	(&Printer{W: &list, Now: time.Now}).Registrations([]api.Registration{r})
	(&Printer{W: &one, Now: time.Now}).Registration(r)
	assert.Regexp(t, `nightly +on @daily +- +2030-01-02T00:00:00Z +backup-1 +DepthLimit`, list.String())
	assert.Regexp(t, `(?s)Next run: 2030-01-02T00:00:00Z.*backup-1.*Dispatched +False.*deep\nTry: narrow`, one.String())
	assert.NotContains(t, one.String(), "\x1b")
}
