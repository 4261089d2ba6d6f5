package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/internal/summary"
)

const openWarnings = 5

func (p *page) warnings() {
	lines := p.warningLines()
	if len(lines) == 0 {
		return
	}
	open := min(len(lines), openWarnings)
	p.block("### Warnings")
	p.list(each(lines[:open], prose))
	p.fold(counted(len(lines)-open, "more warning", "more warnings"), func() { p.list(each(lines[open:], prose)) })
}

// warningLines has the run's own warnings, all those of the trials that the verdict rests on, and then what any other left behind.
func (p *page) warningLines() []string {
	r, v := p.r, p.v
	var warnings []string
	said := map[string]bool{}
	add := func(where, warning string) {
		if !said[warning] && !slices.ContainsFunc(r.Warnings, func(w string) bool { return strings.HasSuffix(w, warning) }) {
			said[warning], warnings = true, append(warnings, where+": "+warning)
		}
	}
	others := slices.DeleteFunc(slices.Clone(r.Trials), func(t record.Trial) bool { return restsOn(v, t) })
	decisive := slices.DeleteFunc(slices.Clone(r.Trials), func(t record.Trial) bool { return !restsOn(v, t) })
	general := slices.Clone(r.Warnings)
	if n := len(slices.DeleteFunc(slices.Clone(r.Trials), func(t record.Trial) bool { return !t.Outdated })); n > 0 {
		general = append(general, fmt.Sprintf("%d trials were cut short under an earlier goal, and may do better under this one; with budget left, the search may try them again", n))
	}
	overridden := map[string]bool{}
	for _, t := range slices.Concat(decisive, others) {
		where, counts := fmt.Sprintf("Trial %d", t.Number), restsOn(v, t)
		for _, w := range slices.Concat(t.Warnings, analysis.Ignored(t), analysis.Fallbacks(r, t)) {
			add(where, w)
		}
		for i, w := range summary.Overrides(t) { // once for each flag, since a range would fill the page
			if flag := t.Overrides[i].Flag; counts || !overridden[flag] {
				overridden[flag] = true
				add(where, w)
			}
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
	return slices.Concat(general, warnings)
}

// restsOn takes one confirming launch of each side for all of them.
func restsOn(v analysis.Verdict, t record.Trial) bool {
	if v.Result != nil {
		return t.Number == v.Result.Launches[0].Number || t.Number == v.Result.Baselines[0].Number
	}
	return t.Phase == record.Baseline && !t.Check || v.Best != nil && t.Number == v.Best.Number
}
