package measure

import (
	"context"
	"slices"
	"sync"

	"github.com/ringtune/ringtune/internal/outputcheck"
	"github.com/ringtune/ringtune/internal/wire"
	"github.com/ringtune/ringtune/loadgen"
)

// outputCheck asks the probes of one measurement. They come after the window,
// so that they take no place in its batches, but while the load still fills them.
type outputCheck struct {
	target  loadgen.Target
	request wire.LoadRequest
	answers []outputcheck.Answer
}

// ask sends, all at once, the probes that have no answer yet. Called again when the
// load has stopped, it asks what the busy server turned away or left waiting.
func (c *outputCheck) ask(ctx context.Context) {
	if c.answers == nil {
		for _, p := range c.request.Probes {
			c.answers = append(c.answers, outputcheck.Answer{Probe: p, Verdict: outputcheck.Unanswered})
		}
	}
	var asking sync.WaitGroup
	for i, a := range slices.Clone(c.answers) {
		if a.Verdict == outputcheck.Unanswered {
			asking.Go(func() { c.answers[i] = c.settle(ctx, i) })
		}
	}
	asking.Wait()
}

// settle asks twice where one answer should not decide. The baseline keeps the worse
// of its two, so that trials are held only to what it does reliably. A trial is asked
// again for what it missed, and keeps the better.
func (c *outputCheck) settle(ctx context.Context, i int) outputcheck.Answer {
	first, isBaseline := c.once(ctx, i), c.request.Reference == nil
	if first.Verdict == outputcheck.Unanswered || !isBaseline && !first.Missed(c.request.Reference[i]) {
		return first
	}
	second := c.once(ctx, i)
	if second.Verdict == outputcheck.Unanswered || isBaseline && second.Missed(first) || !isBaseline && first.Missed(second) {
		return second
	}
	return first
}

func (c *outputCheck) once(ctx context.Context, i int) outputcheck.Answer {
	ctx, cancel := context.WithTimeout(ctx, c.request.Options.StallTimeout)
	defer cancel()
	p := c.request.Probes[i]
	text, err := loadgen.Complete(ctx, c.target, p.Prompt, p.MaxTokens)
	if err != nil {
		return outputcheck.Answer{Probe: p, Text: err.Error(), Verdict: outputcheck.Unanswered}
	}
	return outputcheck.Judge(p, text)
}
