// Package loopback owns the settings that hold a process to an emulator on this
// machine: its region, its credentials and the variables that carry them.
//
// It starts nothing and knows nothing of stacks.
package loopback

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// In the regions that AWS had opened by 2021, us-east-1 among them, version 1 of
// the AWS CLI sends SQS calls to AWS whatever AWS_ENDPOINT_URL says. These two
// are not among them.
const (
	// EmbeddedRegion is no region of AWS's, so even a client too old to know
	// AWS_ENDPOINT_URL finds no host. The embedded emulator takes any region.
	EmbeddedRegion = "local"
	// Region is for moto and LocalStack, which want a real one and keep their data by it.
	Region = "eu-central-2"
)

const credential = "test"

// Config returns the settings for an SDK client. They are built from nothing,
// so no profile or metadata service is ever consulted.
func Config(endpoint, region string) aws.Config {
	return aws.Config{
		Region:         region,
		BaseEndpoint:   &endpoint,
		ServiceOptions: []func(string, any){Pin},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: credential, SecretAccessKey: credential}, nil
		}),
	}
}

// Env returns the same settings for another process, as NAME=value.
//
// Version 1 of the AWS CLI reads only AWS_DEFAULT_REGION, so that is always one
// of this package's regions, even where the data is in another.
func Env(endpoint, region string) []string {
	safe := Region
	if region == EmbeddedRegion {
		safe = region
	}
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint,
		// A profile could otherwise turn the endpoint off.
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
		"AWS_REGION=" + region,
		"AWS_DEFAULT_REGION=" + safe,
		"AWS_ACCESS_KEY_ID=" + credential,
		"AWS_SECRET_ACCESS_KEY=" + credential,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}
