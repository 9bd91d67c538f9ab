package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cairn/cairn/cmd/cairn/internal/view"
	"github.com/cairn/cairn/shared/client"
)

func (a *app) graphCommand() *cobra.Command {
	var docs documentFlags
	cmd := &cobra.Command{
		Use:   "graph (-f FILE | NAME)",
		Short: "Draw a file's graph, or a live run's with its states",
		Long: `Draw a file's graph, which needs no stack, or a live run's with its states.

-o takes tree (the default), mermaid, dot and json. Arrows follow the order of creation.`,
		Example: `  cairn graph -f shop.yaml
  cairn graph shop -o mermaid
  cairn graph shop -o dot | dot -Tsvg > shop.svg`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeNames,
		Annotations:       map[string]string{moreFormats: "tree mermaid dot"},
		RunE: func(cmd *cobra.Command, args []string) error {
			var graphs []view.Graph
			var err error
			switch {
			case (len(args) == 1) == (len(docs.files) > 0 || docs.Module != ""):
				return usagef("graph needs either the name of a run or -f")
			case len(args) == 1:
				graphs, err = a.liveGraph(cmd.Context(), args[0])
			default:
				docs.Modules = a.registeredModules(cmd.Context())
				graphs, err = a.fileGraphs(docs)
			}
			if err != nil {
				return err
			}
			draw := a.out.Tree
			switch a.output {
			case "mermaid":
				draw = a.out.Mermaid
			case "dot":
				draw = a.out.DOT
			}
			showEach(a, graphs, draw)
			return nil
		},
	}
	docs.register(cmd)
	return cmd
}

func (a *app) liveGraph(ctx context.Context, name string) ([]view.Graph, error) {
	c, err := a.client(ctx)
	if err != nil {
		return nil, err
	}
	run, err := c.Get(ctx, name)
	return []view.Graph{view.NewGraph(run)}, err
}

func (a *app) fileGraphs(docs documentFlags) ([]view.Graph, error) {
	documents, err := a.read(docs)
	if err != nil {
		return nil, err
	}
	var graphs []view.Graph
	for _, doc := range documents {
		if doc.Run == nil {
			continue
		}
		outline, err := client.Outline(doc.Run)
		if err != nil {
			return nil, err
		}
		graphs = append(graphs, view.NewGraph(outline))
	}
	if len(graphs) == 0 {
		return nil, usagef("there is no Run to draw among the documents")
	}
	return graphs, nil
}
