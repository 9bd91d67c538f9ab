//go:build real

package localstack_test

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/localstack"
	"github.com/cairn/cairn/localstack/localstacktest"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

// The shell examples of the messages page run as one script, on the AWS CLI.
func TestTheMessagesPageBuildsARun(t *testing.T) {
	page, err := os.ReadFile("../docs/messages.md")
	require.NoError(t, err)
	// The flag holds a CLI of any age to the local stack.
	var script strings.Builder
	script.WriteString(`set -euo pipefail; aws() { command aws --endpoint-url "$AWS_ENDPOINT_URL" "$@"; }` + "\n")
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1) {
		script.Write(block[1])
	}

	stack := localstacktest.Start(t, localstack.Options{})
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", script.String())
	shell.Env = append(stack.Env(), "PATH="+os.Getenv("PATH"), "HOME="+t.TempDir())
	shell.WaitDelay = time.Second
	out, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), `"commandId":"hello-1","receipt":"accepted"`)

	cairn, err := client.New(client.Config{Stack: stack.Name, AWS: stack.AWS})
	require.NoError(t, err)
	run, err := cairn.Wait(ctx, "shop", client.WaitOptions{})
	require.NoError(t, err)
	require.Equal(t, api.PhaseReady, run.Phase)
	require.Equal(t, api.Object{"host": "db.local"}, run.Outputs)
}
