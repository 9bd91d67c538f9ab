package loopback

import (
	"context"
	"net/url"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/endpoints"
)

// Pin has cfg's DynamoDB and SQS clients go to its BaseEndpoint without asking
// the SDK's rules. Those compile several regular expressions for each request in
// a region that they do not know, which takes longer than the emulator's answer.
func Pin(cfg *aws.Config) {
	endpoint, err := url.Parse(aws.ToString(cfg.BaseEndpoint))
	if err != nil || endpoint.Host == "" {
		return // the rules say what is wrong with it
	}
	cfg.ServiceOptions = append(slices.Clip(cfg.ServiceOptions), func(_ string, options any) {
		switch o := options.(type) {
		case *dynamodb.Options:
			o.EndpointResolverV2 = pinned[dynamodb.EndpointParameters]{*endpoint}
		case *sqs.Options:
			o.EndpointResolverV2 = pinned[sqs.EndpointParameters]{*endpoint}
		}
	})
}

type pinned[P any] struct{ url url.URL }

func (p pinned[P]) ResolveEndpoint(context.Context, P) (endpoints.Endpoint, error) {
	return endpoints.Endpoint{URI: p.url}, nil
}
