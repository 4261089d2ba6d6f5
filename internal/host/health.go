package host

// Health is the state of a node when it was asked, as a server would find it. It changes
// from minute to minute, so nodes are never compared by it. A zero or nil field means unknown.
type Health struct {
	Samples []GPUSample `json:"samples,omitempty"`
	Tenants []Tenant    `json:"tenants,omitempty"`

	IOMMU   IOMMU    `json:"iommu,omitempty"`
	Virtual bool     `json:"virtual,omitempty"` // a guest sees neither the real IOMMU nor the real switches
	Ports   []Bridge `json:"switch_ports,omitempty"`

	SharedMiB     *int `json:"shm_mib,omitempty"` // the size of /dev/shm
	SharedFreeMiB *int `json:"shm_free_mib,omitempty"`
	PrivateIPC    bool `json:"private_ipc,omitempty"`
	LockedKiB     *int `json:"memlock_kib,omitempty"` // -1 for no limit
	Processes     *int `json:"nproc,omitempty"`       // -1 for no limit
	RDMAHidden    bool `json:"rdma_hidden,omitempty"` // the node has adapters, and the server lacks their devices
}

// Tenant is a process that holds a GPU.
type Tenant struct {
	GPU       int    `json:"gpu"`
	PID       int    `json:"pid"`
	Name      string `json:"name,omitempty"`
	MemoryMiB int    `json:"memory_mib,omitempty"`
}

// IOMMU is how the kernel treats the GPUs' addresses.
type IOMMU string

// The modes of an IOMMU.
const (
	IOMMUOff         IOMMU = "off"
	IOMMUPassthrough IOMMU = "passthrough"
	IOMMUTranslating IOMMU = "translating"
)

// Bridge is a port of a PCIe switch above some GPUs.
type Bridge struct {
	BusID     string `json:"bus_id"`
	GPUs      []int  `json:"gpus"`
	Width     int    `json:"width,omitempty"`     // of an upstream port's link
	BestWidth int    `json:"max_width,omitempty"` // that both its ends allow
	Redirects *bool  `json:"acs,omitempty"`       // whether ACS sends peer traffic up to the CPU; only root can tell
}
