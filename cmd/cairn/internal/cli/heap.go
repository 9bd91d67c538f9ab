package cli

import (
	"os"
	"runtime"

	"github.com/cairn/cairn/shared/stack"
)

// prepareHeap gives a local stack the room for garbage that a function has, and has the system supply
// that memory now. Page by page, as the first runs touch it, that would take a tenth of their time.
func prepareHeap() {
	stack.SpareCollector()
	room := make([]byte, stack.SpareBytes)
	for i := 0; i < len(room); i += os.Getpagesize() {
		room[i] = 1
	}
	runtime.GC()
}
