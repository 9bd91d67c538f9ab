package servertest

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Root returns the folder that holds the project's go.mod.
func Root(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	require.NoError(tb, err)
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		require.NotEqual(tb, dir, parent, "the test does not run inside the project")
		dir = parent
	}
}

// Tool returns the path of a program in one of tools/install's sets, such as
// Tool(t, "kubernetes", "kubectl").
func Tool(tb testing.TB, set, program string) string {
	tb.Helper()
	return filepath.Join(toolSet(tb, set), "bin", program)
}

func toolSet(tb testing.TB, set string) string {
	tb.Helper()
	tools := cmp.Or(os.Getenv("CAIRN_TOOLS"), ".tools")
	if !filepath.IsAbs(tools) {
		tools = filepath.Join(Root(tb), tools)
	}
	dir := filepath.Join(tools, set)
	if _, err := os.Stat(filepath.Join(dir, ".pins")); err != nil {
		tb.Fatalf("the %s tools are not installed in %s: run `tools/install %s`, or `make test-real`", set, tools, set)
	}
	return dir
}
