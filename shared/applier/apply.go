package applier

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
)

const (
	// repairPause separates two repairs of one object.
	repairPause = time.Second
	// firstStatusWait is how long a new custom object is given for its controller's first word.
	firstStatusWait = 10 * time.Second
	// maxChanges bounds each list of differences in a status.
	maxChanges = 20
)

var applied = desire.Met(api.ReasonApplied)

// applyPass is a pass over a slot whose object is to be as a claim says.
type applyPass struct {
	*pass
	claim desire.Claim
	res   resource
	want  *unstructured.Unstructured
	notes *desire.Notes
	// takeover says that the object was there before, and has not been written to yet.
	takeover bool
}

func (p *pass) apply(ctx context.Context, claim desire.Claim) error {
	manifest, err := p.store.Manifest(ctx, claim)
	if err != nil {
		return err
	}
	p.secrets, p.report.Notes = secretsOf(claim.Target, manifest), new(p.report.Slot.Status.Notes)
	a := &applyPass{pass: p, claim: claim, notes: p.report.Notes}
	condition, err := a.ensure(ctx, manifest.Object)
	p.report.Apply, err = p.conclude(claim.Target, condition, err)
	if p.report.Slot.Suspended && a.notes.Drift != nil {
		p.needsRetry = true // a resume changes neither the slot nor the object, and must bring the repair
	}
	if p.report.Observation == nil && p.report.Apply.Status != "" && p.report.Slot.Presence() == api.NotSynced {
		p.report.Read = desire.Waiting(p.report.Apply.Reason, "the apply has not landed")
	}
	return err
}

// ensure makes the object as the manifest says, unless it is so already.
func (a *applyPass) ensure(ctx context.Context, manifest api.Object) (none api.DesireCondition, err error) {
	target := a.claim.Target
	a.res, err = a.cluster.resolve(ctx, target)
	if err != nil {
		return none, err
	}
	live, err := a.look(ctx, a.res, target)
	if err != nil {
		return none, err
	}
	a.want = desired(manifest, a.res, a.mark(a.claim.Owner), a.report.Slot.Apply.ID)
	a.report.Checked, a.notes.Drift, a.notes.Added = true, nil, nil
	if live != nil && live.GetDeletionTimestamp() == nil {
		yields, err := a.admit(ctx, live)
		if err != nil {
			return none, err
		}
		if yields {
			a.needsRetry = true
			return applied, a.observeOwned(ctx, live)
		}
	}
	if kindOf(a.want) == jobKind {
		return a.ensureJob(ctx, live)
	}
	return a.ensureObject(ctx, live)
}

// admit checks that the claim may have a live object, and first stores how it was if it is
// taken over. It reports whether the claim yields to a later one of its run.
func (a *applyPass) admit(ctx context.Context, live *unstructured.Unstructured) (yields bool, err error) {
	slot, uid := a.report.Slot, string(live.GetUID())
	ours := owned(live, []string{a.mark(a.claim.Owner)}, slot.Status.Made.UID)
	claimID := live.GetAnnotations()[claimAnnotation]
	if claimedElsewhere := claimID != "" && claimID != slot.Apply.ID; claimedElsewhere || !ours {
		yields, err := a.meetRivals(ctx, live, ours, claimedElsewhere)
		if yields || err != nil {
			return yields, err
		}
	}
	if !ours && !a.claim.Adopt {
		return false, foreign(a.claim.Target, live)
	}
	madeForClaim := ours && (slot.Apply.ID == "" || claimID == slot.Apply.ID)
	a.takeover = !madeForClaim && uid != slot.Status.Made.UID
	if !a.takeover || slot.Status.Prior.UID == uid {
		return false, nil
	}
	return false, a.storeFirst(ctx, desire.Report{Prior: priorOf(live)})
}

// meetRivals deals with other desires for the object: another provider's, or one that spells the target
// otherwise. The later keeps it. If both went on applying, either one's delete could take the other's object.
func (a *applyPass) meetRivals(ctx context.Context, live *unstructured.Unstructured, ours, claimedElsewhere bool) (yields bool, err error) {
	slot, owner := a.report.Slot, a.claim.Owner
	if taken := claimedElsewhere && !ours && slot.Landed() && string(live.GetUID()) == slot.Status.Made.UID; taken {
		if mark := markOf(live); strings.HasPrefix(mark, string(a.cfg.Stack)+"/") && strings.HasSuffix(mark, "/"+owner.Run) {
			return true, nil
		}
		return false, precheckError(fmt.Sprintf("%s has been taken over by %.200q (stack/provider/run): remove it from this run", a.claim.Target, markOf(live)))
	}
	aliases, err := a.aliases(ctx, a.res, a.claim.Target)
	if err != nil || len(aliases) == 0 {
		return false, err
	}
	if rival := aliases[0].Declared.Owner; !ours && rival.RunID != owner.RunID {
		return false, &desire.ConflictError{Target: a.claim.Target, Owner: rival}
	}
	return ours && slot.Landed(), nil
}

func (a *applyPass) ensureObject(ctx context.Context, live *unstructured.Unstructured) (none api.DesireCondition, err error) {
	slot, target := a.report.Slot, a.claim.Target
	switch {
	case live == nil && slot.Landed() && (a.claim.Report || (slot.Suspended && !a.claim.Protect)):
		// The mirror stays, so that what reads it is not disturbed.
		a.notes.Drift = []api.ProviderChange{{Action: api.ChangeCreate, Message: target.String() + " was deleted"}}
		a.report.Read = desire.Met(api.ReasonSynced)
		return applied, nil
	case live == nil && slot.Landed() && a.claim.Protect:
		a.observe(nil)
		return desire.Failed(api.ReasonProtected, target.String()+" is gone, and a protected resource is not made anew unasked: retry to make it"), nil
	case live == nil:
		a.observe(nil)
		live, err = a.create(ctx)
	case live.GetDeletionTimestamp() != nil:
		a.notes.Drift = []api.ProviderChange{{Action: api.ChangeCreate, Message: target.String() + " is being deleted"}}
		return a.terminating(target, live), nil
	case !slot.Landed():
		live, err = a.update(ctx, live)
	case slot.Status.Made == madeOf(live, a.want):
	case a.claim.Report, slot.Suspended:
		err = a.compare(ctx, live)
	default:
		live, err = a.repair(ctx, live)
	}
	if err != nil {
		return none, err
	}
	return applied, a.observeOwned(ctx, live)
}

func (a *applyPass) create(ctx context.Context) (*unstructured.Unstructured, error) {
	if err := a.mayWrite(); err != nil {
		return nil, err
	}
	live, err := a.cluster.create(ctx, a.res, a.want.DeepCopy())
	if err != nil {
		if inDoubt(err) {
			a.createPendingUntil = a.env.Now().Add(lateCreateWindow)
		}
		return nil, err
	}
	a.created, a.createdIn = live, a.res
	a.wrote(live)
	if a.report.Slot.Landed() {
		a.noteRepair("was deleted, and has been made again")
	}
	return live, nil
}

// update applies over exactly the object that was checked.
func (a *applyPass) update(ctx context.Context, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if err := a.mayWrite(); err != nil {
		return nil, err
	}
	landed := a.report.Slot.Landed()
	w := update{
		cluster: a.cluster, res: a.res, want: withoutFilledIn(a.want, live), takeover: a.takeover,
		exact: landed, repairs: landed || a.notes.Applied == a.claim.Manifest.Digest,
	}
	after, err := w.run(ctx, live)
	if err != nil {
		return nil, explainImmutable(a.claim.Target, live, a.want, err)
	}
	a.wrote(after)
	return after, nil
}

func (a *applyPass) wrote(live *unstructured.Unstructured) {
	a.report.Made, a.notes.Applied = madeOf(live, a.want), a.claim.Manifest.Digest
	if a.report.Slot.Landed() {
		a.notBefore = a.env.Now().Add(repairPause)
	}
}

// repair applies the manifest again over an object that has changed, which may have been in no declared field.
func (a *applyPass) repair(ctx context.Context, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	after, err := a.update(ctx, live)
	if err != nil {
		a.noteDrift(differences("", contentOf(live, a.want), a.want.Object, true))
		return nil, err
	}
	paths := pathsOf(differences("", contentOf(live, a.want), contentOf(after, a.want), false))
	if len(paths) > 0 {
		a.noteRepair("was changed, and has been put back: " + strings.Join(paths[:min(len(paths), maxChanges)], ", "))
	}
	return after, nil
}

func (a *applyPass) noteRepair(what string) {
	a.notes.Repair = desire.Repair{
		Version: a.report.Slot.Apply.Version, Count: a.notes.Repair.Count + 1,
		Message: scrub(a.claim.Target.String()+" "+what, a.claim.Target, a.secrets),
	}
}

// compare notes what a repair would change, by the server's own reckoning if it can be had.
func (a *applyPass) compare(ctx context.Context, live *unstructured.Unstructured) error {
	want := withoutFilledIn(a.want, live)
	want.SetResourceVersion(live.GetResourceVersion())
	switch after, err := a.cluster.dryApply(ctx, a.res, want); {
	case err == nil:
		a.noteDrift(differences("", contentOf(live, want), contentOf(after, want), false))
	case classify(err).Status == api.ConditionFalse:
		a.noteDrift(differences("", contentOf(live, want), contentOf(want, want), true))
	default:
		a.report.Checked, a.notes.Drift = false, a.report.Slot.Status.Drift
		return overtaken(err)
	}
	if a.notes.Drift == nil {
		a.report.Made = madeOf(live, a.want)
	}
	return nil
}

func (a *applyPass) noteDrift(found []difference) {
	var changes []api.ProviderChange
	for _, d := range found {
		// What was put in the place of a secret is likely to be one.
		changes = append(changes, d.change(len(a.secrets) == 0 && !a.claim.Target.IsSecret()))
	}
	a.notes.Drift = a.shown(changes)
}

// shown makes changes fit to store.
func (a *applyPass) shown(changes []api.ProviderChange) []api.ProviderChange {
	if more := len(changes) - maxChanges; more > 0 {
		changes = append(changes[:maxChanges], api.ProviderChange{Action: changes[maxChanges].Action, Message: fmt.Sprintf("and %d more", more)})
	}
	for i, c := range changes {
		changes[i].Path, changes[i].Message = scrub(c.Path, a.claim.Target, a.secrets), scrub(c.Message, a.claim.Target, a.secrets)
	}
	return changes
}

// observeOwned is observe with what else bears on the readiness of an object that Cairn has applied.
func (a *applyPass) observeOwned(ctx context.Context, live *unstructured.Unstructured) error {
	a.observe(live)
	a.notes.Added = a.shown(addedByHand(live, a.want))
	health := &a.report.Observation.Health
	switch kind := kindOf(live); {
	case kind == jobKind && heldBack(a.want) && !health.Failed:
		*health = desire.Health{Ready: true}
	case kind == claimKind && text(live, "status", "phase") == "Pending" && text(live, "spec", "volumeName") == "":
		return a.observeClaim(ctx, live, health)
	case health.Ready && driver.CustomGroup(kind.Group) && a.res.hasStatus && !hasStatus(live):
		if left := a.firstStatusLeft(string(live.GetUID())); left > 0 {
			*health = desire.Health{Message: "waiting for its first status"}
			a.retryAfter(left)
		}
	}
	return nil
}

// firstStatusLeft returns how much longer an object without a status is waited for.
func (a *applyPass) firstStatusLeft(uid string) time.Duration {
	if status := a.report.Slot.Status; status.Made.UID == uid && status.Mirror.Health.Ready {
		return 0 // it has been, perhaps by an earlier applier
	}
	return a.timer.left("status "+uid, a.env.Now(), firstStatusWait)
}

// observeClaim has a claim count as ready if its class binds only once a pod uses it.
func (a *applyPass) observeClaim(ctx context.Context, live *unstructured.Unstructured, health *desire.Health) error {
	name := text(live, "spec", "storageClassName")
	if name == "" {
		return nil
	}
	class, err := a.cluster.find(ctx, storageClasses, name)
	switch {
	case apierrors.IsForbidden(err):
		health.Message += "; the applier may not list storage classes, so if it binds on first use give the resource readyWhen: true"
	case err != nil:
		a.report.Observation = nil
		return err
	case class == nil:
		health.Message += "; its storage class does not exist"
		a.needsRetry, a.retrySoon = true, true
	case text(class, "volumeBindingMode") == "WaitForFirstConsumer":
		*health = desire.Health{Ready: true}
	}
	return nil
}
