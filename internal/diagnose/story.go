package diagnose

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// fatalMarker is what an engine says only when it is going down.
	// It must start the message, so that a logged prompt cannot imitate it.
	fatalMarker = startsWith(
		`(Scheduler|TpModelWorkerClient|DataParallelController|DetokenizerManager|TokenizerManager) hit an exception`,
		`Received sigquit from a child process`,
		`SIGQUIT received\.`,
		`(\w+ w|W)atchdog timeout \(self\.watchdog_timeout=[\d.]+(, self\.soft=False)?\)`,
		`(WorkerProc|EngineCore) (hit an exception|failed to start|encountered a fatal error)`,
		`(Worker|Engine core) proc \S+ died unexpectedly`,
		`RuntimeError: Engine core initialization failed`,
		`[\w.]*EngineDeadError: `,
	)

	// progress is what an engine says only when it is getting on with its work.
	progress = startsWith(
		`(Init torch distributed|Load weight|Capture [\w ]*graph) (begin|end)`,
		`KV Cache is allocated|max_total_num_tokens=|The server is fired up|(Prefill|Decode) batch`,
		`Starting to load model|Loading weights took|Model loading took|GPU KV cache size|Graph capturing finished`,
		`Application startup complete|(Engine \d+: )?Avg prompt throughput: [^,]*, Avg generation throughput: [1-9]`,
		`main: (model loaded|server is listening)`,
	)

	// excuse announces a traceback that the server has caught.
	excuse = startsWith(
		`Exception ignored|Exception in ASGI application|--- Logging error ---|Ignore import error`,
		`Error in (preprocessing|[\w ]*stream generator|request)`,
	)

	// farewell answers a request to stop. The errors that follow come of stopping.
	farewell = startsWith(`\[shutdown\] API server: shutdown triggered`, `SIGTERM received\.`)

	// request is a logged prompt or answer, which may say anything.
	request = startsWith(`(Receive|Finish): obj=`, `Received request`)

	exceptionLine = regexp.MustCompile(`^(\w+\.)*([A-Z]\w*)?(Error|Exception)(: |:?$)|^what\(\): `)
	// An exception may have any name, if it comes right after a traceback's frames.
	oddExceptionLine = regexp.MustCompile(`^(\w+\.)*[A-Z]\w*[a-z]\w*(: |$)`)
	chainLine        = startsWith(`During handling of the above exception`, `The above exception was the direct cause`)
)

// A story is what the log has told since the server was last known to be well.
type story struct {
	clues      []clue // oldest first, and at most one for each signature
	fatal      bool
	suspicious bool
	over       bool // the server was asked to stop

	opening     string // an exception's name, whose message is on the next line
	inFrames    bool   // the last line was part of a traceback's frames
	chained     bool   // the next exception wraps the last one
	excused     bool   // the traceback being printed was caught
	lastExcused bool   // so was the last exception, and with it any that wraps it
	excusedAt   int    // a traceback that starts on this line was announced as caught
}

type clue struct {
	Finding
	signature *signature
	// tentative marks an exception of a sort that servers often live through.
	tentative bool
}

func (s *story) read(l line, number int) {
	if s.over {
		return
	}
	afterFrames := s.inFrames
	s.inFrames = l.indented || strings.HasPrefix(l.text, `File "`)
	switch {
	case s.inFrames: // source code quotes the very messages that we look for
	case progress.MatchString(l.text):
		s.progressed()
	case farewell.MatchString(l.text):
		s.over = !s.fatal
	case l.routine || request.MatchString(l.text):
	case excuse.MatchString(l.text):
		s.excusedAt = number + 1
	case chainLine.MatchString(l.text):
		s.chained = true
	case strings.HasPrefix(l.text, "Traceback (most recent call last)"):
		s.suspicious = true
		s.excused = s.chained && s.lastExcused || number == s.excusedAt
	case strings.HasSuffix(l.text, "Error:") && !strings.Contains(l.text, " "):
		s.opening = l.text + " "
	default:
		s.fatal = s.fatal || fatalMarker.MatchString(l.text)
		l.text, s.opening = s.opening+l.text, ""
		raised := exceptionLine.MatchString(l.text) || afterFrames && oddExceptionLine.MatchString(l.text)
		s.consider(l, number, raised)
	}
}

// progressed forgets what the server has evidently survived. Other ranks go on
// for a while after one has failed, so a fatal marker or a lasting fault stays.
func (s *story) progressed() {
	if !s.fatal {
		s.opening, s.chained = "", false
		s.clues = slices.DeleteFunc(s.clues, func(c clue) bool { return !c.signature.lasting })
	}
}

func (s *story) consider(l line, number int, raised bool) {
	wraps, excused := raised && s.chained, raised && s.excused
	if raised {
		s.chained, s.excused, s.lastExcused = false, false, excused
	}
	sig := recognise(l, raised)
	if sig == nil || excused && !s.fatal {
		return
	}
	if wraps && sig == &unrecognised && len(s.clues) > 0 {
		return // a wrapper says less than what it wraps
	}
	if sig.weight > followOn && (raised || fatalMarker.MatchString(l.text)) {
		s.supersede(wraps)
	}
	s.suspicious = true
	c := clue{
		Finding:   Finding{Class: sig.class, Evidence: shorten(l.text), Line: number, Advice: sig.advice},
		signature: sig,
		tentative: raised && !s.fatal && (sig == &unrecognised || sig.class == Environment),
	}
	if !slices.ContainsFunc(s.clues, func(old clue) bool { return old.signature == sig }) {
		s.clues = append(s.clues, c)
	}
}

// supersede makes way for a new failure. It shows that the server outlived the
// tentative ones, or, where it wraps an unrecognised exception, explains that one.
func (s *story) supersede(wraps bool) {
	last := len(s.clues) - 1
	if wraps {
		if last >= 0 && s.clues[last].signature == &unrecognised {
			s.clues = s.clues[:last]
		}
		return
	}
	s.clues = slices.DeleteFunc(s.clues, func(c clue) bool { return c.tentative })
}

// cause picks the earliest of the weightiest clues.
func (s *story) cause() (Finding, bool) {
	if len(s.clues) == 0 {
		return Finding{}, false
	}
	return slices.MaxFunc(s.clues, func(a, b clue) int { return int(a.signature.weight - b.signature.weight) }).Finding, true
}
