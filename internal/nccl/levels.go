package nccl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/host"
)

// levels are NCCL's distances, nearest first.
var levels = []string{"LOC", "NVL", "NVB", "C2C", "PIX", "PXB", "P2C", "PXN", "PHB", "SYS"}

// level returns the distance that NCCL reads in NCCL_P2P_LEVEL or NCCL_NET_GDR_LEVEL, or "" if it reads none.
func (c Comm) level(name string) string {
	value, _ := c.text(name)
	return c.Release.level(value)
}

func (r Release) level(value string) string {
	switch {
	case value == "C2C" && r.before(26), value == "P2C" && r.before(27):
	case slices.Contains(levels, value):
		return value
	case value != "" && '0' <= value[0] && value[0] <= '9':
		numbered := []string{"LOC", "PIX", "PXB", "PHB", "SYS"}
		n, _ := strtoll(value)
		return numbered[min(n, int64(len(numbered)-1))]
	}
	return ""
}

// Reaches reports whether a value of one of those variables, or else NCCL's usual level, reaches over a path.
// An unknown path is out of reach.
func (r Release) Reaches(value string, path host.Path) bool {
	if path.NVLink() {
		path = "NVL"
	}
	distance := slices.Index(levels, strings.Replace(string(path), "NODE", "PHB", 1))
	return distance > 0 && distance <= slices.Index(levels, cmp.Or(r.level(value), "PXB"))
}
