//go:build real

package localstack_test

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/localstack/servertest"
)

// The suite runs in a process of its own, and is given its endpoint as a user would give it.
func TestIntegrationSuitePassesOnTheTemplatesTableAndQueues(t *testing.T) {
	const stack = "cairn"
	moto := servertest.Moto(t)
	moto.Deploy(t, "template.yaml", stack)

	suite := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-v", "./integration")
	suite.Env = slices.Concat(os.Environ(), moto.Env(), []string{"CAIRN_TEST_ENDPOINT=" + moto.URL, "CAIRN_TEST_STACK=" + stack, "CAIRN_TEST_DEPLOYED="})
	suite.Stdout, suite.Stderr = t.Output(), t.Output()
	require.NoError(t, suite.Run())
}
