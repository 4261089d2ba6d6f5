package launcher

import (
	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/internal/wire"
)

// newResult joins the load generator's metrics with those that need the GPUs.
func newResult(m goal.Measurement, reply wire.LoadReply) record.Result {
	load := reply.Result
	m.Metrics = load.Metrics
	watts, havePower := total(reply.GPUs, func(u host.GPUUsage) *float64 { return u.PowerW })
	joules, haveEnergy := total(reply.GPUs, func(u host.GPUUsage) *float64 { return u.EnergyJ })
	if havePower {
		m.Metrics["power_w"] = watts
	}
	if !haveEnergy {
		joules = watts * reply.WindowS // nvidia-smi has no energy counter
	}
	if rate, ok := m.Metrics["output_tok_s"]; ok && len(reply.GPUs) > 0 {
		m.Metrics["output_tok_s_per_gpu"] = rate / float64(len(reply.GPUs))
		if joules > 0 {
			m.Metrics["tokens_per_joule"] = rate * reply.WindowS / joules
		}
	}
	return record.Result{
		Measurement: m, WindowS: reply.WindowS, Requests: load.Requests, Errors: load.Errors,
		GPUs: reply.GPUs, Warnings: load.Warnings,
	}
}

// total sums a figure over the GPUs. It is unknown unless every one of them gave it.
func total(gpus []host.GPUUsage, figure func(host.GPUUsage) *float64) (sum float64, ok bool) {
	for _, u := range gpus {
		x := figure(u)
		if x == nil {
			return 0, false
		}
		sum += *x
	}
	return sum, len(gpus) > 0
}
