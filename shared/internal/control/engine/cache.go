package engine

import (
	"context"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/control/store"
	"github.com/cairn/cairn/shared/internal/core/run"
)

// resourceCache has the last version of each resource that a session has read or
// written, and knows in which order it did.
type resourceCache struct {
	resources map[string]*run.Resource
	// phase counts the session's phases, and seenAt has that of each resource.
	phase  int
	seenAt map[string]int
	// readSince is the first phase whose resources are fresh, headAt that of the
	// head, and wroteAt that of the last write.
	readSince, headAt, wroteAt int
	written                    []string
}

func newResourceCache() resourceCache {
	return resourceCache{resources: map[string]*run.Resource{}, seenAt: map[string]int{}}
}

// put keeps resources that were just read under head.
func (c *resourceCache) put(head *run.Head, resources ...*run.Resource) error {
	for _, r := range resources {
		if head.Outdated(r) {
			return errOutdated
		}
		c.resources[r.Key], c.seenAt[r.Key] = r, c.phase
	}
	return nil
}

// putAhead keeps resources that were read while the session's first write was under way, and so may be older than that.
func (c *resourceCache) putAhead(head *run.Head, resources ...*run.Resource) error {
	unseen := lists.Filter(resources, func(r *run.Resource) bool { return c.resources[r.Key] == nil })
	err := c.put(head, unseen...)
	for _, r := range unseen {
		c.seenAt[r.Key] = 0
	}
	return err
}

// wrote ends a phase in which resources were written.
func (c *resourceCache) wrote(head *run.Head, resources ...*run.Resource) error {
	c.phase++
	for _, r := range resources {
		c.wroteAt = c.phase
		if !slices.Contains(c.written, r.Key) {
			c.written = append(c.written, r.Key)
		}
	}
	return c.put(head, resources...)
}

// readHead ends a phase in which the head was read or written.
func (c *resourceCache) readHead() {
	c.phase++
	c.headAt = c.phase
}

// headStale reports whether the head has not been read since the last write.
func (c *resourceCache) headStale() bool { return c.headAt <= c.wroteAt }

// invalidate has all resources read anew.
func (c *resourceCache) invalidate() { c.readSince = c.phase + 1 }

// forget has the resource at key read anew.
func (c *resourceCache) forget(key string) { c.seenAt[key] = -1 }

// fresh returns the resource at key if it need not be read.
func (c *resourceCache) fresh(key string) *run.Resource {
	if c.seenAt[key] < c.readSince {
		return nil
	}
	return c.resources[key]
}

// get returns the resources at keys, reading in one request those that it must.
func (s *session) get(ctx context.Context, keys ...string) ([]*run.Resource, error) {
	if missing := lists.Filter(keys, func(key string) bool { return s.cache.fresh(key) == nil }); len(missing) > 0 {
		if err := s.read(ctx, lists.Union(missing)); err != nil {
			return nil, err
		}
	}
	return lists.Map(keys, func(key string) *run.Resource { return s.cache.resources[key] }), nil
}

// readAtOnce bounds the raw items that a wide read holds.
const readAtOnce = 1000

// read reads resources, and the head too if it has not been read since the last write.
func (s *session) read(ctx context.Context, keys []string) error {
	for more := true; more; more = len(keys) > 0 {
		want := store.Want{RunID: s.head.ID, Keys: keys[:min(len(keys), readAtOnce)]}
		keys = keys[len(want.Keys):]
		if s.cache.headStale() {
			want.Run = s.head.Name
		}
		v, err := s.Store.Load(ctx, want)
		if err != nil {
			return err
		}
		s.cache.phase++
		if want.Run != "" {
			if v.Head.ID != s.head.ID || v.Head.Epoch != s.head.Epoch || v.Head.Fencing != s.head.Fencing ||
				v.Head.Exists() != s.head.Exists() {
				return errOutdated
			}
			if err := s.setHead(ctx, v); err != nil {
				return err
			}
		}
		if err := s.cache.put(&s.head, v.Resources...); err != nil {
			return err
		}
	}
	return nil
}

// filled returns a copy of r with all its blobs filled in. It is safe in a write phase.
func (s *session) filled(ctx context.Context, r *run.Resource) (run.Resource, error) {
	own := *r
	return own, s.Store.Fill(ctx, s.head.ID, own.Blobs()...)
}

// reread reads one resource anew, with its blobs. It is safe in a write phase.
func (s *session) reread(ctx context.Context, key string) (run.Resource, error) {
	v, err := s.Store.Load(ctx, store.Want{RunID: s.head.ID, Keys: []string{key}})
	if err != nil {
		return run.Resource{}, err
	}
	return s.filled(ctx, v.Resources[0])
}
