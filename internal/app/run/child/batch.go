package child

import (
	"fmt"
	"strings"
	"unicode"
)

const (
	// cmdOperators mean something to cmd outside quotes.
	cmdOperators = "&|<>^()"
	// cmdLineLimit is the longest line that cmd takes.
	cmdLineLimit = 8191
)

// batchCommandLine returns the command line of a cmd.exe that runs script. The script
// passes its arguments on as text, so they must be right both for cmd and for the
// program behind it. It refuses those that cannot be, and never repeats one.
func batchCommandLine(script string, args []string) (string, error) {
	if strings.Contains(script, "%") {
		return "", batchRefusal("its path has a %")
	}
	words := []string{`"` + script + `"`}
	// Cmd does not know that `\"` is no quote, so an odd number of them turns its quoting inside out.
	quoted := false
	for i, arg := range args {
		word := quoteArgument(arg)
		for _, c := range word {
			switch {
			case c == '"':
				quoted = !quoted
			case c == '\r' || c == '\n':
				return "", batchRefusal(fmt.Sprintf("argument %d has a line break", i+1))
			case c == '%': // It has no escape that lasts through a script's own CALL.
				return "", batchRefusal(fmt.Sprintf("argument %d has a %%", i+1))
			case !quoted && strings.ContainsRune(cmdOperators, c):
				return "", batchRefusal(fmt.Sprintf(`argument %d has %c after a " in the arguments`, i+1, c))
			}
		}
		words = append(words, word)
	}
	if quoted {
		return "", batchRefusal(`the arguments have a " with no partner`)
	}
	line := `cmd.exe /d /v:off /s /c "` + strings.Join(words, " ") + `"`
	if len(line) > cmdLineLimit {
		return "", batchRefusal(fmt.Sprintf("the command line is longer than %d characters", cmdLineLimit))
	}
	return line, nil
}

func batchRefusal(why string) error {
	return refusal("it is a batch file, and " + why + ", which cmd.exe cannot pass on whole; put the value in a file, or run the program behind the script")
}

// quoteArgument follows CommandLineToArgvW. It leaves a plain word bare, since a script may compare it.
func quoteArgument(arg string) string {
	special := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune(`-_./\:@+?*`, c)
	}
	if arg != "" && !strings.ContainsFunc(arg, special) {
		return arg
	}
	var word strings.Builder
	backslashes := 0
	for _, c := range []byte(arg) {
		if c == '"' {
			word.WriteString(strings.Repeat(`\`, backslashes+1))
		}
		if c == '\\' {
			backslashes++
		} else {
			backslashes = 0
		}
		word.WriteByte(c)
	}
	return `"` + word.String() + strings.Repeat(`\`, backslashes) + `"`
}
