package lists_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cairn/cairn/internal/lists"
)

func TestResultsLeaveTheirArgumentAlone(t *testing.T) {
	words := []string{"c", "a", "c", "b"}
	assert.Equal(t, []string{`"c"`, `"a"`, `"c"`, `"b"`}, lists.Map(words, strconv.Quote))
	assert.Equal(t, []string{"a", "b"}, lists.Filter(words, func(word string) bool { return word != "c" }))
	assert.Equal(t, []string{"a", "b", "c", "d"}, lists.Union(words, []string{"d", "a"}))
	assert.Equal(t, []string{"c", "c", "b"}, lists.Without(words, "d", "a"))
	assert.Equal(t, []string{"a", "b", "c", "c"}, lists.Prefer(words, func(word string) bool { return word != "c" }))
	assert.Equal(t, words, lists.Strings(words))
	assert.Equal(t, []string{"c", "a", "b"}, lists.Unique(words))
	assert.Equal(t, []string{"c", "a"}, lists.UniqueBy(words, func(word string) bool { return word == "c" }))
	assert.Equal(t, [][]int{{0, 2}, {1}, {3}}, lists.Group(len(words), func(i int) string { return words[i] }))
	assert.Equal(t, []int{1, 2, 3}, lists.KeysOfEither(map[int]bool{3: true, 1: true}, map[int]bool{2: true, 3: false}))
	assert.Equal(t, []string{"c", "and 3 more"}, lists.Abridge(words, 1, "and %d more"))
	assert.Equal(t, words, lists.Abridge(words, 4, "and %d more"))
	assert.Equal(t, []string{"c", "a", "c", "b"}, words)
}

// An empty list and a nil one are encoded differently, and some results are stored.
func TestOnlyMapMakesAnEmptyListOfNothing(t *testing.T) {
	assert.Equal(t, []string{}, lists.Map(nil, strconv.Quote))
	assert.Nil(t, lists.Filter([]int{1}, func(int) bool { return false }))
	assert.Nil(t, lists.Union([]int{}, nil))
	assert.Nil(t, lists.Unique([]int{}))
	assert.Nil(t, lists.Without([]int{1}, 1))
}

func TestMapsAreConvertedAndSearchedByTheirValues(t *testing.T) {
	sizes := map[string]int{"a": 1, "b": 2}
	assert.Equal(t, map[string]string{"a": "1", "b": "2"}, lists.MapValues(sizes, strconv.Itoa))
	assert.Equal(t, map[string]string{}, lists.MapValues(map[string]int(nil), strconv.Itoa))
	assert.True(t, lists.AnyValue(sizes, func(n int) bool { return n == 2 }))
	assert.False(t, lists.AnyValue(sizes, func(n int) bool { return n == 3 }))
	assert.Equal(t, sizes, lists.OrEmpty(sizes))
	assert.Equal(t, map[string]int{}, lists.OrEmpty(map[string]int(nil)))
}

func TestListsAreSearchedAddedUpAndKeyed(t *testing.T) {
	words := []string{"a", "bb", "cc"}
	length := func(word string) int { return len(word) }
	assert.Equal(t, 5, lists.Sum(words, length))
	assert.Equal(t, map[int]string{1: "a", 2: "cc"}, lists.ByKey(words, length))

	first, found := lists.Find(words, func(word string) bool { return len(word) == 2 })
	assert.True(t, found)
	assert.Equal(t, "bb", first)
	first, found = lists.Find(words, func(word string) bool { return len(word) == 3 })
	assert.False(t, found)
	assert.Empty(t, first)
}
