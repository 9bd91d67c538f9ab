// Package build says which release of Cairn a program has in it.
package build

import (
	"runtime/debug"
	"sync"
)

const module = "github.com/cairn/cairn"

// version is set by the Makefile.
var version string

// Version returns the release, or "" if the build does not say.
var Version = sync.OnceValue(readVersion)

func readVersion() string {
	info, ok := debug.ReadBuildInfo()
	if version != "" || !ok {
		return version
	}
	for _, m := range append(info.Deps, &info.Main) {
		if m.Path == module && m.Version != "(devel)" {
			return m.Version
		}
	}
	return ""
}
