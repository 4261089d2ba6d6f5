package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/record"
)

// warnings keeps to the trials that the verdict rests on, and to what any trial left behind.
func (p *page) warnings(r *record.Record, v analysis.Verdict) {
	warnings := slices.Clone(r.Warnings)
	add := func(where, warning string) {
		if !slices.ContainsFunc(warnings, func(said string) bool { return strings.HasSuffix(said, warning) }) {
			warnings = append(warnings, where+": "+warning)
		}
	}
	if n := len(slices.DeleteFunc(slices.Clone(r.Trials), func(t record.Trial) bool { return !t.Outdated })); n > 0 {
		warnings = append(warnings, fmt.Sprintf("%d trials were cut short under an earlier goal, and may do better under this one; with budget left, the search may try them again", n))
	}
	overridden := map[string]bool{}
	for _, t := range r.Trials {
		where, counts := fmt.Sprintf("Trial %d", t.Number), restsOn(v, t)
		for _, w := range t.Warnings {
			add(where, w)
		}
		for i, w := range overrides(t) { // once for each flag, since a range would fill the page
			if flag := t.Overrides[i].Flag; counts || !overridden[flag] {
				overridden[flag] = true
				add(where, w)
			}
		}
		for _, w := range slices.Concat(analysis.Ignored(t), analysis.Fallbacks(r, t)) {
			add(where, w)
		}
		if !counts {
			continue
		}
		for _, w := range t.Cautions {
			add(where, w)
		}
		for _, result := range t.Results {
			for _, w := range result.Warnings {
				warnings = append(warnings, fmt.Sprintf("%s, %s: %s", where, result.Name(), w))
			}
		}
	}
	if len(warnings) == 0 {
		return
	}
	for i, w := range warnings {
		warnings[i] = prose(w)
	}
	p.block("## Warnings")
	p.list(warnings)
}

// restsOn takes one confirming launch of each side for all of them.
func restsOn(v analysis.Verdict, t record.Trial) bool {
	if v.Result != nil {
		return t.Number == v.Result.Launches[0].Number || t.Number == v.Result.Baselines[0].Number
	}
	return t.Phase == record.Baseline && !t.Check || v.Best != nil && t.Number == v.Best.Number
}
