package localstack

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cairn/cairn/localstack/internal/datadir"
	"github.com/cairn/cairn/localstack/loopback"
)

// connect points the stack at an emulator in another process.
func (s *Stack) connect(endpoint, region string) error {
	u, err := url.Parse(endpoint)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return fmt.Errorf("%w: the endpoint %q is not a URL such as http://127.0.0.1:4566", ErrOptions, endpoint)
	}
	if !loopback.IsHost(u.Hostname()) {
		return fmt.Errorf("%w: the endpoint %s is not on this machine: a local stack uses only an emulator on localhost or 127.0.0.1, never AWS",
			ErrOptions, u.Redacted())
	}
	transport := &remote{endpoint: &pool{address: u.Host}, others: newTransport()}
	s.Endpoint = strings.TrimSuffix(endpoint, "/")
	s.AWS = newConfig(s.Endpoint, region, &http.Client{
		Transport: transport,
		// A redirect could lead off the machine.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	s.stops = append(s.stops, transport.close)
	return nil
}

// shortcutHeader is how a front that keeps no data, and so has nothing to add to most calls, tells where kumo
// is. It holds the front's own address, a space and kumo's port. Whoever has reached the front under another address
// has a proxy in between, which is meant to see every call.
const shortcutHeader = "Cairn-Shortcut"

// remote carries requests to an emulator in another process.
type remote struct {
	// endpoint takes calls in AWS's JSON protocol, and others the rest, whose bodies may be streams.
	endpoint *pool
	others   *http.Transport
	// shortcut leads past the endpoint's front, if its last reply has offered that.
	shortcut atomic.Pointer[pool]
	// deadEnd is the last shortcut that has failed, and is not taken again. A tunnel carries only the front's port.
	deadEnd atomic.Pointer[pool]
}

func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	target := req.Header.Get("X-Amz-Target")
	if target == "" || req.URL.Scheme != "http" || req.URL.Host != r.endpoint.address || req.URL.Port() == "" {
		return r.others.RoundTrip(req)
	}
	var request bytes.Buffer
	if err := req.Write(&request); err != nil {
		return nil, err
	}
	reply, err := r.call(req.Context(), target, request.Bytes())
	if err != nil {
		return nil, err
	}
	return asResponse(reply), nil
}

// briefWait is how long a poll waits at kumo before it turns to the front. A busy queue has its next
// message by then, and only the front notices the end of a delay or that a FIFO group is free.
const briefWait = 50 * time.Millisecond

// call takes the shortcut for whatever has no need of the front.
func (r *remote) call(ctx context.Context, target string, request []byte) (datadir.Reply, error) {
	switch shortcut := r.shortcut.Load(); {
	case shortcut == nil:
	case strings.HasPrefix(target, datadir.DynamoDB):
		return r.send(ctx, shortcut, 0, request)
	case target == datadir.SQS+"ReceiveMessage":
		reply, err := r.send(ctx, shortcut, briefWait, request)
		if err == nil && reply.Status == http.StatusOK {
			return reply, nil
		}
		// kumo has taken no message for a poll that it reports cancelled.
	}
	reply, err := r.send(ctx, r.endpoint, 0, request)
	if err == nil {
		r.noteOffer(reply.Header.Get(shortcutHeader))
	}
	return reply, err
}

func (r *remote) send(ctx context.Context, via *pool, patience time.Duration, request []byte) (datadir.Reply, error) {
	reply, err := via.call(ctx, patience, request)
	if err != nil {
		if via != r.endpoint && ctx.Err() == nil {
			r.deadEnd.Store(via)
		}
		r.setShortcut(nil) // an emulator that has started again has another
	}
	return reply, err
}

func (r *remote) noteOffer(offer string) {
	host, _, _ := net.SplitHostPort(r.endpoint.address) // RoundTrip has seen to a port
	port, offered := strings.CutPrefix(offer, r.endpoint.address+" ")
	address := net.JoinHostPort(host, port)
	leadsThere := func(p *pool) bool { return p != nil && p.address == address }
	switch {
	case !offered || leadsThere(r.deadEnd.Load()):
		r.setShortcut(nil)
	case !leadsThere(r.shortcut.Load()):
		r.setShortcut(&pool{address: address})
	}
}

func (r *remote) setShortcut(next *pool) {
	if old := r.shortcut.Swap(next); old != nil {
		old.close()
	}
}

func (r *remote) close() {
	r.setShortcut(nil)
	r.endpoint.close()
	r.others.CloseIdleConnections()
}
