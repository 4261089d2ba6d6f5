// Package outputcheck tells a server that is fast because it is broken from one that works.
//
// Greedy text differs between launches, so no text is compared with another. Each answer is
// judged by itself, and a trial by how many probes it fails that the baseline passed.
package outputcheck

import (
	"fmt"
	"slices"
)

// Probe is a prompt for a plain completion.
type Probe struct {
	Prompt    string `json:"prompt"`
	Expect    string `json:"expect,omitempty"` // what a right answer holds; none for open-ended English prose
	MaxTokens int    `json:"max_tokens"`
	Users     bool   `json:"users,omitempty"` // the campaign's own, which no trial may lose
}

// DefaultTokens leaves room for an answer that comes after a few words, and for a loop to show.
const DefaultTokens = 32

// Builtin returns probes so easy that a model of 135M parameters passes them by a wide
// margin. A small change in arithmetic, such as another kernel's, does not tip them.
func Builtin() []Probe {
	probes := []Probe{
		{Prompt: "Counting to twenty: 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11,", Expect: "12, 13, 14"},
		{Prompt: "The days of the week are Monday, Tuesday, Wednesday,", Expect: "Friday"},
		{Prompt: "The capital of Italy is Rome. The capital of Japan is Tokyo. The capital of France is", Expect: "Paris"},
		{Prompt: "The months of the year are January, February, March, April,", Expect: "June"},
		// These two have answers that only attention to the prompt can give.
		{Prompt: "The password is violet anchor 73. Remember it well. Once more, the password is", Expect: "violet anchor"},
		{Prompt: "Original: The old ferry crossed the grey river at dawn.\nExact copy: The old ferry", Expect: "grey river"},
		{Prompt: "The water cycle begins when the sun warms the surface of the ocean. After that,"},
		{Prompt: "Once upon a time, in a small village at the edge of a forest, there lived"},
	}
	for i := range probes {
		probes[i].MaxTokens = DefaultTokens
	}
	return probes
}

// Answer is what a server made of a probe.
type Answer struct {
	Probe
	Text    string  `json:"text"` // or why there was none
	Verdict Verdict `json:"verdict"`
}

// Missed reports whether an answer is of a worse kind than the baseline's.
func (a Answer) Missed(baseline Answer) bool { return a.Verdict.rank() > baseline.Verdict.rank() }

func (a Answer) String() string {
	text := []rune(a.Text)
	if len(text) > 60 {
		text = append(text[:60], '…')
	}
	if a.Verdict == Wrong {
		return fmt.Sprintf("%q was continued with %q, which lacks %q", a.Prompt, string(text), a.Expect)
	}
	return fmt.Sprintf("%q was continued with %q (%s)", a.Prompt, string(text), a.Verdict)
}

// Reference returns the baseline's answers that a trial can be held to. If the baseline looks
// broken, only right answers to the user's questions are left: noise that passed a probe by
// luck would fail the next launch by chance.
func Reference(baseline []Answer) []Answer {
	broken := brokenness(baseline) != ""
	return slices.DeleteFunc(slices.Clone(baseline), func(a Answer) bool {
		return a.Verdict.rank() > Wrong.rank() || broken && (!a.Users || a.Verdict != Right || a.Expect == "")
	})
}

// BaselineWarnings says what is amiss with the baseline's own answers.
func BaselineWarnings(baseline []Answer) []string {
	var warnings []string
	if why := brokenness(baseline); why != "" {
		warnings = append(warnings, "the baseline's own output looks broken, so the built-in probes check no trial: "+why+"; check the model and the baseline's settings")
	}
	for _, a := range baseline {
		if a.Users && a.Verdict != Right {
			warnings = append(warnings, fmt.Sprintf("the baseline fails one of your probes, so no trial is held to its answer: %s; correct the probe", a))
		}
	}
	return warnings
}

func brokenness(baseline []Answer) string {
	builtin := slices.DeleteFunc(slices.Clone(baseline), func(a Answer) bool { return a.Users })
	bad := slices.DeleteFunc(slices.Clone(builtin), func(a Answer) bool { return a.Verdict == Right })
	if 2*len(bad) <= len(builtin) {
		return ""
	}
	return fmt.Sprintf("it fails %d of %d: %s", len(bad), len(builtin), bad[0])
}

// Compare returns the answers that are worse than the reference's, to the same probes
// in the same order, and whether they are enough to fail the trial.
func Compare(reference, answers []Answer) (misses []Answer, fails bool) {
	builtin := 0
	for i, a := range answers {
		if !a.Users {
			builtin++
		}
		if a.Missed(reference[i]) {
			misses, fails = append(misses, a), fails || a.Users
		}
	}
	// One miss can be a near tie between two good answers.
	return misses, fails || len(misses) >= 2 && 4*len(misses) >= builtin
}
