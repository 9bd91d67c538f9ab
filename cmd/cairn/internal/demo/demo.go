// Package demo holds the graph that `cairn demo` builds, and the provider that builds it.
//
// The provider is an ordinary one, written with package provider, over a cloud
// that exists only in memory. The package knows nothing of the command line.
package demo

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"strings"
	"sync"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/provider"
)

// Documents is a Provider and a Run with a fan-out, a join and a sensitive value.
//
//go:embed shop.yaml
var Documents []byte

// Cloud makes things in memory. The zero Cloud is empty and takes no time.
type Cloud struct {
	// Delay is how long each operation takes.
	Delay time.Duration

	mu     sync.Mutex
	things map[string]api.Object // outputs by resource id
}

// Apply is a provider.Func that makes a thing, or finds the one it made before.
func (c *Cloud) Apply(ctx context.Context, req provider.Request) (provider.Result, error) {
	if err := c.work(ctx); err != nil {
		return provider.Result{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.things == nil {
		c.things = map[string]api.Object{}
	}
	if c.things[req.ResourceID] == nil {
		host := strings.NewReplacer("[", "-", "]", "").Replace(req.Name)
		outputs := api.Object{"id": req.ResourceID, "host": fmt.Sprintf("%s.%s.example", host, req.Run)}
		if req.Type == "postgres" {
			outputs["password"] = rand.Text()
		}
		c.things[req.ResourceID] = outputs
	}
	return provider.Result{Outputs: c.things[req.ResourceID]}, nil
}

// Delete is a provider.Func that removes a thing.
func (c *Cloud) Delete(ctx context.Context, req provider.Request) (provider.Result, error) {
	if err := c.work(ctx); err != nil {
		return provider.Result{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.things, req.ResourceID)
	return provider.Result{}, nil
}

// Size counts the things that exist.
func (c *Cloud) Size() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.things)
}

func (c *Cloud) work(ctx context.Context) error { return smithytime.SleepWithContext(ctx, c.Delay) }
