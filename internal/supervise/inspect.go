package supervise

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// delegators hand their work to processes outside the tree.
var delegators = []string{"docker", "docker-compose", "podman", "nerdctl", "kubectl", "srun", "ssh", "sudo", "systemd-run"}

func delegates(tree []process) bool {
	return len(tree) == 0 || slices.ContainsFunc(tree, func(p process) bool { return slices.Contains(delegators, p.title) })
}

// Activity is the work that a tree has done so far.
type Activity struct {
	CPU           time.Duration
	Faults, Bytes uint64 // pages touched; bytes read and written
	OnDisk        bool   // something waits for a disk or a file server now
	Hidden        bool   // the work may be done where we cannot see it
}

// Activity reads the kernel's counts.
func (t *Tree) Activity() Activity {
	const tick = 10 * time.Millisecond // USER_HZ, the same on every Linux
	tree := descendants(t.supervisor)
	a := Activity{Hidden: delegates(tree) || awaitsOutsider(tree)}
	for _, p := range tree {
		a.CPU, a.Faults, a.OnDisk = a.CPU+time.Duration(p.ticks)*tick, a.Faults+p.faults, a.OnDisk || p.state == "D"
		var read, written uint64
		_, _ = fmt.Sscanf(p.read("io"), "rchar: %d\nwchar: %d", &read, &written)
		a.Bytes += read + written
	}
	return a
}

// awaitsOutsider reports whether the tree is blocked on a lock that a process outside it holds, such as another server's download.
func awaitsOutsider(tree []process) bool {
	ours := func(pid string) bool {
		return slices.ContainsFunc(tree, func(p process) bool { return strconv.Itoa(p.PID) == pid })
	}
	table, _ := os.ReadFile("/proc/locks")
	holder := ""
	for line := range strings.Lines(string(table)) { // each lock is followed by those who wait for it
		switch f := strings.Fields(line); {
		case len(f) < 6:
		case f[1] != "->":
			holder = f[4]
		case ours(f[5]) && !ours(holder):
			return true
		}
	}
	return false
}

// Titles returns the name of each process of the tree, by PID.
func (t *Tree) Titles() map[int]string {
	titles := map[int]string{}
	for _, p := range descendants(t.supervisor) {
		titles[p.PID] = p.title
	}
	return titles
}

// Usurped reports whether a process outside the tree listens on a port. Where it cannot tell, it says no.
// A plain bind would not show it: with SO_REUSEPORT, a stale server and ours can both listen.
func (t *Tree) Usurped(port string) bool {
	before := listeners(port)
	if len(before) == 0 {
		return false
	}
	tree := descendants(t.supervisor)
	for _, p := range tree {
		open, ok := p.openFiles()
		if !ok {
			return false
		}
		before = slices.DeleteFunc(before, func(socket string) bool { return slices.Contains(open, socket) })
	}
	// A socket of ours that closed meanwhile is missing from the second look.
	after := listeners(port)
	return !delegates(tree) && slices.ContainsFunc(before, func(socket string) bool { return slices.Contains(after, socket) })
}

// listeners returns the sockets that would take a connection to 127.0.0.1, as descriptors name them.
func listeners(port string) []string {
	const listening = "0A"
	n, _ := strconv.Atoi(port)
	var addresses, sockets []string
	for _, host := range []string{"0100007F", "00000000", strings.Repeat("0", 32)} {
		addresses = append(addresses, fmt.Sprintf("%s:%04X", host, n))
	}
	for _, file := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(file)
		for line := range strings.Lines(string(table)) {
			if f := strings.Fields(line); len(f) > 9 && f[3] == listening && slices.Contains(addresses, f[1]) {
				sockets = append(sockets, "socket:["+f[9]+"]")
			}
		}
	}
	return sockets
}
