package loadgen

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

const (
	chatChunk = `{"id":"c-1","object":"chat.completion.chunk","created":1,"model":"m","choices":[{"index":0,` +
		`"delta":{"content":" hi"},"logprobs":null,"finish_reason":null}],"usage":{"prompt_tokens":3,"total_tokens":4,"completion_tokens":1}}`
	done = "data: [DONE]\n\n"
)

var streamCases = []struct {
	name, stream   string
	chunks, tokens int
	kind           string
}{
	{"running usage", "data: " + chatChunk + "\n\n" + done, 1, 1, ""},
	{"CRLF, comments and other fields", ": hi\r\nevent: x\r\ndata:" + chatChunk + "\r\n\r\ndata:[DONE]\r\n\r\n", 1, 1, ""},
	{"no blank lines", "data: " + token + "\ndata: " + chatChunk + "\ndata: [DONE]", 2, 1, ""},
	{"white space", "data: { \"choices\" : [ { \"text\" :\t\"a\" } ] , \"usage\" : { \"completion_tokens\" : 7 } }\n\n" + done, 1, 7, ""},
	{"several data lines", "data: {\"choices\": [],\ndata: \"usage\": {\"completion_tokens\": 7}}\n\n" + done, 0, 7, ""},
	{"text that looks like fields", `data: {"choices":[{"text":"\"usage\":{\"completion_tokens\":9},\"error\":\"x\\"}]}` + "\n\n" + done, 1, 0, ""},
	{"text that is a field's name", `data: {"choices":[{"text":"error","logprobs":{"error":-1,"usage":{"completion_tokens":9}}}],"error":null}` + "\n\n" + done, 1, 0, ""},
	{"role and empty deltas", `data: {"choices":[{"delta":{"role":"assistant","content":"","reasoning":null,"tool_calls":[ ]}}]}` + "\n\n" + done, 0, 0, ""},
	{"tool call", `data: {"choices":[{"delta":{"tool_calls":[{"function":{"arguments":"}"}}]}}]}` + "\n\n" + done, 1, 0, ""},
	{"absurd count", `data: {"usage":{"completion_tokens":99999999999999999999999}}` + "\n\n" + done, 0, 0, ""},
	{"finished without DONE", `data: {"choices":[{"text":"a","finish_reason":"stop"}]}` + "\n\n", 1, 0, ""},
	{"flat error", `data: {"object":"error","message":"no"}` + "\n\n" + done, 0, 0, kindInStream},
	{"error field", `error: {"message":"no"}` + "\n\n" + done, 0, 0, kindInStream},
	{"cut in an event", "data: " + token + "\n\ndata: {\"cho", 1, 0, kindCut},
	{"not streamed", chatChunk, 0, 0, kindCut},
	{"not an object", "data: [1]\n\n", 0, 0, kindBadEvent},
}

func summarize(r io.Reader) (chunks, tokens int, kind string) {
	rep, err := readStream(r, func(ev event) {
		if ev.content {
			chunks++
		}
	})
	if err != nil {
		kind = kindOf(err)
	}
	return chunks, rep.completion, kind
}

func TestReadStream(t *testing.T) {
	for _, c := range streamCases {
		if chunks, tokens, kind := summarize(strings.NewReader(c.stream)); chunks != c.chunks || tokens != c.tokens || kind != c.kind {
			t.Errorf("%s: %d chunks, %d tokens, failure %q; want %d, %d, %q", c.name, chunks, tokens, kind, c.chunks, c.tokens, c.kind)
		}
	}
}

type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), max(1, len(p)/len(e)))), nil
}

func TestEndlessEventsAreCutOff(t *testing.T) {
	for _, r := range []io.Reader{endless("x"), endless("data: [1,2,3,4,5,6,7,8,9],\n")} {
		if _, err := readStream(r, func(event) {}); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
			t.Errorf("got %v", err)
		}
	}
}

// eventPath takes one event from its line to the meter, as a stream does.
func eventPath() func() {
	m := newMeter(RequestLimits{}, 0)
	m.phase = measuring
	s := m.begin(request{}, m.start)
	d := decoder{emit: func(ev event) {
		ev.completion = s.tokens + 1
		m.observe(s, ev)
	}}
	line := []byte("data: " + chatChunk)
	return func() { _ = d.line(line) }
}

func TestAnEventAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(1000, eventPath()); n > 0 {
		t.Errorf("%v allocations an event", n)
	}
}

func BenchmarkEvent(b *testing.B) {
	step := eventPath()
	for b.Loop() {
		step()
	}
}

func FuzzReadStream(f *testing.F) {
	for _, c := range streamCases {
		f.Add(c.stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		chunks, tokens, kind := summarize(strings.NewReader(stream))
		c, n, k := summarize(iotest.OneByteReader(strings.NewReader(stream)))
		if c != chunks || n != tokens || k != kind || tokens < 0 {
			t.Errorf("whole: %d %d %q; by the byte: %d %d %q", chunks, tokens, kind, c, n, k)
		}
	})
}

func FuzzParseEvent(f *testing.F) {
	f.Add(chatChunk)
	f.Add(`"usage":{"completion_tokens":9},"error":"\`)
	f.Fuzz(func(t *testing.T, text string) {
		var object map[string]any
		if _, ok := parseEvent([]byte(text)); !ok && json.Unmarshal([]byte(text), &object) == nil && object != nil {
			t.Errorf("refused the valid object %s", text)
		}
		quoted, _ := json.Marshal(text)
		ev, ok := parseEvent([]byte(`{"choices":[{"text":` + string(quoted) + `}],"usage":{"completion_tokens":5}}`))
		if !ok || ev.failed || ev.completion != 5 || ev.content != (text != "") {
			t.Errorf("the text %s changed the event: %+v", quoted, ev)
		}
	})
}
