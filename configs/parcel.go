package configs

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ringtune/ringtune/internal/durable"
)

// Parcel carries a campaign to another process, as JSON. It holds secrets, so it belongs on a pipe and nowhere else.
type Parcel struct {
	File    string
	Source  []byte
	Secrets map[string]string

	Host   string           // where it is going; "" for this machine
	Inputs map[string]input // datasets and earlier runs' journals, by their paths as written
}

type input struct {
	Name    string
	Content []byte
}

// Pack checks a campaign file as Load does. For another host it adds the files that the campaign reads.
// The campaign that it returns is only to look at: it lacks the starts that are taken from that host's own runs.
func Pack(path, host string, lookupEnv func(string) (string, bool)) (*Parcel, *Campaign, error) {
	source, err := readFile(path)
	if err != nil {
		return nil, nil, err
	}
	p := newParser(path, source)
	p.bound = host
	c, err := p.load(lookupEnv)
	if err != nil {
		return nil, nil, err
	}
	parcel := &Parcel{File: path, Source: source, Secrets: c.Secrets, Host: host, Inputs: map[string]input{}}
	if host == "" {
		return parcel, c, nil
	}
	for written, file := range p.inputs {
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, nil, fmt.Errorf("pack the campaign for %s: %w", host, err)
		}
		parcel.Inputs[written] = input{filepath.Base(file), content}
	}
	return parcel, c, nil
}

// Unpack returns the campaign, having put its files under dir. Its text is as the user wrote it,
// so that mistakes name the user's own file and lines, and a resumed run finds nothing changed.
func (parcel *Parcel) Unpack(dir string) (*Campaign, error) {
	p := newParser(parcel.File, parcel.Source)
	p.arrived = parcel.Host
	for written, in := range parcel.Inputs {
		// A folder named by the content keeps files of one name apart, and earlier copies whole.
		sum := sha256.Sum256(in.Content)
		path := filepath.Join(dir, fmt.Sprintf("%x", sum[:6]), filepath.Base(in.Name))
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err == nil {
			err = durable.WriteFile(path, in.Content, 0o600)
		}
		if err != nil {
			return nil, fmt.Errorf("store the copy of %s: %w; free some space, or choose another directory with --out", written, err)
		}
		p.inputs[written] = path
	}
	return p.load(func(name string) (string, bool) {
		value, ok := parcel.Secrets[name]
		return value, ok
	})
}
