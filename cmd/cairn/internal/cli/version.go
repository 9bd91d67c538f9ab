package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (a *app) version() build {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return build{Version: cmp.Or(a.Version, module, "(devel)"), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Show this program's version",
		Example: "  cairn version -o json",
		Args:    takes(),
		RunE: func(*cobra.Command, []string) error {
			show(a, a.version(), func(b build) { a.out.Say("cairn %s (%s, %s)", b.Version, b.Go, b.Platform) })
			return nil
		},
	}
}
