package host

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Topology is how the GPUs that a server may use are joined to each other and to the network.
// A zero or nil field means unknown.
type Topology struct {
	GPUs      []Seat   `json:"gpus,omitempty"` // in the order of Facts.GPUs
	NICs      []NIC    `json:"nics,omitempty"`
	NVSwitch  *bool    `json:"nvswitch,omitempty"`
	CPUVendor string   `json:"cpu_vendor,omitempty"` // as CPUID gives it: GenuineIntel, AuthenticAMD
	Sources   []string `json:"sources,omitempty"`    // nvml, nvidia-smi, sysfs, nccl
}

// Seat is where one GPU sits.
type Seat struct {
	Index int      `json:"index"` // as nvidia-smi numbers it
	BusID string   `json:"bus_id,omitempty"`
	Link  PCIe     `json:"link,omitzero"`     // as it is now; an idle GPU lowers its generation
	Best  PCIe     `json:"max_link,omitzero"` // what the GPU and its slot allow
	Lanes int      `json:"lanes,omitempty"`   // that the GPU has, whatever its slot
	NUMA  *int     `json:"numa,omitempty"`
	Peers []Path   `json:"peers,omitempty"` // to each of Topology.GPUs
	NICs  []Path   `json:"nics,omitempty"`  // to each of Topology.NICs
	P2P   []Access `json:"p2p,omitempty"`   // to each of Topology.GPUs
}

// Access is what the driver says of peer-to-peer reads. It can be wrong.
type Access string

// The driver's answers.
const (
	Granted Access = "yes"
	Refused Access = "no"
)

// PCIe is the speed of a link.
type PCIe struct {
	Generation int `json:"generation,omitempty"`
	Width      int `json:"width,omitempty"`
}

// Path is the way between two devices, as nvidia-smi topo writes it: X for the device
// itself, NV and a number of links (NV alone if that is unknown), PIX, PXB, PHB, NODE or SYS.
type Path string

// Self is the path from a device to itself.
const Self Path = "X"

// NVLinks returns the path over some bonded links.
func NVLinks(n int) Path { return Path("NV" + strconv.Itoa(n)) }

// NVLink reports whether the path avoids PCIe.
func (p Path) NVLink() bool { return strings.HasPrefix(string(p), "NV") }

// NIC is a network adapter.
type NIC struct {
	Name   string `json:"name"`
	Fabric Fabric `json:"fabric,omitempty"`
	Gbits  int    `json:"gbits,omitempty"`
	Down   bool   `json:"down,omitempty"`
}

// Fabric is a kind of network.
type Fabric string

// The fabrics, fastest first. The first two have RDMA.
const (
	InfiniBand Fabric = "infiniband"
	RoCE       Fabric = "roce"
	Ethernet   Fabric = "ethernet"
)

// Interconnect sums up the paths among some GPUs.
type Interconnect string

// The interconnects.
const (
	PCIeOnly    Interconnect = "pcie"
	NVLinkPairs Interconnect = "nvlink_pairs" // NVLink joins some of them
	NVLinkMesh  Interconnect = "nvlink"       // it joins every pair, with no switch that we know of
	NVSwitch    Interconnect = "nvswitch"
)

// Interconnect returns how the first n GPUs are joined, or with 0 all of them.
// It is empty for fewer than two, and where a path is unknown.
func (t Topology) Interconnect(n int) Interconnect {
	if n <= 0 || n > len(t.GPUs) {
		n = len(t.GPUs)
	}
	pairs, linked := 0, 0
	for i, seat := range t.GPUs[:n] {
		for j := range i {
			if j >= len(seat.Peers) || seat.Peers[j] == "" {
				return ""
			}
			if pairs++; seat.Peers[j].NVLink() {
				linked++
			}
		}
	}
	switch {
	case pairs == 0:
		return ""
	case linked == 0:
		return PCIeOnly
	case linked < pairs:
		return NVLinkPairs
	case t.NVSwitch != nil && *t.NVSwitch:
		return NVSwitch
	}
	return NVLinkMesh
}

// Fabric returns the fastest kind of network that is up. It is empty if an adapter of unknown kind might be faster.
func (t Topology) Fabric() Fabric {
	for _, fabric := range []Fabric{InfiniBand, RoCE, "", Ethernet} {
		if slices.ContainsFunc(t.NICs, func(n NIC) bool { return n.Fabric == fabric && !n.Down }) {
			return fabric
		}
	}
	return ""
}

// Inherited is one of NCCL's variables that a server gets without the campaign's asking.
type Inherited struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source string `json:"source"` // FromEnvironment, or the path of an nccl.conf

	// NCCL_CONF_FILE took the place of ~/.nccl.conf in 2.23. These hold only until Facts.Settle.
	OnlyNew bool `json:"only_new,omitempty"`
	OnlyOld bool `json:"only_old,omitempty"`
}

// Settle drops the settings of a file that this version of NCCL does not read. An unknown one counts as new.
func (f *Facts) Settle() {
	var minor int
	_, err := fmt.Sscanf(f.NCCLVersion, "2.%d", &minor)
	old := err == nil && minor < 23
	var kept []Inherited
	for _, v := range f.Inherited {
		if old && !v.OnlyNew || !old && !v.OnlyOld {
			kept = append(kept, Inherited{Name: v.Name, Value: v.Value, Source: v.Source})
		}
	}
	f.Inherited = kept
}

// FromEnvironment is the source of what the host's shell, its setup or an image exports. Unlike a file's setting, unset removes it.
const FromEnvironment = "environment"

// variables gives what expressions can see of a node's topology. Unknown facts are left out.
func (t Topology) variables() map[string]any {
	vars := map[string]any{}
	if kind := t.Interconnect(0); kind != "" {
		vars["gpu.interconnect"], vars["gpu.nvlink"] = string(kind), kind != PCIeOnly
		if kind != NVLinkMesh || t.NVSwitch != nil {
			vars["gpu.nvswitch"] = kind == NVSwitch
		}
	}
	var generations, widths, numa []int
	for _, seat := range t.GPUs {
		generations, widths = append(generations, seat.Best.Generation), append(widths, seat.Link.Width)
		if seat.NUMA != nil {
			numa = append(numa, *seat.NUMA)
		}
	}
	for name, figures := range map[string][]int{"pcie.generation": generations, "pcie.width": widths} {
		if len(figures) > 0 && slices.Min(figures) > 0 {
			vars[name] = slices.Min(figures)
		}
	}
	if slices.Sort(numa); len(numa) > 0 && len(numa) == len(t.GPUs) {
		vars["numa.count"] = len(slices.Compact(numa))
	}
	if fabric := t.Fabric(); fabric != "" {
		vars["nic.fabric"] = string(fabric)
		vars["nic.count"] = len(slices.DeleteFunc(slices.Clone(t.NICs), func(n NIC) bool { return n.Fabric != fabric || n.Down }))
	}
	return vars
}
