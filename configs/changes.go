package configs

import (
	"maps"
	"slices"
)

// harmless lists the keys of the compared sections that cannot alter a finished measurement.
var harmless = []string{"server.startup_timeout", "server.secrets", "measure.stall_timeout"}

// ChangesSince lists the keys in which the campaign differs from an earlier text of it, among
// those that decide what a trial's figures mean. Comments, layout and order do not count.
func (c *Campaign) ChangesSince(earlier []byte) []string {
	was, now := newParser(c.File, earlier).document(earlier), c.root
	var changes []string
	for _, section := range []string{"server", "workloads", "measure"} {
		changes = append(changes, differences(was.get(section), now.get(section))...)
	}
	return changes
}

func differences(a, b node) []string {
	if slices.Contains(harmless, a.path) {
		return nil
	}
	if (a.kind == mapping || a.kind == absent) && (b.kind == mapping || b.kind == absent) {
		keys := map[string]bool{}
		for _, entry := range slices.Concat(a.items, b.items) {
			keys[entry.key] = true
		}
		var changes []string
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			changes = append(changes, differences(a.get(key), b.get(key))...)
		}
		return changes
	}
	same := func(x, y node) bool { return differences(x, y) == nil }
	if a.kind == b.kind && a.text == b.text && (a.tag == "!!bool") == (b.tag == "!!bool") && slices.EqualFunc(a.items, b.items, same) {
		return nil
	}
	return []string{a.path}
}
