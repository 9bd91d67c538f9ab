package stack

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/cairn/cairn/shared/api"
)

// FromEnvironment returns the stack that a Lambda function serves: CAIRN_STACK
// names it, CAIRN_VISIBILITY gives its queues' visibility timeout, and
// CAIRN_LOG_LEVEL may be debug, info, warn or error.
func FromEnvironment(ctx context.Context, function string) (*Stack, error) {
	visibility, err := time.ParseDuration(cmp.Or(os.Getenv("CAIRN_VISIBILITY"), "180s"))
	if err != nil || visibility < time.Second {
		return nil, fmt.Errorf("CAIRN_VISIBILITY is %q: want a duration of at least 1s", os.Getenv("CAIRN_VISIBILITY"))
	}
	var level slog.Level
	if err := level.UnmarshalText([]byte(cmp.Or(os.Getenv("CAIRN_LOG_LEVEL"), "info"))); err != nil {
		return nil, fmt.Errorf("CAIRN_LOG_LEVEL: %w", err)
	}
	aws, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, fmt.Errorf("load the AWS configuration: %w", err)
	}
	limitMemory()
	SpareCollector()
	return New(Config{
		Name: cmp.Or(api.Stack(os.Getenv("CAIRN_STACK")), api.DefaultStack), Function: function,
		AWS: aws, Visibility: visibility, Sweep: time.Minute, Metrics: os.Stdout,
		Log: slog.New(slog.NewJSONHandler(os.Stdout, &slog.HandlerOptions{Level: level})).With("function", function),
	}), nil
}

// SpareBytes is the room for garbage that SpareCollector adds.
const SpareBytes = 32 << 20

// ballast counts as live, and is never touched, so it takes no memory itself.
var ballast = sync.OnceValue(func() []byte { return make([]byte, SpareBytes) })

// SpareCollector lets the process's garbage grow by SpareBytes more before it is collected, unless
// GOGC is set. Handlers keep little and their requests leave much, so Go would otherwise
// collect after every few messages. FromEnvironment calls it.
func SpareCollector() {
	if os.Getenv("GOGC") == "" {
		ballast()
	}
}

// limitMemory has the collector work harder before Lambda would end the function.
// The quarter that is left is for the binary itself, and for overshooting.
func limitMemory() {
	megabytes, err := strconv.ParseInt(os.Getenv("AWS_LAMBDA_FUNCTION_MEMORY_SIZE"), 10, 32)
	if err == nil && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(megabytes << 20 * 3 / 4)
	}
}
