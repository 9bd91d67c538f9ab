package loopback

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

// SkipSigning is one of aws.Config's ServiceOptions. It has DynamoDB and SQS clients leave out the
// signature while they have the test credentials, for which no emulator checks one. Each request
// still names its key, region and service, by which moto and LocalStack find the data.
func SkipSigning(_ string, options any) {
	switch o := options.(type) {
	case *dynamodb.Options:
		o.HTTPSignerV4 = scopeOnly{o.HTTPSignerV4}
	case *sqs.Options:
		o.HTTPSignerV4 = scopeOnly{o.HTTPSignerV4}
	}
}

type scopeOnly struct{ signer v4.HTTPSigner }

func (s scopeOnly) SignHTTP(
	ctx context.Context, key aws.Credentials, req *http.Request, hash, service, region string, at time.Time, options ...func(*v4.SignerOptions),
) error {
	if key.AccessKeyID != credential {
		return s.signer.SignHTTP(ctx, key, req, hash, service, region, at, options...)
	}
	const header = "AWS4-HMAC-SHA256 Credential=%s/%s/%s/%s/aws4_request, SignedHeaders=host, Signature=0"
	req.Header.Set("Authorization", fmt.Sprintf(header, credential, at.UTC().Format("20060102"), region, service))
	return nil
}
