package integration_test

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"github.com/cairn/cairn/localstack"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

// The one stack that all tests share. Each keeps to names of its own.
var (
	stack *localstack.Stack
	cairn *client.Client
)

// patience bounds every wait. A deployed sweeper runs once a minute.
const patience = 3 * time.Minute

func TestMain(m *testing.M) {
	code, err := run(m)
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func run(m *testing.M) (int, error) {
	var err error
	stack, err = localstack.Start(context.Background(), localstack.Options{
		Stack:       api.Stack(cmp.Or(os.Getenv("CAIRN_TEST_STACK"), "integration")),
		Endpoint:    os.Getenv("CAIRN_TEST_ENDPOINT"),
		NoFunctions: os.Getenv("CAIRN_TEST_DEPLOYED") == "1",
		Sweep:       time.Second,
	})
	if err != nil {
		return 0, fmt.Errorf("start the stack: %w", err)
	}
	defer stack.Close() //nolint:errcheck // it always returns nil
	if cairn, err = client.New(client.Config{Stack: stack.Name, AWS: stack.AWS}); err != nil {
		return 0, fmt.Errorf("make a client: %w", err)
	}
	return m.Run(), nil
}
