// Command provider serves the type "file": a file in the temporary folder that
// holds the spec's content.
package main

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/provider"
)

func apply(_ context.Context, req provider.Request) (provider.Result, error) {
	var spec struct{ Content string }
	if err := req.DecodeSpec(&spec); err != nil {
		return provider.Result{}, err
	}
	path := filepath.Join(os.TempDir(), req.ResourceID)
	if err := os.WriteFile(path, []byte(spec.Content), 0o600); err != nil {
		return provider.Result{}, provider.Retryable(err)
	}
	return provider.Result{Outputs: api.Object{"path": path}}, nil
}

func remove(_ context.Context, req provider.Request) (provider.Result, error) {
	err := os.Remove(filepath.Join(os.TempDir(), req.ResourceID))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return provider.Result{}, provider.Retryable(err)
}

func main() {
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return err
	}
	p, err := provider.New(provider.Config{AWS: cfg, Apply: apply, Delete: remove})
	if err != nil {
		return err
	}
	return p.Serve(ctx, "cairn-provider-files.fifo")
}
