//go:build real

package localstacktest

import (
	"os"
	"testing"

	"github.com/cairn/cairn/localstack/servertest"
)

// RealEndpoint returns the emulator named by CAIRN_TEST_ENDPOINT or, without
// one, starts moto for the length of the test.
func RealEndpoint(tb testing.TB) string {
	tb.Helper()
	if endpoint := os.Getenv("CAIRN_TEST_ENDPOINT"); endpoint != "" {
		return endpoint
	}
	return servertest.Moto(tb).URL
}
