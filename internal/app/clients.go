package app

import (
	"crypto/x509"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/config/egress"
	"github.com/tlsmedic/tlsmedic/internal/process"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// trustLimit is more sets of roots than the clients of one machine have. Each takes some hundred kilobytes.
const trustLimit = 32

// Clients decides what depends on who a client is. It looks one up only when a decision needs that, and never for an ordinary tunnel.
type Clients struct {
	// Command is set by "run".
	Command *Command

	settings Settings
	// authority and hosts are nil when nothing is intercepted.
	authority *x509.Certificate
	hosts     *HostMemory

	unknown sync.Once
	reading sync.Mutex
	trusts  *lru.Cache[string, clientTrust]
}

// A Command is what a run knows of its clients, whose environment it has made.
type Command struct {
	// Parents returns the way that a request would have taken without the proxy, or nil for the usual one.
	// It gets the port that the request came to, and the client's variables if those have been looked up.
	Parents func(req *http.Request, port uint16, env environ.Env) (egress.Parents, error)
	// AllHaveCA reports whether every client that a variable can reach has been given the CA.
	AllHaveCA func() bool
	// Spared reports whether decrypting a target has failed an earlier try.
	Spared func(inspect.Target) bool
}

// A clientTrust is one set of roots.
type clientTrust struct {
	hasCA bool
	// pool holds the others, and those of --ca-file.
	pool *x509.CertPool
}

func newClients(s Settings) *Clients {
	trusts, _ := lru.New[string, clientTrust](trustLimit) // It fails only for a size below one.
	return &Clients{settings: s, trusts: trusts}
}

// Ground returns why target may be decrypted for some client.
func (cs *Clients) Ground(target inspect.Target) config.Ground {
	if cs.hosts == nil || cs.hosts.NeedsTunnel(target) || cs.Command != nil && cs.Command.Spared(target) {
		return config.NoGround
	}
	return cs.settings.Intercept.GroundFor(target, cs.hosts.Damaged(target))
}

func (cs *Clients) terms(from, to netip.AddrPort) proxy.Terms {
	client := process.ClientOf(from, to)
	return proxy.Terms{
		Stranger: func() bool { return !cs.settings.SharesLogin && !client.IsOurs() && !client.IsDescendant() },
		// So "env" needs to give no password to a shell of the daemon's own user.
		LoggedIn: func() bool { return client.IsOurs() && environOf(client).Entered(to.Port()) },
		Detour: func(req *http.Request, target inspect.Target) (proxy.Detour, error) {
			return cs.detour(client, to.Port(), req, target)
		},
		Decrypt: func(target inspect.Target) (*x509.CertPool, bool) { return cs.decrypt(client, to.Port(), target) },
	}
}

func environOf(client *process.Client) environ.Env {
	if p := client.Process(); p != nil {
		return p.Env
	}
	return nil
}

func (cs *Clients) detour(client *process.Client, port uint16, req *http.Request, target inspect.Target) (d proxy.Detour, err error) {
	var env environ.Env
	if environ.MayBeCurl(req.Header) && client.Process() != nil {
		env = client.Process().Env
		if d.Addresses, err = environ.CurlAddresses(client.Process(), target); err != nil {
			return d, err
		}
	}
	if cs.Command != nil {
		d.Parents, err = cs.Command.Parents(req, port, env)
	}
	return d, err
}

// decrypt reports whether a client is to be decrypted, and returns the roots that its server must verify against.
func (cs *Clients) decrypt(client *process.Client, port uint16, target inspect.Target) (*x509.CertPool, bool) {
	ground := cs.Ground(target)
	// A daemon's client may have been given the CA by hand, in a way that cannot be seen.
	assumed := ground != config.DeployTool && (cs.Command == nil || cs.Command.AllHaveCA())
	if assumed && cs.Command == nil && !environ.HandedOut(cs.settings.StateDir) {
		return nil, true
	}
	p := client.Process()
	if p == nil && cs.settings.Intercept.Deploy && !assumed {
		cs.unknown.Do(func() {
			cs.settings.Log.Warn(`the system does not tell which program a client is, so "deploy" leaves it tunnelled; name its hosts in --intercept`)
		})
	}
	switch {
	case p == nil, ground == config.DeployTool && !config.IsDeployTool(p.Program):
		return nil, assumed
	case p.Env == nil: // Where only the system's store counts, the CA's own check decides.
		return nil, assumed || cs.Command != nil && config.IsDeployTool(p.Program)
	}
	if trust := cs.read(environ.TrustOf(p, target)); trust.hasCA {
		return trust.pool, true
	}
	return nil, assumed && cs.Command == nil && !environ.Env(p.Env).Entered(port)
}

// read returns the same pool for the same roots, so that their clients share connections.
func (cs *Clients) read(files environ.Trust) clientTrust {
	key := files.Key()
	cs.reading.Lock()
	defer cs.reading.Unlock()
	trust, known := cs.trusts.Get(key)
	if known {
		return trust
	}
	roots := files.Roots()
	if trust.hasCA = roots.Contains(cs.authority.Raw); trust.hasCA {
		roots = slices.DeleteFunc(roots, func(der []byte) bool { return slices.Equal(der, cs.authority.Raw) })
		trust.pool = x509.NewCertPool()
		trust.pool.AppendCertsFromPEM(slices.Concat(roots, cs.settings.Roots).PEM())
	}
	cs.trusts.Add(key, trust)
	return trust
}
