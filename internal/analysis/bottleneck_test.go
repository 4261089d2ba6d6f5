package analysis

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/nccllog"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/internal/testkit"
	"github.com/ringtune/ringtune/space"
)

// onNodes gives a record of nodes with two GPUs, which have that path to each other and, if there is a fabric, to a NIC.
func onNodes(n int, path host.Path, fabric host.Fabric) *record.Record {
	topology := host.Topology{
		GPUs: []host.Seat{{Index: 0, Peers: []host.Path{"X", path}, NICs: []host.Path{path}}, {Index: 1, Peers: []host.Path{path, "X"}, NICs: []host.Path{path}}},
		NICs: []host.NIC{{Name: "nic", Fabric: fabric}},
	}
	r := newRecord()
	r.Engine, r.Slots = "sglang", []record.Slot{{Nodes: slices.Repeat([]host.Facts{{CPUs: 16, Topology: topology}}, n)}}
	return r
}

func TestBottlenecks(t *testing.T) {
	type readings struct {
		path             host.Path
		gpus             int
		watts, busy, cpu float64
		rate             float64
		engine           map[string]float64
	}
	queue := func(queued, cache float64) map[string]float64 {
		return map[string]float64{"queued": queued, "kv_usage": cache}
	}
	for _, c := range []struct {
		readings
		want  Bound
		words []string
	}{
		{readings{"SYS", 2, 250, 98, 1, 0, nil}, ByCommunication, []string{"250 W of 600 W (42%)", "utilisation was 98%", "PCIe only", "search.nccl: auto"}},
		{readings{"SYS", 2, 250, 98, 1, 0, queue(40, 0.3)}, ByCommunication, []string{"raise max-running-requests"}},
		{readings{"NV18", 2, 250, 98, 1, 0, queue(0, 0.1)}, ByClient, []string{"concurrency"}},
		{readings{"SYS", 1, 250, 98, 1, 0, nil}, ByUnknown, nil},
		{readings{"SYS", 2, 570, 99, 1, 0, queue(0, 0.5)}, ByCompute, []string{"95%"}},
		{readings{"SYS", 2, 570, 99, 1, 0, queue(80, 0.99)}, ByKVCapacity, []string{"peaked at 99%", "mem-fraction-static"}},
		{readings{"SYS", 2, 400, 99, 1, 0, map[string]float64{"kv_usage": 0.85, "preemptions": 12}}, ByKVCapacity, []string{"12 requests were preempted"}},
		{readings{"SYS", 2, 250, 98, 15, 0, nil}, ByClient, []string{"15.0 of 16 cores"}},
		{readings{"NV18", 2, 400, 70, 1, 4, nil}, ByClient, []string{"kept up"}},
		{readings{"NV18", 2, 200, 35, 1, 0, queue(9, 0.2)}, ByUnknown, []string{"CUDA graphs"}},
		{readings{"", 0, 0, 0, 1, 0, nil}, ByUnknown, []string{"could not be read"}},
	} {
		result := record.Result{
			Measurement: goal.Measurement{Rate: c.rate, Metrics: map[string]float64{"requests_s": 4}}, Engine: c.engine, Client: record.Client{CPU: c.cpu},
			GPUs: slices.Repeat([]host.GPUUsage{{PowerW: &c.watts, PowerLimitW: new(600.0), UtilizationPct: &c.busy}}, c.gpus),
		}
		b := Diagnose(onNodes(1, c.path, host.Ethernet), record.Trial{}, result)
		if b.Bound != c.want {
			t.Errorf("%+v: got %+v, want %s", c.readings, b, c.want)
		}
		testkit.Contains(t, fmt.Sprint(b), c.words...)
	}
}

func TestFallbacks(t *testing.T) {
	const shm, socket = nccllog.SHM, nccllog.NetSocket
	for _, c := range []struct {
		nodes         int
		path          host.Path
		fabric        host.Fabric
		env           string
		baseline, via nccllog.Transport
		want          string
	}{
		{1, "NV18", "", "", "", shm, "between GPUs 0 and 1, although their path (NV18)"},
		{1, "PIX", "", "", "", shm, "(PIX)"},
		{1, "NODE", "", "", "", shm, ""},
		{1, "NODE", "", "NCCL_P2P_LEVEL=PHB", "", shm, "(NODE)"},
		{1, "SYS", "", "NCCL_P2P_LEVEL=3", "", shm, ""},
		{1, "SYS", "", "NCCL_P2P_LEVEL=4", "", shm, "(SYS)"},
		{1, "PIX", "", "NCCL_P2P_LEVEL=NVL", "", shm, ""},
		{1, "PIX", "", "NCCL_P2P_LEVEL=NVB", "", shm, ""},
		{1, "NV18", "", "NCCL_P2P_LEVEL=LOC", "", shm, ""},
		{1, "NV18", "", "NCCL_P2P_DISABLE=1", nccllog.P2P, shm, ""},
		{1, "", "", "", "", shm, ""},
		{1, "", "", "NCCL_P2P_LEVEL=SYS", "", shm, "although NCCL_P2P_LEVEL is SYS"},
		{1, "", "", "", nccllog.P2P, shm, "which the baseline did not"},
		{1, "SYS", "", "", "", socket, "--ipc=host"},
		{1, "SYS", "", "NCCL_SHM_DISABLE=1", "", socket, ""},
		{2, "PIX", host.InfiniBand, "", "", socket, "from RDMA to sockets"},
		{2, "PIX", host.InfiniBand, "NCCL_IB_DISABLE=1", "", socket, ""},
		{2, "PIX", host.Ethernet, "", "", socket, ""},
		{2, "PIX", host.RoCE, "", "", nccllog.IB, "without GDRDMA"},
		{2, "PIX", host.RoCE, "", "", nccllog.IBDirect, ""},
		{2, "PIX", host.RoCE, "NCCL_NET_GDR_LEVEL=LOC", nccllog.IBDirect, nccllog.IB, ""},
		{2, "SYS", host.RoCE, "", "", nccllog.IB, ""},
	} {
		r := onNodes(c.nodes, c.path, c.fabric)
		over := func(via nccllog.Transport) record.Outcome {
			s := &nccllog.Summary{Ranks: 2 * c.nodes, Nodes: c.nodes, Transports: map[nccllog.Transport]int{via: 2}}
			if via == shm {
				s.Detours = []nccllog.Detour{{GPUs: [2]int{0, 1}}}
			}
			return record.Outcome{NCCL: s}
		}
		if c.baseline != "" {
			add(r, record.Trial{Phase: record.Baseline, Outcome: over(c.baseline)}, nil)
		}
		name, value, _ := strings.Cut(c.env, "=")
		trial := record.Trial{Number: 2, Config: space.Config{Env: map[string]space.Value{name: space.Scalar(value)}}, Outcome: over(c.via)}
		if got := strings.Join(Fallbacks(r, trial), "\n"); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestSocketsToNodesThatRayBroughtAreNoFallback(t *testing.T) {
	r := onNodes(1, "PIX", host.Ethernet)
	r.Slots[0].Nodes[0].GPUs = make([]host.GPU, 2)
	for ranks, want := range map[int]int{2: 1, 4: 0} {
		s := &nccllog.Summary{Ranks: ranks, Nodes: 2, Transports: map[nccllog.Transport]int{nccllog.NetSocket: 2}}
		if got := Fallbacks(r, record.Trial{Outcome: record.Outcome{NCCL: s}}); len(got) != want {
			t.Errorf("%d ranks on 2 GPUs: %q", ranks, got)
		}
	}
}

func TestAPluginsVariableIsNotCalledIdle(t *testing.T) {
	s := &nccllog.Summary{Unread: []string{"NCCL_FASTRAK_NUM_FLOWS", "NCCL_IB_TC"}}
	if got := Ignored(record.Trial{Outcome: record.Outcome{NCCL: s}}); len(got) != 1 || !strings.Contains(got[0], "NCCL_IB_TC") {
		t.Errorf("got %q", got)
	}
}
