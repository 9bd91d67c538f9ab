//go:build real

package servertest_test

import (
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/localstack/servertest"
)

func TestKubernetesFinishesDeletingANamespace(t *testing.T) {
	kubeconfig := servertest.Kubernetes(t)
	kubectl := func(args ...string) string {
		args = append(args, "--kubeconfig", kubeconfig, "--cache-dir", t.TempDir())
		output, err := exec.CommandContext(t.Context(), servertest.Tool(t, "kubernetes", "kubectl"), args...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	kubectl("create", "namespace", "brief")
	kubectl("delete", "namespace", "brief", "--timeout=2m")
	assert.NotContains(t, kubectl("get", "namespaces"), "brief")
}

func TestATProtoRegistersAccountsInItsOwnDirectory(t *testing.T) {
	account := servertest.ATProto(t).CreateAccount(t, "cairn")
	assert.True(t, strings.HasPrefix(account.DID, "did:plc:"), account.DID)
}

func TestMotoHasOneWinnerOfAConditionalWrite(t *testing.T) {
	moto := servertest.Moto(t)
	moto.Deploy(t, "template.yaml", "race")
	client := dynamodb.NewFromConfig(moto.Config())
	var winners atomic.Int32
	var writers sync.WaitGroup
	for range 32 {
		writers.Go(func() {
			key := &types.AttributeValueMemberS{Value: "claim"}
			_, err := client.PutItem(t.Context(), &dynamodb.PutItemInput{
				TableName:           aws.String("race"),
				Item:                map[string]types.AttributeValue{"pk": key, "sk": key},
				ConditionExpression: aws.String("attribute_not_exists(pk)"),
			})
			if err == nil {
				winners.Add(1)
			}
		})
	}
	writers.Wait()
	assert.EqualValues(t, 1, winners.Load())
}
