package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// The server's state counts only while the lock is held, and the kernel drops
// that lock however the server ends.
const (
	lockFile  = "gpus.lock"
	stateFile = "gpus.json"
)

var errGPUsHeld = errors.New("another server holds the GPUs")

// gpuState is what each of the GPUs is doing.
type gpuState struct {
	Watts, Utilization, MemoryMiB float64
}

// A gpuHold is a server's use of the GPUs. It is nil where there is no folder to share.
type gpuHold struct {
	dir  string
	lock *os.File
}

func holdGPUs(dir string) (*gpuHold, error) {
	if dir == "" {
		return nil, nil
	}
	lock, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	h := &gpuHold{dir, lock}
	if err := syscall.FcntlFlock(lock.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		h.release()
		if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) {
			return nil, errGPUsHeld
		}
		return nil, fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	return h, nil
}

func (h *gpuHold) show(state gpuState) {
	if h == nil {
		return
	}
	if data, err := json.Marshal(state); err == nil {
		_ = replaceFile(filepath.Join(h.dir, stateFile), data, 0o644) // stale figures are no reason to stop serving
	}
}

func (h *gpuHold) release() {
	if h != nil {
		_ = h.lock.Close() // nothing was written to it
	}
}

func readGPUs(dir string) gpuState {
	idle := gpuState{Watts: idleW}
	lock, err := os.Open(filepath.Join(dir, lockFile))
	if err != nil {
		return idle
	}
	defer func() { _ = lock.Close() }()
	holder := syscall.Flock_t{Type: syscall.F_RDLCK}
	if syscall.FcntlFlock(lock.Fd(), syscall.F_GETLK, &holder) != nil || holder.Type == syscall.F_UNLCK {
		return idle
	}
	var state gpuState
	data, err := os.ReadFile(filepath.Join(dir, stateFile))
	if err != nil || json.Unmarshal(data, &state) != nil {
		return idle
	}
	return state
}

// querySMI answers --query-gpu=FIELDS, always as --format=csv,noheader,nounits.
func querySMI(args []string, state gpuState) (string, error) {
	var fields []string
	for _, arg := range args {
		if list, ok := strings.CutPrefix(arg, "--query-gpu="); ok {
			fields = strings.Split(list, ",")
		}
	}
	if fields == nil {
		return "", errors.New("the simulated nvidia-smi answers only --query-gpu=FIELDS")
	}
	var table strings.Builder
	for index := range gpuCount {
		values := state.fields(index)
		cells := make([]string, len(fields))
		for i, field := range fields {
			if cells[i] = values[field]; cells[i] == "" {
				return "", fmt.Errorf("field %q is not a valid field to query", field)
			}
		}
		table.WriteString(strings.Join(cells, ", ") + "\n")
	}
	return table.String(), nil
}

func (s gpuState) fields(index int) map[string]string {
	watts := s.Watts * (1 + 0.01*(float64(rankOrder[index])-3.5)) // no two chips are alike
	clock, reasons := "2610", "0x0000000000000000"
	if s.Utilization == 0 {
		clock, reasons = "180", "0x0000000000000001"
	}
	return map[string]string{
		"index":                       strconv.Itoa(index),
		"uuid":                        fmt.Sprintf("GPU-5100000%d-0000-4000-8000-%012x", index, crc32.ChecksumIEEE([]byte(os.Getenv(dirEnv)))), // each folder is another host
		"name":                        "NVIDIA RTX PRO 6000 Blackwell (simulated)",
		"driver_version":              "580.95.05",
		"compute_cap":                 "12.0",
		"memory.total":                strconv.Itoa(gpuMiB),
		"memory.used":                 fmt.Sprintf("%.0f", s.MemoryMiB),
		"power.limit":                 fmt.Sprintf("%d.00", limitW),
		"enforced.power.limit":        fmt.Sprintf("%d.00", limitW),
		"power.draw":                  fmt.Sprintf("%.2f", watts),
		"utilization.gpu":             fmt.Sprintf("%.0f", s.Utilization),
		"temperature.gpu":             fmt.Sprintf("%.0f", 30+watts/10),
		"clocks.sm":                   clock,
		"clocks_event_reasons.active": reasons,
	}
}
