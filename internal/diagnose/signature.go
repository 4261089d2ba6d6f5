package diagnose

// A signature recognises one kind of line.
type signature struct {
	id     string
	class  Class
	weight weight
	match  pattern
	advice string
	// lasting marks a fault that progress on other ranks does not undo.
	lasting bool
}

// A weight says how much a line explains.
type weight int

const (
	followOn weight = iota // what other processes say once one has failed
	hint                   // better than nothing
	symptom                // names a failure, which an earlier one may have brought on
	root                   // names a cause
)

// unrecognised stands for every exception that no signature matches.
var unrecognised = signature{
	id: "unrecognised", class: Unknown, weight: symptom,
	advice: "This failure is not a known one. Read the log from this line upward.",
}

// loggedError stands for every other line that native code logs as an error.
var loggedError = signature{id: "logged-error", class: Unknown, weight: hint, advice: unrecognised.advice}

// recognise gives the signature of a message, or nil if it shows no failure.
func recognise(l line, raised bool) *signature {
	for i := range signatures {
		if signatures[i].match.matches(l.text) {
			return &signatures[i]
		}
	}
	switch {
	case raised:
		return &unrecognised
	case l.failure:
		return &loggedError
	}
	return nil
}
