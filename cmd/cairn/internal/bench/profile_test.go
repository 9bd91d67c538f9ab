package bench

import (
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkWorkload is for profiles: add -cpuprofile.
func BenchmarkWorkload(b *testing.B) {
	for _, name := range All {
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
