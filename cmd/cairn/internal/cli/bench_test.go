package cli_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBenchUsesTheStackThatIsNamedAndOtherwiseNoAWS(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *user{"unnamed": offline, "named": online} {
		t.Run(name, func(t *testing.T) {
			u := start(t)
			results := get[[]struct {
				Workload, TimedOn                     string
				ResourcesPerSecond, DollarsPerMillion float64
			}](u, "bench", "--workload", "fan-3")
			require.Len(t, results, 1)
			assert.Equal(t, "fan-3", results[0].Workload)
			assert.Positive(t, results[0].ResourcesPerSecond)
			assert.Positive(t, results[0].DollarsPerMillion)
			if u.stack == nil {
				assert.Equal(t, "(embedded)", results[0].TimedOn)
			} else {
				assert.EqualValues(t, u.stack.Name, results[0].TimedOn)
			}
		})
	}
}

func TestBenchRefusesWhatItCannotMeasure(t *testing.T) {
	u := offline(t)
	assert.Contains(t, u.fails(2, "bench", "--workload", "chain-5,ring-5"), `unknown workload "ring-5"`)
	assert.Contains(t, u.fails(2, "bench", "--rounds", "0"), "at least one")
}
