package engine

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/testkit"
)

func TestReadVersions(t *testing.T) {
	const own, wheel = "package sglang 0.5.23\n", "package nvidia-nccl-cu13 2.28.9.post1\n"
	for output, want := range map[string][2]string{
		"package sglang-router 9.9\n" + own + wheel:           {"0.5.23", "2.28.9"},
		own + wheel + "package nvidia-nccl-cu12 2.21.5\n":     {"0.5.23", ""},
		own + wheel + "nccl torch 2804 /lib/libnccl.so.2\n":   {"0.5.23", "2.8.4"},
		own + wheel + "nccl VLLM_NCCL_SO_PATH 23007 /other\n": {"0.5.23", "2.28.9"},
		own + "package nvidia-nccl-cu12 2.21.1":               {"0.5.23", ""},
		own + "nccl torch 2290":                               {"0.5.23", ""},
		"sglang version: 0.5.15.post1\ngit revision: N/A\n":   {"0.5.15.post1", ""},
		wheel + "nccl torch 22707 /lib/libnccl.so.2\n":        {"", ""},
	} {
		var f host.Facts
		if found := sglang.ReadVersions(output, &f); [2]string{f.EngineVersion, f.NCCLVersion} != want || found != (want[0] != "") {
			t.Errorf("%q gives %q and %q", output, f.EngineVersion, f.NCCLVersion)
		}
	}
}

// TestTheNCCLThatLoads puts real libraries before the real dynamic linker.
func TestTheNCCLThatLoads(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs Linux's dynamic linker")
	}
	gcc, python, dir := testkit.Need(t, "gcc"), testkit.Need(t, "python3"), filepath.Join(t.TempDir(), "a b")
	write := func(path, text string) string {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		testkit.Write(t, path, text)
		return path
	}
	build := func(path, source string, args ...string) string {
		args = append([]string{"-shared", "-fPIC", "-o", path, write(path+".c", source)}, args...)
		if output, err := exec.CommandContext(t.Context(), gcc, args...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return path
	}
	nccl := func(folder, body string) string {
		return build(folder+"/libnccl.so.2", "int ncclGetVersion(int *v) { "+body+"; return 0; }", "-Wl,-soname,libnccl.so.2")
	}
	other, crashing := nccl(t.TempDir(), "*v = 23007"), nccl(t.TempDir(), "__builtin_trap()")
	for site, link := range map[string]string{"rpath": "--disable-new-dtags", "runpath": "--enable-new-dtags"} {
		site = dir + "/" + site
		wheel := nccl(site+"/nvidia/nccl/lib", "*v = 22707")
		build(site+"/torch/lib/libtorch_cuda.so", "int ncclGetVersion(int *); int f(void) { return ncclGetVersion(0); }", wheel, "-Wl,"+link+",-rpath,$ORIGIN/../../nvidia/nccl/lib")
		write(site+"/torch/__init__.py", "raise SystemExit('torch was imported')")
		write(site+"/vllm-0.9.dist-info/METADATA", "Name: vllm\nVersion: 0.9\n")
		write(site+"/nvidia_nccl_cu12-2.21.5.dist-info/METADATA", "Name: nvidia-nccl-cu12\nVersion: 2.21.5\n")
	}
	for _, tt := range []struct{ site, env, version, library, note string }{
		{"rpath", "LD_LIBRARY_PATH=" + filepath.Dir(other), "2.27.7", dir + "/rpath/nvidia/nccl/lib/libnccl.so.2", ""},
		{"runpath", "LD_LIBRARY_PATH=" + filepath.Dir(other), "2.30.7", other, ""},
		{"rpath", "LD_PRELOAD=" + other, "2.30.7", other, ""},
		{"rpath", "VLLM_NCCL_SO_PATH=" + other, "2.30.7", other, "torch.distributed still loads 2.27.7"},
		{"runpath", "VLLM_NCCL_SO_PATH=/absent.so", "2.27.7", dir + "/runpath/nvidia/nccl/lib/libnccl.so.2", "/absent.so, which VLLM_NCCL_SO_PATH names, does not load"},
		{"rpath", "LD_PRELOAD=" + crashing, "2.21.5", "", ""},
	} {
		cmd := exec.CommandContext(t.Context(), python, "-S", "-c", listPackages)
		cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "PYTHONPATH="+dir+"/"+tt.site, tt.env)
		output, _ := cmd.CombinedOutput()
		var f host.Facts
		vllm.ReadVersions(string(output), &f)
		if f.NCCLVersion != tt.version || f.NCCLLibrary != tt.library || !strings.Contains(fmt.Sprint(f.Notes), tt.note) || (f.Notes == nil) != (tt.note == "") {
			t.Errorf("%+v: got %q, %q and %q from\n%s", tt, f.NCCLVersion, f.NCCLLibrary, f.Notes, output)
		}
	}
}
