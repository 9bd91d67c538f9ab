package platform_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"

	"github.com/cairn/cairn/localstack/loopback"
	"github.com/cairn/cairn/shared/stack/platform"
)

func TestAnEmulatorThatHangsDoesNotHoldUpAStopForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const endpoint = "http://127.0.0.1" // nothing is dialled
		var delivered atomic.Bool
		cfg := loopback.Config(endpoint, loopback.EmbeddedRegion)
		cfg.HTTPClient = smithyhttp.ClientDoFunc(func(req *http.Request) (*http.Response, error) {
			if delivered.Swap(true) {
				<-req.Context().Done()
				return nil, req.Context().Err()
			}
			const one = `{"Messages": [{"MessageId": "1", "ReceiptHandle": "h", "Body": "{}"}]}`
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(one))}, nil
		})
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var log strings.Builder
		began := time.Now()
		platform.Mapping{
			AWS: cfg, Queue: endpoint + "/000000000000/q", ShareAcks: true, Log: slog.New(slog.NewTextHandler(&log, nil)),
			Handle: func(events.SQSEvent) (events.SQSEventResponse, error) {
				stop()
				return events.SQSEventResponse{}, nil
			},
		}.Run(ctx)
		assert.Contains(t, log.String(), "cannot acknowledge")
		assert.Less(t, time.Since(began), 10*time.Second, "on the test's own clock")
	})
}
