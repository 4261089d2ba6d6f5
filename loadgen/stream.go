package loadgen

import "time"

// A stream is the progress of one request. The meter's lock guards it.
type stream struct {
	request
	due, first, last time.Time

	chunks      int
	tokens      int     // that usage has confirmed
	firstTokens float64 // those in the first chunk
	inWindow    float64 // those that arrived in the window
	prompt      int

	// Chunks that no usage has covered yet, and how many of them arrived in the window.
	pending, pendingInWindow int
}

// confirm spreads newly reported tokens evenly over the pending chunks. With running usage that is
// one chunk, and with final usage the whole reply.
func (s *stream) confirm(tokens int) {
	s.spread(float64(tokens) / float64(s.pending))
	s.tokens += tokens
}

func (s *stream) spread(perChunk float64) {
	if s.firstTokens == 0 {
		s.firstTokens = perChunk
	}
	s.inWindow += perChunk * float64(s.pendingInWindow)
	s.pending, s.pendingInWindow = 0, 0
}

func (s *stream) ttft() float64 { return s.first.Sub(s.due).Seconds() }

// tpot leaves out every token of the first chunk, since those took no time after it.
func (s *stream) tpot(tokens float64) (seconds float64, ok bool) {
	if s.chunks < 2 || tokens <= s.firstTokens {
		return 0, false
	}
	return s.last.Sub(s.first).Seconds() / (tokens - s.firstTokens), true
}

// meets judges a request that had the given tokens at a time, and would go on to have length.
func (s *stream) meets(l RequestLimits, at time.Time, tokens, length float64) bool {
	tpot, _ := s.tpot(tokens)
	e2e := max(at.Sub(s.due).Seconds(), s.last.Sub(s.due).Seconds()+tpot*(length-tokens))
	if length > s.firstTokens {
		tpot = max(tpot, at.Sub(s.first).Seconds()/(length-s.firstTokens)) // it may be stuck
	}
	within := func(seconds float64, limit time.Duration) bool { return limit == 0 || seconds <= limit.Seconds() }
	return within(s.ttft(), l.TTFT) && within(tpot, l.TPOT) && within(e2e, l.E2E)
}
