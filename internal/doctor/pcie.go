package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/host"
)

// superchip matches the GPUs that reach their CPU over NVLink-C2C. Their PCIe link is narrow by design, and carries no data.
var superchip = regexp.MustCompile(`\b(GH200|GB200|GB300|GB10)\b`)

// narrowLinks goes by the generation that a link allows, not by its present one, which an idle GPU lowers.
func narrowLinks(f *host.Facts) []Finding {
	var degraded, slotted grouped[int]
	best := map[string]int{}
	for i, seat := range f.Topology.GPUs {
		best[f.GPUs[i].Name] = max(best[f.GPUs[i].Name], seat.Best.Generation)
	}
	for i, seat := range f.Topology.GPUs {
		switch width := seat.Link.Width; {
		case width == 0, superchip.MatchString(f.GPUs[i].Name):
		case width < seat.Best.Width:
			degraded.add(fmt.Sprintf("the PCIe link is narrowed to x%d of x%d", width, seat.Best.Width), seat.Index)
		case width < seat.Lanes:
			slotted.add(fmt.Sprintf("the PCIe slot gives x%d of the card's x%d", width, seat.Lanes), seat.Index)
		}
		if own, others := seat.Best.Generation, best[f.GPUs[i].Name]; own > 0 && own < others {
			slotted.add(fmt.Sprintf("the PCIe slot allows generation %d where others have %d", own, others), seat.Index)
		}
	}
	for _, port := range f.Health.Ports {
		for _, index := range port.GPUs {
			if port.Width > 0 && port.Width < port.BestWidth {
				degraded.add(fmt.Sprintf("the link above the PCIe switch %s is narrowed to x%d of x%d", port.BusID, port.Width, port.BestWidth), index)
			}
		}
	}
	return append(aboutGPUs(degraded, Problem, "reseat the card and its riser or cable, and check how the BIOS divides the slot's lanes"),
		aboutGPUs(slotted, Problem, "use a full slot, and check its lanes and generation in the BIOS")...)
}

// overPCIe reports whether some GPUs are known to reach each other that way.
func overPCIe(f *host.Facts) bool {
	kind := f.Topology.Interconnect(0)
	return kind == host.PCIeOnly || kind == host.NVLinkPairs
}

// lostNVLinks finds a GPU with fewer links than others of its model. On a switch that is a fault; a bridge may just not be fitted.
func lostNVLinks(f *host.Facts) []Finding {
	t := f.Topology
	if t.Interconnect(0) == "" {
		return nil
	}
	switched := t.NVSwitch != nil && *t.NVSwitch
	widest, linked, most := make([]int, len(t.GPUs)), map[string]bool{}, 0
	for i, seat := range t.GPUs {
		for _, path := range seat.Peers {
			widest[i], linked[f.GPUs[i].Name] = max(widest[i], path.NVLinks()), linked[f.GPUs[i].Name] || path.NVLink()
		}
		most = max(most, widest[i])
	}
	var lost, unbridged grouped[int]
	for i, seat := range t.GPUs {
		switch none := linked[f.GPUs[i].Name] && !slices.ContainsFunc(seat.Peers, host.Path.NVLink); {
		case none && switched:
			lost.add("no NVLink is up, although an NVSwitch joins the other GPUs", seat.Index)
		case none:
			unbridged.add("no NVLink leads to the other GPUs, although some of those are joined by one", seat.Index)
		case switched && widest[i] > 0 && widest[i] < most:
			lost.add(fmt.Sprintf("%d NVLinks are up where others have %d", widest[i], most), seat.Index)
		}
	}
	return append(aboutGPUs(lost, Problem, "look at nvidia-smi nvlink --status, at dmesg and at the log of nvidia-fabricmanager"),
		aboutGPUs(unbridged, Note, "if a link or bridge is fitted, look at nvidia-smi nvlink --status")...)
}

func refusedP2P(f *host.Facts) []Finding {
	var linked, plain grouped[int]
	for _, seat := range f.Topology.GPUs {
		for j, access := range seat.P2P {
			switch {
			case access != host.Refused:
			case seat.Peers[j].NVLink():
				linked.add("the driver refuses P2P although NVLink is there", seat.Index)
			default:
				plain.add("the driver refuses P2P with some peers, so NCCL goes through host memory", seat.Index)
			}
		}
	}
	return append(aboutGPUs(linked, Problem, "look at nvidia-smi nvlink --status, and with NVSwitch see that nvidia-fabricmanager runs"),
		aboutGPUs(plain, Note, "nvidia-smi topo -p2p r says why; GeForce cards and many virtual machines have none")...)
}

const testP2P = "ringtune doctor --bandwidth shows whether P2P works"

func iommu(f *host.Facts) []Finding {
	switch {
	case !overPCIe(f):
	case f.Health.Virtual:
		return one(Unknown, "a virtual machine sees neither its host's IOMMU nor ACS, and either can break P2P", testP2P)
	case f.Health.IOMMU == host.IOMMUTranslating:
		return one(Problem, "the IOMMU translates the GPUs' addresses, which can hang or corrupt P2P over PCIe",
			"boot with iommu=pt or switch it off in the BIOS, or else set NCCL_P2P_DISABLE=1")
	case f.Health.IOMMU == "":
		return one(Unknown, "the IOMMU's mode cannot be read", testP2P)
	}
	return nil
}

const lookForACS = "look for ReqRedir+ in sudo lspci -vvv | grep ACSCtl"

func acs(f *host.Facts) []Finding {
	if f.Health.Virtual || !overPCIe(f) && !hasRDMA(f) {
		return nil
	}
	var on []string
	for _, port := range f.Health.Ports {
		if port.Redirects != nil && *port.Redirects {
			on = append(on, port.BusID)
		}
	}
	switch {
	case on != nil:
		return one(Problem, "ACS sends peer traffic up to the CPU, which slows or hangs it, at the switch ports "+strings.Join(on, ", "),
			"switch ACS off in the BIOS, or after each boot with setpci -s PORT ECAP_ACS+0x6.w=0000, as root")
	case f.Health.Ports == nil && f.Health.IOMMU == "":
		return one(Unknown, "the PCIe switches cannot be seen, so ACS is unknown", lookForACS)
	case slices.ContainsFunc(f.Health.Ports, func(p host.Bridge) bool { return p.Redirects == nil }):
		return one(Unknown, "only root can read whether ACS is on in the PCIe switches", lookForACS)
	}
	return nil
}
