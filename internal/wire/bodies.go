package wire

import (
	"github.com/ringtune/ringtune/internal/diagnose"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/outputcheck"
	"github.com/ringtune/ringtune/loadgen"
)

// Process is a command with the values of its secrets.
type Process struct {
	Command host.Command      `json:"command"`
	Secrets map[string]string `json:"secrets,omitempty"`
}

// FactsRequest asks for the hardware that a process would see.
type FactsRequest = Process

// ExecReply is how a short command ended.
type ExecReply struct {
	Code   int    `json:"code"` // 127 if it could not start
	Output string `json:"output"`
}

// StartRequest starts the server on a free port. An agent runs one server at a time.
type StartRequest struct {
	Process
	GPUs   int    `json:"gpus,omitempty"` // how many it will use; 0 if unknown
	APIKey string `json:"api_key,omitempty"`
}

// StartReply gives the port, or why the command could not start.
type StartReply struct {
	Port       string `json:"port"`
	NotStarted string `json:"not_started,omitempty"`
}

// ReadyRequest waits until Path answers 200 and a request completes.
type ReadyRequest struct {
	Path     string  `json:"path"`
	Model    string  `json:"model"` // for a server that lists none
	TimeoutS float64 `json:"timeout_s"`
}

// ReadyReply is empty if the server serves.
type ReadyReply struct {
	Refused  bool   `json:"refused,omitempty"` // it answers, but keeps turning our requests down
	LastSeen string `json:"last_seen,omitempty"`
}

// LoadRequest measures one workload at one level.
type LoadRequest struct {
	Workload loadgen.Workload `json:"workload"`
	Level    loadgen.Level    `json:"level"`
	Options  loadgen.Options  `json:"options"`

	Probes    []outputcheck.Probe  `json:"probes,omitempty"`
	Reference []outputcheck.Answer `json:"reference,omitempty"` // the baseline's answers to them; none for the baseline itself
}

// LoadReply is a measurement, or why there is none.
type LoadReply struct {
	Result  loadgen.Result       `json:"result"`
	WindowS float64              `json:"window_s"`
	GPUs    []host.GPUUsage      `json:"gpus,omitempty"`    // those in use, over the window
	Samples []host.GPUSample     `json:"samples,omitempty"` // of the window
	Engine  map[string]float64   `json:"engine,omitempty"`
	Answers []outputcheck.Answer `json:"answers,omitempty"`
	Failure string               `json:"failure,omitempty"`
	Stalled bool                 `json:"stalled,omitempty"`
}

// StopRequest ends the server's whole tree.
type StopRequest struct {
	Crashed bool `json:"crashed,omitempty"`
}

// StopReply tells what state the server was in before the stop. It follows the last of the log.
type StopReply struct {
	Exit     string            `json:"exit,omitempty"` // how it had ended by itself
	Cause    *diagnose.Finding `json:"cause,omitempty"`
	LastLine string            `json:"last_line,omitempty"`
	Unclean  string            `json:"unclean,omitempty"`  // what the stop may have left behind
	Orphaned bool              `json:"orphaned,omitempty"` // something killed the supervisor
}
