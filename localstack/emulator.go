package localstack

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/cairn/cairn/localstack/internal/datadir"
	"github.com/cairn/cairn/localstack/loopback"
)

// embed serves the emulator on a loopback address and points the stack at it.
func (s *Stack) embed(ctx context.Context, listen, dataDir string) error {
	host, port, err := net.SplitHostPort(cmp.Or(listen, ":0"))
	host = cmp.Or(host, "127.0.0.1")
	if err != nil || !loopback.IsHost(host) {
		return fmt.Errorf("%w: %q is not a loopback address such as 127.0.0.1:4566: the emulator has no access control", ErrOptions, listen)
	}
	call := callKumo
	if dataDir != "" {
		dir, err := datadir.Open(ctx, dataDir, callKumo)
		if err != nil {
			return err
		}
		call = dir.Call
		s.stops = append(s.stops, func() { _ = dir.Close() }) // all is saved already
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return fmt.Errorf("start the emulator: %w", err)
	}
	s.Endpoint = "http://" + listener.Addr().String()
	f := front{endpoint: s.Endpoint, call: call, closed: make(chan struct{})}
	if port, sameHost := strings.CutPrefix(kumoPool().address, host+":"); sameHost && dataDir == "" {
		f.shortcut = listener.Addr().String() + " " + port
	}
	server := &http.Server{Handler: f, ReadHeaderTimeout: replyTimeout, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it ends only when closed
	s.AWS = newConfig(s.Endpoint, loopback.EmbeddedRegion, &http.Client{Transport: f})
	s.stops = append(s.stops, func() {
		close(f.closed)
		_ = server.Close() // nothing is left to do about a listener that fails to close
		serving.Wait()
	})
	return nil
}
