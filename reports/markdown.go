package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ringtune/ringtune/internal/analysis"
	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/record"
)

// Markdown returns the report for people.
func Markdown(r *record.Record) []byte {
	var p page
	p.block("# %s", prose(r.Name))
	if r.Simulated {
		p.block("> **Simulated.** The server and its GPUs are a model. No figure here comes from real hardware.")
	}
	v := analysis.Conclude(r)
	p.block("**%s**", prose(verdict(r, v)))
	if v.Kind == analysis.Unconfirmed {
		p.block("Each figure comes from one launch, and the best of many noisy launches reads high. %s", whyUnconfirmed(r, v))
	}
	if v.Newer != nil {
		p.block("Trial %d leads the search, with %s in one launch, but is not confirmed.", v.Newer.Number, goal.Format(r.Goal.Metric, *v.Newer.Objective))
	}
	p.progress(r)
	if v.Best != nil {
		p.configuration(r, v)
		p.comparison(r, v)
	}
	p.confirmation(r, v)
	p.effects(r, v)
	p.bottleneck(r, v)
	p.tradeOffs(r)
	p.ranking(r)
	p.failures(r)
	p.lessons(r)
	p.pruned(r)
	p.warnings(r, v)
	p.setup(r)
	p.nccl(r, v)
	return []byte(strings.TrimSuffix(p.String(), "\n"))
}

func (p *page) progress(r *record.Record) {
	counts := map[record.State]int{}
	for _, t := range r.Trials {
		counts[t.State]++
	}
	tally := []string{fmt.Sprintf("%d measured", counts[record.OK])}
	for _, state := range []record.State{record.Stopped, record.Failed, record.Interrupted, record.Running} {
		if counts[state] > 0 {
			tally = append(tally, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	state := "The run is in progress."
	if r.Ending != "" {
		state = fmt.Sprintf("The run ended because %s.", prose(r.Ending))
	}
	p.block("Trials: %s, in %v. %s", strings.Join(tally, ", "), r.Elapsed.Round(time.Second), state)
}

func (p *page) configuration(r *record.Record, v analysis.Verdict) {
	best := v.Best
	p.block("## Best configuration")
	for node, command := range exported(r, best) {
		switch {
		case len(best.Commands) == 1:
			p.block("[best.sh](best.sh) runs this:")
		case node == 0:
			p.block("[best.sh](best.sh) is to be started on each of the %d nodes. On node 0 it runs this:", len(best.Commands))
		default:
			p.block("On node %d:", node)
		}
		p.block("%[1]ssh\n%[2]s\n%[1]s", fence(command.Shell(), 3), command.Shell())
	}
	var rows [][]string
	for _, d := range differences(r, *best) {
		rows = append(rows, []string{code(d.setting), code(d.from), code(d.to)})
	}
	if rows != nil {
		p.table([]string{"Setting", "Baseline", fmt.Sprintf("Trial %d", best.Number)}, rows)
	}
	if v.Kind != analysis.Confirmed || v.Result.Leader == 0 {
		return
	}
	kept := Changes(r, *best)
	if dropped := slices.DeleteFunc(Changes(r, r.Trials[v.Result.Leader-1]), func(c string) bool { return slices.Contains(kept, c) }); len(dropped) > 0 {
		p.block("The search's trial %d also had %s, which did not help and %s left out.", v.Result.Leader, codes(dropped), map[bool]string{true: "is", false: "are"}[len(dropped) == 1])
	}
}

func (p *page) pruned(r *record.Record) {
	if len(r.Pruned) == 0 {
		return
	}
	p.block("## Pruned")
	p.block("These were never launched, and cost no budget.")
	var rows [][]string
	for i, entry := range r.Pruned {
		reason := prose(entry.Reason)
		if i > 0 && entry.Reason == r.Pruned[i-1].Reason {
			reason = "as above"
		}
		rows = append(rows, []string{code(entry.Setting + "=" + entry.Value), code(entry.With), code(entry.Rule), reason})
	}
	p.table([]string{"Setting", "Only with", "Rule", "Why"}, rows)
}

func (p *page) setup(r *record.Record) {
	p.block("## Set-up")
	objective := r.Goal.Direction() + " " + code(r.Goal.String())
	if r.Goal.Geomean {
		objective += ", as a geometric mean over its levels"
	}
	for _, limit := range r.Goal.Limits {
		objective += ", with " + code(limit.String())
	}
	p.block("Goal: %s. Sampler: %s, seed %d. Started: %s. Campaign: [campaign.yaml](campaign.yaml).",
		objective, prose(r.Sampler), r.Seed, r.Started().UTC().Format("2006-01-02 15:04 MST"))

	var rows [][]string
	for _, slot := range r.Hosts() {
		for rank, node := range slot.Nodes {
			part := ""
			if len(slot.Nodes) > 1 {
				part = fmt.Sprintf("%d: %s", rank, prose(node.Hostname))
			}
			rows = append(rows, []string{
				code(slot.Name), part, prose(node.Hardware()), prose(node.Driver), prose(node.GPUSource), strconv.Itoa(node.CPUs),
				prose(r.Engine + " " + cmp.Or(node.EngineVersion, "(version unknown)")), prose(node.NCCLVersion), codes(images(node)),
			})
		}
	}
	p.table([]string{"Host", "Node", "GPUs", "Driver", "Read through", "CPUs", "Engine", "NCCL", "Images"}, rows)
}

func images(node host.Facts) []string {
	var names []string
	for _, image := range node.Images {
		names = append(names, image.Name+" = "+cmp.Or(image.Digest, image.ID))
	}
	return names
}
