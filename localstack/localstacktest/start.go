// Package localstacktest starts a local stack for the length of one test. It never reaches a binary.
package localstacktest

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/localstack"
	"github.com/cairn/cairn/shared/api"
)

// Start starts a stack and closes it when the test ends. Unless opts names the
// stack it gets a fresh name, since stacks on one emulator meet by their names.
func Start(tb testing.TB, opts localstack.Options) *localstack.Stack {
	tb.Helper()
	if opts.Stack == "" {
		opts.Stack = api.Stack("t" + strings.ToLower(rand.Text()[:10]))
	}
	stack, err := localstack.Start(tb.Context(), opts)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, stack.Close()) })
	return stack
}
