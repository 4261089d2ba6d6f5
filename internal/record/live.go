package record

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/ringtune/ringtune/internal/durable"
)

// The process that holds a journal and those that look on talk through two files beside it.
// Unlike a signal, a file reaches the right process from any machine, and can reach no other.
const (
	holderSuffix = ".holder"
	stopSuffix   = ".stop"
	pollInterval = 100 * time.Millisecond
)

// Holder is what the process of a run says of itself. It is for people to read: only the lock shows that a run is live.
type Holder struct {
	Host   string `json:"host"`
	PID    int    `json:"pid"`
	Size   int64  `json:"size"`             // of the journal as it found it
	Note   string `json:"note,omitempty"`   // what it does before the run begins
	Failed bool   `json:"failed,omitempty"` // Note is why the run did not begin
}

// Hold names this process as the journal's holder. It calls stop when Stop asks for that, until ctx ends.
func (j *Journal) Hold(ctx context.Context, stop func()) (note func(string)) {
	holder := Holder{PID: os.Getpid(), Size: j.size}
	holder.Host, _ = os.Hostname()
	j.holder = &holder
	j.publish(holder)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(pollInterval) {
			if _, err := os.Stat(j.file.Name() + stopSuffix); err == nil {
				stop()
				return
			}
		}
	}()
	return func(text string) {
		noted := holder
		noted.Note = text
		j.publish(noted)
	}
}

// GiveUp leaves word of why a held run did not begin, for which the journal has no line.
func (j *Journal) GiveUp(why error) {
	holder := *j.holder
	holder.Note, holder.Failed, j.holder = why.Error(), true, nil
	j.publish(holder)
}

func (j *Journal) publish(h Holder) {
	text, _ := json.Marshal(h)
	_ = durable.WriteFile(j.file.Name()+holderSuffix, text, 0o644) // the run does not depend on it
}

// Status is a run as another process finds it.
type Status struct {
	Record
	Live     bool
	Starting bool   // it is live, and has not yet begun or resumed
	Holder   Holder // of a live run, or of one that has just failed to begin
}

// Inspect is Read for a run that may not have begun.
func Inspect(dir string) (*Status, error) {
	file, err := openToRead(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	s := &Status{Live: locked(file)}
	size, err := s.replay(file)
	if err != nil {
		return nil, err
	}
	if text, err := os.ReadFile(file.Name() + holderSuffix); err == nil {
		_ = json.Unmarshal(text, &s.Holder)
	}
	s.Starting = s.Live && size == s.Holder.Size
	if !s.Live && !s.Holder.Failed {
		s.Holder = Holder{}
	}
	if (!s.Live || s.Starting) && s.Ending == "" {
		s.abandon()
		s.Ending = "it was cut short"
	}
	return s, nil
}

// Spent returns the time that the run has used by now.
func (s *Status) Spent(now time.Time) time.Duration {
	if s.Ending != "" {
		return s.Elapsed
	}
	return s.Elapsed + max(0, now.Sub(s.last))
}

// Stop asks the run in dir to end, and waits until it has. The request stands if ctx ends first.
func Stop(ctx context.Context, dir string) error {
	file, err := openToRead(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	if !locked(file) {
		return nil
	}
	request := file.Name() + stopSuffix
	if err := os.WriteFile(request, nil, 0o666); err != nil {
		return fmt.Errorf("ask the run to stop: %w; give this command as the user who started it", err)
	}
	for {
		_, err := os.Stat(request)
		switch {
		case !locked(file):
			_ = os.Remove(request)
			return nil
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("the run in %s has been started again meanwhile; stop it once more if it is to end", dir)
		case ctx.Err() != nil:
			return ctx.Err()
		}
		time.Sleep(pollInterval)
	}
}
