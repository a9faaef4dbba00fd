package environ

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// A Shell is a language in which variables are set.
type Shell string

// The shells.
const (
	Sh         Shell = "sh"
	Fish       Shell = "fish"
	PowerShell Shell = "powershell"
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
	case "github":
		return GitHub, nil
	case "azure":
		return Azure, nil
	}
	return "", errors.New("give sh, fish, powershell, github or azure")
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

// Script returns the lines that make the changes.
func (s Shell) Script(changes []Change) string {
	var script strings.Builder
	written := make(map[string]bool)
	for _, change := range changes {
		if s == Azure {
			// Its variables ignore case, and reach a step in upper case.
			change.Name = strings.ToUpper(change.Name)
		}
		if !written[change.Name] {
			written[change.Name] = true
			script.WriteString(s.line(change.Name, change.Value) + "\n")
		}
	}
	return script.String()
}

// line empties a variable where a CI job cannot remove it. Each line of a shell
// ends in ";", so that it survives an eval with no quotes.
func (s Shell) line(name, value string) string {
	switch {
	case s == GitHub:
		return name + "=" + strings.NewReplacer("\r", " ", "\n", " ").Replace(value)
	case s == Azure:
		return fmt.Sprintf("##vso[task.setvariable variable=%s]%s", name, sanitize.Azure(value))
	case s == PowerShell && value == "":
		return fmt.Sprintf("Remove-Item -ErrorAction SilentlyContinue Env:%s;", name)
	case s == PowerShell:
		// It takes typographic quotes for plain ones.
		return fmt.Sprintf("$Env:%s = '%s';", name, strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛").Replace(value))
	case s == Fish && value == "":
		return fmt.Sprintf("set -e %s; or true;", name)
	case s == Fish:
		return fmt.Sprintf("set -gx %s '%s';", name, strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(value))
	case value == "":
		return fmt.Sprintf("unset %s;", name)
	}
	return fmt.Sprintf("export %s='%s';", name, strings.ReplaceAll(value, "'", `'\''`))
}
