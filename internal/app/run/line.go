package run

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tlsmedic/tlsmedic/internal/diagnose/catalog"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
)

// omitted stands for words that may hold a secret.
const omitted = "…"

// A Line is the command line of a run.
type Line struct {
	// Program is how tlsmedic was called.
	Program string
	Flags   []Flag
	Command []string
}

// A Flag is one of run's, as the user gave it.
type Flag struct {
	Name, Value string
	// Switch marks a flag that takes no value, unless after "=".
	Switch bool
	// Inherited marks a flag that came from its variable, which will still be set. It is not printed.
	Inherited bool
}

// value returns the last value of a flag, or "".
func (l Line) value(name string) string {
	for _, f := range slices.Backward(l.Flags) {
		if f.Name == name {
			return f.Value
		}
	}
	return ""
}

// set returns the line with value as the only one of a flag.
func (l Line) set(flag Flag) Line {
	l.Flags = append(slices.DeleteFunc(slices.Clone(l.Flags), func(f Flag) bool { return f.Name == flag.Name }), flag)
	return l
}

// extend returns the line with more hosts in a flag's list.
func (l Line) extend(name string, entries ...string) Line {
	var list []string
	for _, f := range l.Flags {
		if f.Name == name && f.Value != "" {
			list = append(list, f.Value)
		}
	}
	for _, host := range entries {
		if strings.Contains(host, ":") {
			host = "[" + host + "]"
		}
		list = append(list, host)
	}
	return l.set(Flag{Name: name, Value: strings.Join(list, ",")})
}

// Format writes the line for a shell. No rule can tell a secret from a word, so it has [omitted] for all the command's arguments.
func (l Line) Format(shell environ.Shell) string {
	words := []string{l.Program, "run"}
	for _, f := range l.Flags {
		switch {
		case f.Inherited:
		case f.Switch && f.Value == "true":
			words = append(words, "--"+f.Name)
		case f.Switch:
			words = append(words, "--"+f.Name+"="+f.Value)
		case !isPrintable(f.Value), holdsURLSecret(f.Value):
			words = append(words, "--"+f.Name, omitted)
		default:
			words = append(words, "--"+f.Name, f.Value)
		}
	}
	words = append(words, "--")
	if plainProgram.MatchString(l.Command[0]) {
		words = append(words, l.Command[0])
	}
	if len(l.Command) > 1 || !plainProgram.MatchString(l.Command[0]) {
		words = append(words, omitted)
	}
	for i, word := range words {
		words[i] = quote(shell, word)
	}
	// PowerShell takes a quoted first word for a string, and not for a program.
	if shell == environ.PowerShell && words[0] != l.Program {
		words[0] = "& " + words[0]
	}
	return strings.Join(words, " ")
}

var (
	// plainProgram is no command line that was given as one word, and no assignment.
	plainProgram = regexp.MustCompile(`^[\w./\\:-]+$`)
	bareWord     = regexp.MustCompile(`^[\w./:,@+-][\w./:,@+=-]*$`)
	// On Windows a comma separates, and PowerShell splits a word such as -out=a.plan at its dot.
	bareOnWindows = regexp.MustCompile(`^([\w/][\w./:\\=-]*|\.[\w./\\-]*|-[\w=-]*)$`)
)

func quote(shell environ.Shell, word string) string {
	bare := bareWord
	if shell == environ.PowerShell || shell == environ.Cmd {
		bare = bareOnWindows
	}
	if word == omitted || bare.MatchString(word) {
		return word
	}
	return shell.Quote(word)
}

// isPrintable refuses what a terminal or a CI runner would obey.
func isPrintable(word string) bool {
	return !strings.Contains(word, "##") && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsPrint(r) })
}

// holdsURLSecret reports whether text has a login, or a URL with more than its host.
func holdsURLSecret(text string) bool {
	text = strings.TrimSuffix(text, "/")
	return strings.ContainsAny(text, "@?") || sanitize.HideURLs(text) != text
}

// with returns the line with a change made.
func (l Line) with(c judge.Change, auto bool) Line {
	if c.Heal {
		l = l.set(Flag{Name: "observe-only", Value: "false", Switch: true})
	}
	if c.TrustCA {
		l = l.set(Flag{Name: "trust-ca", Value: "true", Switch: true})
	}
	if c.Deploy {
		l = l.extend("intercept", "deploy")
	} else if len(c.Decrypt) > 0 && !auto {
		l = l.extend("intercept", "auto")
	}
	if len(c.Decrypt) > 0 {
		l = l.extend("intercept", c.Decrypt...)
	}
	if len(c.Tunnel) > 0 {
		l = l.extend("no-intercept", c.Tunnel...)
	}
	if had, _ := strconv.Atoi(l.value("rerun")); c.Rerun && had == 0 {
		l = l.set(Flag{Name: "rerun", Value: strconv.Itoa(catalog.AdvisedReruns)})
	}
	return l
}

// inputs returns what differs from an earlier line, as the CI templates take it.
func (l Line) inputs(earlier Line) (lines []string) {
	for _, f := range l.Flags {
		if !slices.Contains(earlier.Flags, f) {
			lines = append(lines, f.Name+": "+f.Value)
		}
	}
	return lines
}
