// Package view turns status, plans and graphs into text for people and JSON for programs.
//
// Whatever a user or a provider wrote passes through [Safe] on its way out. The
// package knows nothing of flags or of AWS, and reads no stack.
package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image/color"
	"io"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// Printer writes to one stream.
type Printer struct {
	W     io.Writer
	Color bool
	// Size returns a terminal's columns and rows. It is nil for any other stream.
	Size func() (width, height int)
	Now  func() time.Time

	err error
}

// Err returns the first error that writing met.
func (p *Printer) Err() error { return p.err }

func (p *Printer) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.W, text)
	}
}

func (p *Printer) linef(format string, args ...any) { p.write(fmt.Sprintf(format, args...) + "\n") }

// note writes text after its label, and nothing if there is no text.
func (p *Printer) note(label, text string) {
	if text != "" {
		p.linef("%s%s", label, text)
	}
}

// try is a note of what to try.
func (p *Printer) try(indent, hint string) { p.note(indent+p.bold("Try:")+" ", hint) }

// Say writes a message of one or more lines that may quote anyone's text.
func (p *Printer) Say(format string, args ...any) {
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		p.linef("%s", Safe(line))
	}
}

// Ask writes a question and leaves the cursor after it.
func (p *Printer) Ask(question string) { p.write(p.bold(Safe(question)) + " [y/N] ") }

// JSON writes v indented, with escapes for the characters that a terminal would act on.
func (p *Printer) JSON(v any) {
	var indented bytes.Buffer
	data, err := api.Marshal(v)
	if err == nil {
		err = json.Indent(&indented, data, "", "  ")
	}
	if err != nil {
		p.err = fmt.Errorf("encode JSON: %w", err)
		return
	}
	p.write(safeJSON(indented.String()) + "\n")
}

// Table writes rows in columns under a header, with [Safe] applied to each cell.
func (p *Printer) Table(header []string, rows [][]string) {
	p.table(header, lists.Map(rows, func(row []string) []string { return lists.Map(row, Safe) }))
}

// table writes cells that are already safe, and may be painted.
func (p *Printer) table(header []string, rows [][]string) {
	lines := align(append([][]string{header}, rows...))
	lines[0] = p.faint(lines[0])
	p.write(strings.Join(lines, "\n") + "\n")
}

// align pads cells into columns by the width that they take on a screen.
func align(rows [][]string) []string {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell)
			if i < len(row)-1 {
				line.WriteString(strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)+2))
			}
		}
		lines[n] = strings.TrimRight(line.String(), " ")
	}
	return lines
}

func (p *Printer) paint(style lipgloss.Style, text string) string {
	if !p.Color || text == "" {
		return text
	}
	return style.Render(text)
}

func (p *Printer) bold(text string) string  { return p.paint(lipgloss.NewStyle().Bold(true), text) }
func (p *Printer) faint(text string) string { return p.paint(lipgloss.NewStyle().Faint(true), text) }

// tone sorts states, phases and actions into what a glance should tell.
type tone int

const (
	idle tone = iota
	busy
	good
	bad
)

// styles holds how each tone is drawn: on a terminal, in its own palette, and in a diagram.
var styles = [...]struct {
	name, glyph, fill string
	color             color.Color
}{
	idle: {"idle", "·", "#eeeeee", lipgloss.BrightBlack},
	busy: {"busy", "•", "#fff3bf", lipgloss.Yellow},
	good: {"good", "✓", "#d3f9d8", lipgloss.Green},
	bad:  {"bad", "✗", "#ffe3e3", lipgloss.Red},
}

// stateTones holds the states and phases that are not idle.
var stateTones = map[string]tone{
	string(api.Running): good, string(api.PhaseReady): good, string(api.Deleted): good,
	string(api.Failed): bad, string(api.PhaseRolledBack): bad, string(api.PhaseDeleteFailed): bad,
	string(api.Provisioning): busy, string(api.Deleting): busy,
	string(api.PhasePreparing): busy, string(api.PhaseProgressing): busy, string(api.PhaseRollingBack): busy,
}

// toneOf takes a resource's state or a run's phase.
func toneOf[S ~string](s S) tone { return stateTones[string(s)] }

func (p *Printer) colored(m tone, text string) string {
	return p.paint(lipgloss.NewStyle().Foreground(styles[m].color), text)
}

func state[S ~string](p *Printer, s S) string { return p.colored(toneOf(s), Safe(string(s))) }

// age says how long ago t was, or nothing for the zero time.
func (p *Printer) age(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return span(p.Now().Sub(t))
}
