package environ

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"unicode/utf16"

	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// A Shell is a language in which variables are set.
type Shell string

// The shells.
const (
	Sh         Shell = "sh"
	Fish       Shell = "fish"
	PowerShell Shell = "powershell"
	Cmd        Shell = "cmd"    // lines for FOR /F, in which "%" is not special
	GitHub     Shell = "github" // lines for the file that GITHUB_ENV names
	Azure      Shell = "azure"  // logging commands of Azure Pipelines
)

// ParseShell reads the name or the path of a shell.
func ParseShell(name string) (Shell, error) {
	switch strings.TrimSuffix(strings.ToLower(filepath.Base(strings.TrimSpace(name))), ".exe") {
	case "sh", "bash", "zsh", "ksh", "dash", "ash", "posix", "gitlab":
		return Sh, nil
	case "fish":
		return Fish, nil
	case "powershell", "pwsh":
		return PowerShell, nil
	case "cmd":
		return Cmd, nil
	case "github":
		return GitHub, nil
	case "azure":
		return Azure, nil
	}
	return "", errors.New("give sh, fish, powershell, cmd, github or azure")
}

// UsersShell guesses the shell that will read the output.
func UsersShell(env Env) Shell {
	if shell, err := ParseShell(env.Get("SHELL")); err == nil {
		return shell
	}
	if runtime.GOOS == "windows" {
		return PowerShell
	}
	return Sh
}

// canRemove is false for a CI job, which can only empty a variable.
func (s Shell) canRemove() bool { return s != GitHub && s != Azure }

// spell gives changes the names that they will have. Azure's variables ignore case, and reach a step in upper case.
func (s Shell) spell(changes []Change) []Change {
	if s != Azure {
		return changes
	}
	var upper Recipe
	for _, change := range changes {
		upper.set(change.Value, strings.ToUpper(change.Name))
	}
	return upper.Changes
}

// Script returns the lines that make the changes.
func (s Shell) Script(changes []Change) string {
	var script strings.Builder
	for _, change := range s.spell(changes) {
		script.WriteString(s.line(change.Name, change.Value) + "\n")
	}
	return script.String()
}

// line ends in ";" where it can, so that it survives an eval with no quotes.
func (s Shell) line(name, value string) string {
	oneLine := strings.NewReplacer("\r", " ", "\n", " ").Replace(value)
	switch {
	case s == GitHub:
		return name + "=" + oneLine
	case s == Azure:
		return fmt.Sprintf("##vso[task.setvariable variable=%s]%s", name, sanitize.Azure(value))
	case s == Cmd:
		return fmt.Sprintf(`set "%s=%s"`, name, oneLine)
	case s == PowerShell && value == "":
		return fmt.Sprintf("Remove-Item -ErrorAction SilentlyContinue Env:%s;", name)
	case s == PowerShell:
		return fmt.Sprintf("$Env:%s = %s;", name, asciiPowerShell(value))
	case s == Fish && value == "":
		return fmt.Sprintf("set -e %s; or true;", name)
	case s == Fish:
		return fmt.Sprintf("set -gx %s %s;", name, s.Quote(value))
	case value == "":
		return fmt.Sprintf("unset %s;", name)
	}
	return fmt.Sprintf("export %s=%s;", name, s.Quote(value))
}

// Quote returns word as one argument of a command line. In Cmd, nothing keeps "%NAME%" from being expanded.
func (s Shell) Quote(word string) string {
	switch s {
	case Cmd:
		return `"` + strings.ReplaceAll(word, `"`, `""`) + `"`
	case PowerShell:
		// It takes typographic quotes for plain ones.
		return "'" + strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛").Replace(word) + "'"
	case Fish:
		return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(word) + "'"
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// asciiPowerShell writes a string in printable ASCII, since PowerShell reads a
// program's output in the console's code page, and runs it a line at a time.
func asciiPowerShell(value string) string {
	var text strings.Builder
	for _, unit := range utf16.Encode([]rune(value)) {
		switch {
		case unit == '\'':
			text.WriteString("''")
		case unit >= ' ' && unit <= '~':
			text.WriteByte(byte(unit))
		default:
			fmt.Fprintf(&text, "' + [char]0x%04X + '", unit)
		}
	}
	return "'" + text.String() + "'"
}
