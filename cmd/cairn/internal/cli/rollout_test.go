package cli_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/provider"
)

// checkThing refuses a huge thing, and repeats a secret in doing so.
func checkThing(_ context.Context, req provider.Request) error {
	if req.Spec["size"] == "huge" {
		return errors.New("no room for " + canary)
	}
	return nil
}

// certifying returns a user whose provider certifies, and the file of a certified shop.
func certifying(t *testing.T, more string) (*user, string) {
	u := online(t)
	u.ok("apply", "-f", u.file(strings.Replace(cloud, "{", "{certifies: true, ", 1)))
	return u, u.file(shop + "rollout: certified\n" + more)
}

func TestAnAbortedRolloutFailsItsApply(t *testing.T) {
	u, file := certifying(t, "")
	assert.Contains(t, u.fails(1, "rollout", "status", "shop"), "not found")
	u.ok("apply", "-f", file)
	assert.Contains(t, u.ok("rollout", "status", "shop"), "full, record 2")

	stderr := u.fails(1, "apply", "-f", file, "--set", "size=huge")
	assert.Contains(t, stderr, "cairn: the rollout of generation 2 of run shop was aborted (Refused): provider cloud refused db: no room for (sensitive)")
	run := get[api.RunStatus](u, "get", "shop")
	assert.Equal(t, api.PhaseReady, run.Phase)
	assert.EqualValues(t, 1, run.Generation)
	assert.Contains(t, u.fails(1, "wait", "shop"), "no room")
	assert.Contains(t, u.ok("history", "shop"), "RolloutAborted")
	assert.Equal(t, api.RolloutAborted, get[api.RolloutStatus](u, "rollout", "status", "shop").Phase)
	u.ok("apply", "-f", file)
}

func TestSteeringAManualRollout(t *testing.T) {
	u, file := certifying(t, "cut: manual")
	gated := func(args ...string) *process {
		p := u.start(append([]string{"apply", "-f", file}, args...)...)
		p.stderr.await(t, "`cairn rollout cut shop`")
		return p
	}
	apply := gated()
	assert.Contains(t, u.fails(1, "rollout", "cut", "shop", "--token", "7"), "Fenced")
	u.ok("rollout", "cut", "shop")
	apply.exits(0)
	assert.Contains(t, u.fails(1, "rollout", "abort", "shop"), "has been cut")

	for reason, args := range map[api.Reason][]string{
		api.ReasonAbortRequested: {"rollout", "abort", "shop"},
		api.ReasonLeaderChanged:  {"rollout", "takeover", "shop"},
		api.ReasonCancelled:      {"cancel", "shop"},
	} {
		apply = gated("--set", "size=large")
		assert.Contains(t, u.ok(args...), reason)
		_, stderr := apply.exits(1)
		assert.Contains(t, stderr, reason)
	}
}

func TestAuditFailsOnDamage(t *testing.T) {
	u, file := certifying(t, "")
	run := get[api.RunStatus](u, "apply", "-f", file)
	audit := get[api.RolloutAudit](u, "rollout", "audit", "shop")
	assert.True(t, audit.OK)
	assert.Len(t, audit.Records, 3)

	_, err := dynamodb.NewFromConfig(u.stack.AWS).DeleteItem(t.Context(), &dynamodb.DeleteItemInput{
		TableName: new(u.stack.Name.Table()),
		Key: map[string]types.AttributeValue{
			"pk": &types.AttributeValueMemberS{Value: "run#" + run.ID}, "sk": &types.AttributeValueMemberS{Value: "l#000000000002"},
		},
	})
	require.NoError(t, err)
	stdout, _ := u.start("rollout", "audit", "shop").exits(1)
	assert.Contains(t, stdout, "record 2 is missing")
	assert.Contains(t, u.fails(1, "rollout", "status", "shop"), "record 2 is missing")
}
