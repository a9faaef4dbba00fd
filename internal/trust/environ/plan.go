package environ

import (
	"net"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/trust"
)

// A Plan says which proxy clients are to use.
type Plan struct {
	// Host and Port are where it listens.
	Host, Port string
	// Chained says that it passes traffic on to the user's own proxy. Only
	// then may it take the place of a proxy that one client was given.
	Chained bool
	// Daemon says that it did not start from this environment, so NO_PROXY
	// stays in force, and that its CA replaces those that it had before.
	Daemon bool

	// CA is its root, in PEM. Nil means that it intercepts nothing.
	CA []byte
	// Roots go into the bundle beside the system's, the user's and CA.
	Roots trust.Roots
	// Dir is where the bundle and the other files are written.
	Dir string
}

// A Recipe is what a [Plan] comes to in one environment.
type Recipe struct {
	Changes []Change
	// Warnings are sentences about clients that the changes cannot serve.
	Warnings []string
}

func (r *Recipe) set(value string, names ...string) {
	for _, name := range names {
		if !slices.ContainsFunc(r.Changes, func(c Change) bool { return sameName(c.Name, name) }) {
			r.Changes = append(r.Changes, Change{name, value})
		}
	}
}

// Prepare returns the changes to env that carry the plan out, and writes the files that they name.
func (p Plan) Prepare(env Env) (Recipe, error) {
	var recipe Recipe
	p.route(env, &recipe)
	java, useJava := p.javaOptions(env)
	if p.CA != nil {
		roots, err := p.trust(env, &recipe)
		if err != nil {
			return Recipe{}, err
		}
		if useJava {
			if java, err = p.trustJava(env, java, roots, &recipe); err != nil {
				return Recipe{}, err
			}
		}
	}
	if len(java) > 0 {
		recipe.set(java.String(), javaVariable)
	}
	return recipe, nil
}

func (p Plan) url() string { return "http://" + net.JoinHostPort(p.Host, p.Port) }

func (p Plan) route(env Env, recipe *Recipe) {
	recipe.set(p.url(), proxyVariables()...)
	for _, variable := range ownProxyVariables() {
		for _, name := range env.spellings(variable) {
			if (p.Chained || p.Daemon) && !strings.HasPrefix(strings.ToLower(env.Get(name)), "socks") {
				recipe.set(p.url(), name)
			}
		}
	}
	var direct []string
	if p.Daemon {
		direct = userDirectHosts(env)
	}
	recipe.set(strings.Join(append(direct, directHosts()...), ","), "NO_PROXY", "no_proxy")
	if env.Get(nodeVariable) == "" {
		recipe.set("1", nodeVariable)
	}
}

// nodeVariable makes recent versions of Node read the proxy variables.
const nodeVariable = "NODE_USE_ENV_PROXY"

func userDirectHosts(env Env) []string {
	var hosts []string
	for _, host := range strings.Fields(strings.ReplaceAll(env.Get("NO_PROXY")+","+env.Get("no_proxy"), ",", " ")) {
		if !slices.Contains(hosts, host) && !slices.Contains(directHosts(), host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// Undo returns the changes that take the plan's settings out of env. It leaves alone what points elsewhere.
func (p Plan) Undo(env Env) []Change {
	var recipe Recipe
	recipe.set("", proxyVariables()...)
	recipe.set(strings.Join(userDirectHosts(env), ","), "NO_PROXY", "no_proxy")
	recipe.set("", nodeVariable)
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		ownProxy := slices.ContainsFunc(ownProxyVariables(), func(own string) bool { return strings.EqualFold(own, name) })
		if ownProxy && value == p.url() || value == p.path(bundleFile) || value == p.path(wgetFile) {
			recipe.set("", name)
		}
	}
	if options := splitOptions(env.Get(javaVariable)); len(options) > 0 {
		recipe.set(p.undoJava(options).String(), javaVariable)
	}
	if debug := env.Get("GODEBUG"); strings.Contains(debug, goReadsBundle) {
		recipe.set(withoutGoSetting(debug), "GODEBUG")
	}
	return recipe.Changes
}

func (p Plan) path(file string) string { return filepath.Join(p.Dir, file) }

// platformVerifies is true where Go asks the system about certificates, and not a bundle.
const platformVerifies = runtime.GOOS == "darwin" || runtime.GOOS == "windows"
