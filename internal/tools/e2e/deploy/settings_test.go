package deploy

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

// A renamed flag must not linger in a template, where a variable that nothing reads would go unnoticed.
func TestEverySettingExists(t *testing.T) {
	files := []string{"Dockerfile", "SECURITY.md", "docs/deploy.md", "docs/metrics.md"}
	check(t, fs.WalkDir(os.DirFS(root), "deploy", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, name)
		}
		return err
	}))
	help := map[string]string{}
	for _, name := range []string{"serve", "run", "report", "env", "health"} {
		help[name] = output(t, command(t, binary, name, "--help"))
		help["any"] += help[name]
	}
	has := func(name, flag string) bool { return regexp.MustCompile(` ` + flag + `\s`).MatchString(help[name]) }

	variables, flags := regexp.MustCompile(`TLSMEDIC_([A-Z_]+)`), regexp.MustCompile(`--[a-z][a-z-]+`)
	quotedFlags, commandLines := regexp.MustCompile("`(--[a-z-]+)"), regexp.MustCompile(`tlsmedic (serve|run|report|env|health)\b([^\n|]*)`)
	notFlags := map[string]bool{"DISABLE": true, "FINGERPRINT_KEY": true, "PORT": true, "TEMPLATE": true}
	for _, file := range files {
		text := strings.ReplaceAll(read(t, file), "\\\n", "")
		for _, m := range variables.FindAllStringSubmatch(text, -1) {
			if !notFlags[m[1]] && !has("any", "--"+strings.ToLower(strings.ReplaceAll(m[1], "_", "-"))) {
				t.Errorf("%s: nothing reads %s", file, m[0])
			}
		}
		for _, m := range quotedFlags.FindAllStringSubmatch(text, -1) {
			if !has("any", m[1]) {
				t.Errorf("%s: no command has %s", file, m[1])
			}
		}
		for _, m := range commandLines.FindAllStringSubmatch(text, -1) {
			own, _, _ := strings.Cut(m[2], " -- ")
			own, _, _ = strings.Cut(own, "`")
			for _, flag := range flags.FindAllString(own, -1) {
				if !has(m[1], flag) {
					t.Errorf("%s: %s has no %s", file, m[1], flag)
				}
			}
		}
	}
}
