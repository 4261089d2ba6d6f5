package rules

import (
	"sync"

	"github.com/ringtune/ringtune/internal/expression"
)

// memoLimit bounds what a rule on continuous ranges can gather in a night.
const memoLimit = 4096

// memo keeps the verdicts of one rule by the values that can change them.
// Most rules see only a few combinations, each many thousand times.
type memo struct {
	names []string

	mu       sync.Mutex
	verdicts map[memoKey]bool
}

type memoKey [8]any

// newMemo returns nil for a rule that depends on too many names.
func newMemo(names []string) *memo {
	if len(names) > len(memoKey{}) {
		return nil
	}
	return &memo{names: names, verdicts: map[memoKey]bool{}}
}

func (m *memo) recall(lookup expression.Lookup, evaluate func() bool) bool {
	if m == nil {
		return evaluate()
	}
	var key memoKey
	for i, name := range m.names {
		key[i] = lookup(name)
		if _, isList := key[i].([]string); isList {
			return evaluate() // it cannot be part of a key
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	verdict, known := m.verdicts[key]
	if !known {
		if verdict = evaluate(); len(m.verdicts) < memoLimit {
			m.verdicts[key] = verdict
		}
	}
	return verdict
}
