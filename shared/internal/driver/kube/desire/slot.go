package desire

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// DefaultNamespace holds a namespaced object whose manifest names no namespace.
const DefaultNamespace = "default"

// ID names a slot.
type ID string

// idBytes is how much of a hash an ID spells out.
const idBytes = 16

// Target is what a desire is about.
type Target struct {
	api.KubeTarget
	// Hidden says that a sensitive value went into the namespace, name or selector.
	Hidden bool `json:"hidden,omitempty"`
}

// Group returns the target's API group, which is empty for the core one.
func (t Target) Group() string {
	group, _, found := strings.Cut(t.APIVersion, "/")
	if !found {
		return ""
	}
	return group
}

// IsSecret reports whether the target is one or more Secrets.
func (t Target) IsSecret() bool { return t.Kind == "Secret" && t.Group() == "" }

// Shown returns the target as users may see it.
func (t Target) Shown() api.KubeTarget {
	if t.Hidden {
		return api.KubeTarget{APIVersion: t.APIVersion, Kind: t.Kind, Name: api.Hidden}
	}
	return t.KubeTarget
}

func (t Target) String() string { return t.Shown().String() }

// slotID is the same for every way of naming one object: the API version plays
// no part, and no namespace means the default one. A reader has a slot of its own.
func (t Target) slotID(reader string) ID {
	namespace := t.Namespace
	if namespace == "" && t.Name != "" {
		namespace = DefaultNamespace
	}
	sum := sha256.Sum256([]byte(strings.Join([]string{t.Group(), t.Kind, namespace, t.Name, t.Selector, reader}, "\x00")))
	return ID(hex.EncodeToString(sum[:idBytes]))
}

// Owner is one operation of the resource on whose behalf a desire stands.
type Owner struct {
	ResourceID string `json:"id"`
	Name       string `json:"name"`
	Run        string `json:"run"`
	RunID      string `json:"runId"`
	Sequence   int64  `json:"seq"`
	// Token is where news of the desire goes.
	Token string `json:"token"`
}

func (o Owner) is(other Owner) bool { return o.ResourceID == other.ResourceID }

// Claim is one resource's wish for a target.
type Claim struct {
	Owner  Owner  `json:"owner"`
	Target Target `json:"target"`
	Adopt  bool   `json:"adopt,omitempty"`
	// Protect keeps an object that someone else has deleted from being made anew.
	Protect bool `json:"protect,omitempty"`
	// Round is the dispatch of the owner's operation that last set Protect.
	Round int `json:"round,omitempty"`
	// Retain keeps a Job from being replaced.
	Retain bool `json:"retain,omitempty"`
	// Report has drift reported and not repaired.
	Report bool `json:"report,omitempty" format:"2"`
	// Rollback says that the manifest is an earlier generation's, whose Job has run.
	Rollback bool    `json:"rollback,omitempty"`
	Manifest Payload `json:"manifest"`
}

// Manifest is what a claim's payload holds.
type Manifest struct {
	Object api.Object `json:"object"`
	// Secrets are the values in Object that no message may show.
	Secrets []string `json:"secrets,omitempty"`
}

// Apply asks that the target exist as its latest claim says.
type Apply struct {
	// ID stays the same from the first claim to the last. The object bears it, which tells
	// one that was made for these claims from one that was there. A released stack gives none.
	ID      string `json:"id,omitempty"`
	Version int64  `json:"version"`
	// Claims are all of one run, oldest first. There are several while a
	// resource is being renamed, and the object goes only with the last of them.
	Claims []Claim `json:"claims"`
	// Yielded has withdrawn the latest claim and waits for the one before it to be applied.
	Yielded *Owner `json:"yielded,omitempty"`
}

// Active returns the claim whose manifest applies.
func (a *Apply) Active() Claim { return a.Claims[len(a.Claims)-1] }

// Delete asks that the target be gone, if it is one of its owners'.
type Delete struct {
	Version int64   `json:"version"`
	Owners  []Owner `json:"owners"`
	Removal
}

// Removal says how an object is taken from its owner.
type Removal struct {
	// Restore has an object that was taken over put back, in place of being deleted.
	Restore bool `json:"restore,omitempty"`
	// Adopted, with Restore, makes a released applier refuse the desire. It would delete the object.
	Adopted bool `json:"adopted,omitempty" format:"2"`
	// Keep, with Restore, spares an object that Cairn made too.
	Keep bool `json:"keep,omitempty" format:"2"`
}

// Read asks for a mirror of the target.
type Read struct {
	Version int64  `json:"version"`
	Owner   Owner  `json:"owner"`
	Target  Target `json:"target"`
	// Check is when a fresh look was last asked for, in Unix nanoseconds.
	Check int64 `json:"check,omitempty"`
}

// Slot is a consistent view of the desires for one target and of the applier's
// answers. It is either an owned target, with an apply, a delete or both and
// their paired read, or the read of one kubernetes.read resource.
type Slot struct {
	ID     ID
	Apply  *Apply
	Delete *Delete
	// Read is nil only when the slot is empty.
	Read   *Read
	Status Status
	// Suspended, which only LoadToAct sets, forbids any write to the target.
	Suspended bool

	// serial is the last version given out in this slot.
	serial int64
	revs   revisions
}

type revisions struct{ apply, delete, read, status string }

// Revision changes with every change to the slot's desires, and never with its status.
func (s Slot) Revision() string { return s.revs.read }

// Owned reports whether Cairn makes or removes the target, and does not only read it.
func (s Slot) Owned() bool { return s.Apply != nil || s.Delete != nil }

// ApplyCondition returns the applier's word on the apply desire as it now is.
func (s Slot) ApplyCondition() api.DesireCondition {
	if s.Apply == nil {
		return unanswered
	}
	return s.Status.Apply.on(s.Apply.Version)
}

// DeleteCondition returns the applier's word on the delete desire as it now is.
func (s Slot) DeleteCondition() api.DesireCondition {
	if s.Delete == nil {
		return unanswered
	}
	return s.Status.Delete.on(s.Delete.Version)
}

// ReadCondition returns the applier's word on the read desire as it now is.
func (s Slot) ReadCondition() api.DesireCondition {
	if s.Read == nil {
		return unanswered
	}
	return s.Status.Read.on(s.Read.Version)
}

// Deleting reports whether a delete is pending. An apply waits while one is.
func (s Slot) Deleting() bool { return s.Delete != nil && !s.deleted() }

func (s Slot) deleted() bool { return s.DeleteCondition().Status == api.ConditionTrue }

// Unanswered reports whether the applier has yet to take up the slot as it now is.
func (s Slot) Unanswered() bool {
	switch {
	case s.Deleting():
		return s.DeleteCondition() == unanswered
	case s.Apply != nil:
		return s.ApplyCondition() == unanswered
	default:
		return s.Delete == nil && s.Read != nil && s.ReadCondition() == unanswered
	}
}

// Presence returns the read's answer. A mirror that was taken for an earlier
// read desire, or before the present apply had landed, is not synced.
func (s Slot) Presence() api.Presence {
	m := s.Status.Mirror
	switch {
	case s.Read == nil || m.Version != s.Read.Version:
		return api.NotSynced
	case s.Apply != nil && m.Follows != s.Apply.Version:
		return api.NotSynced
	case m.Object.IsZero():
		return api.Absent
	default:
		return api.Present
	}
}

// Landed reports whether the apply desire, as it now is, has ever been applied.
func (s Slot) Landed() bool { return s.Apply != nil && s.Status.Mirror.Follows == s.Apply.Version }

// Checked reports whether the applier has looked since it was asked to at the given time.
func (s Slot) Checked(at time.Time) bool { return s.Status.Checked >= at.UnixNano() }

// Claimed reports whether the resource has a claim in the slot.
func (s Slot) Claimed(o Owner) bool {
	return s.Apply != nil && slices.ContainsFunc(s.Apply.Claims, claimOf(o))
}

// ClaimOf returns the claim that this very operation has in the slot, if it has one.
func (s Slot) ClaimOf(o Owner) (Claim, bool) {
	if s.Apply == nil {
		return Claim{}, false
	}
	return lists.Find(s.Apply.Claims, func(c Claim) bool { return c.Owner == o })
}

// Removing reports whether the resource is an owner of the slot's delete desire.
func (s Slot) Removing(o Owner) bool {
	return s.Delete != nil && slices.ContainsFunc(s.Delete.Owners, o.is)
}

func claimOf(o Owner) func(Claim) bool { return func(c Claim) bool { return c.Owner.is(o) } }

// Owners returns everyone who waits on the slot, each once.
func (s Slot) Owners() []Owner {
	var owners []Owner
	if s.Apply != nil {
		owners = lists.Map(s.Apply.Claims, func(c Claim) Owner { return c.Owner })
		if s.Apply.Yielded != nil {
			owners = append(owners, *s.Apply.Yielded)
		}
	}
	if s.Delete != nil {
		owners = append(owners, s.Delete.Owners...)
	}
	if s.Read != nil && !s.Owned() {
		owners = append(owners, s.Read.Owner)
	}
	return lists.UniqueBy(owners, func(o Owner) string { return o.ResourceID })
}

// Desires returns the slot's desires as users see them.
func (s Slot) Desires() []api.Desire {
	if s.Read == nil {
		return nil
	}
	var out []api.Desire
	add := func(kind api.DesireKind, o Owner, version int64, c api.DesireCondition, p api.Presence) {
		out = append(out, api.Desire{
			Kind: kind, Target: s.Read.Target.Shown(), Run: o.Run, Resource: o.Name, ResourceID: o.ResourceID,
			Version: version, Successful: c, Mirror: p,
		})
	}
	if s.Apply != nil {
		add(api.DesireApply, s.Apply.Active().Owner, s.Apply.Version, s.ApplyCondition(), "")
	}
	if s.Delete != nil {
		add(api.DesireDelete, s.Delete.Owners[0], s.Delete.Version, s.DeleteCondition(), "")
	}
	add(api.DesireRead, s.Read.Owner, s.Read.Version, s.ReadCondition(), s.Presence())
	return out
}
