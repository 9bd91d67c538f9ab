package bench

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/cmd/cairn/internal/meter"
	"github.com/cairn/cairn/localstack"
	"github.com/cairn/cairn/localstack/localstacktest"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

// BenchmarkWorkload is for profiles: add -cpuprofile.
func BenchmarkWorkload(b *testing.B) {
	for _, name := range Standard {
		b.Run(name, func(b *testing.B) {
			w, err := Parse(name)
			require.NoError(b, err)
			var seconds float64
			for b.Loop() {
				results, err := Run(b.Context(), w, Options{Log: errorLog()})
				require.NoError(b, err)
				seconds += results[0].Seconds
			}
			b.ReportMetric(float64(b.N*w.Size())/seconds, "resources/s")
		})
	}
}

func errorLog() *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
}

// BenchmarkList reads 10,000 runs as `cairn list` does.
func BenchmarkList(b *testing.B) {
	const runs = 10_000
	stack := localstacktest.Start(b, localstack.Options{})
	m, cfg := meter.New(schema), stack.AWS
	m.Watch(&cfg)
	c, err := client.New(client.Config{Stack: stack.Name, AWS: cfg})
	require.NoError(b, err)
	documents := make([]api.Document, runs)
	for i := range documents {
		// Nothing serves the type, so the runs wait. Finishing them would take the emulator minutes.
		documents[i].Run = &api.Run{Name: fmt.Sprint("run-", i), Resources: []api.Resource{{Name: "a", Type: "thing"}}}
	}
	for some := range slices.Chunk(documents, 100) {
		_, err = c.Apply(b.Context(), some, client.Options{NoWait: true})
		require.NoError(b, err)
	}
	list := func() (listed int) {
		for _, err := range c.List(b.Context(), client.Filter{}) {
			require.NoError(b, err)
			listed++
		}
		return listed
	}
	require.Eventually(b, func() bool { return list() == runs }, patience, time.Second)
	_, err = m.Take()
	require.NoError(b, err)

	for b.Loop() {
		require.Equal(b, runs, list())
	}
	used, err := m.Take()
	require.NoError(b, err)
	b.ReportMetric(used.Per(b.N).TableRequests, "requests/op")
	b.ReportMetric(used.Per(b.N).ReadUnits, "read-units/op")
}
