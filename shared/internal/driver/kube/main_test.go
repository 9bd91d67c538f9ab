package kube_test

import (
	"flag"
	"testing"
)

// TestMain fixes the seed of the property test. The command line can still choose another.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
