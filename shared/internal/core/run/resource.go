package run

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
)

// Resource is the stored state of one declared resource, one instance of a
// forEach, or one replaced resource that waits to be pruned.
type Resource struct {
	// Key is the resource's slot, slot[key] for an instance, and either with
	// ~ordinal added for a replaced resource. A slot outlives renames.
	Key string `cbor:"-"`
	// Rev is the stored revision, empty if there is no item.
	Rev string `cbor:"-"`
	// StoredBlobs lists the blobs that the stored revision refers to.
	StoredBlobs []string `cbor:"-"`

	Name    string     `cbor:"1,keyasint,omitempty"`
	Epoch   int64      `cbor:"2,keyasint,omitempty"`
	State   api.State  `cbor:"3,keyasint,omitempty"`
	Reason  api.Reason `cbor:"4,keyasint,omitempty"`
	Message string     `cbor:"5,keyasint,omitempty"`
	Since   Time       `cbor:"6,keyasint,omitempty"`

	Physical `cbor:"7,keyasint,omitzero"`
	Progress `cbor:"8,keyasint,omitzero"`

	// LastOrdinal counts the physical resources that replacements have put in this slot.
	LastOrdinal int `cbor:"9,keyasint,omitempty"`
	// Retired lists the ordinals of the replaced resources that may still exist.
	Retired []int `cbor:"10,keyasint,omitempty"`
	// NotifyPending says that others have yet to hear of a change: what waits for the
	// resource must be visited, and its timer set. Whoever finds it set does so.
	NotifyPending bool    `cbor:"11,keyasint,omitempty"`
	History       []Event `cbor:"12,keyasint,omitempty"`
	// InstancesNotified says that a forEach's NotifyPending is not about its expansion. It is safe to drop.
	InstancesNotified bool `cbor:"90,keyasint,omitempty"`
	// Guarded says that the item was made after Head.FirstPrune: see pruned.go. It is safe to drop.
	Guarded bool `cbor:"91,keyasint,omitempty"`
	// Expires is set once nothing but its history is left.
	Expires Time `cbor:"13,keyasint,omitempty"`
	// FailedApplies is what late.go remembers. A handler that drops it only ignores late reports, so it has no format.
	FailedApplies Blob `cbor:"70,keyasint,omitzero"`
	// ImportSpent says that the slot has had its first physical resource, so that its import no longer counts.
	ImportSpent bool `cbor:"40,keyasint,omitempty" format:"2"`
}

// Physical is what is known of the physical resource: the real thing that a
// provider makes. It is all that a teardown needs.
type Physical struct {
	ID string `cbor:"1,keyasint,omitempty"`
	// Ordinal tells apart the physical resources that replace each other in a slot.
	Ordinal int `cbor:"2,keyasint,omitempty"`
	// CreatedIn is the generation that first asked for it or, if it runs once, for its latest run.
	CreatedIn int64      `cbor:"3,keyasint,omitempty"`
	Type      string     `cbor:"4,keyasint,omitempty"`
	Provider  string     `cbor:"5,keyasint,omitempty"`
	Driver    api.Driver `cbor:"6,keyasint,omitempty"` // empty for the built-in types

	// MayExist is set before a request can leave, and cleared only by an answer
	// that says that nothing is there, or by giving the physical resource up on the record.
	MayExist bool `cbor:"7,keyasint,omitempty"`
	// Succeeded says that the last sealed operation was an apply that succeeded.
	Succeeded bool `cbor:"8,keyasint,omitempty"`
	// Unready is the driver's own verdict on a physical resource that exists.
	Unready bool `cbor:"9,keyasint,omitempty"`
	// Destroyed says that the physical resource with this ID is no more: the next one gets a new ID.
	Destroyed bool `cbor:"10,keyasint,omitempty"`
	// Retained says that it was retained. Declared again, it is the same thing.
	Retained bool `cbor:"11,keyasint,omitempty"`
	// ForgetReason, until the driver has let go, and LostReason, after, say why it was
	// given up or vanished. It is not made again before a command later than
	// LostInPass.
	ForgetReason api.Reason `cbor:"12,keyasint,omitempty"`
	LostReason   api.Reason `cbor:"13,keyasint,omitempty"`
	LostInPass   int64      `cbor:"14,keyasint,omitempty"`

	// Spec is the last one sealed. For a forEach it is the Expansion.
	Spec Blob `cbor:"15,keyasint,omitzero"`
	// RenderHash fingerprints what was rendered, before policy, to get Spec, and
	// PolicyHash what outside policies were asked about it.
	RenderHash string `cbor:"16,keyasint,omitempty"`
	PolicyHash string `cbor:"17,keyasint,omitempty"`
	Secrets    Blob   `cbor:"18,keyasint,omitzero"`
	Outputs    Blob   `cbor:"19,keyasint,omitzero"`
	// Edges holds the identities of all that it may depend on, separated by spaces.
	Edges       Blob `cbor:"20,keyasint,omitzero"`
	DriverState Blob `cbor:"21,keyasint,omitzero"`
	// Hidden is the sensitive outputs, DriverHidden the driver's part of them.
	Hidden       Hidden `cbor:"22,keyasint,omitzero"`
	DriverHidden Hidden `cbor:"23,keyasint,omitzero"`
	// HiddenKeys is the outputs whose very names hold a secret.
	HiddenKeys Hidden `cbor:"70,keyasint,omitzero"`

	Modified  bool     `cbor:"24,keyasint,omitempty"`
	Policies  []string `cbor:"25,keyasint,omitempty"`
	Adopt     bool     `cbor:"26,keyasint,omitempty"`
	Lifecycle `cbor:"27,keyasint,omitzero"`

	Op     Op     `cbor:"28,keyasint,omitzero"`
	Remote Remote `cbor:"60,keyasint,omitzero"`
	Drift  Drift  `cbor:"61,keyasint,omitzero"`

	// Provisional says that it may have been there before Cairn asked for it, and
	// that no READY generation has had it since. It is released, not destroyed.
	// A handler that drops the key does what it would do with it, so it has no format.
	Provisional bool `cbor:"40,keyasint,omitempty"`
	// Outdated is the driver's word that the outputs tell of an earlier spec. Its next answer sets it again.
	Outdated bool `cbor:"80,keyasint,omitempty"`
	// Imported is the id under which it was taken over, and ExternalID the one that
	// its provider reports.
	Imported   string `cbor:"41,keyasint,omitempty" format:"2"`
	ExternalID string `cbor:"42,keyasint,omitempty" format:"2"`
	// CannotBecome is the digest of a spec of which its provider said that it needs a replacement.
	CannotBecome string `cbor:"44,keyasint,omitempty" format:"2"`
	// Superseded says that it was replaced by another of its type, provider and name.
	Superseded bool `cbor:"45,keyasint,omitempty" format:"2"`
}

// Lifecycle holds the declared settings that must outlive the declaration.
type Lifecycle struct {
	Policy      api.DeletionPolicy `cbor:"1,keyasint,omitempty"`
	Timeout     api.Duration       `cbor:"2,keyasint,omitempty"`
	Retries     *int               `cbor:"3,keyasint,omitempty"`
	GiveUpAfter api.Duration       `cbor:"4,keyasint,omitempty"`
}

func (t Lifecycle) timeout() time.Duration { return t.Timeout.Or(api.DefaultTimeout) }

func (t Lifecycle) retries() int {
	if t.Retries == nil {
		return api.DefaultRetries
	}
	return *t.Retries
}

// Op is the latest operation on a physical resource. Its request is made only of what was
// sealed with it, so every send has the same id and the same content.
type Op struct {
	// Nonce is the secret part of its token.
	Nonce    string      `cbor:"1,keyasint,omitempty"`
	Verb     driver.Verb `cbor:"2,keyasint,omitempty"`
	Sequence int64       `cbor:"3,keyasint,omitempty"`
	At       Time        `cbor:"4,keyasint,omitempty"`
	Deadline Time        `cbor:"5,keyasint,omitempty"`
	Name     string      `cbor:"6,keyasint,omitempty"`
	Outputs  Blob        `cbor:"7,keyasint,omitzero"`
	// Existed is MayExist as it was before this operation.
	Existed bool `cbor:"8,keyasint,omitempty"`

	// Open lasts until the outcome or the deadline, released or not.
	Open bool `cbor:"9,keyasint,omitempty"`
	// Sent says that the request has certainly left.
	Sent bool `cbor:"10,keyasint,omitempty"`
	// Lease is when anyone may take over an unsent claim. A released one has none.
	Lease Time `cbor:"11,keyasint,omitempty"`
	// Claims counts the handlers that have set out to send it.
	Claims int `cbor:"12,keyasint,omitempty"`
	// Round counts the calls asked for by checkAfter or a driver, AgainAt is the next.
	Round   int  `cbor:"13,keyasint,omitempty"`
	AgainAt Time `cbor:"14,keyasint,omitempty"`
	// IdleAtGeneration, if set, is the generation of the provider under which the
	// driver said that it has changed nothing so far.
	IdleAtGeneration int64 `cbor:"15,keyasint,omitempty"`
	// Reported and Noted are when the latest outcome and progress note were sent.
	Reported Time `cbor:"16,keyasint,omitempty"`
	Noted    Time `cbor:"17,keyasint,omitempty"`
	// StaleEdges holds the edges that an apply's success drops.
	StaleEdges Blob `cbor:"18,keyasint,omitzero"`
	// Protects is what an observed operation's driver last answered for it.
	Protects bool `cbor:"19,keyasint,omitempty"`
	// Previous is the spec that an update replaces, in case it never leaves.
	Previous Blob `cbor:"20,keyasint,omitzero"`
	// State and Protect are a queue provider's state, and whether the resource was
	// protected, when it was sealed. StateAt is when the latest state was sent.
	State   Blob `cbor:"60,keyasint,omitzero" format:"2"`
	Protect bool `cbor:"61,keyasint,omitempty"`
	StateAt Time `cbor:"62,keyasint,omitempty"`
	// Queue is its Provider's queue field when it was opened. All its sends go there. It is nil
	// once closed, or if an older release opened it.
	Queue *string `cbor:"70,keyasint,omitzero"`
	// LeavesDrift says that its driver was told to report drift, and not repair it.
	LeavesDrift bool `cbor:"63,keyasint,omitempty" format:"2"`
	// Rollback says that it was sealed during a rollback.
	Rollback bool `cbor:"40,keyasint,omitempty"`
	// Import is the id that it takes over.
	Import string `cbor:"41,keyasint,omitempty" format:"2"`
	// MayDestroy is an apply's limit, as in api.Request. It outlasts the operation, for a rollback to go by.
	MayDestroy Blob `cbor:"75,keyasint,omitzero" format:"2"`
	// AfterSuccess says, while it is open, that the operation before it succeeded.
	AfterSuccess bool `cbor:"42,keyasint,omitempty"`
	// Batch names the item that may say that the claim was sent. Without it the request is sent again.
	Batch string `cbor:"21,keyasint,omitempty"`
	// Premise is that of its parents, until a visit finds another. Without it they are read again.
	Premise string `cbor:"22,keyasint,omitempty"`
	// Interrupted says that it was open during a suspension. A handler that drops it only lets it time out.
	Interrupted bool `cbor:"95,keyasint,omitempty"`
	// Misdated is what place goes by. A handler that drops it only takes reports that tie as they arrive.
	Misdated Dating `cbor:"96,keyasint,omitzero"`
}

// Progress is what one pass has established about a resource.
type Progress struct {
	Pass int64 `cbor:"1,keyasint,omitempty"`
	// Handled says that this pass has sealed, or found already sealed, what it rendered.
	Handled bool `cbor:"2,keyasint,omitempty"`
	// Settled means ready or skipped: dependents may go on.
	Settled bool `cbor:"3,keyasint,omitempty"`
	Skipped bool `cbor:"4,keyasint,omitempty"`
	// Blocked means that it cannot be deleted because a dependent could not be.
	Blocked  bool    `cbor:"5,keyasint,omitempty"`
	Failure  Failure `cbor:"6,keyasint,omitzero"`
	Attempts int     `cbor:"7,keyasint,omitempty"`
	RetryAt  Time    `cbor:"8,keyasint,omitempty"`
	// Deadline bounds the present wait, outside an operation.
	Deadline Time `cbor:"9,keyasint,omitempty"`
	// PolicyLease is the lease of a claim that waits for an outside policy.
	PolicyLease Time `cbor:"10,keyasint,omitempty"`
	GiveUpAt    Time `cbor:"11,keyasint,omitempty"`
	// LastQuestion fingerprints a question to the outside policies whose answer led to no apply.
	LastQuestion string `cbor:"12,keyasint,omitempty"`
	// SkippedByAbandon says that only an abandon, and no includeWhen, has it Skipped.
	SkippedByAbandon bool `cbor:"40,keyasint,omitempty"`
}

// Failure says whether a resource has failed in its pass, and how much that means.
type Failure uint8

const (
	// Indeterminate fails the run as it stands and is never rolled back, because what
	// has become of the physical resource is not known. A late answer undoes it.
	Indeterminate Failure = iota + 1
	// Definite sets off the run's onFailure.
	Definite
)

// Event is one entry of history.
type Event struct {
	At         Time       `cbor:"1,keyasint,omitempty"`
	Generation int64      `cbor:"2,keyasint,omitempty"`
	From       string     `cbor:"3,keyasint,omitempty"`
	To         string     `cbor:"4,keyasint,omitempty"`
	Reason     api.Reason `cbor:"5,keyasint,omitempty"`
	Message    string     `cbor:"6,keyasint,omitempty"`
	Cause      string     `cbor:"7,keyasint,omitempty"`
	Consumed   []string   `cbor:"8,keyasint,omitempty"`
	// Who sent the command that is its Cause. These are safe to drop.
	Actor    string `cbor:"20,keyasint,omitempty"`
	Sender   string `cbor:"21,keyasint,omitempty"`
	Redriven bool   `cbor:"22,keyasint,omitempty"`
}

// typeEach is the type of the item that stands for a forEach as a whole.
const typeEach = "(forEach)"

// RetiredKey returns the key under which a replaced resource waits to be pruned.
func RetiredKey(key string, ordinal int) string { return key + "~" + strconv.Itoa(ordinal) }

// Address is a resource's key taken apart.
type Address struct {
	// Base is the key without any ~ordinal.
	Base     string
	Slot     string
	Element  string
	Instance bool
	Retired  bool
}

// Parse takes a key apart by its form: slot, slot[element], and either with ~ordinal.
// A rename can put something else there, which Target.Address knows.
func Parse(key string) Address {
	a := Address{Base: key}
	if i := strings.LastIndexByte(key, '~'); i >= 0 && !strings.HasSuffix(key, "]") {
		a.Base, a.Retired = key[:i], true
	}
	a.Slot, a.Element, a.Instance = strings.Cut(a.Base, "[")
	a.Element = strings.TrimSuffix(a.Element, "]")
	return a
}

// identity is what an edge points at: one physical resource, wherever its item is kept.
func (r *Resource) identity() string {
	// Edges are separated by spaces, and what was an instance may have one in its key.
	base := strings.Join(strings.Fields(Parse(r.Key).Base), "\x1f")
	if r.Ordinal == 0 {
		return base
	}
	return RetiredKey(base, r.Ordinal)
}

func (b Blob) words() []string { return strings.Fields(string(b.Data)) }

func (b *Blob) setWords(words []string) {
	b.set([]byte(strings.Join(slices.Compact(slices.Sorted(slices.Values(words))), " ")))
}

// resetTo readies a slot that holds nothing for a physical resource of another type.
func (t *Physical) resetTo(typ string) {
	if t.Type != typ {
		*t = Physical{Ordinal: t.Ordinal, Type: typ, Edges: t.Edges, LostReason: t.LostReason, LostInPass: t.LostInPass, Op: Op{Sequence: t.Op.Sequence}}
	}
}

// NeedsTeardown reports whether a teardown has anything to do for the physical resource, be it only
// to keep the order between its neighbours.
func (t *Physical) NeedsTeardown() bool {
	return !t.Retained && (t.MayExist || t.Op.Open || t.ForgetReason != "" || !t.Edges.IsZero())
}

// IsEach reports whether the item stands for a forEach as a whole.
func (t *Physical) IsEach() bool { return t.Type == typeEach }

// Observed reports whether the physical resource's driver is a driver.Observer.
func (t *Physical) Observed() bool { return t.traits().Observed }

func (t *Physical) traits() driver.Traits { return driver.TraitsOf(t.Driver) }

// protectionStale reports whether the physical resource's driver, which repairs it of its own
// accord, has yet to hear that its protection has changed.
func (t *Physical) protectionStale() bool {
	return t.Observed() && t.Op.Protects != (t.Policy == api.Protect)
}

// inFlight reports whether an operation must end before the next may begin.
func (t *Physical) inFlight() bool {
	yields := t.Op.Verb == driver.Apply && t.Op.Sent && (t.Observed() || t.Op.IdleAtGeneration != 0)
	return t.Op.Open && !yields
}

// Blobs returns every blob of the resource, for the store to move out or fill in.
func (r *Resource) Blobs() []*Blob {
	return []*Blob{
		&r.Spec, &r.Secrets, &r.Outputs, &r.Edges, &r.DriverState, &r.Remote.State, &r.Remote.Applied,
		&r.Op.Outputs, &r.Op.StaleEdges, &r.FailedApplies, &r.Op.Previous, &r.Op.State, &r.Op.MayDestroy,
	}
}

// In returns the resource as a handler of the head's epoch sees it.
func (r Resource) In(h *Head) Resource {
	if !h.Fencing {
		r.Epoch = max(r.Epoch, h.Epoch)
	}
	if r.Rev == "" && h.FirstPrune != 0 {
		r.Guarded = true
	}
	if r.Pass < h.Pass {
		r.Progress = Progress{Pass: h.Pass}
	}
	r.State = cmp.Or(r.State, api.Pending)
	return r
}
