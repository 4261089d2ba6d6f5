package agent

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ringtune/ringtune/internal/host"
)

// devices returns what this host has to give a container.
func (a *agent) devices(env []string) *host.Fittings {
	adapters, _ := os.ReadDir(host.InfiniBandDevices)
	_, unreadable := a.gpus.open()
	_, noDriver := os.Stat("/dev/nvidiactl")
	return &host.Fittings{GPUs: len(a.gpus.visible(env)) > 0 || unreadable != nil && noDriver == nil, InfiniBand: len(adapters) > 0}
}

var resources = map[string]int{"memlock": unix.RLIMIT_MEMLOCK, "stack": unix.RLIMIT_STACK, "nofile": unix.RLIMIT_NOFILE, "nproc": unix.RLIMIT_NPROC}

// ownLimits returns the wanted limits, cut to this user's hard ones.
func ownLimits() []host.Limit {
	// Unless told, Podman raises nproc too; and where it cannot, it lowers its own to the number of PIDs.
	processes := host.Limit{Name: "nproc", Value: -1}
	if most, err := os.ReadFile("/proc/sys/kernel/pid_max"); err == nil {
		_, _ = fmt.Sscan(string(most), &processes.Value)
	}
	limits := append(slices.Clone(host.WantedLimits), processes)
	for i, l := range limits {
		var own unix.Rlimit
		if unix.Getrlimit(resources[l.Name], &own) == nil && own.Max < math.MaxInt64 && (l.Value < 0 || l.Value > int64(own.Max)) {
			limits[i].Value = int64(own.Max)
		}
	}
	return limits
}

// bringModel returns the volumes that a container needs to see a model of the host's, and that model's digest.
func bringModel(model string, c host.Command, env []string, home string) (volumes []string, digest string) {
	mounts := c.Container.Mounts(home)
	path := host.AtHome(model, home)
	if model == "" {
		return nil, ""
	}
	if filepath.IsAbs(path) {
		source, mounted := onHost(path, mounts)
		if _, err := os.Stat(source); err == nil && !mounted { // otherwise it may be part of the image
			// A snapshot in Hugging Face's cache is all links to the folder beside it.
			folder, _, _ := strings.Cut(model, "/snapshots/")
			if !strings.HasPrefix(filepath.Base(folder), "models--") {
				folder = model
			}
			volumes = []string{folder + ":" + folder + ":ro"}
		}
		return volumes, modelDigest("", source, "")
	}

	// Without a cache that lasts, every launch would download the model.
	inside := []string{"HOME=/root"} // as in the engines' images
	for _, name := range []string{"HF_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME"} {
		if value, ok := c.Env[name]; ok {
			inside = append(inside, name+"="+host.AtHome(value, home))
		}
	}
	hub, mounted := onHost(hubCache(inside), mounts)
	if !mounted {
		target := hub
		if hub = hubCache(env); os.MkdirAll(hub, 0o777) == nil {
			volumes = []string{hub + ":" + target}
		}
	}
	return volumes, modelDigest(model, "", hub)
}

// onHost returns where a path of a container lies on the host, and whether a mount puts it there.
func onHost(path string, mounts []host.Mount) (source string, mounted bool) {
	source, deepest := path, ""
	for _, m := range mounts {
		if rest, ok := strings.CutPrefix(path+"/", m.Target+"/"); ok && len(m.Target) > len(deepest) {
			source, deepest = filepath.Join(m.Source, rest), m.Target
		}
	}
	return source, deepest != ""
}
