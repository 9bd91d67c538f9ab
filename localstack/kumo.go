package localstack

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/sivchari/kumo"

	"github.com/cairn/cairn/localstack/internal/datadir"
)

// kumoPool starts the emulator, which holds the data of the whole process and
// lasts as long. It chooses its own port, so each stack puts a front before it.
var kumoPool = sync.OnceValue(func() *pool { return &pool{address: strings.TrimPrefix(kumo.NewServer().URL, "http://")} })

var kumoTransport = newTransport()

// toKumo passes on any request as it is.
func toKumo(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL.Scheme, req.URL.Host = "http", kumoPool().address
	return kumoTransport.RoundTrip(req)
}

// callKumo is a datadir.Caller.
func callKumo(ctx context.Context, target string, body []byte) (datadir.Reply, error) {
	if strings.ContainsAny(target, "\r\n") {
		return datadir.Reply{}, fmt.Errorf("%.80q is not an action", target)
	}
	const request = "POST / HTTP/1.1\r\nHost: %s\r\nContent-Type: application/x-amz-json-1.0\r\nX-Amz-Target: %s\r\nContent-Length: %d\r\n\r\n%s"
	reply, err := kumoPool().call(ctx, 0, fmt.Appendf(nil, request, kumoPool().address, target, len(body), body))
	if err != nil {
		return datadir.Reply{}, fmt.Errorf("call the emulator: %w", err)
	}
	reply.Header.Del("Content-Length") // the front may change the body
	return reply, nil
}
