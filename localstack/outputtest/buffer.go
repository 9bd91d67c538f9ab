// Package outputtest collects what a program prints, for a test to read while
// it still runs. It knows nothing of Cairn, and never reaches a binary.
package outputtest

import (
	"strings"
	"sync"
)

// Buffer is a writer that is safe for concurrent use. Its zero value is empty.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

// Write appends p, and never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

// String returns all that has been written so far.
func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
