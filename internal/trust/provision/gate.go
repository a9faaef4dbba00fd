package provision

import (
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
)

// recheckTime is how soon a daemon notices that the system's store has changed.
const recheckTime = 2 * time.Second

// A gate knows whether the system trusts the CA. On Windows and macOS, many
// clients ask the system about certificates, and no variable can give them a root.
type gate struct {
	ask func() bool
	// javaAsks says that Java has been told to ask the system too.
	javaAsks bool

	mu      sync.Mutex
	trusted bool
	asked   time.Time
}

func (g *gate) systemTrusts() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.asked) > recheckTime {
		g.trusted, g.asked = g.ask(), time.Now()
	}
	return g.trusted
}

// guard gives c a gate where it needs one, and a note if the gate is shut.
func (s Settings) guard(c *CA) {
	system := map[string]string{"windows": "Windows", "darwin": "macOS"}[s.goos]
	if system == "" || s.AssumeTrusted {
		return
	}
	c.gate = &gate{ask: func() bool { return s.system.Trusts(c.Authority.Root) }, javaAsks: environ.Env(os.Environ()).JavaAsksSystem()}
	if c.gate.systemTrusts() {
		return
	}
	remedy := `run "tlsmedic trust" once with the same --intercept`
	if s.Scope.All {
		remedy = `run "tlsmedic trust --intercept all" once`
	}
	c.Notes = append(c.Notes, "programs that ask "+system+" about certificates, as Terraform does, are tunnelled and not healed; "+remedy+", or add --trust-ca to run in CI")
}

// TrustedBy reports whether a client will accept the CA, and so may be intercepted.
// The store of another machine cannot be seen, so its user is taken to have seen to it.
func (c *CA) TrustedBy(client netip.Addr, hello inspect.Hello) bool {
	if c.gate == nil || !client.Unmap().IsLoopback() {
		return true
	}
	return ReadsEnvironment(hello) && (!c.gate.javaAsks || !isJava(hello)) || c.gate.systemTrusts()
}

// ReadsEnvironment knows OpenSSL and Java by extensions that Go,
// Schannel and Apple's TLS never send. Their clients take roots from variables.
func ReadsEnvironment(hello inspect.Hello) bool {
	return hello.EncryptThenMAC || isJava(hello)
}

func isJava(hello inspect.Hello) bool { return hello.StatusRequestV2 }
