package desire

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/sys/deflate"
	"github.com/cairn/cairn/shared/internal/sys/format"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

const (
	// plainBytes is the size up to which compressing saves no write unit.
	plainBytes = 512
	// inlineBytes keeps the items that are read on every pass small.
	inlineBytes = 4 << 10
	chunkBytes  = 256 << 10
)

// ErrReplaced says that a payload was replaced after its slot was read. Read the slot again.
var ErrReplaced = errors.New("replaced while it was being read")

// Payload is a stored JSON document: plain, compressed, or compressed and in
// chunks. Chunks are written and removed in the transaction of the item that
// names them, so none is ever orphaned.
type Payload struct {
	Digest string `json:"digest"`
	Plain  string `json:"plain,omitempty"`
	Packed string `json:"packed,omitempty"`
	// Blob names the chunks and is the revision of each.
	Blob   string `json:"blob,omitempty"`
	Chunks int    `json:"chunks,omitempty"`
}

// IsZero reports whether there is no document.
func (p Payload) IsZero() bool { return p.Digest == "" }

type chunks [][]byte

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

func pack(data []byte, newBlob func() string) (Payload, chunks) {
	p := Payload{Digest: digestOf(data)}
	if len(data) <= plainBytes {
		p.Plain = string(data)
		return p, nil
	}
	packed := deflate.Compress(data)
	if len(packed) <= inlineBytes {
		p.Packed = base64.StdEncoding.EncodeToString(packed)
		return p, nil
	}
	parts := slices.Collect(slices.Chunk(packed, chunkBytes))
	p.Blob, p.Chunks = newBlob(), len(parts)
	return p, parts
}

func (p Payload) keys(pk string) []table.Key {
	keys := make([]table.Key, p.Chunks)
	for i := range keys {
		keys[i] = table.Key{PK: pk, SK: "chunk#" + p.Blob + "#" + strconv.Itoa(i)}
	}
	return keys
}

func (p Payload) puts(pk string, parts chunks) []table.Write {
	var writes []table.Write
	for i, part := range parts {
		writes = append(writes, table.Put(table.Item{Key: p.keys(pk)[i], Rev: p.Blob, Format: format.First, Data: part}, ""))
	}
	return writes
}

func (p Payload) deletes(pk string) []table.Write {
	return lists.Map(p.keys(pk), func(key table.Key) table.Write { return table.Delete(key, p.Blob) })
}

// replaces returns the writes that put p's chunks in the place of old's.
func (p Payload) replaces(old Payload, pk string, parts chunks) []table.Write {
	if p == old {
		return nil
	}
	return append(old.deletes(pk), p.puts(pk, parts)...)
}

// Manifest returns what a claim asks for.
func (s *Store) Manifest(ctx context.Context, c Claim) (Manifest, error) {
	return unpack[Manifest](ctx, s, desires, c.Manifest, "the manifest of "+c.Target.String())
}

// Mirror returns the object that a slot's mirror holds. It must hold one.
func (s *Store) Mirror(ctx context.Context, slot Slot) (api.Object, error) {
	return unpack[api.Object](ctx, s, statuses, slot.Status.Mirror.Object, "the mirror of "+slot.Read.Target.String())
}

// Prior returns the object as it was before it was taken over. The slot's status must name one.
func (s *Store) Prior(ctx context.Context, slot Slot) (api.Object, error) {
	return unpack[api.Object](ctx, s, statuses, slot.Status.Prior.Object, "how "+slot.Read.Target.String()+" was before it was taken over")
}

// unpack returns the document that p holds. What names it in an error.
func unpack[T any](ctx context.Context, s *Store, partition string, p Payload, what string) (T, error) {
	var document, zero T
	if err := s.decodePayload(ctx, s.partition(partition), p, &document); err != nil {
		return zero, fmt.Errorf("read %s: %w", what, err)
	}
	return document, nil
}

func (s *Store) decodePayload(ctx context.Context, pk string, p Payload, into any) error {
	data := []byte(p.Plain)
	if p.Plain == "" {
		packed, err := s.packed(ctx, pk, p)
		if err != nil {
			return err
		}
		// Nothing sound is larger than a share with its descriptor.
		const bound = 2 * api.MaxRolloutBytes
		data, err = deflate.Expand(bytes.NewReader(packed), bound)
		if err != nil {
			return fmt.Errorf("it is damaged: %w", err)
		}
	}
	if digestOf(data) != p.Digest {
		return errors.New("it is damaged: the digest does not match")
	}
	return json.Unmarshal(data, into)
}

func (s *Store) packed(ctx context.Context, pk string, p Payload) ([]byte, error) {
	if p.Blob == "" {
		return base64.StdEncoding.DecodeString(p.Packed)
	}
	items, err := s.table.Get(ctx, p.keys(pk)...)
	if err != nil {
		return nil, err
	}
	var packed []byte
	for _, item := range items {
		if !item.Exists() {
			return nil, ErrReplaced
		}
		packed = append(packed, item.Data...)
	}
	return packed, nil
}
