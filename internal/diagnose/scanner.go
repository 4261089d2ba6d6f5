package diagnose

import (
	"bytes"
	"slices"
	"strings"
)

// maxLine is how much of a line is read. The rest is dropped.
const maxLine = 4096

// Scanner reads a log as it is written. The zero value is ready.
// It is not safe for concurrent use.
type Scanner struct {
	partial  []byte // the line being written
	newlines int
	last     string
	story    story
}

// Write takes the next piece of the log, cut anywhere. It never fails.
func (s *Scanner) Write(p []byte) (int, error) {
	for rest := p; ; {
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			s.extend(rest)
			return len(p), nil
		}
		s.extend(rest[:end])
		s.endLine()
		if rest[end] == '\n' {
			s.newlines++
		}
		rest = rest[end+1:]
	}
}

func (s *Scanner) extend(p []byte) {
	s.partial = append(s.partial, p[:min(len(p), maxLine-len(s.partial))]...)
}

func (s *Scanner) endLine() {
	text := clean(s.partial)
	s.partial = s.partial[:0]
	l := parse(text)
	if l.text == "" {
		if bar := strings.TrimSpace(text); strings.Contains(bar, "%") {
			s.last = shorten(bar) // a progress bar shows how far a server came
		}
		return
	}
	s.last = shorten(l.text)
	s.story.read(l, s.newlines+1)
}

// ended is the scanner as it would be if the log ended here.
func (s *Scanner) ended() *Scanner {
	c := *s
	c.story.clues = slices.Clone(s.story.clues)
	c.endLine()
	return &c
}

// Serving tells the scanner that the server has just answered a request,
// so that nothing logged until now was fatal.
func (s *Scanner) Serving() { s.story = story{} }

// Fatal reports whether the engine has said that it is dying, though its
// main process may linger. No traceback by itself makes it true.
func (s *Scanner) Fatal() bool { return s.ended().story.fatal }

// Suspicious reports whether a possible cause has been seen since the last Serving.
func (s *Scanner) Suspicious() bool { return s.ended().story.suspicious }

// Verdict judges a log whose server may or may not have failed. It gives None for a healthy one.
func (s *Scanner) Verdict() Finding {
	if f, ok := s.Cause(); ok {
		return f
	}
	return Finding{Class: None}
}

// Cause gives the root cause, given that the server died or hung. A crash that
// it does not recognise is Unknown, with the innermost exception as evidence.
// It reports false when the log names nothing.
func (s *Scanner) Cause() (Finding, bool) { return s.ended().story.cause() }

// LastLine gives the last line that says anything, without its prefixes and colours.
func (s *Scanner) LastLine() string { return s.ended().last }
