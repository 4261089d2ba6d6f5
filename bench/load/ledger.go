package main

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A ledger is what the known server really sent. It shares no code with the load generator that it judges.
type ledger struct {
	requests, tokens atomic.Int64

	mu      sync.Mutex
	replies []*reply
	opened  time.Time // of the client's window
}

type reply struct {
	arrived  time.Time
	chunks   []chunk
	finished bool
}

type chunk struct {
	at     time.Time
	tokens int
}

func (l *ledger) add(r *reply, tokens int, last bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(r.chunks) == 0 {
		l.replies = append(l.replies, r)
	}
	r.chunks, r.finished = append(r.chunks, chunk{time.Now(), tokens}), last
}

// markWindow relies on ringtune asking for metrics as its window opens.
func (l *ledger) markWindow(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.opened.IsZero() {
		l.opened = time.Now()
	}
	http.NotFound(w, r)
}

type counts struct{ Requests, Tokens int64 }

func (l *ledger) serveCounts(w http.ResponseWriter, _ *http.Request) {
	_ = json.NewEncoder(w).Encode(counts{l.requests.Load(), l.tokens.Load()})
}

// serveTruth gives the metrics of a window of the length asked for, under ringtune's names.
func (l *ledger) serveTruth(w http.ResponseWriter, r *http.Request) {
	window, err := time.ParseDuration(r.FormValue("window"))
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil || l.opened.IsZero() {
		http.Error(w, "no window is known", http.StatusBadRequest)
		return
	}
	inside := func(c chunk) bool { return !c.at.Before(l.opened) && c.at.Sub(l.opened) < window }
	var ttfts, tpots []float64
	output := 0
	for _, reply := range l.replies {
		first, last, later := reply.chunks[0], reply.chunks[len(reply.chunks)-1], -reply.chunks[0].tokens
		for _, c := range reply.chunks {
			if later += c.tokens; inside(c) {
				output += c.tokens
			}
		}
		if inside(first) {
			ttfts = append(ttfts, first.at.Sub(reply.arrived).Seconds())
		}
		if reply.finished && inside(last) && later > 0 {
			tpots = append(tpots, last.at.Sub(first.at).Seconds()/float64(later))
		}
	}
	_ = json.NewEncoder(w).Encode(map[string]float64{
		"output_tok_s": float64(output) / window.Seconds(), "ttft.p50": median(ttfts), "tpot.p50": median(tpots),
	})
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}
