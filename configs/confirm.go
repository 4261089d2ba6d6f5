package configs

import "time"

const (
	defaultLaunches = 5  // detect +8% at 3% noise 94 times in 100
	soakWindows     = 10 // by default
	longestSoak     = 10 * time.Minute
)

// Confirm says how the best trials are simplified and launched again. The zero value is not at all.
type Confirm struct {
	Top      int           // how many finalists
	Launches int           // of each finalist, and of the baseline
	Soak     time.Duration // how long a finalist's first launch is kept under load afterwards
}

func (p *parser) parseConfirm(n node) {
	if n.kind == mapping {
		n = p.fields(n, "top", "launches", "soak")
	} else if !p.boolean(n, true) {
		return
	}
	c := Confirm{
		Top:      p.integer(n.get("top"), 1, 1, 100),
		Launches: p.integer(n.get("launches"), defaultLaunches, 1, 100),
	}
	if on, isSwitch := n.get("soak").asSwitch(); on || !isSwitch {
		c.Soak = p.duration(n.get("soak"), min(soakWindows*p.campaign.Measure.Window, longestSoak), 0)
	}
	if c.Launches == 1 {
		p.warnf(n.get("launches"), "one launch of each gives no interval, so the gain will stay unconfirmed; write 5, or at least 2")
	}
	p.campaign.Confirm = c
}
