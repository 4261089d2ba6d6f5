package diagnose

import (
	"regexp"
	"strings"
	"unicode"
)

// maxEvidence holds PyTorch's whole out-of-memory message.
const maxEvidence = 1000

var (
	escapeCode = regexp.MustCompile(`\x1b\[[0-9;?]*[ -/]*[@-~]`)

	// prefix matches one of the things that can come before a message. Each takes at
	// most one space after it, because the indentation that remains marks a traceback's frames.
	prefix = startsWith(
		`\([\w:.-]+ pid=\d+[^)]*\) ?`,    // vLLM's and Ray's process
		`\[(?:rank|default)\d+\]: ?`,     // PyTorch's rank
		`\[[\d-]+[ T][\d:.,]+[\w ]*\] ?`, // SGLang's time and rank
		`(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL)(?: [\d-]+ [\d:.]+ \[?[\w./-]+:\d+\] ?|:\s+)`, // vLLM, uvicorn
		`[\d-]{10} [\d:,.]+\s+(?:- )?(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL)\s+(?:- )?`,       // Python's logging
		`\[(?P<level>[IWEF])\d* [^\]]*:\d+\] ?`,                                                    // c10
		`\d+\.\d\d\.\d{3}\.\d{3} (?P<level>[DIWE]) `,                                               // llama.cpp
		`\S+:\d+:\d+ \[\d+\] (?:NCCL (?P<level>INFO) |\S+:\d+ (?:\(\w+\) )?)`,                      // NCCL
		`[A-Z][a-z]{2} [ \d]\d [\d:]{8} \S+ [^\s:]+: `,                                             // syslog
		`\d{4}-\d\d-\d\dT[\d:.]+Z `,                                                                // container runtimes
		`[^|]*\d%[^|]*\|[^\[]*\[\d[^\]]*\]\s*`,                                                     // a progress bar that left its line open
		`\[[\w./]+\.py:\d+\] ?`,                                                                    // the end of vLLM's prefix, in a line cut short
		` +\| `,                                                                                    // an exception group
	)
)

// A line is one line of a log, taken apart.
type line struct {
	text     string // the message alone
	indented bool   // as far as source code in a traceback
	failure  bool   // logged as an error by a program that has no exceptions
	routine  bool   // logged as a warning or less
}

// parse takes apart a line that has been cleaned.
func parse(text string) line {
	var l line
	for {
		groups := prefix.FindStringSubmatch(text)
		if groups == nil {
			break
		}
		for _, level := range groups[1:] { // the only groups are levels
			if level != "" {
				l.routine, l.failure = strings.ContainsAny(level[:1], "DIW"), level == "E"
			}
		}
		text = text[len(groups[0]):]
	}
	l.indented = strings.HasPrefix(text, "    ") && !strings.Contains(text, " NVRM: ") // the driver indents too
	l.text = strings.TrimSpace(text)
	return l
}

// clean leaves valid text that is safe to print on a terminal.
func clean(raw []byte) string {
	text := strings.ToValidUTF8(string(escapeCode.ReplaceAll(raw, nil)), "\uFFFD")
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t':
			return ' '
		case unicode.IsControl(r):
			return -1
		}
		return r
	}, text)
}

func shorten(text string) string {
	if len(text) <= maxEvidence {
		return text
	}
	return strings.ToValidUTF8(text[:maxEvidence], "") + "…"
}
