package environ

import (
	"cmp"
	"slices"
	"strings"
)

// The common variables come in both cases, since Go prefers one, curl the other, and wget reads only lower case.
var (
	secureVariables = []string{"HTTPS_PROXY", "https_proxy"}
	plainVariables  = []string{"HTTP_PROXY", "http_proxy"}
	anyVariables    = []string{"ALL_PROXY", "all_proxy"}
	bypassVariables = []string{"NO_PROXY", "no_proxy"}
)

// nodeVariable makes recent versions of Node read the common variables.
const nodeVariable = "NODE_USE_ENV_PROXY"

// directHosts are this machine and the clouds' metadata services, which refuse proxies.
var directHosts = append([]string{"localhost", "127.0.0.1", "::1", "127.0.0.0/8"}, metadataHosts...)

var metadataHosts = []string{
	"169.254.169.254", "metadata.google.internal", // all clouds; Google's name for it
	"169.254.170.2", "169.254.170.23", "fd00:ec2::254", "fd00:ec2::23", // ECS, EKS Pod Identity, AWS on IPv6
	"168.63.129.16",   // Azure's host
	"100.100.100.200", // Alibaba Cloud
}

// route leads clients to the proxy. It reports whether plain HTTP goes there too, which has no TLS to observe.
func (p Plan) route(user client, git *gitSettings, recipe *Recipe) (plain bool) {
	env := user.env
	recipe.set(p.URL(), secureVariables...)
	all := p.routeOwnProxies(user, git, recipe)

	// A client that keeps its own proxy must keep the exceptions to it.
	observes := func(entry string) bool { return all && p.Observes != nil && p.Observes(entry) }
	tookOut := keepExceptions(env, observes, recipe)
	if plain = p.Reroutes || p.SystemParent || tookOut && env.first(plainVariables, anyVariables) != ""; plain {
		recipe.set(p.URL(), plainVariables...)
	}

	if own := env.Get(nodeVariable); own != "" {
		recipe.set(own, nodeVariable) // A shell then saves it, and can tell it from ours.
	}
	// These read none of the common variables, and so must not be led to a parent that those name.
	if env.Proxy() == "" || p.Reroutes {
		if plain || env.first(plainVariables) == "" {
			recipe.set("1", nodeVariable)
		}
		p.routeYarn(user, plain, recipe)
	}
	return plain
}

// keepExceptions adds [directHosts] to NO_PROXY, takes out the entries that are observed, and reports whether there were any.
// It sets no spelling that would hide the one which a script sets for the user's proxy.
func keepExceptions(env Env, observes func(entry string) bool, recipe *Recipe) (tookOut bool) {
	unset := env.first(bypassVariables) == ""
	for _, name := range bypassVariables {
		own := env.Get(name)
		if own == "" && (!unset || env.Proxy() != "") {
			continue
		}
		entries := userDirectHosts(own)
		kept := slices.DeleteFunc(slices.Clone(entries), observes)
		tookOut = tookOut || len(kept) < len(entries)
		if !slices.Contains(kept, "*") { // curl knows that only as the whole value.
			recipe.set(strings.Join(append(kept, directHosts...), ","), name)
		}
	}
	return tookOut
}

// userDirectHosts returns the entries of a NO_PROXY, less those that every plan adds.
func userDirectHosts(list string) []string {
	return slices.DeleteFunc(strings.Fields(strings.ReplaceAll(list, ",", " ")), func(host string) bool { return slices.Contains(directHosts, host) })
}

// first returns the value of the first of the variables that has one.
func (e Env) first(lists ...[]string) (value string) {
	for _, name := range slices.Concat(lists...) {
		value = cmp.Or(value, e.Get(name))
	}
	return value
}

// Proxy returns the proxy that the common variables name for TLS, or "".
func (e Env) Proxy() string { return e.first(secureVariables, anyVariables) }

// ProxyFor returns the proxy that a client would take from e, or "" for none. It knows a client by its
// User-Agent, and takes any other to read the variables as Python and npm do. The scheme is "https" or "http".
func (e Env) ProxyFor(userAgent, scheme string) string {
	lower, upper := scheme+"_proxy", strings.ToUpper(scheme)+"_PROXY"
	switch agent, _, _ := strings.Cut(userAgent, "/"); {
	case agent == "Wget":
		return e.Get(lower)
	case agent == "Go-http-client" || agent == "grpc-go":
		return e.first([]string{upper, lower})
	case scheme == "http" && (agent == "curl" || agent == "git"):
		return e.first([]string{lower, "all_proxy", "ALL_PROXY"})
	}
	return e.first([]string{lower, upper, "all_proxy", "ALL_PROXY"})
}

// Beneath returns the variables that a descendant would have had with no plan: its own, but with the user's in place of the proxy's.
func (p Plan) Beneath(descendant, user Env) Env {
	for _, name := range slices.Concat(secureVariables, plainVariables) {
		if descendant.Get(name) == p.URL() {
			descendant = descendant.With(Change{name, user.Get(name)})
		}
	}
	return descendant
}

// IsMetadataService reports whether a host is a cloud's, which hands out credentials.
func IsMetadataService(host string) bool { return slices.Contains(metadataHosts, host) }
