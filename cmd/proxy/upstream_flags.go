package main

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/config/egress"
	"github.com/tlsmedic/tlsmedic/internal/config/pac"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
	"github.com/tlsmedic/tlsmedic/internal/trust"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// selfLookupTimeout bounds the look-up that tells whether a parent's name leads back here.
const selfLookupTimeout = 3 * time.Second

// upstreamFlags say how servers are found, reached and verified. Run, serve and check share them.
type upstreamFlags struct {
	dns, referenceDNS   string
	caFiles             []string
	parent, parentLogin string
	pac                 string
	noProxy             pattern.List
	linkKeys            linkKeyFile
	fallBackDirect      bool
	allowPublicFallback bool
}

func (f *upstreamFlags) register(flags *pflag.FlagSet) {
	flags.Var(single(&f.dns, "ADDR", "", parseResolver), "dns", "use this resolver in place of the system's")
	flags.Var(single(&f.referenceDNS, "ADDR", "", parseResolver), "reference-dns", "ask this resolver for a second opinion after a failure")
	flags.BoolVar(&f.allowPublicFallback, "allow-public-fallback", false, "let a name with a private address move to a public one")
	flags.Var(repeated(&f.caFiles, "FILE", parsePaths), "ca-file", "also trust these roots, in PEM or DER")
	flags.Var(single(&f.parent, "URL", "", checkParent), "upstream-proxy", `go through this proxy, or "direct" (default: HTTPS_PROXY, or the system's)`)
	flags.Var(single(&f.pac, "URL|FILE", "", parsePath), "upstream-pac", "let this PAC file choose the proxy")
	flags.Var(single(&f.parentLogin, "FILE", "", parsePath), "upstream-auth-file", "read that proxy's user:password from this file")
	flags.Var(repeated(&f.noProxy, "HOSTS", pattern.ParseBypass), "no-proxy", "reach these without that proxy, as well as NO_PROXY's")
	flags.Var(single((*string)(&f.linkKeys), "FILE", "", parsePath), "link-key-file", "the key that both ends of a protected link share")
	flags.BoolVar(&f.fallBackDirect, "fallback-direct", false, "go direct while that proxy cannot be reached")
}

func parseResolver(typed string) (string, error) {
	if typed == "" {
		return "", nil
	}
	return dnscheck.ParseServer(typed)
}

func checkParent(typed string) (string, error) {
	_, err := egress.New(egress.Settings{Proxy: typed, Getenv: func(string) string { return "" }})
	return typed, err
}

// An upstream is what the flags come to.
type upstream struct {
	config proxy.Config
	// roots are those of --ca-file.
	roots  trust.Roots
	routes egress.Routes
	// settings are what routes was made from.
	settings egress.Settings
	way      environ.Way
}

// through returns the parents for a program whose own settings name a proxy or, with "", none. A flag outranks those.
func (u upstream) through(proxyURL string) (egress.Parents, error) {
	if u.settings.Proxy != "" || u.settings.PAC != "" {
		return u.config.Parents, nil
	}
	u.settings.Proxy = cmp.Or(proxyURL, "direct")
	routes, err := egress.New(u.settings)
	return routes.Func(), err
}

// load reads the files that the flags name, for a proxy that listens on self.
func (f *upstreamFlags) load(self netip.AddrPort) (upstream, error) {
	roots, err := readCAFiles(f.caFiles)
	if err != nil {
		return upstream{}, err
	}
	config := proxy.Config{
		Resolver:            dnscheck.NewResolver(dnscheck.Config{Server: f.dns}),
		AllowPublicFallback: f.allowPublicFallback,
		Roots:               sync.OnceValue(roots.Pool),
		TunnelRoots:         sync.OnceValue(func() *x509.CertPool { return slices.Concat(roots, environ.Env(os.Environ()).Trusted()).Pool() }),
	}
	if f.referenceDNS != "" {
		config.Reference = dnscheck.NewResolver(dnscheck.Config{Server: f.referenceDNS, Reference: true})
	}
	settings, err := f.egress(config, self)
	if err != nil {
		return upstream{}, err
	}
	routes, err := egress.New(settings)
	switch {
	case errors.As(err, new(*egress.EnvironmentError)):
		return upstream{}, usageError(`%w; give --upstream-proxy a URL or "direct"`, err)
	case err != nil && f.pac != "":
		return upstream{}, usageError("--upstream-pac: %w", err)
	case err != nil:
		return upstream{}, usageError("--upstream-proxy: %w", err)
	}
	config.Parents = routes.Func()
	if routes.UsesLink() {
		config.LinkKeys, err = f.linkKeys.open("a quic:// parent")
	}
	told := f.parent != "" || f.pac != ""
	way := environ.Way{Unset: !told && routes.Direct(), ByFlag: told || f.dns != "", BySystem: routes.FromSystem()}
	return upstream{config: config, roots: roots, routes: routes, settings: settings, way: way}, err
}

func readCAFiles(paths []string) (trust.Roots, error) {
	var roots trust.Roots
	for _, path := range paths {
		more, err := trust.ReadFile(path)
		if err != nil {
			return nil, usageError("--ca-file %s: %w", shownPath(path), err)
		}
		roots = append(roots, more...)
	}
	return roots, nil
}

// egress gathers all that is said about parents, for a proxy that listens on self.
func (f *upstreamFlags) egress(config proxy.Config, self netip.AddrPort) (egress.Settings, error) {
	if err := f.settleChoice(); err != nil {
		return egress.Settings{}, err
	}
	lookup := func(ctx context.Context, host string) []netip.Addr {
		return config.Resolver.Lookup(ctx, host).Addresses
	}
	settings := egress.Settings{
		Proxy: f.parent, PAC: f.pac, Bypass: f.noProxy, FallBackDirect: f.fallBackDirect,
		Getenv: os.Getenv, System: egress.ReadSystem, Network: pac.Network{Lookup: lookup, Roots: config.Roots},
		IsSelf: egress.Self(self, func(host string) []netip.Addr {
			ctx, cancel := context.WithTimeout(context.Background(), selfLookupTimeout)
			defer cancel()
			return lookup(ctx, host)
		}),
	}
	if f.parentLogin == "" {
		return settings, nil
	}
	logins, err := readLogins("--upstream-auth-file", f.parentLogin)
	if err != nil {
		return egress.Settings{}, err
	}
	if len(logins) > 1 {
		return egress.Settings{}, usageError("--upstream-auth-file holds %d logins; keep only the one to send", len(logins))
	}
	settings.Login = url.UserPassword(logins[0].User, logins[0].Password)
	return settings, nil
}

// settleChoice lets a proxy or PAC file on the command line outrank the other's variable.
func (f *upstreamFlags) settleChoice() error {
	inherited := func(flag string) bool { return os.Getenv(config.VariableOf(flag)) != "" }
	switch {
	case f.parent == "" || f.pac == "":
	case inherited("upstream-proxy") == inherited("upstream-pac"):
		return usageError("--upstream-proxy and --upstream-pac both choose the proxy; give one of them")
	case inherited("upstream-proxy"):
		f.parent = ""
	default:
		f.pac = ""
	}
	return nil
}

func readLogins(flag, path string) ([]config.Login, error) {
	logins, err := config.ReadLogins(path)
	switch {
	case err == nil:
		return logins, nil
	case !exists(path) && strings.Contains(path[len(filepath.VolumeName(path)):], ":"):
		return nil, usageError("%s names no file; put the user:password in a file, and give its path", flag)
	}
	return nil, usageError("%s %s: %w", flag, shownPath(path), err)
}
