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
	Image   string           `json:"image,omitempty"` // of its container; empty on a bare host
	Command []string         `json:"command,omitempty"`
	Flags   map[string]Value `json:"flags,omitempty"`
	Env     map[string]Value `json:"env,omitempty"` // an unset variable is removed from the host's environment
}

// SameBuild reports whether two configurations start the same program.
func (c Config) SameBuild(other Config) bool {
	return c.Image == other.Image && slices.Equal(c.Command, other.Command)
}

// SetsBuild reports whether the option of a bundle chooses the program.
func (c Config) SetsBuild() bool { return c.Image != "" || c.Command != nil }

func (c Config) key() string {
	text := fmt.Appendf(nil, "%q %q", c.Model, c.Command)
	if c.Image != "" {
		text = fmt.Appendf(text, " %q", c.Image)
	}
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
