//go:build real

package docs_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cairn/cairn/docs/docstest"
)

func TestTheMessagesPageWorksWithTheAWSCLI(t *testing.T) {
	t.Parallel()
	shell := docstest.NewShell(t, docstest.Dev(t))
	var printed strings.Builder
	for _, block := range docstest.Read(t, "docs/messages.md").Blocks {
		if block.Language == "sh" {
			printed.WriteString(shell.Run(block.Text))
		}
	}
	assert.Regexp(t, `"commandId":"hello-1".*"phase":"READY"`, printed.String())
	assert.Regexp(t, `(?s)accepted.*host = "db\.local"`, shell.Run("cairn receipt shop-1; cairn wait shop"))
}
