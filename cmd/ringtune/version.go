package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set by scripts/release.sh.
var release string

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version, and how this build reads GPUs",
		Example: "  ringtune version",
		Args:    cobra.NoArgs,
		Run:     func(cmd *cobra.Command, _ []string) { fmt.Println("ringtune", cmd.Root().Version) },
	}
}

func version() string {
	info, _ := debug.ReadBuildInfo()
	return describeBuild(release, cmp.Or(info, new(debug.BuildInfo)), runtime.GOOS, runtime.GOARCH)
}

// describeBuild prefers the release's name to the one that go build derives from the clone's tags and commit.
func describeBuild(release string, info *debug.BuildInfo, goos, goarch string) string {
	name, reader := cmp.Or(release, info.Main.Version), "nvidia-smi"
	if name == "" || name == "(devel)" {
		name = "devel"
	}
	for _, s := range info.Settings {
		if s.Key == "CGO_ENABLED" && s.Value == "1" && goos == "linux" {
			reader = "NVML or nvidia-smi"
		}
	}
	return fmt.Sprintf("%s (%s, %s/%s, reads GPUs through %s)", name, info.GoVersion, goos, goarch, reader)
}
