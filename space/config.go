package space

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
)

// Config is everything that tells one launch from another.
type Config struct {
	Model   string           `json:"model,omitempty"`
	Command []string         `json:"command,omitempty"`
	Flags   map[string]Value `json:"flags,omitempty"`
	Env     map[string]Value `json:"env,omitempty"` // an unset variable is removed from the host's environment
}

func (c Config) key() string {
	text := fmt.Appendf(nil, "%q %q", c.Model, c.Command)
	for _, settings := range []map[string]Value{c.Flags, c.Env} {
		text = append(text, '\n')
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			if v := settings[name]; v.Kind != Unset {
				text = fmt.Appendf(text, "%q%q", name, v.canonical())
			}
		}
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12])
}
