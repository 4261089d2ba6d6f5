package nccl

import (
	"regexp"
	"slices"
	"strconv"
)

var leadingInteger = regexp.MustCompile(`^[\s\v]*([-+]?)(0[xX][0-9a-fA-F]+|0[0-7]*|[1-9]\d*)`)

// strtoll reads as much of an integer as the text begins with, in the base that C gives it, and otherwise 0.
// It reports false where NCCL keeps its default: for nothing at all, and on overflow.
func strtoll(text string) (int64, bool) {
	m := leadingInteger.FindStringSubmatch(text)
	if m == nil {
		return 0, text != ""
	}
	n, err := strconv.ParseInt(m[1]+m[2], 0, 64)
	return n, err == nil
}

// level returns the distance that NCCL reads in NCCL_P2P_LEVEL or NCCL_NET_GDR_LEVEL, or "" if it reads none.
func (c Comm) level(name string) string {
	value, _ := c.text(name)
	switch {
	case slices.Contains([]string{"LOC", "NVL", "NVB", "PIX", "PXB", "PXN", "PHB", "SYS"}, value),
		value == "C2C" && !c.Release.before(26), value == "P2C" && !c.Release.before(27):
		return value
	case value != "" && '0' <= value[0] && value[0] <= '9':
		numbered := []string{"LOC", "PIX", "PXB", "PHB", "SYS"}
		n, _ := strtoll(value)
		return numbered[min(n, int64(len(numbered)-1))]
	}
	return ""
}
