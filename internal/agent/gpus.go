package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ringtune/ringtune/internal/gpu"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/wire"
)

const (
	contextMiB  = 200 // less than the smallest CUDA context, and more than an idle GPU's memory wanders
	readTimeout = 10 * time.Second

	// A GPU that was quiet before a launch and is pinned after it has a kernel spinning.
	quietPct, pinnedPct = 50, 95
)

// gpus is the agent's view of the devices. Where they cannot be read, it acts as if there were none.
type gpus struct {
	open func() (gpu.Source, error)

	mu      sync.Mutex
	awaited readings // of the devices that the last server used, from before it took them
	broken  string   // an error that only a reset mends
}

// readings are by device.
type readings map[int]host.GPUSample

func (r readings) memory(index int) (mib float64, known bool) { return figure(r[index].MemoryMiB) }

func (r readings) pinnedSince(before readings, index int) bool {
	was, known := figure(before[index].UtilizationPct)
	is, _ := figure(r[index].UtilizationPct)
	return known && was < quietPct && is >= pinnedPct
}

func figure(x *float64) (float64, bool) {
	if x == nil {
		return 0, false
	}
	return *x, true
}

func newGPUs(ctx context.Context) *gpus {
	return &gpus{open: sync.OnceValues(func() (gpu.Source, error) { return gpu.Open(ctx) })}
}

// visible returns the devices that a process with that environment may use.
func (g *gpus) visible(env []string) []host.GPU {
	source, err := g.open()
	if err != nil {
		return nil
	}
	if devices, ok := variable(env, "CUDA_VISIBLE_DEVICES"); ok {
		return gpu.Visible(source.GPUs(), devices)
	}
	return source.GPUs()
}

func (g *gpus) read(ctx context.Context) readings {
	all := readings{}
	source, err := g.open()
	if err != nil {
		return all
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	samples, _ := source.Read(ctx) // a failed reading leaves the figures unknown
	for _, s := range samples {
		all[s.Index] = s
	}
	return all
}

// awaitClear waits until the last server's memory is back, and the devices in idle hold no more than
// it says. The driver can take seconds after the processes have gone, and a launch meanwhile runs out.
func (g *gpus) awaitClear(ctx context.Context, idle map[int]float64, timeout time.Duration) (wire.Obstacle, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.awaited)+len(idle) == 0 || g.broken != "" {
		return wire.Obstacle{Wedged: g.broken}, nil
	}
	for deadline := time.Now().Add(timeout); ; {
		obstacle := g.obstacle(g.read(ctx), idle)
		if obstacle == (wire.Obstacle{}) {
			g.awaited = nil
		}
		if obstacle == (wire.Obstacle{}) || time.Now().After(deadline) {
			return obstacle, ctx.Err()
		}
		if err := pause(ctx, 200*time.Millisecond); err != nil {
			return wire.Obstacle{}, err
		}
	}
}

func (g *gpus) obstacle(now readings, idle map[int]float64) wire.Obstacle {
	usual := maps.Clone(idle)
	if usual == nil {
		usual = map[int]float64{}
	}
	for index := range g.awaited {
		if mib, known := g.awaited.memory(index); known {
			usual[index] = mib
		}
	}
	for _, index := range slices.Sorted(maps.Keys(usual)) {
		switch mib, known := now.memory(index); {
		case !known:
			return wire.Obstacle{Wedged: fmt.Sprintf("GPU %d no longer answers", index)}
		case mib >= usual[index]+contextMiB:
			return wire.Obstacle{Busy: fmt.Sprintf("GPU %d holds %.0f MiB with no server of ours running, against %.0f MiB before", index, mib, usual[index])}
		case now.pinnedSince(g.awaited, index):
			return wire.Obstacle{Wedged: fmt.Sprintf("GPU %d stays fully busy though nothing holds its memory", index)}
		}
	}
	return wire.Obstacle{}
}
