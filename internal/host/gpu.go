package host

import "time"

// GPU is what does not change about a device. A zero number means unknown.
type GPU struct {
	Index       int     `json:"index"` // as nvidia-smi numbers it
	UUID        string  `json:"uuid"`
	Name        string  `json:"name"`
	MemoryMiB   int     `json:"memory_mib,omitempty"`
	SM          int     `json:"sm,omitempty"` // compute capability: 120 for 12.0
	PowerLimitW float64 `json:"power_limit_w,omitempty"`
}

// GPUSample is one reading of one device. A figure that the driver withheld is nil.
type GPUSample struct {
	Time           time.Time `json:"time"`
	Index          int       `json:"index"`
	PowerW         *float64  `json:"power_w,omitempty"`
	EnergyJ        *float64  `json:"energy_j,omitempty"` // since the driver loaded
	UtilizationPct *float64  `json:"utilization_pct,omitempty"`
	MemoryMiB      *float64  `json:"memory_mib,omitempty"` // in use
	ClockMHz       *float64  `json:"clock_mhz,omitempty"`  // of the SMs
	TemperatureC   *float64  `json:"temperature_c,omitempty"`
	Throttle       []string  `json:"throttle,omitempty"` // why clocks are held down; idling is no reason
}

// GPUUsage sums up one device over a measured window. A figure that could not be measured is nil.
type GPUUsage struct {
	Node           int      `json:"node,omitempty"` // of a server across several
	Index          int      `json:"index"`
	UUID           string   `json:"uuid"`
	PowerW         *float64 `json:"power_w,omitempty"` // mean of the samples
	PowerLimitW    *float64 `json:"power_limit_w,omitempty"`
	EnergyJ        *float64 `json:"energy_j,omitempty"` // from the energy counter
	UtilizationPct *float64 `json:"utilization_pct,omitempty"`
	MemoryMiB      *float64 `json:"memory_mib,omitempty"`    // peak
	ClockMHz       *float64 `json:"clock_mhz,omitempty"`     // mean
	TemperatureC   *float64 `json:"temperature_c,omitempty"` // peak

	// Throttle gives, for each reason, the share of samples that showed it.
	Throttle map[string]float64 `json:"throttle,omitempty"`
}
