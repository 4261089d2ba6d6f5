package loadgen

import (
	"math"
	"time"
)

// longReply is enough chunks for a short last one not to bias the tokens a chunk.
const longReply = 100

// A ratio is a quotient of two sums.
type ratio struct{ num, den float64 }

func (r *ratio) add(num, den float64) { r.num, r.den = r.num+num, r.den+den }

func (r ratio) or(unknown float64) float64 {
	if r.den == 0 {
		return unknown
	}
	return r.num / r.den
}

// A tally holds the sums from which a Result is made.
type tally struct {
	windowSums
	replySums
}

// windowSums are of the window.
type windowSums struct {
	ttft, tpot, itl, e2e    histogram
	chunkGaps               histogram // between chunks whose tokens were unknown
	sendLag, timerLag       histogram
	sent, finished, overdue int
	output, input           float64
	replies                 float64 // each by the share of it that arrived
	estimated               float64 // output of open requests that usage had not confirmed
	good, goodOpening       ratio   // tokens of requests within the limits, to all tokens
	errors                  map[string]int
	firstError              string
	meanOpen                ratio
	peakOpen, peakStreaming int
}

// replySums are of every request that succeeded, warm-up included.
type replySums struct {
	perChunk, perChunkShort ratio // tokens to chunks, in typical and in much shortened replies
	perSize                 ratio // prompt tokens to request.size
	missed                  ratio // the same, for the distance between the two
	cached                  ratio // cached prompt tokens to all
	filled                  ratio // tokens received to tokens asked for, in requests of full length
	stopped                 ratio // replies that the model ended early, to all
}

func (t *tally) learn(s *stream, r reply) {
	if s.output == s.full || s.chunks >= longReply {
		t.perChunk.add(float64(s.tokens), float64(s.chunks))
	} else {
		t.perChunkShort.add(float64(s.tokens), float64(s.chunks))
	}
	if s.output == s.full {
		t.filled.add(float64(s.tokens), float64(s.output))
	}
	if s.tokens < s.output {
		t.stopped.num++
	}
	t.stopped.den++
	if r.prompt > 0 {
		t.perSize.add(float64(r.prompt), float64(s.size))
		t.missed.add(math.Abs(float64(r.prompt-s.size)), float64(s.size))
		t.cached.add(float64(r.cached), float64(r.prompt))
	}
}

// tokensPerChunk is the weight of a chunk that usage has not covered, as in a request that was
// still open on a server with final usage only. It comes from the usage of other requests.
func (m *meter) tokensPerChunk() (tokens float64, known bool) {
	pending := m.chunkGaps.n > 0
	for s := range m.open {
		pending = pending || s.pendingInWindow > 0
	}
	short := m.perChunkShort
	return m.perChunk.or(1), m.perChunk.den > 0 || !pending || short.den >= longReply/10 && short.num == short.den
}

func (t *tally) countFinished(s *stream, limits RequestLimits) {
	t.finished++
	tokens := float64(s.tokens)
	if tpot, ok := s.tpot(tokens); ok {
		t.tpot.add(tpot, 1)
	}
	length := tokens
	if s.output < s.full && s.tokens == s.output {
		length = t.expectedLength(s, tokens)
	}
	if !s.hastened && (!s.opening || s.output == s.full && s.inWindow >= tokens-0.5) {
		t.e2e.add(s.last.Sub(s.due).Seconds(), 1)
	}
	t.credit(s, length, s.meets(limits, s.last, tokens, length))
}

// countOpen credits a request that the end of the window cut off.
func (t *tally) countOpen(s *stream, limits RequestLimits, end time.Time, perChunk float64) {
	if s.chunks == 0 {
		return
	}
	tokens := float64(s.tokens) + perChunk*float64(s.pending)
	t.estimated += perChunk * float64(s.pendingInWindow)
	s.spread(perChunk)
	length := t.expectedLength(s, tokens)
	t.credit(s, length, s.meets(limits, end, tokens, length))
}

// expectedLength is how long a reply that we shortened or cut off would have been.
func (t *tally) expectedLength(s *stream, tokens float64) float64 {
	return max(tokens, float64(s.full)*t.filled.or(1))
}

// credit adds the part of a request that fell in the window. Its prompt counts in proportion, so
// the total does not depend on how many long requests happened to start there.
func (t *tally) credit(s *stream, length float64, good bool) {
	prompt := float64(s.prompt)
	if prompt == 0 {
		prompt = float64(s.size) * t.perSize.or(0)
	}
	t.output += s.inWindow
	t.replies += s.inWindow / length
	t.input += prompt * s.inWindow / length

	share := &t.good
	if s.opening || s.hastened {
		share = &t.goodOpening
	}
	share.den += s.inWindow
	if good {
		share.num += s.inWindow
	}
}

func (t *tally) countFailed(err error) {
	if t.errors == nil {
		t.errors, t.firstError = map[string]int{}, err.Error()
	}
	t.errors[kindOf(err)]++
}

// countOverdue adds open requests that have already taken longer than most finished ones, at the
// least that they can come to. Otherwise a server could meet a limit by starving some requests.
func (t *tally) countOverdue(open map[*stream]struct{}, end time.Time) {
	ttft, tpot, e2e := t.ttft.quantile(0.95), t.tpot.quantile(0.95), t.e2e.quantile(0.95)
	addAbove := func(h *histogram, usual, least float64) bool {
		late := h.n > 0 && least > usual*growth
		if late {
			h.add(least, 1)
		}
		return late
	}
	for s := range open {
		age := end.Sub(s.due).Seconds()
		if s.chunks == 0 {
			addAbove(&t.ttft, ttft, age)
		} else if timed := float64(s.output) - s.untimed; timed >= 1 {
			addAbove(&t.tpot, tpot, end.Sub(s.timedFrom).Seconds()/timed)
		}
		if addAbove(&t.e2e, e2e, age) && age > 2*e2e {
			t.overdue++
		}
	}
}
