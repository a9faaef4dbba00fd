package environ

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// portFor returns the port for a client that was given a proxy of its own in a variable.
func (p Plan) portFor(own string) (port string, ok bool) {
	switch {
	case p.Daemon: // it has its own way out
		return p.Port, !isSOCKS(own)
	case p.PortVia == nil:
		return "", false
	}
	port, err := p.PortVia(own)
	return port, err == nil
}

func isSOCKS(proxy string) bool { return strings.HasPrefix(strings.ToLower(proxy), "socks") }

// routeOwnProxies overrides the proxies that single clients were given, which outrank the
// common variables. It reports whether that leaves none that would need the user's NO_PROXY.
func (p Plan) routeOwnProxies(env Env, recipe *Recipe) bool {
	var kept []string
	override := func(name, own string, allowed bool) {
		if allowed {
			if port, ok := p.portFor(own); ok {
				recipe.set(p.urlAt(port), name)
				return
			}
		}
		kept = append(kept, name)
	}
	for _, variable := range ownProxyVariables() {
		for _, name := range env.spellings(variable) {
			// Programs that speak no HTTP read a SOCKS proxy from ALL_PROXY too, and for the others HTTPS_PROXY outranks it.
			if variable != "ALL_PROXY" || !isSOCKS(env.Get(name)) {
				override(name, env.Get(name), true)
			}
		}
	}
	for _, setting := range proxySettings() {
		if own := setting.value(env); own != "" && len(env.spellings(setting.variable)) == 0 {
			// A shell would go on overriding the file after the user has changed it.
			override(setting.variable, own, !p.Daemon && setting.variable != "")
		}
	}
	// Yarn 4 reads none of the common variables. Yarn 1 reads the same two, and with neither it follows npm.
	changed := Env{}.With(recipe.Changes...)
	for _, name := range []string{"YARN_HTTPS_PROXY", "YARN_HTTP_PROXY"} {
		if !slices.Contains(kept, name) {
			recipe.set(cmp.Or(changed.anyCase("npm_config_https_proxy"), changed.anyCase("npm_config_proxy"), p.url()), name)
		}
	}
	return !p.Daemon && p.routeGit(env, recipe) && len(kept) == 0
}

// value returns the proxy in the first of the client's files that names one.
func (s proxySetting) value(env Env) string {
	for _, file := range s.files(env) {
		if values := env.settings(s.key, file); len(values) > 0 {
			value := env.expandVariables(values[len(values)-1])
			if slices.Contains([]string{"false", "null"}, value) {
				return ""
			}
			return value
		}
	}
	return ""
}

// npmFiles lists npm's settings from the strongest: the project's, the user's and the installation's.
func npmFiles(env Env) []string {
	var files []string
	isProject := func(dir string) bool {
		return exists(filepath.Join(dir, "package.json")) || exists(filepath.Join(dir, "node_modules"))
	}
	folders := foldersUp()
	if len(folders) > 0 {
		files = append(files, filepath.Join(folders[max(0, slices.IndexFunc(folders, isProject))], ".npmrc"))
	}
	files = append(files, cmp.Or(env.anyCase("npm_config_userconfig"), "~/.npmrc"), env.anyCase("npm_config_globalconfig"))
	if node, err := exec.LookPath("node"); err == nil {
		files = append(files, filepath.Join(filepath.Dir(node), "..", "etc", "npmrc"))
	}
	return append(files, "~/AppData/Roaming/npm/etc/npmrc")
}

// yarnFiles lists Yarn's settings, from the strongest.
func yarnFiles(Env) []string {
	var files []string
	for _, dir := range foldersUp() {
		files = append(files, filepath.Join(dir, ".yarnrc.yml"), filepath.Join(dir, ".yarnrc"))
	}
	return append(files, "~/.yarnrc.yml", "~/.yarnrc")
}

// foldersUp returns the working folder and those above it.
func foldersUp() []string {
	dir, err := os.Getwd()
	if err != nil {
		return nil
	}
	folders := []string{dir}
	for parent := filepath.Dir(dir); !slices.Contains(folders, parent); parent = filepath.Dir(parent) {
		folders = append(folders, parent)
	}
	return folders
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
