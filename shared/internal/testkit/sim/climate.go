package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// dice is a seed's randomness.
type dice struct{ *rand.Rand }

func (d dice) chance(p float64) bool { return p > 0 && d.Float64() < p }

func (d dice) upTo(limit time.Duration) time.Duration { return time.Duration(d.Int64N(int64(limit))) }

func (d dice) fill(p []byte) {
	for i := range p {
		p[i] = byte(d.Uint32())
	}
}

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// Mode is the kind of trouble that a seed has. Without the sweeper, redelivery
// alone must bring every run to rest.
type Mode string

// The modes.
const (
	Faultless Mode = "no faults, no sweeper"
	Crashes   Mode = "crashes, no sweeper"
	Unswept   Mode = "all faults, no sweeper"
	Stormy    Mode = "all faults"
)

// Trait is something that happens in some seeds and not in others. A few
// together reach states that all at once would not.
type Trait string

// What goes wrong in AWS.
const (
	killed         Trait = "killed"
	throttled      Trait = "throttled"
	conflict       Trait = "transaction conflict"
	lostReply      Trait = "lost reply"
	partialBatch   Trait = "partial batch"
	tornRead       Trait = "torn read"
	laggingIndex   Trait = "lagging index"
	duplicated     Trait = "duplicated message"
	delayed        Trait = "delayed message"
	reordered      Trait = "reordered message"
	slowCall       Trait = "slow call"
	providerOutage Trait = "queue outage"
	skewed         Trait = "clock skew"
)

// What providers and appliers do.
const (
	slow       Trait = "slow provider"
	failing    Trait = "provider fails"
	recanting  Trait = "provider takes a failure back"
	checkAfter Trait = "checkAfter"
	repeating  Trait = "provider repeats itself"
	changing   Trait = "outputs change unasked"
	vanishing  Trait = "deleted unasked"
	silent     Trait = "silent provider"
	twoEndings Trait = "two deliveries end differently"
	stateful   Trait = "provider keeps state"
	drifting   Trait = "drift"
	immutable  Trait = "needsReplacement"
)

// What users do.
const (
	kubernetes   Trait = "kubernetes"
	values       Trait = "value"
	runReads     Trait = "run.read"
	forEach      Trait = "forEach"
	includeWhen  Trait = "includeWhen"
	readyWhen    Trait = "readyWhen"
	replacing    Trait = "replaceOnChange"
	retyping     Trait = "change of type or provider"
	renaming     Trait = "renamedFrom"
	retaining    Trait = "Retain"
	givingUp     Trait = "giveUpAfter"
	halting      Trait = "halt"
	large        Trait = "blobs"
	wide         Trait = "wide join"
	cancelling   Trait = "cancel"
	abandoning   Trait = "abandon"
	latecomer    Trait = "provider registered late"
	triggers     Trait = "triggers"
	certified    Trait = "certified rollout"
	overtaken    Trait = "a command arrives late"
	secretive    Trait = "secrets"
	renewing     Trait = "replace"
	inquiring    Trait = "plan and drift"
	policed      Trait = "policies"
	consulting   Trait = "outside policy"
	denied       Trait = "a policy denies"
	protecting   Trait = "Protect"
	expiring     Trait = "ttl"
	clusterReads Trait = "kubernetes.read"
	namespaces   Trait = "Namespace"
	adopting     Trait = "adopt"
	importing    Trait = "import"
	modules      Trait = "modules"
	registering  Trait = "type: provider"
	rekeying     Trait = "forEachKey and renames"
	suspending   Trait = "suspend"
	savingPlans  Trait = "saved plan"
	approving    Trait = "approvals"
	goingBack    Trait = "rollback"
	pairing      Trait = "a forEach reads another by key"
	sprawling    Trait = "large graph"
	typed        Trait = "parameters"
	sharing      Trait = "registered modules"
	manifests    Trait = "manifests"
	cordoning    Trait = "cordoned"
	twoPeople    Trait = "selfApproval: false"
	reviewing    Trait = "a plan is compared with its apply"
)

// odds says in what share of seeds a trait is present, and how often it then
// happens where it could.
type odds struct {
	trait       Trait
	share, rate float64
}

var (
	cloudOdds = []odds{
		{killed, .6, .02}, {throttled, .5, .02}, {conflict, .4, .08}, {lostReply, .5, .04}, {partialBatch, .5, .1},
		{tornRead, .6, .4}, {laggingIndex, .5, 1}, {duplicated, .5, .15}, {delayed, .5, .15}, {reordered, .5, .3},
		{slowCall, .5, .02}, {providerOutage, .06, 2},
	}
	playerOdds = []odds{
		{slow, .5, .25}, {failing, .45, .15}, {recanting, .3, .3}, {checkAfter, .25, .2}, {repeating, .4, .25},
		{changing, .4, .25}, {vanishing, .25, .12}, {silent, .3, .08}, {stateful, .4, 1}, {drifting, .15, .4},
		{skewed, .2, 1},

		{kubernetes, .3, .4}, {values, .3, .3}, {runReads, .12, .3}, {forEach, .3, .3}, {includeWhen, .3, .3},
		{readyWhen, .2, .3}, {replacing, .25, .4}, {retyping, .3, 1}, {renaming, .25, 1}, {retaining, .15, .25},
		{givingUp, .1, .4}, {halting, .25, .7}, {large, .15, .4}, {wide, .015, 1}, {cancelling, .35, 1},
		{abandoning, .15, 1}, {latecomer, .1, 1}, {triggers, .1, 1}, {certified, .15, .75}, {inquiring, .2, .6},
		{twoEndings, .3, .15}, {overtaken, .3, .25}, {secretive, .3, 1}, {immutable, .25, .4}, {renewing, .2, 1},
		{policed, .12, 1}, {denied, .5, .15}, {protecting, .12, .3}, {expiring, .15, .6}, {clusterReads, .3, .3},
		{namespaces, .2, .6}, {adopting, .35, .5}, {importing, .12, .5}, {modules, .12, .5}, {registering, .08, .6},
		{rekeying, .08, 1}, {sprawling, .006, 1}, {reviewing, .2, 1}, {suspending, .12, .6}, {goingBack, .15, 1}, {pairing, .06, .8},
		{savingPlans, .2, .7}, {approving, .08, 1}, {twoPeople, .5, 1},
		{typed, .25, 1}, {sharing, .5, .8}, {manifests, .35, .8}, {cordoning, .06, .5}, {consulting, .07, 1},
	}
)

// climate is what a seed has drawn.
type climate struct {
	mode Mode
	// faults end when the storm does, and habits last.
	faults, habits map[Trait]float64
	drawn          []Trait
}

func drawClimate(d dice, with []Trait) climate {
	c := climate{
		mode:   pick(d, Faultless, Crashes, Unswept, Stormy, Stormy),
		faults: map[Trait]float64{}, habits: map[Trait]float64{},
	}
	troubles := []Trait{slow, failing, recanting, checkAfter, repeating, changing, vanishing, silent, twoEndings, overtaken, immutable, drifting}
	for i, o := range slices.Concat(cloudOdds, playerOdds) {
		inCloud, present := i < len(cloudOdds), d.chance(o.share) || slices.Contains(with, o.trait)
		switch {
		case inCloud && c.mode == Faultless:
			present = false
		case inCloud && c.mode == Crashes:
			present = o.trait == killed
		case o.trait == pairing:
			present = present && !c.has(abandoning) // what reads an abandoned instance waits for a deadline
		case o.trait == silent, o.trait == expiring:
			present = present && c.sweeps() // a deadline is the sweeper's to notice
		}
		if !present {
			continue
		}
		c.drawn = append(c.drawn, o.trait)
		if inCloud || slices.Contains(troubles, o.trait) {
			c.faults[o.trait] = o.rate * pick(d, .5, 1, 2)
		} else {
			c.habits[o.trait] = o.rate
		}
	}
	return c
}

func (c climate) sweeps() bool { return c.mode == Stormy }

// has reports whether the seed has drawn a trait, even one that has ended.
func (c climate) has(t Trait) bool { return slices.Contains(c.drawn, t) }

func (c climate) String() string { return fmt.Sprintf("%s; %q", c.mode, c.drawn) }

// happens decides whether a trait shows on this occasion.
func (s *sim) happens(t Trait) bool {
	if !s.chance(s.faults[t] + s.habits[t]) {
		return false
	}
	s.result.Seen[t]++
	if s.faults[t] > 0 {
		s.tracef("! %s", t)
	}
	return true
}
