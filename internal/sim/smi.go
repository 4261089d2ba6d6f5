package sim

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	foreignMiB = 20480
	// unrealPID lies above every process id of Linux, so an invented process is never mistaken for a real one.
	unrealPID = 1 << 22
)

// smi answers as nvidia-smi. Queries always come as with --format=csv,noheader,nounits.
func (h host) smi(args []string, state gpuState) (string, error) {
	switch strings.Join(args, " ") {
	case "topo -m", "topo --matrix":
		return h.topoMatrix(), nil
	case "topo -p2p r", "topo -p2p w", "topo -p2p n":
		return h.p2pMatrix(args[2] == "n"), nil
	case "nvlink --status", "nvlink -s":
		return h.nvlinkStatus(), nil
	}
	for _, arg := range args {
		switch query, fields, _ := strings.Cut(arg, "="); query {
		case "--query-gpu":
			rows := make([]map[string]string, gpuCount)
			for gpu := range rows {
				rows[gpu] = h.gpuFields(gpu, state.of(gpu))
			}
			return csv(fields, rows[0], rows)
		case "--query-compute-apps":
			return csv(fields, h.appFields(0, 0, "", 0), h.apps(state))
		}
	}
	return "", errors.New("the simulated nvidia-smi answers only --query-gpu=FIELDS, --query-compute-apps=FIELDS, topo -m, topo -p2p r|w|n and nvlink --status")
}

func csv(list string, known map[string]string, rows []map[string]string) (string, error) {
	fields := strings.Split(list, ",")
	if i := slices.IndexFunc(fields, func(field string) bool { _, ok := known[field]; return !ok }); i >= 0 {
		return "", fmt.Errorf("field %q is not a valid field to query", fields[i])
	}
	var table strings.Builder
	for _, row := range rows {
		cells := make([]string, len(fields))
		for i, field := range fields {
			cells[i] = row[field]
		}
		table.WriteString(strings.Join(cells, ", ") + "\n")
	}
	return table.String(), nil
}

func busID(gpu int) string { return fmt.Sprintf("00000000:%02X:00.0", bus(gpu)) }

func (h host) gpuFields(gpu int, s gpuState) map[string]string {
	watts := min(float64(h.LimitW), s.Watts*(1+0.01*(float64(rankOrder[gpu])-3.5))) // no two chips are alike
	clock, reasons, generation, celsius := 2610, 0, "5", 30+watts*60/float64(h.LimitW)
	if s.Utilization == 0 {
		clock, reasons, generation = 180, 0x1, "1"
	}
	if h.Faults.on(throttle, gpu) {
		clock, reasons, celsius = min(clock, 1305), reasons|0x48, 92 // hardware slowdown, for heat
	}
	if h.Faults.on(foreign, gpu) {
		s.MemoryMiB += foreignMiB
	}
	return map[string]string{
		"index":                          strconv.Itoa(gpu),
		"uuid":                           h.uuid(gpu),
		"name":                           h.GPU,
		"driver_version":                 "580.95.05",
		"compute_cap":                    fmt.Sprintf("%d.%d", h.SM/10, h.SM%10),
		"memory.total":                   strconv.Itoa(h.MiB),
		"memory.used":                    fmt.Sprintf("%.0f", s.MemoryMiB),
		"power.limit":                    fmt.Sprintf("%d.00", h.LimitW),
		"enforced.power.limit":           fmt.Sprintf("%d.00", h.LimitW),
		"power.draw":                     fmt.Sprintf("%.2f", watts),
		"utilization.gpu":                fmt.Sprintf("%.0f", s.Utilization),
		"temperature.gpu":                fmt.Sprintf("%.0f", celsius),
		"clocks.sm":                      strconv.Itoa(clock),
		"clocks_event_reasons.active":    fmt.Sprintf("0x%016X", reasons),
		"clocks_throttle_reasons.active": fmt.Sprintf("0x%016X", reasons),
		"pci.bus_id":                     busID(gpu),
		"pcie.link.gen.current":          generation,
		"pcie.link.gen.max":              "5",
		"pcie.link.width.current":        strconv.Itoa(h.linkWidth(gpu)),
		"pcie.link.width.max":            "16",
	}
}

func (h host) apps(state gpuState) []map[string]string {
	var rows []map[string]string
	for gpu := range gpuCount {
		if h.Faults.on(foreign, gpu) {
			rows = append(rows, h.appFields(gpu, unrealPID+gpu, "python3", foreignMiB))
		}
		if s := state.of(gpu); s.PID != 0 {
			rows = append(rows, h.appFields(gpu, s.PID, fmt.Sprintf("sglang::scheduler_TP%d", gpu), s.MemoryMiB))
		}
	}
	return rows
}

func (h host) appFields(gpu, pid int, name string, usedMiB float64) map[string]string {
	used := fmt.Sprintf("%.0f", usedMiB)
	return map[string]string{
		"gpu_uuid": h.uuid(gpu), "gpu_bus_id": busID(gpu), "gpu_name": h.GPU,
		"pid": strconv.Itoa(pid), "name": name, "process_name": name, "used_memory": used, "used_gpu_memory": used,
	}
}
