package validate

import (
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/document"
)

func checkPolicy(p *api.Policy, _ api.Stack) document.Problems {
	var problems document.Problems
	checkName(&problems, "name", p.Name)
	return problems
}
