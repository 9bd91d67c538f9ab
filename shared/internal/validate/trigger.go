package validate

import (
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/document"
)

func checkTrigger(t *api.Trigger, _ api.Stack) document.Problems {
	var problems document.Problems
	checkName(&problems, "name", t.Name)
	return problems
}
