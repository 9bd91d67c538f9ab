package view

import (
	"fmt"

	"github.com/cairn/cairn/shared/provider/conformance"
)

// Check writes the result of one check of a provider, and what a fault means.
func (p *Printer) Check(c conformance.Check) {
	tones := map[conformance.Outcome]tone{conformance.Passed: good, conformance.Warned: busy, conformance.Failed: bad}
	p.linef("%s %s", p.colored(tones[c.Outcome], fmt.Sprintf("%-8s", c.Outcome)), joined(": ", c.Name, Safe(c.Detail)))
	p.note("         ", p.faint(c.Meaning))
}
