package loopback_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/localstack/loopback"
)

// authorizations returns the Authorization header of a call to DynamoDB and of one to SQS.
func authorizations(t *testing.T, cfg aws.Config) []string {
	t.Helper()
	var seen []string
	cfg.ServiceOptions = append(cfg.ServiceOptions, loopback.SkipSigning)
	cfg.HTTPClient = smithyhttp.ClientDoFunc(func(req *http.Request) (*http.Response, error) {
		seen = append(seen, req.Header.Get("Authorization"))
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("{}"))}, nil
	})
	_, err := dynamodb.NewFromConfig(cfg).ListTables(t.Context(), nil)
	require.NoError(t, err)
	_, err = sqs.NewFromConfig(cfg).ListQueues(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, seen, 2)
	return seen
}

func TestAnUnsignedRequestStillNamesItsRegionAndService(t *testing.T) {
	seen := authorizations(t, loopback.Config(endpoint, loopback.Region))
	assert.Regexp(t, `Credential=test/\d{8}/eu-central-2/dynamodb/aws4_request, .*Signature=0$`, seen[0])
	assert.Regexp(t, `Credential=test/\d{8}/eu-central-2/sqs/aws4_request, .*Signature=0$`, seen[1])
}

func TestOtherCredentialsStillSign(t *testing.T) {
	cfg := loopback.Config(endpoint, loopback.Region)
	cfg.Credentials = credentials.NewStaticCredentialsProvider("issued-by-the-emulator", "test", "")
	for _, header := range authorizations(t, cfg) {
		assert.Regexp(t, `Credential=issued-by-the-emulator/.*Signature=[0-9a-f]{64}$`, header)
	}
}
