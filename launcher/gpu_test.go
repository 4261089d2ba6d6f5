//go:build linux && cgo

package launcher

import (
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ringtune/ringtune/internal/gpu/gputest"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/internal/testkit"
)

// stubbedHost is this machine with two GPUs whose readings set changes.
func stubbedHost(t *testing.T, omit ...string) (e host.Endpoint, state string, set func(file, value string)) {
	state = t.TempDir()
	e.Via = []string{
		"env", "-u", "RINGTUNE_NVIDIA_SMI", "-u", "CUDA_VISIBLE_DEVICES", "RINGTUNE_AGENT_DIR=" + t.TempDir(),
		"LD_LIBRARY_PATH=" + gputest.BuildStub(t, omit...), gputest.StateEnv + "=" + state,
	}
	return e, state, func(file, value string) {
		if os.WriteFile(state+"/next", []byte(value), 0o600) != nil || os.Rename(state+"/next", state+"/"+file) != nil {
			t.Error("cannot set", file)
		}
	}
}

// takingGPU makes a job's server take memory on GPU 1 as it starts.
func takingGPU(job Job, state string) Job {
	job.Config.Command = append([]string{"sh", "-c", `echo 50000 >"$0/taken" && mv "$0/taken" "$0/memory1" && exec "$@"`, state}, job.Config.Command...)
	return job
}

func TestPowerCoversOnlyTheWindowAndTheGPUsInUse(t *testing.T) {
	t.Parallel()
	e, state, set := stubbedHost(t)
	set("power0", "90")
	set("power1", "550") // until well into the warm-up
	job := takingGPU(newJob(t), state)
	job.Loads[0].Options.Warmup, job.Loads[0].Options.Window = 2*time.Second, time.Second
	job.Progress = func(stage string) {
		if stage != StartUp {
			time.AfterFunc(300*time.Millisecond, func() { set("power1", "250") })
		}
	}
	outcome := mustRun(t.Context(), t, newTestSlot(t, Options{}, e), job)
	if outcome.State != record.OK || len(outcome.Results[0].GPUs) != 1 {
		t.Fatalf("outcome %+v, failure %+v", outcome, outcome.Failure)
	}
	result := outcome.Results[0]
	gpu, m := result.GPUs[0], result.Metrics
	if gpu.Index != 1 || *gpu.PowerLimitW != 600 || *gpu.MemoryMiB != 50000 || m["power_w"] != 250 || m["output_tok_s_per_gpu"] != m["output_tok_s"] {
		t.Errorf("GPU %+v, metrics %v", gpu, m)
	}
	if watts := m["output_tok_s"] / m["tokens_per_joule"]; math.Abs(watts-*gpu.EnergyJ/result.WindowS) > 1e-6 || math.Abs(watts/250-1) > 0.25 {
		t.Errorf("the energy counter gives %v W", watts)
	}
	if csv := testkit.Read(t, job.Dir+"/gpu.csv"); !strings.Contains(csv, ",1,250,") || strings.Contains(csv, ",1,550,") {
		t.Errorf("gpu.csv:\n%s", csv)
	}
}

func TestNextLaunchWaitsForGPUMemory(t *testing.T) {
	t.Parallel()
	e, state, set := stubbedHost(t)
	slot := newTestSlot(t, Options{}, e)
	mustRun(t.Context(), t, slot, takingGPU(newJob(t, "fault", "load"), state))

	next := newJob(t)
	set("memory0", "30000") // someone else's, on a GPU that the last server did not use
	time.AfterFunc(time.Second, func() {
		if len(testkit.Launches(next.Dir)) > 0 {
			t.Error("the next server started while the last one's memory was held")
		}
		set("memory1", "0")
	})
	began := time.Now()
	if outcome := mustRun(t.Context(), t, slot, next); outcome.State != record.OK || time.Since(began) < time.Second {
		t.Errorf("outcome %+v", outcome)
	}
}

func TestMissingDriverSymbolCostsOnlyItsFigure(t *testing.T) {
	t.Parallel()
	e, _, _ := stubbedHost(t, "nvmlDeviceGetTotalEnergyConsumption")
	e.GPUs = []int{1}
	job := newJob(t)
	outcome := mustRun(t.Context(), t, newTestSlot(t, Options{}, e), job)
	if outcome.State != record.OK {
		t.Fatalf("failure %+v", outcome.Failure)
	}
	if result := outcome.Results[0]; result.GPUs[0].Index != 1 || result.GPUs[0].EnergyJ != nil || result.Metrics["power_w"] != 100 {
		t.Errorf("result %+v", result)
	}
	testkit.Contains(t, strings.Join(testkit.Launches(job.Dir)[0].Env, " "), "CUDA_VISIBLE_DEVICES=1", "CUDA_DEVICE_ORDER=PCI_BUS_ID")
}
