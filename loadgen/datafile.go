package loadgen

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

const maxDatasetBytes = 32 << 20

// ReadDataset reads a file of at most 32 MiB: JSON lines or a JSON array whose records have
// "prompt", "messages" or ShareGPT's "conversations", or plain text with one prompt a line.
func ReadDataset(path string) (*Dataset, error) {
	data, err := readLimited(path)
	if err != nil {
		return nil, err
	}
	f := dataFile{path: path, data: plainText(data)}
	if err := f.parse(); err != nil {
		return nil, err
	}
	if len(f.samples) == 0 {
		return nil, f.errorAt(0, errors.New("there are no prompts; add at least one"))
	}
	return &Dataset{Name: filepath.Base(path), Samples: f.samples}, nil
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read dataset: %w", err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxDatasetBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read dataset: %w", err)
	}
	if len(data) > maxDatasetBytes {
		return nil, fmt.Errorf("%s: the file is over the limit of %d MiB; keep a few thousand of its records", path, maxDatasetBytes>>20)
	}
	return data, nil
}

type dataFile struct {
	path    string
	data    []byte
	samples []sample
}

func (f *dataFile) errorAt(offset int, err error) error {
	line := 1 + bytes.Count(f.data[:min(max(offset, 0), len(f.data))], []byte("\n"))
	return fmt.Errorf("%s:%d: %w", f.path, line, err)
}

func (f *dataFile) parse() error {
	if err := f.eachLine(checkText); err != nil {
		return err
	}
	c := cursor{data: f.data}
	ext := strings.ToLower(filepath.Ext(f.path))
	switch first := c.peek(); {
	case ext == ".txt":
	case ext == ".csv" || ext == ".tsv":
		return f.errorAt(0, errors.New("tables are not read; save the prompts as JSON lines, or one a line in a .txt file"))
	case first == '[':
		return f.parseArray()
	case first == '{' || ext == ".jsonl" || ext == ".json":
		return f.eachLine(f.addRecord)
	}
	return f.eachLine(func(line []byte) error {
		f.samples = append(f.samples, sample{Messages: userSays(string(line))})
		return nil
	})
}

// eachLine leaves out line endings and blank lines.
func (f *dataFile) eachLine(use func(line []byte) error) error {
	offset := 0
	for line := range bytes.Lines(f.data) {
		if len(bytes.TrimSpace(line)) > 0 {
			if err := use(bytes.TrimRight(line, "\r\n")); err != nil {
				return f.errorAt(offset, err)
			}
		}
		offset += len(line)
	}
	return nil
}

func (f *dataFile) parseArray() error {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(f.data, &[]struct{}{})); ok {
		return f.errorAt(int(syntax.Offset)-1, fmt.Errorf("%w; mend the JSON, or name the file .txt if it is plain text", syntax))
	}
	c := cursor{data: f.data}
	for c.take('['); !c.take(']'); c.take(',') {
		start := c.pos
		// Published ShareGPT files hold conversations in which nobody asks anything.
		if err := f.addRecord(c.value()); err != nil && !errors.Is(err, errNoQuestion) {
			return f.errorAt(start, err)
		}
	}
	return nil
}

var errNoQuestion = errors.New("the conversation has no user's message to answer; add one or remove the record")

// A record is one entry of a JSON dataset, in any of the forms that we read.
type record struct {
	Prompt   string
	Messages []struct {
		Role    string
		Content json.RawMessage
	}
	Conversations []struct{ From, Value string }

	// pandas writes a column that has gaps as 200.0.
	OutputTokens float64 `json:"output_tokens"`
	MaxTokens    float64 `json:"max_tokens"`
}

func (f *dataFile) addRecord(text []byte) error {
	var r record
	err := json.Unmarshal(text, &r)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf(`%s cannot be a JSON %s; write records like {"prompt": "...", "output_tokens": 100}`,
			strings.ToLower(cmp.Or(wrong.Field, "a record")), wrong.Value)
	}
	if err != nil {
		return fmt.Errorf("%w; write one JSON object a line", err)
	}
	s, err := r.sample()
	if err == nil {
		f.samples = append(f.samples, s)
	}
	return err
}

var shareGPTRoles = map[string]string{
	"human": "user", "gpt": "assistant", "chatgpt": "assistant", "bing": "assistant", "bard": "assistant",
}

// roleOf gives the name that chat templates know, since under another a reply would not end a turn.
func roleOf(speaker string) string {
	speaker = strings.ToLower(strings.TrimSpace(speaker))
	return cmp.Or(shareGPTRoles[speaker], speaker)
}

func (r record) sample() (sample, error) {
	length := cmp.Or(r.OutputTokens, r.MaxTokens)
	s := sample{Chat: true, OutputTokens: int(length)}
	switch {
	case length < 0 || length > maxTokens || length != float64(s.OutputTokens):
		return s, fmt.Errorf("the output length is %v; give a whole number from 1 to %d", length, maxTokens)
	case r.Messages != nil:
		for i, m := range r.Messages {
			content, ok := textOf(m.Content)
			if !ok || m.Role == "" {
				return s, fmt.Errorf(`message %d needs a role and text; write it like {"role": "user", "content": "..."}`, i+1)
			}
			s.Messages = append(s.Messages, message{roleOf(m.Role), content})
		}
	case r.Conversations != nil:
		for i, m := range r.Conversations {
			if m.From == "" {
				return s, fmt.Errorf(`message %d has no speaker; write it like {"from": "human", "value": "..."}`, i+1)
			}
			// Excerpts of longer conversations can open with a reply, which chat templates refuse.
			if role := roleOf(m.From); role != "assistant" || len(s.Messages) > 0 {
				s.Messages = append(s.Messages, message{role, m.Value})
			}
		}
	case strings.TrimSpace(r.Prompt) != "":
		s.Messages, s.Chat = userSays(r.Prompt), false
	default:
		return s, errors.New(`the record has no prompt; give it "prompt", "messages" or "conversations"`)
	}
	if s.turns() == 0 {
		return s, errNoQuestion
	}
	return s, nil
}

// textOf reads a message's content: a string, or a list of text parts.
func textOf(content json.RawMessage) (text string, ok bool) {
	if json.Unmarshal(content, &text) == nil {
		return text, true
	}
	var parts []struct{ Type, Text string }
	if json.Unmarshal(content, &parts) != nil {
		return "", false
	}
	var joined strings.Builder
	for _, p := range parts {
		if p.Type != "text" {
			return "", false
		}
		joined.WriteString(p.Text)
	}
	return joined.String(), true
}
