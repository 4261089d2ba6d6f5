package launchline

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/ringtune/ringtune/space"
)

var (
	secretFlag = regexp.MustCompile(`(^|-)(api-?keys?|(hf|hub|auth|access|admin|api|bearer)-token|password|secret|(secret|access)-key)$`)
	secretName = regexp.MustCompile(`(?i)(^|_)(keys?|pass|pat|dsn|access_key_id|connection_string)$|_(auth|pwd)$|token(_\d+)?$|(api_?key|secret|password|passwd|hf_token)`)
	otherName  = regexp.MustCompile(`(?i)(^|_)(per|max|min|num|disable|enable|bos|eos|pad)_|_(file|path|dir)$`)
	// secretValue matches well-known kinds of token, a password or token in a URL, and a key of JSON or a flag that names one.
	secretValue = regexp.MustCompile(`\b(hf_[A-Za-z0-9]{20,}|sk-[\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w+|nvapi-[\w-]{16,}|AKIA[A-Z0-9]{16})|://[^/\s:@$]*:[^/\s@$]+@|https?://[\w-]{16,}@|\bBearer[ %][^\s$]+|` +
		`(?i:"(\w*_)?(api_?key|password|secret|secret_key|access_key|(hf|auth|access)_token)"\s*:\s*"[^"]+"|--(api[-_]key|hf[-_]token|token|password)[ =]+[^\s$"\x{F0000}-\x{FFFFD}]+|[?&](token|sig|signature|x-amz-signature)=[^\s&$]+)`)
)

// shortestSought keeps a key such as "test" from being found in every other word.
const shortestSought = 8

func secretVariable(name, value string) bool {
	return secretName.MatchString(name) && !otherName.MatchString(name) && !among(strings.ToLower(value), "0 1 true false") && !among(path.Ext(value), ".pem .key")
}

func (r *reader) hide(value string) {
	if len(value) >= shortestSought && isKnown(value) {
		r.hidden = appendNew(r.hidden, value)
	}
}

func (r *reader) secretMark(name string, given bool) string {
	return r.mark(unknown{why: "$" + name + notSet, name: name, secret: true, absent: !given, shell: "${" + name + "}", secrets: []string{name}})
}

func (r *reader) isSecretMark(text string) bool {
	u, _ := r.only(text)
	return u.secret
}

// conceal returns what a variable holds: for a secret, a mark in place of its value.
func (r *reader) conceal(name, value string) string {
	if value == "" || r.isSecretMark(value) || !secretVariable(name, value) && (strings.ContainsAny(value, " \n") || !secretValue.MatchString(value)) {
		return value
	}
	if u, ok := r.only(value); ok && settable(u) {
		return r.secretMark(u.name, false)
	}
	r.hide(value)
	return r.secretMark(name, true)
}

func (r *reader) holdsSecret(text string) bool {
	return secretValue.MatchString(text) || slices.ContainsFunc(r.hidden, func(value string) bool { return strings.Contains(text, value) })
}

func (r *reader) isSecret(text string) bool {
	return r.holdsSecret(text) || slices.ContainsFunc(r.within(text), func(u unknown) bool { return u.secret })
}

// secret names a value by the variable that it came from, if there is one.
func (r *reader) secret(value, otherwise string) space.Value {
	if u, ok := r.only(value); ok && u.name != "" {
		return space.Value{Kind: space.Secret, Text: u.name}
	}
	r.hide(value)
	for name, v := range r.vars {
		if v.Str == value && v.Exported {
			v.Str = r.secretMark(otherwise, true)
			r.vars[name] = v
		}
	}
	return space.Value{Kind: space.Secret, Text: otherwise}
}

// redact makes a message safe to print, and to put in a comment.
func (r *reader) redact(text string) string {
	for _, value := range r.hidden {
		text = strings.ReplaceAll(text, value, "***")
	}
	return strings.Map(func(c rune) rune {
		if isMark(c) {
			return '…'
		} else if !unicode.IsPrint(c) {
			return ' '
		}
		return c
	}, secretValue.ReplaceAllStringFunc(text, mask))
}

// mask spares a flag that is the subject of one of our sentences.
func mask(match string) string {
	if _, next, _ := strings.Cut(match, " "); among(next, "has is holds needs") {
		return match
	}
	return "***"
}
