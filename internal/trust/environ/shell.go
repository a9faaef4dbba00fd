package environ

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/tlsmedic/tlsmedic/internal/sanitize"
	"github.com/tlsmedic/tlsmedic/internal/trust"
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

// Script returns the lines that make the changes to env. None of them shows a secret of the user's where that can
// be helped: a shell copies such a value from its own variable. A CI runner cannot, and is told to mask it instead.
// For GitHub those commands are returned apart, since they belong in the job's log and not in its file of variables.
func (s Shell) Script(env Env, changes []Change) (script, masks string) {
	plan, _ := followed(env)
	var lines, secrets []string
	for _, change := range s.arrange(env, changes) {
		if s == GitHub || s == Azure {
			if old := env.Get(change.Name); change.Value == "" && plan.owns(old) && !strings.HasPrefix(change.Name, gitValue) {
				var err error
				if change.Value, err = withoutCA(old); err != nil {
					continue // It goes on naming the plan's file.
				}
			}
			secrets = append(secrets, secretsIn(change.Value)...)
		}
		source := sourceOf(change, env)
		lines = append(lines, s.line(change, source, change.Value[len(env.Get(source)):])+"\n")
		env = env.With(change)
	}
	slices.Sort(secrets)
	for _, secret := range slices.Compact(secrets) {
		if s == GitHub {
			masks += "::add-mask::" + sanitize.GitHub(secret) + "\n"
		} else {
			script += "##vso[task.setsecret]" + sanitize.Azure(secret) + "\n"
		}
	}
	return script + strings.Join(lines, ""), masks
}

var (
	urlPassword  = regexp.MustCompile(`^(?:\w+://)?(?:[^:@]*:)?(.+)@`)
	javaPassword = regexp.MustCompile(`(?i)-D[\w.]*(?:password|token|secret)=([^\s'"]+)`)
)

// secretsIn returns the password of a proxy's URL, or those among Java's options.
func secretsIn(value string) (secrets []string) {
	found := javaPassword.FindAllStringSubmatch(value, -1)
	if !strings.HasPrefix(value, "-") && !filepath.IsAbs(value) {
		found = append(found, urlPassword.FindAllStringSubmatch(value, 1)...)
	}
	for _, match := range found {
		if match[1] != trust.JKSPassword {
			secrets = append(secrets, match[1])
		}
	}
	return secrets
}

// sourceOf returns the variable whose value the change starts with, if that may hold a secret, or "".
func sourceOf(change Change, env Env) string {
	own := strings.TrimPrefix(change.Name, savedPrefix)
	for _, name := range []string{savedPrefix + own, own} {
		value := env.Get(name)
		if value != "" && strings.HasPrefix(change.Value, value) && (own == javaVariable || own == mavenVariable || secretsIn(value) != nil) {
			return name
		}
	}
	return ""
}

// arrange is for Azure's agent, to which two spellings of a name are one variable, and the later counts. So the
// lower case goes last, and its namesake is set again with a dot, which becomes "_" only in a step's environment.
func (s Shell) arrange(env Env, changes []Change) []Change {
	if s != Azure {
		return changes
	}
	var upper, lower []Change
	for _, change := range changes {
		namesake := strings.ToUpper(change.Name)
		if change.Name == namesake {
			upper = append(upper, change)
			continue
		}
		lower = append(lower, change)
		if value := env.With(changes...).Get(namesake); value+env.Get(namesake) != "" && runtime.GOOS != "windows" {
			lower = append(lower, Change{strings.Replace(namesake, "_", ".", 1), value})
		}
	}
	return append(upper, lower...)
}

// line sets a variable to the value of source, if there is one, and then rest. It ends
// in ";" where it can, so that it survives an eval with no quotes.
func (s Shell) line(change Change, source, rest string) string {
	name, value := change.Name, change.Value
	oneLine := strings.NewReplacer("\r", " ", "\n", " ").Replace
	switch {
	case s == GitHub:
		return name + "=" + oneLine(value)
	case s == Azure:
		if name != strings.ToUpper(name) {
			name += ";preservecase=true"
		}
		if secretsIn(value) != nil {
			name += ";issecret=false" // A secret variable would not reach the step that puts it back. Its password is masked.
		}
		return fmt.Sprintf("##vso[task.setvariable variable=%s]%s", name, sanitize.Azure(value))
	case s == Cmd && source != "":
		return fmt.Sprintf(`call set "%s=%%%s%%%s"`, name, source, oneLine(rest))
	case s == Cmd:
		return fmt.Sprintf(`set "%s=%s"`, name, oneLine(value))
	case s == PowerShell && value == "":
		return fmt.Sprintf("Remove-Item -ErrorAction SilentlyContinue Env:%s;", name)
	case s == PowerShell && source != "":
		return fmt.Sprintf("$Env:%s = $Env:%s + %s;", name, source, asciiPowerShell(rest))
	case s == PowerShell:
		return fmt.Sprintf("$Env:%s = %s;", name, asciiPowerShell(value))
	case s == Fish && value == "":
		return fmt.Sprintf("set -e %s; or true;", name)
	case value == "":
		return fmt.Sprintf("unset %s;", name)
	}
	word := s.Quote(rest)
	if source != "" {
		word = `"$` + source + `"` + word
	}
	if s == Fish {
		return fmt.Sprintf("set -gx %s %s;", name, word)
	}
	return fmt.Sprintf("export %s=%s;", name, word)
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
