// Package lists has what the standard packages slices and maps lack. Nothing here changes its argument.
package lists

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Map returns what convert makes of each element. The result is never nil.
func Map[T, U any](list []T, convert func(T) U) []U {
	converted := make([]U, len(list))
	for i, element := range list {
		converted[i] = convert(element)
	}
	return converted
}

// Filter returns the elements for which keep holds, or nil.
func Filter[T any](list []T, keep func(T) bool) []T {
	var kept []T
	for _, element := range list {
		if keep(element) {
			kept = append(kept, element)
		}
	}
	return kept
}

// Find returns the first element for which test holds, or else the zero value and false.
func Find[T any](list []T, test func(T) bool) (first T, found bool) {
	if i := slices.IndexFunc(list, test); i >= 0 {
		return list[i], true
	}
	return first, false
}

// Sum adds up what measure makes of each element.
func Sum[T any](list []T, measure func(T) int) (total int) {
	for _, element := range list {
		total += measure(element)
	}
	return total
}

// ByKey returns the last element with each key.
func ByKey[T any, K comparable](list []T, key func(T) K) map[K]T {
	keyed := make(map[K]T, len(list))
	for _, element := range list {
		keyed[key(element)] = element
	}
	return keyed
}

// Strings returns the elements as plain strings. The result is never nil.
func Strings[T ~string](list []T) []string {
	return Map(list, func(word T) string { return string(word) })
}

// Prefer returns the elements for which first holds and then the others, each in their order, or nil.
func Prefer[T any](list []T, first func(T) bool) []T {
	return append(Filter(list, first), slices.DeleteFunc(slices.Clone(list), first)...)
}

// Union returns the elements of any of the lists, once each and ascending, or nil.
func Union[T cmp.Ordered](lists ...[]T) []T {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Clip(slices.Compact(all))
}

// Unique returns the elements without repeats, in order of first appearance, or nil.
func Unique[T comparable](list []T) []T { return UniqueBy(list, func(element T) T { return element }) }

// UniqueBy returns the first element with each key, or nil.
func UniqueBy[T any, K comparable](list []T, key func(T) K) []T {
	seen := map[K]bool{}
	return Filter(list, func(element T) bool {
		first := !seen[key(element)]
		seen[key(element)] = true
		return first
	})
}

// Group returns the positions below n that share each key, in order of first appearance.
func Group[K comparable](n int, key func(i int) K) [][]int {
	var all [][]int
	at := map[K]int{}
	for i := range n {
		k := key(i)
		if _, ok := at[k]; !ok {
			at[k], all = len(all), append(all, nil)
		}
		all[at[k]] = append(all[at[k]], i)
	}
	return all
}

// Without returns the elements of list that are not in drop, in their order, or nil.
func Without[T cmp.Ordered](list []T, drop ...T) []T {
	sorted := Union(drop)
	return Filter(list, func(element T) bool {
		_, found := slices.BinarySearch(sorted, element)
		return !found
	})
}

// KeysOfEither returns the keys of two maps, once each and ascending, or nil.
func KeysOfEither[K cmp.Ordered, V any](a, b map[K]V) []K {
	return Union(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b)))
}

// MapValues is Map for the values of a map.
func MapValues[K comparable, V, W any](m map[K]V, convert func(V) W) map[K]W {
	converted := make(map[K]W, len(m))
	for key, value := range m {
		converted[key] = convert(value)
	}
	return converted
}

// AnyValue reports whether test holds for any value of a map.
func AnyValue[K comparable, V any](m map[K]V, test func(V) bool) bool {
	for _, value := range m {
		if test(value) {
			return true
		}
	}
	return false
}

// OrEmpty returns m, or an empty map if it is nil.
func OrEmpty[M ~map[K]V, K comparable, V any](m M) M {
	if m == nil {
		return M{}
	}
	return m
}

// Abridge returns at most the first few items and, in the given format, the number of the rest.
func Abridge(items []string, few int, format string) []string {
	if len(items) <= few {
		return items
	}
	return append(items[:few:few], fmt.Sprintf(format, len(items)-few))
}
