package agent

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/supervise"
)

// What a server does each second while it merely answers our health checks stays under these.
const (
	workingCPU    = 0.10 // cores
	workingBytes  = 16 << 10
	workingFaults = 2000
)

// spinPatience is how many times longer a start-up may use only CPU and GPU time.
// A hung collective spins both, but so, for a while, does the tuning of kernels.
const spinPatience = 3

// vitals are the signs of life of a starting server.
type vitals struct {
	supervise.Activity
	at       time.Time
	printed  int
	memory   float64
	spinning bool // its GPUs are pinned
}

func (s *server) vitals(ctx context.Context) vitals {
	v := vitals{Activity: s.tree.Activity(), at: time.Now(), printed: s.log.news()}
	now := s.gpus.read(ctx)
	for _, d := range s.gpus.offered {
		mib, _ := now.memory(d.Index)
		v.memory += mib
	}
	v.spinning = slices.ContainsFunc(firstOf(s.gpus.offered, s.gpus.count), func(d host.GPU) bool { return now.pinnedSince(s.gpus.before, d.Index) })
	return v
}

// idleAfter adds the time since an earlier reading to how long the start-up has been idle, or gives 0 if it has worked.
func (v vitals) idleAfter(earlier vitals, idle time.Duration) time.Duration {
	elapsed := v.at.Sub(earlier.at)
	rate := func(now, before uint64) float64 { return math.Abs(float64(now)-float64(before)) / elapsed.Seconds() }
	computing := rate(uint64(v.CPU), uint64(earlier.CPU)) > workingCPU*float64(time.Second)
	switch {
	case v.Hidden, v.OnDisk, v.printed != earlier.printed, math.Abs(v.memory-earlier.memory) >= 1,
		rate(v.Bytes, earlier.Bytes) > workingBytes, rate(v.Faults, earlier.Faults) > workingFaults,
		computing && !v.spinning:
		return 0
	case v.spinning:
		return idle + elapsed/spinPatience
	}
	return idle + elapsed
}

// awaitIdle returns true once a start-up has made no progress for the given time, and false when ctx ends.
func (s *server) awaitIdle(ctx context.Context, patience time.Duration) bool {
	period := max(time.Second, patience/24) // over less, one small command looks like work
	var earlier vitals
	for idle := time.Duration(0); idle < patience; {
		if pause(ctx, period) != nil {
			return false
		}
		now := s.vitals(ctx)
		if !earlier.at.IsZero() {
			idle = now.idleAfter(earlier, idle)
		}
		earlier = now
	}
	return true
}
