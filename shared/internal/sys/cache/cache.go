// Package cache keeps immutable values between invocations, within a budget of bytes.
package cache

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Cache drops the least recently used values to stay within its budget. The
// newest always stays, however large. It is safe for concurrent use.
type Cache[V any] struct {
	mu      sync.Mutex
	entries *simplelru.LRU[string, entry[V]]
	free    int
}

type entry[V any] struct {
	value V
	size  int
}

// Overhead is what an entry costs beyond its value.
const Overhead = 256

// New returns an empty cache.
func New[V any](budget int) *Cache[V] {
	c := &Cache[V]{free: budget}
	// The only error is for a size that is not positive.
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ string, e entry[V]) { c.free += e.size })
	return c
}

// Get returns the value kept under key.
func (c *Cache[V]) Get(key string) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.entries.Get(key)
	return e.value, ok
}

// Take returns the value kept under key, and keeps it no longer.
func (c *Cache[V]) Take(key string) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.entries.Peek(key)
	c.entries.Remove(key)
	return e.value, ok
}

// Put keeps a value that takes about size bytes.
func (c *Cache[V]) Put(key string, value V, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	c.entries.Add(key, entry[V]{value, size + Overhead})
	c.free -= size + Overhead
	for c.free < 0 && c.entries.Len() > 1 {
		c.entries.RemoveOldest()
	}
}
