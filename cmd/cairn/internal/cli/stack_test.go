package cli_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

func TestARunFromPlanToDeletion(t *testing.T) {
	u := online(t)
	file := u.file(shop)
	assert.Equal(t, "[]\n", u.ok("list", "-o", "json"))
	assert.Contains(t, u.ok("plan", "-f", file), "2 to create")

	stdout, stderr := u.start("apply", "-f", u.file(cloud), "-f", file, "-o", "json").exits(0)
	assert.Equal(t, u.ok("get", "shop", "-o", "json"), stdout)
	assert.Contains(t, stderr, "run shop: READY")
	run := decode[api.RunStatus](t, stdout)
	assert.Equal(t, api.Object{"host": "thing.example"}, run.Outputs)
	assert.Equal(t, api.Hidden, run.Resources[0].Outputs["password"])
	assert.Contains(t, u.ok("get", "shop"), `host = "thing.example"`)
	assert.Contains(t, u.ok("graph", "shop"), "    └── web (thing)  RUNNING")
	assert.Contains(t, u.ok("wait", "shop"), "shop  READY")

	assert.Contains(t, u.ok("plan", "-f", file), "No changes")
	assert.Contains(t, u.ok("plan", "-f", file, "--set", "size=large"), `~ size: "small" -> "large"`)
	assert.Contains(t, u.ok("apply", "-f", file, "--set", "size=large"), "generation 2")

	assert.Contains(t, u.ok("delete", "shop"), "shop  DELETED")
	assert.Equal(t, api.PhaseDeleted, get[api.RunStatus](u, "wait", "shop").Phase)
	assert.Contains(t, u.ok("history", "shop"), "by ci")
	assert.Contains(t, u.ok("history", "shop", "--resource", "web"), "consumed db.host")
	assert.NotContains(t, u.ok("history", "shop", "--resource", "web"), "(run)")
	assert.Empty(t, u.ok("list"))
	assert.Contains(t, u.ok("list", "--all"), "shop")
	assert.Contains(t, u.ok("list", "--phase", "deleted"), "shop")
	assert.Contains(t, u.ok("delete", "never"), "no run named never")
}

func TestSeveralRunsAndTheirFilters(t *testing.T) {
	u := online(t)
	stdout, stderr := u.start("apply", "-o", "json", "-f", u.file(`
{name: a, labels: {team: shop, env: prod}}
---
{name: b, labels: {team: shop}, onFailure: halt, resources: [{name: x, type: thing, spec: {fail: true}}]}
---
{name: c}`)).exits(1)
	assert.Len(t, decode[[]api.RunStatus](t, stdout), 3)
	assert.Contains(t, stderr, "cairn: run b is FAILED")

	for flags, want := range map[string]string{
		"": "abc", "-l team=shop": "ab", "--label team=shop,env=prod": "a", "--phase FAILED": "b",
		"--phase READY,FAILED -l team=shop": "ab", "-l env=": "",
	} {
		var names strings.Builder
		for _, run := range get[[]api.RunStatus](u, strings.Fields("list "+flags)...) {
			names.WriteString(run.Name)
		}
		assert.Equal(t, want, names.String(), flags)
	}
	assert.Regexp(t, `(?s)x is FAILED since.*out of .*stock.*Try: .*cairn retry b`, u.ok("get", "b"))
	assert.Contains(t, u.fails(1, "wait", "b"), "run b is FAILED")
	assert.Regexp(t, `^a\nb\nc\n:`, u.ok("__complete", "get", ""))
	assert.Regexp(t, `^x\n:`, u.ok("__complete", "abandon", "b", ""))
	assert.Regexp(t, `^cloud\n:`, u.ok("__complete", "delete", "--kind", "Provider", "c"))
}

func TestAFailedApplyRollsBackAndExitsWithOne(t *testing.T) {
	u := online(t)
	u.ok("apply", "-f", u.file(shop))
	assert.Contains(t, u.fails(1, "apply", "-f", u.file(shop), "--set", "fail=true"), "cairn: run shop is ROLLED_BACK")
	assert.Contains(t, u.ok("get", "shop"), "Try:")
}

func TestStoppingTheWaitingDoesNotStopTheRun(t *testing.T) {
	u := online(t)
	apply := u.start("apply", "-f", u.file(shop), "--set", "hold=true")
	release := u.hold()
	apply.stderr.await(t, "db PROVISIONING")
	apply.interrupt()
	_, stderr := apply.exits(1)
	assert.Contains(t, stderr, "interrupted: stopped waiting, not the run")
	assert.Contains(t, u.fails(1, "wait", "shop", "--timeout", "200ms"), "timed out after 200ms")
	assert.Regexp(t, `(?s)Waiting for\n  db is PROVISIONING since .*times out in .*Try: `, u.ok("get", "shop"))

	release()
	assert.Equal(t, api.PhaseReady, get[api.RunStatus](u, "wait", "shop").Phase)
}

func TestAnApplyThatIsOvertakenSaysSo(t *testing.T) {
	u := online(t)
	first := u.start("apply", "-f", u.file(shop), "--set", "hold=true")
	release := u.hold()
	second := get[client.Outcome](u, "apply", "-f", u.file(shop), "--no-wait")
	_, stderr := first.exits(1)
	assert.Contains(t, stderr, "superseded by generation 2")
	assert.Equal(t, api.Accepted, get[api.Receipt](u, "receipt", second.CommandID).Status)
	assert.Contains(t, u.ok("receipt", second.CommandID), "cairn.apply run shop, generation 2")
	release()
	u.ok("wait", "shop")
}

func TestCancelAndThenRetry(t *testing.T) {
	u := online(t)
	u.ok("apply", "-f", u.file(shop), "--set", "hold=true", "--no-wait")
	release := u.hold()
	cancel := u.start("cancel", "shop")
	cancel.stderr.await(t, "Cancelled")
	release()
	stdout, _ := cancel.exits(0)
	assert.Contains(t, stdout, "shop  CANCELLED")
	assert.Contains(t, u.ok("retry", "shop"), "shop  READY")
	assert.Contains(t, u.fails(1, "cancel", "shop"), "cancel shop was rejected")
}

func TestTheWaysPastAStuckDelete(t *testing.T) {
	u := online(t)
	for name, way := range map[string][]string{
		"patched":   {"retry", "patched", "--resource", "db", "--patch", `{"stuck": false}`},
		"abandoned": {"abandon", "abandoned", "db"},
	} {
		u.ok("apply", "-f", u.file(shop), "--name", name, "--set", "stuck=true")
		stdout, stderr := u.start("delete", name).exits(1)
		assert.Contains(t, stderr, "DELETE_FAILED")
		assert.Contains(t, stdout, "cairn abandon "+name+" db")
		assert.Contains(t, u.ok(way...), name+"  DELETED")
	}
}

func TestAProtectedResourceRefusesPlanAndDelete(t *testing.T) {
	u := online(t)
	u.ok("apply", "-f", u.file("{name: vault, resources: [{name: db, type: thing, deletionPolicy: Protect}]}"))
	assert.Contains(t, u.fails(1, "plan", "-f", u.file("name: vault")), "would be rejected")
	stdout, stderr := u.start("delete", "vault", "-o", "json").exits(1)
	assert.Contains(t, stderr, "delete vault was rejected")
	assert.Equal(t, api.Rejected, decode[client.Outcome](t, stdout).Receipt.Status)
}

func TestRegistrations(t *testing.T) {
	u := online(t)
	assert.Contains(t, u.ok("list", "--kind", "providers"), "queue driver for thing")
	assert.Equal(t, []string{"thing"}, get[api.Registration](u, "get", "cloud", "--kind", "Provider").Document.Provider.Types)
	assert.Equal(t, "[]\n", u.ok("list", "--kind", "Policy", "-o", "json"))

	u.ok("apply", "-f", u.file(shop))
	assert.Contains(t, u.fails(1, "delete", "cloud", "--kind", "Provider"), "rejected")
	u.ok("delete", "cloud", "--kind", "Provider", "--force")
	assert.Contains(t, u.fails(1, "get", "cloud", "--kind", "Provider"), `provider "cloud" not found`)
}

func TestADeadLetterIsListedAndSentBack(t *testing.T) {
	u := online(t)
	url, err := u.stack.CreateQueue(t.Context(), u.stack.Name.Callbacks())
	require.NoError(t, err)
	sent, err := sqs.NewFromConfig(u.stack.AWS).SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &url, MessageBody: new("password=hunter2")})
	require.NoError(t, err)

	for range 2 { // it cannot be understood the second time either
		var letters []client.DeadLetter
		for deadline := time.Now().Add(patience); len(letters) == 0 && time.Now().Before(deadline); {
			letters = get[[]client.DeadLetter](u, "dlq", "list")
		}
		require.Len(t, letters, 1)
		assert.Equal(t, *sent.MessageId, letters[0].ID)
		assert.Contains(t, letters[0].Cause, "JSON")
		assert.Empty(t, letters[0].Body)
		assert.Contains(t, u.ok("dlq", "list", "--queue", "callbacks", "--bodies"), "  password=hunter2\n")
		assert.Contains(t, u.ok("dlq", "redrive"), letters[0].ID)
	}
	assert.Contains(t, u.fails(1, "dlq", "redrive", "nope"), "no dead letter has the id nope")
}

func TestAProblemOfSetupIsOneLine(t *testing.T) {
	u := online(t)
	oneLine := func(want string, args ...string) {
		t.Helper()
		stdout, stderr := u.start(args...).exits(1)
		assert.Empty(t, stdout)
		assert.Regexp(t, "^cairn: "+want+"[^\n]*\n$", stderr)
	}
	for _, command := range []string{"get", "history", "graph"} {
		oneLine(`run "nope" not found`, command, "nope")
	}
	oneLine(`receipt "nope" not found`, "receipt", "nope")
	for _, line := range []string{"list", "wait a", "delete a", "dlq list", "plan -f " + u.file(shop), "apply -f " + u.file(shop)} {
		oneLine("no stack named absent in local: check --stack", strings.Fields(line+" --stack absent")...)
	}

	cfg := u.stack.AWS
	u.env.AWS = func(context.Context) (aws.Config, error) { return cfg, nil }
	cfg.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return aws.Credentials{}, errors.New("none") })
	oneLine("no usable AWS credentials: set AWS_PROFILE", "list")
	cfg.Region = ""
	oneLine("no AWS region is set: set AWS_REGION", "list")
}
