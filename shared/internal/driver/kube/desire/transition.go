package desire

import (
	"fmt"
	"slices"
	"time"

	"github.com/cairn/cairn/shared/api"
)

// This file holds every change that the control plane makes to a slot. Each is
// a pure function that copies what it changes, so an unchanged desire keeps its
// pointer and Store.writes can tell what to write.

// ConflictError says that another run owns a target.
type ConflictError struct {
	Target Target
	Owner  Owner
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("%s belongs to resource %s of run %s: remove it there first, or read it with %s",
		e.Target, e.Owner.Name, e.Owner.Run, api.TypeKubernetesRead)
}

// reading makes the slot one resource's own read.
func (s Slot) reading(o Owner, t Target) Slot {
	s.serial++
	s.Read = &Read{Version: s.serial, Owner: o, Target: t}
	return s
}

// claiming makes c the active claim. A pending delete stays, and holds the apply back.
func (s Slot) claiming(c Claim) (Slot, error) {
	var claims []Claim
	if s.Apply != nil {
		if first := s.Apply.Active().Owner; first.RunID != c.Owner.RunID {
			return s, &ConflictError{Target: c.Target, Owner: first}
		}
		claims = s.otherClaims(c.Owner)
	}
	if s.deleted() {
		s.Delete = nil
	}
	return s.applying(append(claims, c), nil), nil
}

// protecting changes whether an operation's claim protects the object, unless a
// later dispatch has spoken. The version stays, and with it all that has landed.
func (s Slot) protecting(o Owner, protect bool, round int) Slot {
	c, ok := s.ClaimOf(o)
	if !ok || c.Protect == protect || c.Round > round {
		return s
	}
	claims := slices.Clone(s.Apply.Claims)
	amended := &claims[slices.Index(claims, c)]
	amended.Protect, amended.Round = protect, round
	return s.withClaims(claims)
}

// withClaims changes the claims and not the version.
func (s Slot) withClaims(claims []Claim) Slot {
	apply := *s.Apply
	apply.Claims = claims
	s.Apply = &apply
	return s
}

// checking asks for a fresh look, unless a later one has been asked for. No version changes.
func (s Slot) checking(at time.Time) Slot {
	if s.Read != nil && s.Read.Check < at.UnixNano() {
		read := *s.Read
		read.Check = at.UnixNano()
		s.Read = &read
	}
	return s
}

// applying posts a new version of the apply desire and replaces its paired read.
func (s Slot) applying(claims []Claim, yielded *Owner) Slot {
	active := claims[len(claims)-1]
	id := fmt.Sprint(active.Owner.ResourceID, "-", active.Owner.Sequence)
	if s.Apply != nil {
		id = s.Apply.ID
	}
	s = s.reading(active.Owner, active.Target)
	s.Apply = &Apply{ID: id, Version: s.serial, Claims: claims, Yielded: yielded}
	return s
}

func (s Slot) otherClaims(o Owner) []Claim {
	return slices.DeleteFunc(slices.Clone(s.Apply.Claims), claimOf(o))
}

// unclaiming takes away the resource's claim, and the apply desire with the last one.
func (s Slot) unclaiming(o Owner) Slot {
	rest := s.otherClaims(o)
	switch {
	case len(rest) == 0:
		s.Apply = nil
	case s.Apply.Active().Owner.is(o):
		return s.applying(rest, &o)
	default:
		return s.withClaims(rest)
	}
	return s
}

// deleteOwners returns the owners of a pending delete, but for o.
func (s Slot) deleteOwners(o Owner) []Owner {
	if !s.Deleting() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Delete.Owners), o.is)
}

// deleting posts a new version of the delete desire. The paired read stays as it is.
func (s Slot) deleting(o Owner, how Removal) Slot {
	others := s.deleteOwners(o)
	if len(others) > 0 {
		// The apply was held back, so the object is still theirs.
		how = s.Delete.Removal
	}
	s.serial++
	s.Delete = &Delete{Version: s.serial, Owners: append(others, o), Removal: how}
	return s
}

// leaving takes the next step in removing what the resource has in the slot.
// It changes nothing while the next step is the applier's, or when there is none.
func (s Slot) leaving(o Owner, how Removal) Slot {
	switch {
	case s.Claimed(o) && !s.Apply.Active().Owner.is(o) && s.Unanswered():
		// The object may still be as this claim made it.
	case s.Claimed(o):
		how.Adopted = how.Restore && s.Apply.Active().Adopt
		s = s.unclaiming(o)
		if s.Apply == nil {
			return s.deleting(o, how)
		}
	case s.Removing(o) && s.deleted():
		s.Delete = nil
		return s.swept()
	case s.Removing(o) && !slices.Contains(s.Delete.Owners, o):
		// A later operation has taken over: it gets the news, and a fresh attempt.
		how.Adopted = how.Restore && s.Delete.Adopted
		return s.deleting(o, how)
	case s.Read != nil && !s.Owned():
		s.Read = nil
	}
	return s
}

// mayRestore reports whether the applier may have something of the resource's to put back.
func (s Slot) mayRestore(o Owner) bool {
	if s.Claimed(o) {
		return s.Apply.Active().Adopt || s.Status.Prior.UID != ""
	}
	return s.Removing(o) && s.Delete.Keep
}

// releasing drops all that the resource has in the slot and leaves the object alone.
func (s Slot) releasing(o Owner) Slot {
	if s.Claimed(o) {
		s = s.unclaiming(o)
	}
	if s.Removing(o) {
		rest := *s.Delete
		rest.Owners, s.Delete = s.deleteOwners(o), nil
		if len(rest.Owners) > 0 {
			s.Delete = &rest
		}
	}
	return s.swept()
}

// swept drops a read that nothing is paired with any more.
func (s Slot) swept() Slot {
	if !s.Owned() {
		s.Read = nil
	}
	return s
}

// awaited reports whether a resource that is leaving the slot waits for the applier. It waits for another's
// delete too, which may have come before the applier had put that one's spec in the place of its own.
func (s Slot) awaited(o Owner) bool {
	yielded := s.Apply != nil && s.Apply.Yielded != nil && s.Apply.Yielded.is(o) && s.Unanswered()
	return s.Claimed(o) || s.Removing(o) || s.Deleting() || yielded
}

func (s Slot) sameDesires(other Slot) bool {
	return s.Apply == other.Apply && s.Delete == other.Delete && s.Read == other.Read
}
