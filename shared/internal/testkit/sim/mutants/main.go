// Command mutants shows that the simulation can fail. It takes one safeguard at
// a time out of the product and expects a seed to catch that.
//
// The changes are given to the compiler as an overlay, so no file in the tree is
// touched. Run it from the module's root, with `make mutants`. Arguments choose
// mutants by a part of what they are without.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn/cairn/shared/internal/testkit/sim"
)

// mutant replaces one piece of text in one file under shared/internal. If check
// is set, no other counts as catching it.
type mutant struct {
	without, file, old, new string
	check                   sim.Check
}

var mutants = []mutant{
	{
		without: "the claim's condition", file: "control/engine/record.go",
		old: "	change := store.Change{RunID: s.head.ID, Resources: []*run.Resource{r}, Writes: holders}\n",
		new: `	if step.Action == run.Dispatch {
		latest, err := s.reread(ctx, r.Key)
		if err != nil {
			return err
		}
		r.Rev, r.StoredBlobs = latest.Rev, nil
	}
	change := store.Change{RunID: s.head.ID, Resources: []*run.Resource{r}, Writes: holders}
`,
	},
	{
		without: "the desire cleanup's transaction", file: "driver/kube/desire/owner.go",
		old: "		switch err := s.table.Commit(ctx, writes...); {\n",
		new: `		for i := 0; err == nil && i < len(writes); i++ {
			err = s.table.Commit(ctx, writes[i])
		}
		switch {
`,
	},
	{
		without: "the finishing of an unsent claim", file: "core/run/operation.go",
		old: "	case op.Open && !op.Sent && op.Lease > s.Now:\n",
		new: "	case op.Open && !op.Sent && op.Lease != 0 && !op.Deadline.Reached(s.Now):\n	case false:\n",
	},
	{
		without: "the batch's word that a claim was sent", file: "control/store/batch.go",
		old: "		if slices.Contains(sent.Nonces, r.Op.Nonce) {\n",
		new: "		if true || slices.Contains(sent.Nonces, r.Op.Nonce) {\n",
	},
	{
		without: `the "may exist" mark`, file: "core/run/operation.go",
		old: "	r.MayExist, r.Succeeded, r.Unready = true, false, false\n",
		new: "	r.Succeeded, r.Unready = false, false\n",
	},
	{
		without: "the memory of failed applies", file: "core/run/late.go",
		old: "	r.setFailedApplies(s.followSwap(all))\n",
		new: "	r.setFailedApplies(s.followSwap(nil))\n",
	},
	{
		without: "the putting back of what was adopted", file: "core/run/operation.go", check: sim.Unasked,
		old: "Restore: r.Provisional && (",
		new: "Restore: false && (",
	},
	{
		without: "the keeping of what a retained thing is in", file: "core/run/order.go", check: sim.Unasked,
		old: "			keep(i, r.Name)\n",
		new: "			_, _ = keep, i\n",
	},
	{
		without: "the dropped instances in a plan", file: "core/run/preview.go", check: sim.AsPlanned,
		old: "undecided := a.Instance && !a.Retired && p.open[a.Slot]\n",
		new: "undecided := a.Instance\n",
	},
	{
		without: "the hiding of an output whose name holds a secret", file: "core/run/secrets.go", check: sim.NoSecrets,
		old: "		if secrets.InKey(name) {\n",
		new: "		if false {\n",
	},
	{
		without: "a policy's patch", file: "core/run/apply.go", check: sim.Policed,
		old: "	spec := encode(verdict.Spec)\n",
		new: "	spec := encode(rendered.Spec)\n",
	},
	{
		without: "the opinion of an outside service", file: "core/run/apply.go", check: sim.Policed,
		old: "		verdict = s.Catalog.rules.Conclude(facts, s.deps.Opinions)\n",
		new: "",
	},
	{
		without: "the cordon", file: "lang/policy/place.go", check: sim.Policed,
		old: "{ return !p.Cordoned })\n",
		new: "{ return true })\n",
	},
	{
		without: "the standstill of a suspended run", file: "core/run/step.go", check: sim.StandsStill,
		old: "	s.deps = deps\n	if f.Head.Suspended() {\n",
		new: "	s.deps = deps\n	if false {\n",
	},
	{
		without: "the hold on what needs approval", file: "control/rollout/hold.go", check: sim.Approved,
		old: "	holds := asks || (!noop && p.Ruling().Holds())\n",
		new: "	holds := asks\n",
	},
	{
		without: "the second person", file: "core/run/approval.go", check: sim.Approved,
		old: "	case by.Principal() == a.Requested.Principal():\n",
		new: "	case false:\n",
	},
}

// seeds is how many a mutant must get past to survive.
const seeds = "5000"

var verdict = regexp.MustCompile(`seed \d+ violates .*`)

func main() {
	status := 0
	for _, m := range mutants {
		chosen := slices.ContainsFunc(os.Args[1:], func(part string) bool { return strings.Contains(m.without, part) })
		if len(os.Args) > 1 && !chosen {
			continue
		}
		caught, err := m.try(context.Background())
		if err != nil {
			caught, status = "FAIL: "+err.Error(), 1
		}
		fmt.Printf("without %s:\n\t%s\n", m.without, caught)
	}
	os.Exit(status)
}

// apply returns the mutant's file, under the module's root, and its new text.
func (m mutant) apply(root string) (path, text string, err error) {
	path = filepath.Join(root, "shared", "internal", m.file)
	source, err := os.ReadFile(path)
	if err != nil {
		return "", "", err
	}
	if n := strings.Count(string(source), m.old); n != 1 {
		return "", "", fmt.Errorf("%s has %q %d times, not once: bring the mutant up to date", m.file, m.old, n)
	}
	return path, strings.Replace(string(source), m.old, m.new, 1), nil
}

// try returns the violation that gives the mutant away.
func (m mutant) try(ctx context.Context) (string, error) {
	path, text, err := m.apply(".")
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "cairn-mutant")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	mutated, overlay := filepath.Join(dir, "mutated.go"), filepath.Join(dir, "overlay.json")
	replace, err := json.Marshal(map[string]any{"Replace": map[string]string{path: mutated}})
	if err := errors.Join(err, os.WriteFile(mutated, []byte(text), 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return "", err
	}
	out, err := exec.CommandContext(ctx, "go", "test", "-vet=off", "-overlay", overlay,
		"./shared/internal/testkit/sim", "-run", "^TestSoak$", "-seeds", seeds, "-check", string(m.check)).CombinedOutput()
	if err == nil {
		return "", fmt.Errorf("it survived %s seeds", seeds)
	}
	if found := verdict.Find(out); found != nil {
		return string(found), nil
	}
	return "", fmt.Errorf("go test: %w\n%s", err, out)
}
