package nccl

import (
	"regexp"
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
