package sim

import (
	"slices"
	"time"

	"github.com/cairn/cairn/shared/api"
)

// cordon is a time in which the FIFO provider is to be given nothing new.
type cordon struct {
	// since is when every handler knows of it, and until when its end is asked for.
	since, until time.Duration
}

// cordonOnce cordons the FIFO provider for a while, unless it has been before.
func (s *sim) cordonOnce() {
	if s.cordon.until != 0 {
		return
	}
	open := s.providers[providerQueue(fifoProvider)].document
	closed := open
	closed.Cordoned = true
	known := s.await(s.register(api.Document{Provider: &closed}))
	s.cordon.since = s.now + lambdaTimeout + s.slack()
	s.cordon.until = s.cordon.since + s.upTo(2*visibility)
	s.after(s.cordon.until-s.now, func() { s.register(api.Document{Provider: &open}) })
	switch {
	case !known:
		s.cordon.since = s.cordon.until
	case s.chance(.5):
		s.runFor(s.cordon.since - s.now)
	}
}

// checkNotCordoned checks that a resource's first thing with the FIFO provider was not placed there during the cordon.
func (s *sim) checkNotCordoned(op *operation) {
	t := op.thing
	during := s.cordon.since < op.sealed && op.sealed+s.slack() < s.cordon.until
	if !during || t.provider != fifoProvider || op.sequence != 1 {
		return
	}
	earlier := func(other *thing) bool {
		return other != t && other.run == t.run && other.base == t.base && other.provider == t.provider
	}
	if !slices.ContainsFunc(s.things, earlier) {
		s.violate(Policed, "%s was asked for while its provider was cordoned", t)
	}
}
