package cli

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

func (a *app) generationsCommand() *cobra.Command {
	return a.takesRun(&cobra.Command{
		Use:   "generations NAME",
		Short: "List a run's generations: when, by whom, why, and how each ended",
		Long: `List the last 50 generations of a run, oldest first: when and by whom each was
applied, its message, and how it ended.`,
		Example: `  cairn generations shop
  cairn get shop --document --generation 3`,
		RunE: a.onStack(func(ctx context.Context, c *client.Client, args []string) error {
			generations, err := c.Generations(ctx, args[0])
			return showFoundList(a, generations, err, "The run has had no generation yet.", a.out.Generations)
		}),
	})
}

// generationValue is the number of a generation, or zero if none is given.
type generationValue int64

func (g *generationValue) String() string { return strconv.FormatInt(int64(*g), 10) }
func (g *generationValue) Type() string   { return "number" }

func (g *generationValue) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 1 {
		return errors.New("want the number of a generation, which is 1 or more")
	}
	*g = generationValue(n)
	return nil
}

// getDocument writes YAML unless JSON is asked for, so that it can be applied again.
func (a *app) getDocument(ctx context.Context, c *client.Client, name string, generation generationValue) error {
	run, err := c.Document(ctx, name, int64(generation))
	return showFound[any](a, api.Document{Run: run}, err, a.out.YAML)
}
