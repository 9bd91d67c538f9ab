package run

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cairn/cairn/shared/api"
)

func TestWhatIsReportedGoneAfterItsRunsDeletionIsNotLeftBehind(t *testing.T) {
	r := Resource{Physical: Physical{ID: "made", MayExist: true, Op: Op{Nonce: "last"}}}
	for status, want := range map[api.State]string{api.Running: "made", api.Deleted: ""} {
		id, _ := r.LeftBehind(Token{Nonce: "last"}, api.Report{Status: status}, Dating{}, 1)
		assert.Equal(t, want, id, status)
	}
}
