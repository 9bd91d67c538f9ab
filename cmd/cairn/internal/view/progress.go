package view

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

const (
	framePeriod = 100 * time.Millisecond
	// slowReceipt is when a command that nothing has taken is worth a remark.
	slowReceipt = 5 * time.Second
	notTaken    = "the stack has not taken the command yet: are its functions running?"
)

// Progress shows commands on their way: redrawn in place on a terminal, and as
// lines anywhere else. It owns its Printer until it is closed.
type Progress struct {
	printer *Printer
	started time.Time
	stop    chan struct{}
	ticking sync.WaitGroup

	mu      sync.Mutex
	entries []*entry
	byTitle map[string]*entry
	// drawn holds the width of each line now on the terminal.
	drawn []int
	// newsAt is when a pipe last got a line of news.
	newsAt time.Time
}

// entry is one command, and what a pipe has been told of it.
type entry struct {
	client.Outcome
	sent      time.Time
	announced bool
	news      string
	newsAt    time.Time
}

// Progress starts a display, which the caller must close.
func (p *Printer) Progress() *Progress {
	g := &Progress{printer: p, started: p.Now(), newsAt: p.Now(), stop: make(chan struct{}), byTitle: map[string]*entry{}}
	g.ticking.Go(func() {
		ticks := time.Tick(framePeriod)
		for {
			select {
			case <-ticks:
				g.tick()
			case <-g.stop:
				return
			}
		}
	})
	return g
}

// Update takes news of one command.
func (g *Progress) Update(o client.Outcome) {
	g.mu.Lock()
	defer g.mu.Unlock()
	title := Title(o.Kind, o.Name)
	e := g.byTitle[title]
	if e == nil {
		e = &entry{sent: g.printer.Now()}
		g.byTitle[title], g.entries = e, append(g.entries, e)
	}
	before := e.Run
	e.Outcome = o
	if g.printer.Size == nil {
		g.log(e, before)
	}
}

// Close ends the display, and on a terminal wipes it to make room for the result.
func (g *Progress) Close() {
	close(g.stop)
	g.ticking.Wait()
	if len(g.drawn) > 0 {
		g.draw(nil)
	}
}

func (g *Progress) tick() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.printer.Size != nil {
		g.draw(g.frame())
		return
	}
	g.logNews()
}

func (g *Progress) overdue(e *entry) bool {
	return e.CommandID != "" && e.Receipt == nil && g.printer.Now().Sub(e.sent) >= slowReceipt
}

// ownCause writes a run's reason, unless it only repeats what one of its resources says.
func ownCause(run api.RunStatus) string {
	if slices.ContainsFunc(run.Resources, func(r api.ResourceStatus) bool { return r.Reason == run.Reason }) {
		return ""
	}
	return reasonText(run.Reason, run.Message)
}

// done counts the resources that have got where the run is going.
func done(run api.RunStatus) (n int, text string) {
	n = len(lists.Filter(run.Resources, func(r api.ResourceStatus) bool { return settled(run, r) }))
	return n, fmt.Sprintf("%d/%d", n, len(run.Resources))
}
