package supervise

import (
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// self works even after the program's file has been replaced or deleted.
func self() (string, error) { return "/proc/self/exe", nil }

func becomeSubreaper() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// process is told from a later one with the same PID by its start time.
type process struct {
	pid, parent int
	started     uint64
}

func signalTree(_ int, sig syscall.Signal) {
	for _, p := range descendants(os.Getpid()) {
		p.signal(sig)
	}
}

// signal first pins the PID with a pidfd, then checks that it is still the same process.
func (p process) signal(sig syscall.Signal) {
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return
	}
	defer func() { _ = handle.Release() }()
	if now, ok := readProcess(p.pid); ok && now.started == p.started {
		_ = handle.Signal(sig) // it may just have ended
	}
}

// descendants lists parents before their children.
func descendants(root int) []process {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]process{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := readProcess(pid); ok {
				children[p.parent] = append(children[p.parent], p)
			}
		}
	}
	tree := children[root]
	for i := 0; i < len(tree); i++ {
		for _, child := range children[tree[i].pid] {
			if child.started >= tree[i].started { // otherwise its parent was an earlier holder of the PID
				tree = append(tree, child)
			}
		}
		delete(children, tree[i].pid)
	}
	return tree
}

func readProcess(pid int) (process, bool) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return process{}, false
	}
	// The title, in brackets, may hold anything.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	const parentField, startField = 1, 19
	if len(fields) <= startField {
		return process{}, false
	}
	parent, _ := strconv.Atoi(fields[parentField])
	started, _ := strconv.ParseUint(fields[startField], 10, 64)
	return process{pid, parent, started}, true
}
