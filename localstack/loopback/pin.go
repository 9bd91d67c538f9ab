package loopback

import (
	"context"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	endpoints "github.com/aws/smithy-go/endpoints"
)

// Pin is one of aws.Config's ServiceOptions. It has DynamoDB and SQS clients go
// to their base endpoint without asking the SDK's rules. In a region that they
// do not know, those compile several regular expressions for each request, which
// takes about as long as the emulator's answer.
func Pin(_ string, options any) {
	switch o := options.(type) {
	case *dynamodb.Options:
		if base, ok := parseBase(o.BaseEndpoint); ok {
			o.EndpointResolverV2 = pinned[dynamodb.EndpointParameters]{base}
		}
	case *sqs.Options:
		if base, ok := parseBase(o.BaseEndpoint); ok {
			o.EndpointResolverV2 = pinned[sqs.EndpointParameters]{base}
		}
	}
}

func parseBase(endpoint *string) (*url.URL, bool) {
	base, err := url.Parse(aws.ToString(endpoint))
	return base, err == nil && base.Host != ""
}

type pinned[Parameters any] struct{ base *url.URL }

func (p pinned[Parameters]) ResolveEndpoint(context.Context, Parameters) (endpoints.Endpoint, error) {
	return endpoints.Endpoint{URI: *p.base}, nil
}
