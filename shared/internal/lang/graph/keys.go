package graph

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/lang/expr"
)

const (
	maxKeyBytes = 200
	// digestKeyBytes makes a collision among the most instances of a run a
	// matter of one in ten million, and a collision is refused as a duplicate.
	digestKeyBytes = 6
	// maxKeysCost bounds the work of one forEachKey over all its elements.
	maxKeysCost = 5 * api.MaxExpressionCost
)

// keyFields are the fields that can name an object in a list, the best first.
var keyFields = []string{"name", "key", "id"}

// ErrDuplicateKey is wrapped by the error of Expand when two elements have one key.
var ErrDuplicateKey = errors.New("duplicate key")

var errSecretKey = errors.New("the instances' keys are shown in status, and here they would reveal a sensitive value: " +
	"loop over names that are not sensitive, and look the secret up in the spec")

// Keys returns the items' keys.
func Keys(items []Item) []string {
	return lists.Map(items, func(item Item) string { return item.Key })
}

// keysByExpression evaluates a forEachKey for each item.
func keysByExpression(field, template string, items []Item, s expr.Scope) ([]string, error) {
	s.Vars = maps.Clone(s.Vars)
	if s.Spent == nil {
		s.Spent = new(uint64)
	}
	limit := *s.Spent + maxKeysCost
	keys := make([]string, len(items))
	for i := range items {
		addItem(s.Vars, &items[i])
		key, result, err := expr.RenderText(field, template, s)
		switch {
		case err != nil:
			return nil, err
		case len(result.UnknownPaths) > 0:
			err = ErrUnknown
		case len(result.SecretPaths) > 0:
			err = errSecretKey
		case key == "":
			err = fmt.Errorf("it gives element %d no key", i)
		case *s.Spent > limit:
			err = fmt.Errorf("its cost for all the elements is %w of %d", expr.ErrLimit, maxKeysCost)
		}
		if err != nil {
			return nil, &expr.Error{Field: field, Err: err}
		}
		keys[i] = key
	}
	return keys, nil
}

// keysByContent names the elements of a list by the first field that tells them
// apart. But if another field, or none, keeps more of the keys that are in use,
// it goes on with that: one more element must not make all the others anew.
func keysByContent(items []Item, inUse []string) ([]string, error) {
	var at expr.Path
	if i := slices.IndexFunc(keyFields, func(field string) bool { return distinguishes(field, items) }); i >= 0 {
		at = expr.Path{keyFields[i]}
	}
	lost := func(keys []string) int { return len(lists.Without(inUse, keys...)) }
	best, err := keysAt(at, items)
	if err != nil || lost(best) == 0 {
		return best, err
	}
	byField := lists.Map(keyFields, func(field string) expr.Path { return expr.Path{field} })
	for _, way := range append([]expr.Path{nil}, byField...) {
		if keys, err := keysAt(way, items); err == nil && lost(keys) < lost(best) {
			best = keys
		}
	}
	return best, nil
}

// keysAt names each item by the scalar at a path, or else by its digest.
func keysAt(at expr.Path, items []Item) ([]string, error) {
	keys := make([]string, len(items))
	for i, item := range items {
		if slices.ContainsFunc(item.SecretPaths, at.Within) {
			return nil, errSecretKey
		}
		named, _ := at.Lookup(item.Value.Data)
		key, isScalar := expr.Text(named)
		if !isScalar {
			data, err := api.Marshal(withoutSecrets(item.Value.Data, item.SecretPaths))
			if err != nil {
				return nil, err
			}
			sum := sha256.Sum256(data)
			key = hex.EncodeToString(sum[:digestKeyBytes])
		}
		keys[i] = key
	}
	return keys, nil
}

// distinguishes reports whether every item has a scalar of its own in field.
func distinguishes(field string, items []Item) bool {
	seen := make(map[string]bool, len(items))
	for _, item := range items {
		object, _ := item.Value.Data.(map[string]any)
		text, ok := expr.Text(object[field])
		if !ok || seen[text] {
			return false
		}
		seen[text] = true
	}
	return true
}

// withoutSecrets returns v without its secrets, so that a digest of it gives none away
// and outlasts their rotation.
func withoutSecrets(v any, secrets []expr.Path) any {
	for _, p := range secrets {
		v = p.With(v, nil)
	}
	return v
}

// setKeys gives the items their keys, if those can name instances.
func setKeys(items []Item, keys []string) error {
	first := make(map[string]int, len(keys))
	for i, key := range keys {
		if len(key) > maxKeyBytes {
			return fmt.Errorf("the key %.40q… is %w of %d bytes", key, expr.ErrLimit, maxKeyBytes)
		}
		if strings.ContainsFunc(key, unicode.IsControl) {
			return fmt.Errorf("the key %q holds a control character", key)
		}
		if j, ok := first[key]; ok {
			return fmt.Errorf("%w %q: elements %d and %d would be the same instance; tell them apart with forEachKey", ErrDuplicateKey, key, j, i)
		}
		first[key], items[i].Key = i, key
	}
	return nil
}

// KeysFor returns the keys that n gives to items that an earlier generation
// expanded. It leaves a key empty if it cannot be told, or is not the item's alone.
func (g *Graph) KeysFor(n *Node, items []Item, isMap bool, inUse []string) []string {
	var keys []string
	// Elements that the expression does not fit are other elements, and an error leaves no keys.
	if n.ForEachKey != "" {
		scope, _ := g.evaluation(n.in, false, Scope{}, n.ForEachKey)
		keys, _ = keysByExpression("forEachKey", n.ForEachKey, items, scope.Scope)
	} else if !isMap {
		keys, _ = keysByContent(items, inUse)
	}
	uses := map[string]int{}
	for _, key := range keys {
		uses[key]++
	}
	for i, key := range keys {
		if uses[key] > 1 || len(key) > maxKeyBytes {
			keys[i] = ""
		}
	}
	return keys
}
