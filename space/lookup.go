package space

import (
	"strings"

	"github.com/ringtune/ringtune/internal/expression"
)

// Value returns what the candidate gives a flag, a key of a JSON flag, a variable or a bundle.
func (c *Candidate) Value(name string) Value {
	id := c.space.Identifier(name)
	if st, ok := c.settings[id]; ok {
		return c.resolve(st)
	}
	for i := range id {
		if id[i] != '_' {
			continue
		}
		if st, ok := c.settings[id[:i]]; ok && st.mayHoldJSON() {
			if object, ok := c.resolve(st).object(); ok {
				if v := findKey(object, id[i+1:]); v.Kind != Unset {
					return v
				}
			}
		}
	}
	return Value{}
}

func (st *setting) mayHoldJSON() bool {
	return st.scope == Flag && (st.value.Kind == JSON || st.value.Kind == Text)
}

// Inactive reports whether name is a parameter whose condition fails.
func (c *Candidate) Inactive(name string) bool {
	st, ok := c.settings[c.space.Identifier(name)]
	return ok && st.inactive
}

// Lookup returns the value of a setting or a fact as expressions see it, or nil if it is unknown.
func (c *Candidate) Lookup(name string) any {
	if fact, ok := c.facts[name]; ok {
		return fact
	}
	if v := c.Value(name); v.Kind != Unset {
		return v.Native()
	}
	id := c.space.Identifier(name)
	if v, ok := c.space.Dialect.Defaults[flagName(id)]; ok && v.Kind == Unset {
		return expression.Absent{}
	} else if ok {
		return v.Native()
	}
	if name == "model" && c.Config.Model != "" {
		return c.Config.Model
	}
	if c.Inactive(name) || id == strings.ToUpper(id) {
		return expression.Absent{} // unlike a flag, a variable has no hidden default
	}
	return nil
}
