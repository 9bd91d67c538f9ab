//go:build real

package events_test

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/localstack/servertest"
	"github.com/cairn/cairn/shared/api"
)

func TestBootstrapsTakeTheirSamplesUnderTheLambdaRuntime(t *testing.T) {
	moto := servertest.Moto(t)
	moto.Deploy(t, "template.yaml", string(api.DefaultStack))
	env := append(moto.Env(), "CAIRN_STACK="+string(api.DefaultStack), "CAIRN_VISIBILITY=180s", "AWS_LAMBDA_FUNCTION_TIMEOUT=30")

	running := map[string]*servertest.Function{}
	for _, name := range functions {
		running[name] = servertest.Lambda(t, build(t, name), env...)
	}
	feed(t, api.DefaultStack, moto.Config(), func(function string, event []byte) []byte {
		return running[function].Invoke(t, event)
	})
}

// build runs the target that `sam build` does, for this machine's architecture.
func build(t *testing.T, function string) (bootstrap string) {
	t.Helper()
	dir, target := t.TempDir(), "build-"+strings.ToUpper(function[:1])+function[1:]+"Function"
	output, err := exec.CommandContext(t.Context(), "make", "-C", servertest.Root(t), target,
		"ARTIFACTS_DIR="+dir, "LAMBDA_ARCH="+runtime.GOARCH).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return filepath.Join(dir, "bootstrap")
}
