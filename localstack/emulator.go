package localstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"sync"

	"github.com/sivchari/kumo"

	"github.com/cairn/cairn/localstack/loopback"
)

// kumoHandler returns the emulator's handler, which holds the data of the whole process.
//
// kumo offers only a server on a port of its choosing. A proxy in front of that
// would double the cost of each request, so the handler is taken out of it.
var kumoHandler = sync.OnceValues(func() (http.Handler, error) {
	server := kumo.NewServer()
	defer server.Close()
	field := reflect.ValueOf(server).Elem().FieldByName("httpServer")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*httptest.Server]() {
		return nil, errors.New("start the emulator: this version of kumo keeps its handler elsewhere")
	}
	return (*httptest.Server)(field.UnsafePointer()).Config.Handler, nil
})

// embed serves the emulator on a loopback address and points the stack at it.
func (s *Stack) embed(ctx context.Context, listen string) error {
	host, port, err := net.SplitHostPort(cmp.Or(listen, ":0"))
	if host = cmp.Or(host, "127.0.0.1"); err != nil || !isLoopback(host) {
		return fmt.Errorf("%w: %q is not a loopback address such as 127.0.0.1:4566: the emulator has no access control", ErrOptions, listen)
	}
	emulator, err := kumoHandler()
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return fmt.Errorf("start the emulator: %w", err)
	}
	s.Endpoint = "http://" + listener.Addr().String()
	handler := newSQSFront(emulator, s.Endpoint)
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: replyTimeout,
		ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it ends only when closed
	open, closeDirect := context.WithCancel(context.WithoutCancel(ctx))
	s.AWS = newConfig(s.Endpoint, loopback.EmbeddedRegion, &http.Client{Transport: direct{handler, open}})
	s.stops = append(s.stops, func() {
		closeDirect()
		_ = server.Close() // nothing is left to do about a listener that fails to close
		serving.Wait()
	})
	return nil
}

// direct carries requests to a handler in this process, without the network.
type direct struct {
	handler http.Handler
	open    context.Context // it stands for the connection, and ends with the server
}

func (d direct) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	defer context.AfterFunc(d.open, cancel)()
	inner := req.WithContext(ctx)
	inner.Host = req.URL.Host
	if inner.Body == nil {
		inner.Body = http.NoBody
	}
	defer func() {
		_ = inner.Body.Close() // a transport must, and the body is in memory
		if p := recover(); p != nil {
			resp, err = nil, fmt.Errorf("the emulator panicked: %v", p)
		}
	}()
	if err := d.ended(req); err != nil {
		return nil, err
	}
	reply := httptest.NewRecorder()
	d.handler.ServeHTTP(reply, inner)
	if err := d.ended(req); err != nil && reply.Code != http.StatusOK {
		return nil, err
	}
	return reply.Result(), nil
}

func (d direct) ended(req *http.Request) error {
	if d.open.Err() != nil {
		return fmt.Errorf("the local stack is closed: %w", net.ErrClosed)
	}
	return req.Context().Err()
}
