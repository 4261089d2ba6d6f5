package agent

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// minSecret spares shorter strings, since hiding them would garble a log and protect nothing.
const minSecret = 4

// newRedactor replaces each secret by its name.
func newRedactor(secrets map[string]string) *strings.Replacer {
	marks := map[string]string{}
	for name, value := range secrets {
		for line := range strings.Lines(value) {
			for _, form := range printedForms(strings.TrimSpace(line)) {
				marks[form] = "{secret:" + name + "}"
			}
		}
	}
	var pairs []string
	// One secret may begin with another.
	for _, form := range slices.SortedFunc(maps.Keys(marks), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, form, marks[form])
	}
	return strings.NewReplacer(pairs...)
}

// printedForms lists how a secret can appear: as it is, inside JSON, inside Python's repr, or cut short.
func printedForms(secret string) []string {
	if len(secret) < minSecret {
		return nil
	}
	unquote := func(s string) string { return s[1 : len(s)-1] }
	slashed := strings.ReplaceAll(secret, `\`, `\\`)
	forms := []string{secret, slashed, strings.ReplaceAll(slashed, "'", `\'`), unquote(strconv.Quote(secret)), unquote(strconv.QuoteToASCII(secret))}
	for end := 2 * minSecret; end < len(secret); end++ {
		forms = append(forms, secret[:end]+"...")
	}
	return forms
}
