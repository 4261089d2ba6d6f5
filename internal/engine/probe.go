package engine

import (
	"slices"

	"github.com/ringtune/ringtune/space"
)

// InPython returns a command that runs code in the interpreter behind a server's command, or nil for a wrapper script.
func (e *Engine) InPython(command []string, code string) []string {
	switch i, python := e.program(command); {
	case i < 0:
		return nil
	case python:
		return slices.Concat(command[:i+1], []string{"-c", code})
	default:
		return slices.Concat(command[:i], []string{"sh", "-c", withPythonOf, "sh", command[i], code})
	}
}

// OwnNCCL returns the variables that the engine sets before it starts NCCL: those that
// it leaves alone if they are set already, and those that it overwrites.
func (e *Engine) OwnNCCL(c space.Config) (defaults, forced map[string]string) {
	on := func(flag string) bool { return c.Flags[flag].Text == "true" }
	switch {
	case e == sglang:
		forced = map[string]string{"CUDA_DEVICE_MAX_CONNECTIONS": "8"}
		if on("enable-nccl-nvls") || on("enable-symm-mem") {
			forced["NCCL_NVLS_ENABLE"] = "1"
		}
		if on("enable-symm-mem") {
			forced["NCCL_CUMEM_ENABLE"] = "1"
		}
		if on("enable-deterministic-inference") {
			forced["NCCL_ALGO"] = "allreduce:tree"
		}
	case e == vllm && c.Env["VLLM_BATCH_INVARIANT"].Text == "1":
		forced = map[string]string{
			"NCCL_ALGO": "ring,tree;allreduce:tree", "NCCL_PROTO": "Simple", "NCCL_MIN_NCHANNELS": "1", "NCCL_MAX_NCHANNELS": "1", "NCCL_NTHREADS": "1",
			"NCCL_NVLS_ENABLE": "0", "NCCL_COLLNET_ENABLE": "0", "NCCL_P2P_NET_DISABLE": "1", "NCCL_SOCKET_NTHREADS": "1", "NCCL_LAUNCH_MODE": "GROUP",
		}
	}
	return e.Exports(), forced
}
