package environ

import (
	"net"
	"regexp"
	"runtime"
	"slices"

	"github.com/tlsmedic/tlsmedic/internal/trust"
)

// A Rung is how much of a command's environment is changed. Each includes those below it.
type Rung int

// The rungs of the ladder.
const (
	// Watch leads clients to the proxy, where that has no side effect.
	Watch Rung = iota
	// Ready adds the CA to the trust variables that cannot outrank a client's own setting, and to those that the user had set.
	Ready
	// Decrypt adds the variables that can, and Java's, where nothing gentler reaches a client.
	Decrypt
)

// A Plan says which proxy clients are to use.
type Plan struct {
	Rung Rung
	// Host and Port are where it listens.
	Host, Port string
	// PortVia returns a port of the proxy whose traffic goes on through parent: the proxy
	// that one client was given, or "" for none. If it is nil or fails, that client is left as it was.
	PortVia func(parent string) (port string, err error)
	// Reroutes says that a flag changes how hosts are reached, so that every client must come to the proxy.
	// SystemParent says that the system's settings do, which counts for plain HTTP alone.
	Reroutes, SystemParent bool
	// Observes picks the entries of NO_PROXY whose hosts are to come to the proxy, which sends them direct. Nil picks none.
	Observes func(entry string) bool
	// Daemon says that it did not start from this environment, and that its CA replaces those that it had before.
	Daemon bool

	// CA is its roots, in PEM. Nil means that it intercepts nothing.
	CA []byte
	// AssumeTrusted says that it also intercepts clients that ask Windows or macOS about a CA which that lacks.
	AssumeTrusted bool
	// Roots go into each file beside the CA.
	Roots trust.Roots
	// Dir is where the files are written.
	Dir string

	// bundles holds the paths that one call of Prepare has written, by the roots that their clients had.
	bundles map[string]string
}

// A Recipe is what a [Plan] comes to in one environment.
type Recipe struct {
	Changes []Change
	// Warnings are sentences about clients that the changes cannot serve.
	Warnings []string
	// RoutesJava says that every Java program comes to the proxy, and not only Maven.
	RoutesJava bool
}

// set leaves alone a variable that is set already.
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
	p.bundles = map[string]string{}
	user := userOf(env)
	git := readGitSettings(user)
	plain := p.route(user, git, &recipe)
	if p.CA != nil && p.Rung >= Ready {
		if err := p.trust(user, git, &recipe); err != nil {
			return Recipe{}, err
		}
	}
	git.export(&recipe)
	err := p.prepareJava(user, plain, &recipe)
	return recipe, err
}

// Noise matches the lines that clients write to stderr only because of the changes. It is nil if there are none.
func (r Recipe) Noise(env Env) *regexp.Regexp {
	const node = `\(node:\d+\) \[UNDICI-EHPA\] .*\n(\(Use .* --trace-warnings .*\n)?` // Node 22, of NODE_USE_ENV_PROXY
	switch {
	case r.RoutesJava && env.Get(javaVariable) == "":
		return regexp.MustCompile(`Picked up JAVA_TOOL_OPTIONS: .*-Dhttps\.proxyPort=.*\n|` + node)
	case env.Get(nodeVariable) == "":
		return regexp.MustCompile(node)
	}
	return nil
}

// URL returns the proxy's, as clients are given it.
func (p Plan) URL() string { return p.urlAt(p.Port) }

func (p Plan) urlAt(port string) string { return "http://" + net.JoinHostPort(p.Host, port) }

// platformVerifies is true where Go asks the system about certificates, and not a bundle.
const platformVerifies = runtime.GOOS == "darwin" || runtime.GOOS == "windows"
