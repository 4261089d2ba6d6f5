package sim

import (
	"fmt"
	"slices"
	"strings"
)

// topologyXML is what NCCL_TOPO_DUMP_FILE gets: the GPUs of this node that are in the communicator, and the NICs.
func (c *comm) topologyXML() string {
	h := c.host()
	var b strings.Builder
	line := func(depth int, format string, args ...any) {
		fmt.Fprintf(&b, "%*s%s\n", 2*depth, "", fmt.Sprintf(format, args...))
	}
	pci := func(depth, bus int, class string, vendor, device, width int) {
		line(depth, `<pci busid="0000:%02x:00.0" class="%s" vendor="%#04x" device="%#04x" subsystem_vendor="%#04[3]x" subsystem_device="0x0000" link_speed="32.0 GT/s PCIe" link_width="%[5]d">`,
			bus, class, vendor, device, width)
	}
	gdr := 1
	if h.Faults.has(noGDR) {
		gdr = 0
	}
	gpus := c.nodes[c.here].GPUs
	line(0, `<system version="1">`)
	for cpu, affinity := range []string{"00000000,ffffffff,00000000,ffffffff", "ffffffff,00000000,ffffffff,00000000"} {
		line(1, `<cpu host_hash="%#x" numaid="%d" affinity="%s" arch="x86_64" vendor="GenuineIntel" familyid="6" modelid="143">`, h.ID, cpu, affinity)
		for first := cpu * gpuCount / 2; socket(first) == cpu; first += h.GPUsOnPCIeSwitch {
			pci(2, bus(first)-2, "0x060400", 0x1000, 0xc030, 16)
			for gpu := first; gpu < first+h.GPUsOnPCIeSwitch; gpu++ {
				rank := slices.Index(gpus, gpu)
				if rank < 0 {
					continue
				}
				pci(3, bus(gpu), "0x030200", 0x10de, h.Device, h.linkWidth(gpu))
				element := fmt.Sprintf(`<gpu dev="%d" sm="%d" rank="%d" gdr="%d"`, gpu, h.SM, rank, gdr)
				if h.NVLinks == 0 {
					line(4, "%s/>", element)
				} else {
					line(4, "%s>", element)
					for _, link := range h.nvlinkElements(gpu) {
						line(5, "%s", link)
					}
					line(4, "</gpu>")
				}
				line(3, "</pci>")
			}
			if c.ib {
				pci(3, bus(first)+1, "0x020700", 0x15b3, 0x1021, 16)
				line(4, "<nic>")
				line(5, `<net name="mlx5_%d" dev="%[1]d" latency="0" speed="400000" port="1" guid="%#x" maxconn="131072" gdr="%d"/>`, h.pcieSwitch(first), int(h.ID)<<8+first, gdr)
				line(4, "</nic>")
				line(3, "</pci>")
			}
			line(2, "</pci>")
		}
		if cpu == 0 && !c.ib {
			line(2, "<nic>")
			line(3, `<net name="eth0" dev="0" latency="0" speed="100000" port="0" guid="0x0" maxconn="65536" gdr="0"/>`)
			line(2, "</nic>")
		}
		line(1, "</cpu>")
	}
	line(0, "</system>")
	return b.String()
}

func (b board) nvlinkElements(gpu int) []string {
	const element = `<nvlink target="0000:%02x:00.0" count="%d" tclass="%s"/>`
	if !b.NVSwitch {
		return []string{fmt.Sprintf(element, bus(gpu^1), b.NVLinks, "0x030200")}
	}
	var links []string
	for i, count := range []int{4, 5, 5, 4} {
		links = append(links, fmt.Sprintf(element, 5+i, count, "0x068000"))
	}
	return links
}
