package localstack

import (
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/cairn/cairn/localstack/loopback"
)

const (
	// idleConnections is more than the pollers and handlers use at once, so that none is dialled twice.
	idleConnections = 256
	idleTimeout     = 30 * time.Second
	// replyTimeout is longer than the longest poll.
	replyTimeout = 30 * time.Second
	maxBackoff   = 250 * time.Millisecond
	// bufferSize lets a batch of messages or items go in one call to the system.
	bufferSize = 16 << 10
)

func newConfig(endpoint, region string, client aws.HTTPClient) aws.Config {
	cfg := loopback.Config(endpoint, region)
	cfg.HTTPClient = client
	cfg.Retryer = func() aws.Retryer {
		// An emulator needs no protection from retries, and a person is waiting.
		return retry.NewStandard(func(o *retry.StandardOptions) {
			o.RateLimiter = ratelimit.None
			o.Backoff = retry.NewExponentialJitterBackoff(maxBackoff)
		})
	}
	return cfg
}

func newTransport() *http.Transport {
	return &http.Transport{
		DialContext:           (&net.Dialer{Timeout: replyTimeout}).DialContext,
		MaxIdleConnsPerHost:   idleConnections,
		IdleConnTimeout:       idleTimeout,
		ResponseHeaderTimeout: replyTimeout,
		DisableCompression:    true,
		ReadBufferSize:        bufferSize,
		WriteBufferSize:       bufferSize,
	}
}
