package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/cairn/cairn/cmd/cairn/internal/view"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

var stackName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// app is what all commands share.
type app struct {
	Env
	// out takes results, and log takes progress, questions and errors.
	out, log *view.Printer
	stack    api.Stack
	output   string
	// started says that the command line was understood.
	started bool
	// detailedExit keeps the status 2 for errDiffers, so that every error is 1.
	detailedExit bool
}

func newApp(env Env) *app {
	a := &app{Env: env}
	a.out, a.log = a.printer(env.Stdout), a.printer(env.Stderr)
	return a
}

func (a *app) getenv(name string) string {
	value, _ := a.lookupEnv(name)
	return value
}

func (a *app) lookupEnv(name string) (string, bool) {
	for _, entry := range slices.Backward(a.Environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

func (a *app) printer(w io.Writer) *view.Printer {
	// Detect takes only some values of NO_COLOR, where the convention takes any.
	p := &view.Printer{W: w, Now: time.Now, Color: a.getenv("NO_COLOR") == "" && colorprofile.Detect(w, a.Environ) > colorprofile.ASCII}
	if file, ok := w.(*os.File); ok && isTerminal(file) && a.getenv("TERM") != "dumb" {
		lipgloss.EnableLegacyWindowsANSI(file)
		p.Size = func() (int, int) {
			width, height, _ := term.GetSize(int(file.Fd())) // zero if the terminal will not say
			return cmp.Or(width, 80), cmp.Or(height, 24)
		}
	}
	return p
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (a *app) client(ctx context.Context) (*client.Client, error) {
	cfg, err := a.AWS(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the AWS settings: %w", err)
	}
	return client.New(client.Config{Stack: a.stack, AWS: cfg, Actor: a.actor()})
}

func (a *app) actor() string {
	return cmp.Or(a.getenv("CAIRN_ACTOR"), a.getenv("USER"), a.getenv("USERNAME"))
}

type stackFunc func(ctx context.Context, c *client.Client, args []string) error

// onStack makes a command's RunE from a function that needs a stack.
func (a *app) onStack(run stackFunc) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.client(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, args)
	}
}

// structured reports whether results are for a program to read.
func (a *app) structured() bool { return a.output == formatJSON || a.output == formatYAML }

// show writes a result: as JSON or YAML if that was asked for, and else with text.
func show[T any](a *app, result T, text func(T)) {
	switch a.output {
	case formatJSON:
		a.out.JSON(result)
	case formatYAML:
		a.out.YAML(result)
	default:
		text(result)
	}
}

// showFound is show for a result that may have come with an error instead.
func showFound[T any](a *app, result T, err error, text func(T)) error {
	if err == nil {
		show(a, result, text)
	}
	return err
}

// showList is show for a list. An empty one is [] in JSON, and otherwise a remark beside the results.
func showList[T any](a *app, items []T, none string, text func([]T)) {
	if len(items) == 0 && !a.structured() {
		a.log.Say("%s", none)
		return
	}
	show(a, append([]T{}, items...), text)
}

// showFoundList is showFound for a list.
func showFoundList[T any](a *app, items []T, err error, none string, text func([]T)) error {
	if err == nil {
		showList(a, items, none, text)
	}
	return err
}

// showEach is show for one result or several: in JSON an object or an array.
func showEach[T any](a *app, items []T, text func(T)) {
	if len(items) == 1 {
		show(a, items[0], text)
		return
	}
	show(a, append([]T{}, items...), func(items []T) {
		for i, item := range items {
			if i > 0 {
				a.out.Say("")
			}
			text(item)
		}
	})
}

// interactive reports whether someone can see a question and answer it.
func (a *app) interactive() bool { return isTerminal(a.Stdin) && isTerminal(a.Stderr) }

var errDeclined = errors.New("nothing was sent")

// confirm returns errDeclined unless the answer is yes.
func (a *app) confirm(ctx context.Context, question string) error {
	a.log.Ask(question)
	answers := make(chan string, 1)
	// A read from a terminal cannot be interrupted, so it is left behind if ctx ends.
	go func() {
		line, _ := bufio.NewReader(a.Stdin).ReadString('\n') // the end of input is a no
		answers <- line
	}()
	var line string
	select {
	case line = <-answers:
	case <-ctx.Done():
	}
	if !strings.HasSuffix(line, "\n") {
		a.log.Say("")
	}
	if answer := strings.ToLower(strings.TrimSpace(line)); answer != "y" && answer != "yes" {
		return errDeclined
	}
	return nil
}
