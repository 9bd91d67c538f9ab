package store

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/core/run"
	"github.com/cairn/cairn/shared/internal/sys/deflate"
	"github.com/cairn/cairn/shared/internal/sys/format"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// A blob is immutable, compressed, cut into chunks and verified against its
// digest when read. It belongs to the one write that made it: it is created in
// that write's transaction under a new random key, and deleted by the write
// that drops the last reference to it. No key is ever used twice, so removing
// one cannot race with reusing it.
const (
	// maxInline is the largest value that stays inside its item.
	maxInline = 320
	// chunkSize fits an item even where its base64 is what counts, as on moto.
	chunkSize = 256 << 10
)

// pack compresses data into chunks.
func pack(data []byte) [][]byte {
	return slices.Collect(slices.Chunk(deflate.Compress(data), chunkSize))
}

// unpack is the reverse of pack, for a value of at most limit bytes with the given digest.
func unpack(chunks []table.Item, digest string, limit int) ([]byte, error) {
	readers := make([]io.Reader, len(chunks))
	for i, chunk := range chunks {
		if !chunk.Exists() {
			return nil, fmt.Errorf("blob %s is missing: %w", chunk.Key, ErrMoved)
		}
		if err := chunk.Readable(); err != nil {
			return nil, err
		}
		readers[i] = bytes.NewReader(chunk.Data)
	}
	data, err := deflate.Expand(io.MultiReader(readers...), int64(limit))
	if err != nil || run.Sum(data) != digest {
		return nil, fmt.Errorf("blob %s is damaged: it does not match its digest", chunks[0].Key)
	}
	return data, nil
}

// chunkKeys returns the keys of a blob's chunks. A blob's key ends in their number.
func chunkKeys(owner, blob string) []table.Key {
	n, _ := strconv.Atoi(blob[strings.LastIndexByte(blob, '.')+1:])
	keys := make([]table.Key, max(n, 1))
	for i := range keys {
		keys[i] = table.Key{PK: pkBlobs + owner, SK: blob + "#" + strconv.Itoa(i)}
	}
	return keys
}

// Fill reads the values of those of an owner's blobs that are not filled in.
func (s *Store) Fill(ctx context.Context, owner string, blobs ...*run.Blob) error {
	var wanted []*run.Blob
	var missing []run.Blob
	for _, b := range blobs {
		if b.Key == "" || b.Data != nil {
			continue
		}
		b.Data, _ = s.blobs.Get(b.Key)
		if b.Data == nil {
			wanted, missing = append(wanted, b), append(missing, *b)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	chunks, err := s.readChunks(ctx, owner, missing)
	if err != nil {
		return err
	}
	for i, b := range wanted {
		b.Data, err = unpack(chunks[i], b.Digest, b.Size)
		if err != nil {
			return err
		}
		s.cacheBlob(b)
	}
	return nil
}

// readChunks returns the chunks of each blob.
func (s *Store) readChunks(ctx context.Context, owner string, blobs []run.Blob) ([][]table.Item, error) {
	keys := lists.Map(blobs, func(b run.Blob) []table.Key { return chunkKeys(owner, b.Key) })
	items, err := s.table.Get(ctx, slices.Concat(keys...)...)
	if err != nil {
		return nil, fmt.Errorf("read blobs: %w", err)
	}
	chunks := make([][]table.Item, len(blobs))
	for i := range blobs {
		n := len(keys[i])
		chunks[i], items = items[:n], items[n:]
	}
	return chunks, nil
}

// cacheBlob caches a blob, unless it would push out everything else.
func (s *Store) cacheBlob(b *run.Blob) {
	if len(b.Data) <= 1<<20 {
		s.blobs.Put(b.Key, b.Data, len(b.Data))
	}
}

// blobKeys returns the keys of the blobs that are kept outside their item.
func blobKeys(blobs []*run.Blob) []string {
	var keys []string
	for _, b := range blobs {
		if b.Key != "" && !slices.Contains(keys, b.Key) {
			keys = append(keys, b.Key)
		}
	}
	return keys
}

// blobWrites collects what one commit does to an owner's blobs.
type blobWrites struct {
	store *Store
	owner string

	puts     []table.Write
	byDigest map[string]run.Blob
	// before and after are the keys that the commit's items refer to.
	before, after []string
}

// externalize gives each new blob over the limit a key, and the chunks to write.
func (w *blobWrites) externalize(limit int, blobs ...*run.Blob) {
	for _, b := range blobs {
		if b.Key != "" || len(b.Data) <= limit {
			continue
		}
		digest := b.Sum()
		if made, ok := w.byDigest[digest]; ok {
			*b = made
			continue
		}
		chunks := pack(b.Data)
		b.Key, b.Digest, b.Size = w.store.env.ID()+"."+strconv.Itoa(len(chunks)), digest, len(b.Data)
		for i, key := range chunkKeys(w.owner, b.Key) {
			w.puts = append(w.puts, table.Put(table.Item{Key: key, Rev: b.Key, Format: format.First, Data: chunks[i]}, ""))
		}
		w.byDigest[digest] = *b
		w.store.cacheBlob(b)
	}
}

// refer notes the blobs that an item held and now holds, and returns the latter.
func (w *blobWrites) refer(before []string, blobs []*run.Blob) []string {
	after := blobKeys(blobs)
	w.before, w.after = append(w.before, before...), append(w.after, after...)
	return after
}

// deleteChunks returns the writes that remove a blob.
func deleteChunks(owner, blob string) []table.Write {
	return lists.Map(chunkKeys(owner, blob), func(key table.Key) table.Write { return table.Delete(key, blob) })
}

// deletes returns the writes that remove the blobs to which nothing refers any more.
func (w *blobWrites) deletes() []table.Write {
	var writes []table.Write
	for _, blob := range lists.Without(lists.Union(w.before), w.after...) {
		writes = append(writes, deleteChunks(w.owner, blob)...)
	}
	return writes
}

// strip drops the values of blobs that are kept outside, before their item is encoded.
func strip(blobs []*run.Blob) {
	for _, b := range blobs {
		if b.Key != "" {
			b.Data = nil
		}
	}
}
