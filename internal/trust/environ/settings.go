package environ

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/process"
	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

var (
	// settingLine is "key = value", YAML's "key: value" or curl's "--key value", with or without quotes and a comment.
	settingLine = regexp.MustCompile(`^[ \t]*([\w-]+)(?:\[\])?(?:[ \t]*[=:]|[ \t])[ \t]*(?:"(.*)"|'(.*)'|(.*?))(?:[ \t]+[#;].*)?[ \t]*$`)
	// keySeparators removes what clients spell differently in the same key.
	keySeparators = strings.NewReplacer("_", "", "-", "")
	// variableUse is "${NAME}", as npm and Yarn write it, with or without a default.
	variableUse = regexp.MustCompile(`\$\{(\w+)(?:\?|:?-([^}]*))?}`)
)

// A client is a program as it finds its settings: one that is running, or any that the user's shell would start.
type client struct {
	process *process.Process
	env     Env
	roots   rootFiles
}

func clientOf(p *process.Process) client { return client{process: p, env: p.Env, roots: rootFiles{}} }

func userOf(env Env) client {
	dir, _ := os.Getwd() // Without it, a relative path is still this process's.
	return clientOf(&process.Process{Env: env, Dir: dir})
}

// path returns where this process finds a file that the client names.
func (c client) path(name string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(name), "~/"); ok && c.env.home() != "" {
		name = filepath.Join(c.env.home(), rest)
	}
	if name == "" {
		return ""
	}
	return c.process.Path(name)
}

// foldersUp returns the working folder and those above it.
func (c client) foldersUp() []string {
	folders := []string{c.process.Dir}
	for parent := filepath.Dir(c.process.Dir); !slices.Contains(folders, parent); parent = filepath.Dir(parent) {
		folders = append(folders, parent)
	}
	return folders
}

// A setting is a line in a client's own files.
type setting struct {
	// key is in lower case, with no "_" or "-".
	key string
	// files lists them from the strongest.
	files func(client) []string
}

// value returns the setting that is in force, or "".
func (c client) value(s setting) string {
	for _, file := range s.files(c) {
		if values := c.settings(s.key, file); len(values) > 0 {
			if value := c.env.expandVariables(values[len(values)-1]); !slices.Contains([]string{"false", "true", "null"}, strings.ToLower(value)) {
				return value
			}
			break
		}
	}
	return ""
}

// settings returns the values of a key in a file. Of the AWS CLI's file, it reads only the profile in use.
func (c client) settings(key, file string) []string {
	data, err := readRegular(c.path(file))
	if err != nil {
		return nil
	}
	text := textfile.Decode(data)
	if key == awsRoots.key {
		profile := regexp.QuoteMeta(cmp.Or(c.env.Get("AWS_PROFILE"), "default"))
		text = regexp.MustCompile(`(?m)^\[(profile +)?` + profile + `\][^\[]*`).FindString(text)
	}
	var values []string
	for line := range strings.SplitSeq(text, "\n") {
		if parts := settingLine.FindStringSubmatch(line); parts != nil && strings.EqualFold(keySeparators.Replace(parts[1]), key) {
			values = append(values, parts[2]+parts[3]+parts[4])
		}
	}
	return values
}

// options returns the values of a long option on the client's command line.
func (c client) options(name string) (values []string) {
	for i, arg := range c.process.Args {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			values = append(values, value)
		} else if arg == name && i+1 < len(c.process.Args) {
			values = append(values, c.process.Args[i+1])
		}
	}
	return values
}

func last(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// readRegular leaves a pipe alone, since reading it would take its bytes from the client.
func readRegular(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, os.ErrNotExist
	}
	return textfile.Read(path)
}

func (e Env) expandVariables(value string) string {
	return variableUse.ReplaceAllStringFunc(value, func(use string) string {
		parts := variableUse.FindStringSubmatch(use)
		if set := e.Get(parts[1]); set != "" {
			return set
		}
		return parts[2]
	})
}
