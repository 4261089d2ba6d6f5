package sim

import (
	"fmt"
	"strings"
)

const topoLegend = `
Legend:

  X    = Self
  SYS  = Connection traversing PCIe as well as the SMP interconnect between NUMA nodes (e.g., QPI/UPI)
  NODE = Connection traversing PCIe as well as the interconnect between PCIe Host Bridges within a NUMA node
  PHB  = Connection traversing PCIe as well as a PCIe Host Bridge (typically the CPU)
  PXB  = Connection traversing multiple PCIe bridges (without traversing the PCIe Host Bridge)
  PIX  = Connection traversing at most a single PCIe bridge
  NV#  = Connection traversing a bonded set of # NVLinks
`

const p2pLegend = `
Legend:

  X    = Self
  OK   = Status Ok
  CNS  = Chipset not supported
  GNS  = GPU not supported
  TNS  = Topology not supported
  NS   = Not supported
  U    = Unknown
`

func (h host) topoMatrix() string {
	var names []string
	var places []int // of a NIC, that of a GPU on its switch
	for gpu := range gpuCount {
		names, places = append(names, fmt.Sprintf("GPU%d", gpu)), append(places, gpu)
	}
	for nic := range h.nics() {
		names, places = append(names, fmt.Sprintf("NIC%d", nic)), append(places, nic*h.GPUsOnPCIeSwitch)
	}
	labels := map[path]string{pathNVL: fmt.Sprintf("NV%d", h.NVLinks), pathPIX: "PIX", pathPHB: "NODE", pathSYS: "SYS"}
	var b strings.Builder
	fmt.Fprintf(&b, "\t\x1b[4m%s\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m\n", strings.Join(names, "\t"))
	for i, name := range names {
		b.WriteString(name)
		for j := range names {
			switch {
			case i == j:
				b.WriteString("\t X ")
			case max(i, j) < gpuCount:
				b.WriteString("\t" + labels[h.path(i, j)])
			default:
				b.WriteString("\t" + labels[h.pciePath(places[i], places[j])])
			}
		}
		if first := 32 * socket(i); i < gpuCount {
			fmt.Fprintf(&b, "\t%d-%d,%d-%d\t%d\t\tN/A\n", first, first+31, first+64, first+95, socket(i))
		} else {
			b.WriteString("\t\t\t\t\n")
		}
	}
	b.WriteString(topoLegend)
	if h.nics() > 0 {
		b.WriteString("\nNIC Legend:\n\n")
		for nic := range h.nics() {
			fmt.Fprintf(&b, "  NIC%d: mlx5_%[1]d\n", nic)
		}
		b.WriteString("\n")
	}
	return b.String()
}

func (h host) p2pMatrix(overNVLink bool) string {
	var b strings.Builder
	b.WriteString(" \t\x1b[4m")
	for gpu := range gpuCount {
		fmt.Fprintf(&b, "GPU%d\t", gpu)
	}
	b.WriteString("\x1b[0m\n")
	for from := range gpuCount {
		fmt.Fprintf(&b, " GPU%d\t", from)
		for to := range gpuCount {
			switch {
			case from == to:
				b.WriteString("X\t")
			case overNVLink && (h.path(from, to) != pathNVL || h.Faults.has(noP2P)):
				b.WriteString("NS\t")
			case h.Faults.has(noP2P):
				b.WriteString("CNS\t")
			default:
				b.WriteString("OK\t")
			}
		}
		b.WriteString("\n")
	}
	return b.String() + p2pLegend
}

func (h host) nvlinkStatus() string {
	if h.NVLinks == 0 {
		return ""
	}
	var b strings.Builder
	for gpu := range gpuCount {
		fmt.Fprintf(&b, "GPU %d: %s (UUID: %s)\n", gpu, h.GPU, h.uuid(gpu))
		for link := range h.NVLinks {
			fmt.Fprintf(&b, "\t Link %d: 26.562 GB/s\n", link)
		}
	}
	return b.String()
}
