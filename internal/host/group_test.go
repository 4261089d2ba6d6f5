package host

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestOneScriptServesEveryNode(t *testing.T) {
	here, _ := exec.Command("uname", "-n").Output()
	var commands []Command
	for _, word := range []string{"zero", "one\n;;", "two"} {
		commands = append(commands, Command{Argv: []string{"sh", "-c", `echo "$WORD $0"`}, Env: map[string]string{"WORD": word}, Setup: []string{"list=(bash only)"}})
	}
	for _, c := range []struct{ env, lastHost, want string }{
		{"NODE_RANK=1", "c", "one\n;; extra\n"},
		{"SLURM_NODEID=0", "c", "zero extra\n"},
		{"OTHER=1", strings.TrimSpace(string(here)), "two extra\n"},
		{"OTHER=1", "c", "set NODE_RANK to a number from 0 to 2\n"},
	} {
		path := t.TempDir() + "/best.sh"
		if err := os.WriteFile(path, GroupScript(commands, []string{"a", "a", c.lastHost}, "a comment"), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("sh", path, "extra")
		cmd.Env = []string{"PATH=/usr/bin:/bin", c.env}
		if got, _ := cmd.CombinedOutput(); string(got) != c.want {
			t.Errorf("with %s: %q", c.env, got)
		}
	}
}
