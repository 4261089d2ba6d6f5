package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ringtune/ringtune/internal/gpu"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/measure"
)

const (
	contextMiB     = 200 // less than the smallest CUDA context, and more than an idle GPU's memory wanders
	releaseTimeout = 2 * time.Minute
	readTimeout    = 10 * time.Second
)

// gpus is the agent's view of the devices. Where they cannot be read, it acts as if there were none.
type gpus struct {
	open func() (gpu.Source, error)

	mu      sync.Mutex
	awaited map[int]float64 // GPU → its memory before the last server took it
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
	for _, entry := range env {
		if devices, ok := strings.CutPrefix(entry, "CUDA_VISIBLE_DEVICES="); ok {
			return gpu.Visible(source.GPUs(), devices)
		}
	}
	return source.GPUs()
}

// memory returns the MiB in use on each device that tells.
func (g *gpus) memory(ctx context.Context) map[int]float64 {
	used := map[int]float64{}
	source, err := g.open()
	if err != nil {
		return used
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	samples, _ := source.Read(ctx) // a failed reading leaves the figures unknown
	for _, s := range samples {
		if s.MemoryMiB != nil {
			used[s.Index] = *s.MemoryMiB
		}
	}
	return used
}

// awaitRelease waits until the last server's memory is back. The driver can take
// seconds over that after the processes have gone, and a launch meanwhile runs out.
func (g *gpus) awaitRelease(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for deadline := time.Now().Add(releaseTimeout); len(g.awaited) > 0; {
		used := g.memory(ctx)
		for index, before := range g.awaited {
			switch {
			case used[index] < before+contextMiB:
				delete(g.awaited, index)
			case time.Now().After(deadline):
				return fmt.Errorf("GPU %d holds %.0f MiB, against %.0f MiB before the last trial; see what uses it with nvidia-smi", index, used[index], before)
			}
		}
		if len(g.awaited) > 0 {
			if err := pause(ctx, 200*time.Millisecond); err != nil {
				return err
			}
		}
	}
	return nil
}

// claim is one server's share of the devices.
type claim struct {
	*gpus
	offered []host.GPU
	count   int // 0 if its flags do not tell
	before  map[int]float64
	settle  sync.Once
	used    []host.GPU
}

func (g *gpus) claim(ctx context.Context, env []string, count int) *claim {
	return &claim{gpus: g, offered: g.visible(env), count: count, before: g.memory(ctx)}
}

// inUse decides once, when the server has loaded or failed to, which devices it took.
// That goes by memory, because the PIDs that NVML reports are unreliable in containers.
func (c *claim) inUse(ctx context.Context) []host.GPU {
	c.settle.Do(func() {
		now := c.memory(ctx)
		c.used = slices.DeleteFunc(slices.Clone(c.offered), func(d host.GPU) bool { return now[d.Index] < c.before[d.Index]+contextMiB })
		if len(c.used) < max(1, c.count) {
			c.used = c.offered
		}
		if c.count > 0 && c.count < len(c.used) {
			c.used = c.used[:c.count]
		}
	})
	return c.used
}

// hold makes the next launch wait for the devices in use.
func (c *claim) hold(ctx context.Context) {
	awaited := map[int]float64{}
	for _, d := range c.inUse(ctx) {
		if before, known := c.before[d.Index]; known {
			awaited[d.Index] = before
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaited = awaited
}

func (c *claim) measured(ctx context.Context) measure.GPUs {
	source, _ := c.open() // without one, no device is in use
	return measure.GPUs{Source: source, InUse: c.inUse(ctx)}
}
