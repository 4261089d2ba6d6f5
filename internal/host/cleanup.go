package host

// Cleanup is what a node's agent found when it had stopped a server.
type Cleanup struct {
	Processes Check  `json:"processes,omitempty"`  // the server's whole tree, and its container
	GPUMemory Check  `json:"gpu_memory,omitempty"` // against what the GPUs held before the launch
	Detail    string `json:"detail,omitempty"`     // of what was left
}

// Check is the result of looking for something that should be gone. It is empty if nobody could look.
type Check string

// The results.
const (
	Gone   Check = "gone"
	Left   Check = "left"
	Unused Check = "unused" // no server was started, or it had no GPU whose memory can be read
)
