package agent

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/ringtune/ringtune/internal/diagnose"
)

const (
	logHead   = 16 << 20 // bytes sent as they come
	logTail   = 1 << 20  // bytes of the rest, sent at the end
	logChunk  = 64 << 10 // so that replies need not wait behind a long message
	minSecret = 4        // hiding shorter strings would garble a log and protect nothing
)

// serverLog takes all that a server prints. It hides secrets, looks for a crash, and
// forwards a bounded copy. A slow connection never makes the server wait.
type serverLog struct {
	redact  *strings.Replacer
	longest int           // secret
	fatal   chan struct{} // closed at an engine's own fatal marker
	wake    chan struct{}
	sent    chan struct{}

	mu      sync.Mutex
	scanner diagnose.Scanner
	partial []byte // an unfinished line, which may hold half a secret
	queue   []byte
	tail    []byte
	total   int
	dying   bool
	closed  bool
}

func newRedactor(secrets map[string]string) *strings.Replacer {
	var rows [][2]string
	for name, value := range secrets {
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minSecret {
				rows = append(rows, [2]string{line, "{secret:" + name + "}"})
			}
		}
	}
	// One secret may begin with another.
	slices.SortFunc(rows, func(a, b [2]string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	var pairs []string
	for _, row := range rows {
		pairs = append(pairs, row[0], row[1])
	}
	return strings.NewReplacer(pairs...)
}

func newServerLog(secrets map[string]string, send func([]byte)) *serverLog {
	l := &serverLog{
		redact: newRedactor(secrets),
		fatal:  make(chan struct{}), wake: make(chan struct{}, 1), sent: make(chan struct{}),
	}
	for _, value := range secrets {
		l.longest = max(l.longest, len(value))
	}
	go l.forward(send)
	return l
}

func (l *serverLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return len(p), nil
	}
	whole := 0
	if end := bytes.LastIndexAny(p, "\r\n"); end >= 0 {
		whole = len(l.partial) + end + 1
	}
	l.partial = append(l.partial, p...)
	if len(l.partial)-whole > logChunk+l.longest {
		l.partial = []byte(l.redact.Replace(string(l.partial)))
		whole = max(0, len(l.partial)-l.longest)
	}
	if whole > 0 {
		l.accept(l.partial[:whole])
		l.partial = slices.Delete(l.partial, 0, whole)
	}
	return len(p), nil
}

func (l *serverLog) accept(raw []byte) {
	p := []byte(l.redact.Replace(string(raw)))
	_, _ = l.scanner.Write(p)
	if !l.dying && l.scanner.Fatal() {
		l.dying = true
		close(l.fatal)
	}
	head := max(0, min(len(p), logHead-l.total))
	l.total += len(p)
	l.queue, l.tail = append(l.queue, p[:head]...), append(l.tail, p[head:]...)
	if len(l.tail) > 2*logTail {
		l.tail = slices.Delete(l.tail, 0, len(l.tail)-logTail)
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *serverLog) forward(send func([]byte)) {
	defer close(l.sent)
	for range l.wake {
		l.mu.Lock()
		queue := l.queue
		l.queue = nil
		l.mu.Unlock()
		for chunk := range slices.Chunk(queue, logChunk) {
			send(chunk)
		}
	}
}

// close returns when the last of the log has been sent.
func (l *serverLog) close() {
	l.mu.Lock()
	if !l.closed {
		l.closed = true
		l.accept(l.partial)
		if dropped := l.total - logHead - len(l.tail); dropped > 0 {
			l.queue = fmt.Appendf(l.queue, "\n[ringtune left out %d bytes here]\n", dropped)
		}
		l.queue = append(l.queue, l.tail...)
		close(l.wake)
	}
	l.mu.Unlock()
	<-l.sent
}

// serving forgets what was printed so far, since the server has outlived it.
func (l *serverLog) serving() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.dying {
		l.scanner.Serving()
	}
}

func (l *serverLog) verdict() (cause *diagnose.Finding, lastLine string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if finding, ok := l.scanner.Cause(); ok {
		cause = &finding
	}
	return cause, l.scanner.LastLine()
}
