package localstack

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
)

const (
	region         = "us-east-1"
	testCredential = "test"

	// idleConnections is more than the pollers and handlers use at once, so that none is dialled twice.
	idleConnections = 256
	idleTimeout     = 30 * time.Second
	// replyTimeout is longer than the longest poll.
	replyTimeout = 30 * time.Second
	maxBackoff   = 250 * time.Millisecond
)

// newConfig is built from nothing, so no profile, proxy or metadata service is ever consulted.
func newConfig(endpoint string, client aws.HTTPClient) aws.Config {
	return aws.Config{
		Region:       region,
		BaseEndpoint: &endpoint,
		HTTPClient:   client,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: testCredential, SecretAccessKey: testCredential}, nil
		}),
		Retryer: func() aws.Retryer {
			// An emulator needs no protection from retries, and a person is waiting.
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.RateLimiter = ratelimit.None
				o.Backoff = retry.NewExponentialJitterBackoff(maxBackoff)
			})
		},
	}
}

// connect points the stack at someone else's emulator.
func (s *Stack) connect(endpoint string) error {
	u, err := url.Parse(endpoint)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return fmt.Errorf("%w: the endpoint %q is not a URL such as http://127.0.0.1:4566", ErrOptions, endpoint)
	}
	if !isLoopback(u.Hostname()) {
		return fmt.Errorf("%w: the endpoint %s is not on this machine: a local stack uses only an emulator on localhost or 127.0.0.1, never AWS",
			ErrOptions, u.Redacted())
	}
	transport := &http.Transport{
		DialContext:           (&net.Dialer{Timeout: replyTimeout}).DialContext,
		MaxIdleConnsPerHost:   idleConnections,
		IdleConnTimeout:       idleTimeout,
		ResponseHeaderTimeout: replyTimeout,
		DisableCompression:    true,
	}
	s.Endpoint = strings.TrimSuffix(endpoint, "/")
	s.AWS = newConfig(s.Endpoint, &http.Client{
		Transport: transport,
		// A redirect could lead off the machine.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	s.stops = append(s.stops, transport.CloseIdleConnections)
	return nil
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && addr.IsLoopback())
}
