package main

import (
	"regexp"
	"slices"
	"strconv"
	"time"
)

// A trace is vLLM's own account of a span of time. It is read apart from ringtune's scraper, to check that too.
type trace []reading

type reading struct {
	at              time.Time
	tokens, running float64
}

var (
	tokensSeries  = regexp.MustCompile(`\nvllm:generation_tokens_total\S* (\S+)`)
	runningSeries = regexp.MustCompile(`\nvllm:num_requests_running\S* (\S+)`)
)

// watch reads the server's metrics five times a second until it is stopped.
func watch(server *endpoint) (stop func() trace) {
	done := make(chan trace)
	go func() {
		var t trace
		for {
			if page, err := server.get("/metrics"); err == nil {
				t = append(t, reading{time.Now(), value(tokensSeries, page), value(runningSeries, page)})
			}
			select {
			case done <- t:
				return
			case <-time.After(200 * time.Millisecond):
			}
		}
	}()
	return func() trace { return <-done }
}

func value(series *regexp.Regexp, page []byte) (x float64) {
	if match := series.FindSubmatch(page); match != nil {
		x, _ = strconv.ParseFloat(string(match[1]), 64)
	}
	return x
}

func (t trace) between(start, end time.Time) trace {
	return slices.DeleteFunc(slices.Clone(t), func(r reading) bool { return r.at.Before(start) || r.at.After(end) })
}

func (t trace) lastToken() (at time.Time) {
	for i := 1; i < len(t); i++ {
		if t[i].tokens > t[i-1].tokens {
			at = t[i].at
		}
	}
	return at
}

func (t trace) rate() float64 {
	if len(t) < 2 {
		return 0
	}
	first, last := t[0], t[len(t)-1]
	return (last.tokens - first.tokens) / last.at.Sub(first.at).Seconds()
}

// whileRunning leaves out ramp-up and drain. It gives the rate from the first to the last reading
// with that many requests running, and the share of the trace that lies between them.
func (t trace) whileRunning(requests float64) (rate, share float64) {
	full := slices.DeleteFunc(slices.Clone(t), func(r reading) bool { return r.running < requests })
	if len(full) < 2 {
		return 0, 0
	}
	return full.rate(), full[len(full)-1].at.Sub(full[0].at).Seconds() / t[len(t)-1].at.Sub(t[0].at).Seconds()
}
