// Package suggest finds the word that someone meant to type.
package suggest

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the option closest to word, if one is close enough to be a slip.
func Nearest(word string, options []string) (string, bool) {
	best, limit := "", max(2, len(word)/3)+1
	for _, option := range slices.Sorted(slices.Values(options)) {
		d := levenshtein.ComputeDistance(fold(word), fold(option))
		if d < limit && d < len(word) {
			best, limit = option, d
		}
	}
	return best, best != ""
}

// Fix advises the nearest option, or else lists them all.
func Fix(word string, options []string) string {
	if near, ok := Nearest(word, options); ok {
		return "did you mean " + near + "?"
	}
	return "use one of " + strings.Join(options, ", ")
}

func fold(s string) string {
	return strings.ToLower(strings.ReplaceAll(s, "-", "_"))
}
