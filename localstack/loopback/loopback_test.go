package loopback_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/localstack/loopback"
)

const endpoint = "http://127.0.0.1:4566"

// overridden are the regions in which version 1 of the AWS CLI puts a host of
// its own in place of SQS's endpoint, unless it is given --endpoint-url.
var overridden = strings.Fields(`
	af-south-1 ap-east-1 ap-northeast-1 ap-northeast-2 ap-northeast-3 ap-south-1 ap-southeast-1 ap-southeast-2
	ap-southeast-3 ca-central-1 cn-north-1 cn-northwest-1 eu-central-1 eu-north-1 eu-south-1 eu-west-1 eu-west-2
	eu-west-3 me-south-1 sa-east-1 us-east-1 us-east-2 us-gov-west-1 us-isob-east-1 us-west-1 us-west-2`)

func variables(region string) map[string]string {
	all := map[string]string{}
	for _, entry := range loopback.Env(endpoint, region) {
		name, value, _ := strings.Cut(entry, "=")
		all[name] = value
	}
	return all
}

func TestNoRegionLeadsTheCLIToAWS(t *testing.T) {
	for _, region := range append([]string{loopback.Region, loopback.EmbeddedRegion}, overridden...) {
		env := variables(region)
		assert.Equal(t, endpoint, env["AWS_ENDPOINT_URL"])
		assert.Equal(t, region, env["AWS_REGION"])
		assert.NotEmpty(t, env["AWS_DEFAULT_REGION"], "a profile's region would apply")
		assert.NotContains(t, overridden, env["AWS_DEFAULT_REGION"])
	}
}

func TestEveryClientSeesTheSameDataByDefault(t *testing.T) {
	for _, region := range []string{loopback.Region, loopback.EmbeddedRegion} {
		assert.Equal(t, region, variables(region)["AWS_DEFAULT_REGION"])
	}
}

func TestTheLocalStackScriptExportsTheSame(t *testing.T) {
	script, err := os.ReadFile("../test")
	require.NoError(t, err)
	assert.Subset(t, strings.Fields(string(script)), loopback.Env("http://127.0.0.1:${LOCALSTACK_PORT:-4566}", loopback.Region))
}
