package configs

import (
	"strings"

	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/loadgen"
)

func (p *parser) parseGoal(n node) {
	n = p.fields(n, "maximize", "minimize", "subject_to", "levels")
	c := p.campaign
	c.Goal.Geomean = p.oneOf(n.get("levels"), "best", "best", "geomean") == "geomean"
	if len(c.Workloads) == 0 {
		return
	}
	levels := map[string][]float64{}
	for _, w := range c.Workloads {
		levels[w.Name] = []float64{}
		for _, l := range w.Levels {
			levels[w.Name] = append(levels[w.Name], max(float64(l.Concurrency), l.Rate))
		}
	}

	objective := n.get("maximize")
	if c.Goal.Minimize = n.has("minimize"); c.Goal.Minimize {
		objective = n.get("minimize")
		if n.has("maximize") {
			p.errorf(objective, "a goal has one objective; keep maximize or minimize, and turn the other into a limit under subject_to")
		}
	}
	var err error
	c.Goal.Ref, err = goal.ParseRef(p.text(objective, c.Workloads[0].Name+".output_tok_s"), levels)
	if objective.kind != absent {
		p.checkMetric(objective, c.Goal.Ref, err)
	}
	if metric := c.Goal.Metric; err == nil && objective.kind != absent && c.Goal.Minimize != (goal.IsLatency(metric) || metric == "error_rate" || metric == "power_w") {
		p.warnf(objective, "the worst server will win on %s; swap maximize and minimize unless you mean that", metric)
	}
	for _, item := range n.get("subject_to").each() {
		if text := p.text(item, ""); text != "" {
			limit, err := goal.ParseLimit(text, levels)
			p.checkMetric(item, limit.Ref, err)
			c.Goal.Limits = append(c.Goal.Limits, limit)
		}
	}
}

func (p *parser) checkMetric(at node, ref goal.Ref, parseErr error) {
	if parseErr != nil {
		p.errorf(at, "%v", parseErr)
		return
	}
	for _, w := range p.campaign.Workloads {
		if w.Name != ref.Workload {
			continue
		}
		if ref.Metric == "goodput_tok_s" && w.Goodput == (loadgen.RequestLimits{}) {
			p.errorf(at, "goodput counts requests that meet limits, and %s has none; add to it goodput: {ttft: 2s, tpot: 50ms}", w.Name)
		}
		if family, _, _ := strings.Cut(ref.Metric, "."); w.OutputTokens.Max == 1 && (family == "tpot" || family == "itl") {
			p.errorf(at, "%s needs replies of two tokens or more; raise output_tokens of %s", ref.Metric, w.Name)
		}
	}
}
