package cache_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cairn/cairn/shared/internal/sys/cache"
)

func TestTheLeastRecentlyUsedGoesFirst(t *testing.T) {
	c := cache.New[int](30_000)
	has := func(key string) bool { _, ok := c.Get(key); return ok }
	c.Put("a", 1, 12_000)
	c.Put("b", 2, 12_000)
	c.Put("b", 3, 12_000)
	assert.True(t, has("a"), "replacing a value frees its room")

	c.Put("c", 4, 12_000)
	assert.Equal(t, []bool{true, false, true}, []bool{has("a"), has("b"), has("c")})

	c.Put("huge", 5, 100_000)
	assert.Equal(t, []bool{false, false, true}, []bool{has("a"), has("c"), has("huge")})
}

func TestWhatIsTakenIsGone(t *testing.T) {
	c := cache.New[int](30_000)
	c.Put("a", 1, 12_000)
	value, ok := c.Take("a")
	assert.True(t, ok)
	assert.Equal(t, 1, value)
	_, ok = c.Take("a")
	assert.False(t, ok)
}
