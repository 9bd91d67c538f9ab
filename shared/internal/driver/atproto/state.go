package atproto

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// address is where a record lives.
type address struct {
	DID        string `json:"repo"`
	Collection string `json:"collection"`
	RKey       string `json:"rkey"`
}

func (a address) String() string { return "at://" + a.DID + "/" + a.Collection + "/" + a.RKey }

// version is one content of a record. The zero version is an absent record.
type version struct {
	Digest string `json:"digest"`
	CID    string `json:"cid,omitempty"`
}

func (v version) exists() bool { return v.Digest != "" }

// same also goes by CID, since a server may respell what it is given.
func (v version) same(other version) bool {
	return v.Digest == other.Digest || v.CID != "" && v.CID == other.CID
}

// entry is a version that Cairn may have written. It has a CID once it certainly did.
type entry struct {
	At address `json:"at"`
	version
}

// state is what the driver stores with a resource. A version is entered before it is written, and
// the engine stores the entry before the write is made. However answers are
// lost, a record is therefore Cairn's if, and only if, the state lists it.
type state struct {
	Entries []entry `json:"entries,omitempty"`
	// Settled is the last operation that succeeded. Its later rounds look for drift.
	Settled string `json:"settled,omitempty"`
	// Failures counts the rounds in a row that could not finish.
	Failures int `json:"faults,omitempty"`
}

func readState(data []byte) (state, error) {
	var s state
	if len(data) == 0 {
		return s, nil
	}
	if err := json.Unmarshal(data, &s); err != nil {
		return s, fmt.Errorf("reading what the atproto driver wrote earlier: %w", err)
	}
	return s, nil
}

// find returns the entry for a version at an address, and whether there is one.
func (s *state) find(at address, v version) (entry, bool) {
	return lists.Find(s.Entries, func(e entry) bool { return e.At == at && e.same(v) })
}

// forget drops whatever was written at an address.
func (s *state) forget(at address) {
	s.Entries = slices.DeleteFunc(s.Entries, func(e entry) bool { return e.At == at })
}

// confirm notes that the address now holds e, and so none of the earlier versions.
func (s *state) confirm(e entry) {
	s.forget(e.At)
	s.Entries = append(s.Entries, e)
}

// addresses returns each address that has an entry, once.
func (s *state) addresses() []address {
	return lists.Unique(lists.Map(s.Entries, func(e entry) address { return e.At }))
}

// digest is equal for records that are equal as JSON.
func digest(record api.Object) (string, error) {
	data, err := api.Marshal(unpadded(map[string]any(record)))
	if err != nil {
		return "", fmt.Errorf("encoding the record: %w", err)
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16]), nil
}

// unpadded spells bytes as servers do: padding is optional in what they take.
func unpadded(v any) any {
	switch v := v.(type) {
	case []any:
		return lists.Map(v, unpadded)
	case map[string]any:
		if text, ok := v["$bytes"].(string); ok && len(v) == 1 {
			return map[string]any{"$bytes": strings.TrimRight(text, "=")}
		}
		return lists.MapValues(v, unpadded)
	}
	return v
}

var tidEncoding = base32.NewEncoding("234567abcdefghijklmnopqrstuvwxyz")

// derivedKey returns a resource's own record key. It has the form of a TID,
// which many collections insist on, and as one it lies in the past.
func derivedKey(resourceID string) string {
	sum := sha256.Sum256([]byte(resourceID))
	return "2" + tidEncoding.EncodeToString(sum[:])[:12]
}
