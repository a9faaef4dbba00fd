package environ

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

var (
	// settingLine is "key = value", YAML's "key: value" or curl's "--key value", with or without quotes and a comment.
	settingLine = regexp.MustCompile(`(?m)^[ \t]*([\w-]+)(?:[ \t]*[=:]|[ \t])[ \t]*(?:"(.*)"|'(.*)'|(.*?))(?:[ \t]+[#;].*)?[ \t]*$`)
	// variableUse is "${NAME}", as npm and Yarn write it, with or without a default.
	variableUse = regexp.MustCompile(`\$\{(\w+)(?:\?|:?-([^}]*))?}`)
)

// settings returns the values of a key in a client's settings file. The key is in lower case, with no "_" or "-".
func (e Env) settings(key, file string) []string {
	data, err := readRegular(e.expandHome(file))
	if err != nil {
		return nil
	}
	var values []string
	for _, line := range settingLine.FindAllStringSubmatch(textfile.Decode(data), -1) {
		if strings.EqualFold(strings.NewReplacer("_", "", "-", "").Replace(line[1]), key) {
			values = append(values, line[2]+line[3]+line[4])
		}
	}
	return values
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

func (e Env) expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok && e.home() != "" {
		return filepath.Join(e.home(), rest)
	}
	return path
}
