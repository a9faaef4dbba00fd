package environ

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// ownProxyVariables are single clients', and outrank the common ones.
var ownProxyVariables = []string{"npm_config_https_proxy", "npm_config_proxy", "YARN_HTTPS_PROXY", "YARN_HTTP_PROXY", "PIP_PROXY", "CARGO_HTTP_PROXY", "grpc_proxy"}

// proxySettings are the lines of clients' own settings that name a proxy, and outrank the common variables.
var proxySettings = []struct {
	setting setting
	// variable outranks the line. It is empty if none does.
	variable string
}{
	{setting{"httpsproxy", npmFiles}, "npm_config_https_proxy"},
	{setting{"proxy", npmFiles}, "npm_config_proxy"},
	{setting{"httpsproxy", yarnFiles}, "YARN_HTTPS_PROXY"},
	{setting{"httpproxy", yarnFiles}, "YARN_HTTP_PROXY"},
	{setting{"proxy", yarnFiles}, "YARN_HTTPS_PROXY"},
	{setting{"proxy", cargoFiles}, "CARGO_HTTP_PROXY"},
	{setting{"httpsproxy", wgetFiles}, ""},
	{setting{"httpproxy", wgetFiles}, ""},
	{setting{"proxy", curlFiles}, ""},
	{setting{"proxy", pipFiles}, ""},
}

// portFor returns the port for a client that has a proxy of its own or, with "", none.
func (p Plan) portFor(own string, env Env) (port string, ok bool) {
	switch {
	case own == env.Proxy():
		return p.Port, true
	case p.Daemon: // It has its own way out, which is taken to be that of the user's proxy.
		return p.Port, p.Reroutes || own != "" && !strings.HasPrefix(strings.ToLower(own), "socks")
	case p.PortVia == nil:
		return "", false
	}
	port, err := p.PortVia(own)
	return port, err == nil
}

// routeOwnProxies overrides the proxies that single clients were given. It reports whether it could do so for all.
func (p Plan) routeOwnProxies(user client, git *gitSettings, recipe *Recipe) (all bool) {
	env, all := user.env, true
	override := func(name, own string) {
		if port, ok := p.portFor(own, env); ok {
			recipe.set(p.urlAt(port), name)
		} else {
			all = false
		}
	}
	for _, variable := range ownProxyVariables {
		for _, name := range env.spellings(variable) {
			override(name, env.Get(name))
		}
	}
	if p.Daemon { // A shell would go on overriding a file after the user has changed it.
		return false
	}
	for _, s := range proxySettings {
		switch own := user.value(s.setting); {
		case own == "" || len(env.spellings(s.variable)) > 0:
		case s.variable == "":
			all = false
		default:
			override(s.variable, own)
		}
	}
	return p.routeGit(env, git) && all
}

// routeYarn is for Yarn 4, which reads none of the common variables. Yarn 1 reads the same two, and with neither it follows npm.
func (p Plan) routeYarn(user client, plain bool, recipe *Recipe) {
	for _, s := range proxySettings {
		if (strings.HasPrefix(s.variable, "npm") || strings.HasPrefix(s.variable, "YARN")) && user.value(s.setting)+user.env.anyCase(s.variable) != "" {
			return
		}
	}
	recipe.set(p.URL(), "YARN_HTTPS_PROXY")
	if plain {
		recipe.set(p.URL(), "YARN_HTTP_PROXY")
	}
}

// npmFiles lists npm's settings from the strongest: the project's, the user's and the installation's.
func npmFiles(c client) []string {
	isProject := func(dir string) bool {
		return exists(c.path(filepath.Join(dir, "package.json"))) || exists(c.path(filepath.Join(dir, "node_modules")))
	}
	folders := c.foldersUp()
	files := []string{
		filepath.Join(folders[max(0, slices.IndexFunc(folders, isProject))], ".npmrc"),
		cmp.Or(c.env.anyCase("npm_config_userconfig"), "~/.npmrc"), c.env.anyCase("npm_config_globalconfig"),
	}
	if node, err := exec.LookPath("node"); err == nil {
		files = append(files, filepath.Join(filepath.Dir(node), "..", "etc", "npmrc"))
	}
	return append(files, "~/AppData/Roaming/npm/etc/npmrc")
}

func yarnFiles(c client) (files []string) {
	for _, dir := range c.foldersUp() {
		files = append(files, filepath.Join(dir, ".yarnrc.yml"), filepath.Join(dir, ".yarnrc"))
	}
	return append(files, "~/.yarnrc.yml", "~/.yarnrc")
}

func pipFiles(c client) []string {
	return []string{
		c.env.Get("PIP_CONFIG_FILE"), "~/.config/pip/pip.conf", "~/.pip/pip.conf", "/etc/pip.conf", "/etc/xdg/pip/pip.conf",
		"~/Library/Application Support/pip/pip.conf", "/Library/Application Support/pip/pip.conf",
		"~/AppData/Roaming/pip/pip.ini", "~/pip/pip.ini", `C:\ProgramData\pip\pip.ini`,
	}
}

func wgetFiles(c client) []string {
	return []string{cmp.Or(c.env.Get("WGETRC"), "~/.wgetrc"), "/etc/wgetrc"}
}

func cargoFiles(c client) []string {
	return []string{filepath.Join(cmp.Or(c.env.Get("CARGO_HOME"), "~/.cargo"), "config.toml")}
}

func condaFiles(c client) []string {
	return []string{c.env.Get("CONDARC"), "~/.condarc", "~/.conda/.condarc", "~/.config/conda/.condarc", "/etc/conda/.condarc"}
}

func gcloudFiles(client) []string {
	return []string{"~/.config/gcloud/configurations/config_default", "~/AppData/Roaming/gcloud/configurations/config_default"}
}

func awsFiles(c client) []string {
	return []string{cmp.Or(c.env.Get("AWS_CONFIG_FILE"), "~/.aws/config")}
}
