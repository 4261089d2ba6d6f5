package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// cpuSeconds is the user and system time of the whole tree so far, ended descendants included.
func (p *process) cpuSeconds() float64 {
	children, used := map[int][]int{}, map[int]float64{}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path) // it may have ended
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) < 15 {
			continue
		}
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		parent, _ := strconv.Atoi(fields[1])
		children[parent] = append(children[parent], pid)
		used[pid] = tickSeconds(fields[11:15]...) // utime, stime, cutime, cstime
	}
	total := 0.0
	for tree := []int{p.cmd.Process.Pid}; len(tree) > 0; tree = append(tree[1:], children[tree[0]]...) {
		total += used[tree[0]]
	}
	return total
}

func loadAverage() string {
	text, _ := os.ReadFile("/proc/loadavg")
	minute, _, _ := strings.Cut(string(text), " ")
	return minute
}

// machineCPUSeconds is the time that all cores have been busy.
func machineCPUSeconds() float64 {
	stat, _ := os.ReadFile("/proc/stat")
	f := strings.Fields(string(stat))
	return tickSeconds(f[1], f[2], f[3], f[6], f[7]) // user, nice, system, irq, softirq
}

// tickSeconds sums fields of /proc, which counts in hundredths of a second.
func tickSeconds(fields ...string) (seconds float64) {
	for _, field := range fields {
		ticks, _ := strconv.ParseFloat(field, 64)
		seconds += ticks / 100
	}
	return seconds
}
