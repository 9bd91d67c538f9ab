//go:build real

package events_test

import (
	"runtime"
	"testing"

	"github.com/cairn/cairn/localstack/servertest"
	"github.com/cairn/cairn/shared/api"
)

func TestBootstrapsTakeTheirSamplesUnderTheLambdaRuntime(t *testing.T) {
	moto := servertest.Moto(t)
	moto.Deploy(t, "template.yaml", string(api.DefaultStack))
	env := append(moto.Env(), "CAIRN_STACK="+string(api.DefaultStack), "CAIRN_VISIBILITY=180s", "AWS_LAMBDA_FUNCTION_TIMEOUT=30")

	running := map[string]*servertest.Function{}
	for _, name := range functions {
		running[name] = servertest.Lambda(t, servertest.Bootstrap(t, name, runtime.GOARCH), env...)
	}
	feed(t, api.DefaultStack, moto.Config(), func(function string, event []byte) []byte {
		return running[function].Invoke(t, event)
	})
}
