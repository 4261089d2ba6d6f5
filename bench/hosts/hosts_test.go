// Package hosts measures how a run scales over hosts. They are aliases of one real sshd,
// and their engine is a simulated one that takes 10 s a trial and little CPU.
package hosts

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/internal/testkit"
)

const startUp, warmup, window = 5 * time.Second, time.Second, 4 * time.Second

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == testkit.ServerArg {
		time.Sleep(startUp)
		fmt.Println(testkit.Serve(os.Args[2:]))
		os.Exit(2)
	}
	os.Exit(m.Run())
}

const campaign = `
hosts: [%s]
server: {engine: custom, command: [%q, test-server], flags: {gap: 50ms}}
search: {flags: {label: {min: 1, max: 1000}}}
workloads: {w: {input_tokens: 8, output_tokens: 4, concurrency: 4}}
measure: {warmup: %v, window: %v, output_check: false, early_stop: false}
budget: {trials: %d}
confirm: false
`

// run times the whole command, connecting included.
func run(b *testing.B, program string, sshd testkit.SSHD, hosts, trials int) (took time.Duration, peakMiB float64) {
	self, _ := os.Executable()
	dir := b.TempDir()
	var names []string
	for i := range hosts {
		names = append(names, fmt.Sprint("node", i))
	}
	testkit.Write(b, dir+"/ssh", strings.Replace(testkit.Read(b, sshd.Config), "Host "+sshd.Host, "Host node*", 1))
	testkit.Write(b, dir+"/c.yaml", fmt.Sprintf(campaign, strings.Join(names, ", "), self, warmup, window, trials))
	cmd := exec.Command(program, "run", "c.yaml", "--ssh-config", "ssh")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "XDG_STATE_HOME="+dir)
	began := time.Now()
	output, err := cmd.CombinedOutput()
	took = time.Since(began)
	if r, unread := record.Read(dir + "/runs/c"); err != nil || unread != nil || len(r.Trials) != trials || r.Settled() != trials {
		b.Fatalf("%v, %v\n%s", err, unread, output)
	}
	if peakMiB = float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024; runtime.GOOS == "darwin" {
		peakMiB /= 1024
	}
	return took, peakMiB
}

func BenchmarkHosts(b *testing.B) {
	const trials = 16
	program, sshd := b.TempDir()+"/ringtune", testkit.StartSSHD(b, "")
	if output, err := exec.Command("go", "build", "-o", program, "github.com/ringtune/ringtune/cmd/ringtune").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	for b.Loop() {
		one, _ := run(b, program, sshd, 1, trials)
		four, _ := run(b, program, sshd, 4, trials)
		many, peakMiB := run(b, program, sshd, 32, 96)
		speedUp, overhead := float64(one)/float64(four), one/trials-startUp-warmup-window
		b.Logf("%d trials take %.1f s on one host and %.1f s on four (%.2fx); the harness adds %.2f s to each; 96 take %.1f s on 32 hosts, with the controller at %.0f MiB",
			trials, one.Seconds(), four.Seconds(), speedUp, overhead.Seconds(), many.Seconds(), peakMiB)
		if speedUp < 3.5 || overhead > 2*time.Second || peakMiB > 200 {
			b.Error("the targets are 3.5x, 2 s and 200 MiB")
		}
	}
}
