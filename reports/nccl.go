package reports

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/record"
)

// Surprises says where a trial did not run as it was told to: flags that the engine changed, variables that NCCL ignored, and slower transports.
func Surprises(r *record.Record, t record.Trial) []string {
	lines := slices.Concat(overrides(t), analysis.Ignored(t), analysis.Fallbacks(r, t))
	for i, line := range lines {
		lines[i] = Plain(line)
	}
	return lines
}

func overrides(t record.Trial) []string {
	var lines []string
	for _, o := range t.Overrides {
		lines = append(lines, fmt.Sprintf("the engine overrode %s=%s, and ran with %s", o.Flag, o.Given, o.Used))
	}
	return lines
}

// bottleneck judges the level that gave the recommended trial its objective.
func bottleneck(r *record.Record, v analysis.Verdict) *analysis.Bottleneck {
	if v.Best == nil {
		return nil
	}
	t := *v.Best
	if v.Kind == analysis.Confirmed { // its own window may have been a short one
		t = v.Result.Launches[0]
	}
	return new(analysis.Diagnose(r, t, headline(r, t)))
}

var bounds = map[analysis.Bound]string{
	analysis.ByClient: "the client", analysis.ByKVCapacity: "KV capacity", analysis.ByCompute: "compute", analysis.ByCommunication: "communication",
}

func (p *page) bottleneck(r *record.Record, v analysis.Verdict) {
	b := bottleneck(r, v)
	if b == nil {
		return
	}
	p.block("## Bottleneck")
	finding := "It is not clear what bounds the best configuration"
	if bound, ok := bounds[b.Bound]; ok {
		finding = "The best configuration looks **bound by " + bound + "**"
	}
	evidence := ""
	if len(b.Evidence) > 0 {
		evidence = fmt.Sprintf(" In trial %d at %s, %s.", b.Trial, prose(b.Level), prose(strings.Join(b.Evidence, "; ")))
	}
	p.block("%s: %s.%s", finding, prose(b.Reason), evidence)
	var next []string
	for _, step := range b.Next {
		next = append(next, prose(step))
	}
	p.list(next)
}

func (p *page) nccl(r *record.Record, v analysis.Verdict) {
	trials := []*record.Trial{r.Baseline("")}
	if v.Best != nil && v.Best.Phase != record.Baseline {
		trials = []*record.Trial{r.Baseline(v.Best.Slot), v.Best}
	}
	var rows [][]string
	for _, t := range trials {
		if t == nil || t.NCCL == nil {
			continue
		}
		var read []string
		for _, name := range slices.Sorted(maps.Keys(t.NCCL.Read)) {
			read = append(read, name+"="+t.NCCL.Read[name])
		}
		count := func(n int) string { return strings.TrimLeft(strconv.Itoa(n), "0") }
		label := trialLink(*t, "nccl/")
		if t.Phase == record.Baseline {
			label += " (baseline)"
		}
		rows = append(rows, []string{label, prose(t.NCCL.Version), count(t.NCCL.Ranks), prose(t.NCCL.Route()), count(t.NCCL.Channels), count(t.NCCL.NVLS), codes(read)})
	}
	if rows != nil {
		p.block("NCCL's own log shows:")
		p.table([]string{"Trial", "NCCL", "Ranks", "Transport", "Channels", "NVLS channels", "Variables read"}, rows)
	}
}
