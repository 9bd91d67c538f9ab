// Command provider serves two types. A "site" is a page on this process's own
// web server, and stands for a deployment. A "probe" fails unless a URL's body
// contains some text.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/provider"
)

const maxPageBytes = 1 << 20

// sites holds each site's text under its resource id.
type sites struct {
	url   string
	pages sync.Map
}

func (s *sites) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	text, ok := s.pages.Load(strings.TrimPrefix(r.URL.Path, "/"))
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintln(w, text)
}

func (s *sites) apply(ctx context.Context, req provider.Request) (provider.Result, error) {
	var spec struct{ Text, URL, Contains string }
	if err := req.DecodeSpec(&spec); err != nil {
		return provider.Result{}, err
	}
	if req.Type == "probe" {
		return provider.Result{}, probe(ctx, spec.URL, spec.Contains)
	}
	s.pages.Store(req.ResourceID, spec.Text)
	return provider.Result{Outputs: api.Object{"url": s.url + "/" + req.ResourceID}}, nil
}

func (s *sites) remove(_ context.Context, req provider.Request) (provider.Result, error) {
	s.pages.Delete(req.ResourceID)
	return provider.Result{}, nil
}

func probe(ctx context.Context, url, want string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return provider.Retryable(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxPageBytes))
	if err != nil {
		return provider.Retryable(err)
	}
	if resp.StatusCode != http.StatusOK || !strings.Contains(string(body), want) {
		return fmt.Errorf("%s answered %s, and should show %q", url, resp.Status, want)
	}
	return nil
}

func main() {
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s := &sites{url: "http://" + listener.Addr().String()}
	server := &http.Server{Handler: s, ReadHeaderTimeout: 5 * time.Second}
	defer server.Close()
	go func() { _ = server.Serve(listener) }() // a probe notices if it stops

	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return err
	}
	p, err := provider.New(provider.Config{AWS: cfg, Apply: s.apply, Delete: s.remove})
	if err != nil {
		return err
	}
	return p.Serve(ctx, "cairn-provider-sites.fifo")
}
