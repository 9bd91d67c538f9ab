package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/cairn/cairn/cmd/cairn/internal/view"
	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

// validation is the result of validate.
type validation struct {
	Valid     bool             `json:"valid"`
	Documents []documentName   `json:"documents"`
	Problems  []client.Problem `json:"problems"`
}

type documentName struct {
	Kind api.Kind `json:"kind"`
	Name string   `json:"name"`
}

func (a *app) validateCommand() *cobra.Command {
	var docs documentFlags
	cmd := &cobra.Command{
		Use:   "validate -f FILE",
		Short: "Check documents, without a stack",
		Long:  "Check documents, without a stack. Every problem is reported at once, with its file, line and field.",
		Example: `  cairn validate -f shop.yaml
  cairn validate -f deploy/ --set env=prod`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if docs.Module != "" {
				docs.Modules = a.registeredModules(cmd.Context())
			}
			documents, err := a.read(docs)
			result := validation{Valid: err == nil, Problems: []client.Problem{}}
			if invalid, ok := errors.AsType[*client.InvalidError](err); ok {
				result.Problems = invalid.Problems
			} else if err != nil {
				return err
			}
			result.Documents = lists.Map(documents, func(doc api.Document) documentName { return documentName{doc.Kind(), doc.Name()} })
			show(a, result, func(result validation) {
				for _, doc := range result.Documents {
					a.out.Say("%s is valid", view.Title(doc.Kind, doc.Name))
				}
			})
			return err
		},
	}
	docs.register(cmd)
	return cmd
}
