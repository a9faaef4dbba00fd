// Package provision gives run and serve their CA, and tells which clients will accept it.
package provision

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
)

// Settings say which CA is wanted.
type Settings struct {
	Scope    ca.Scope
	StateDir string
	// TrustCA puts a run's CA into the system's store until it is closed.
	TrustCA bool
	// AssumeTrusted takes it that every client accepts the CA.
	AssumeTrusted bool

	// system and goos stand in for this machine's in tests.
	system Store
	goos   string
}

func (s Settings) withDefaults(mode Mode) Settings {
	if s.system == nil {
		s.system, s.goos = OpenStore(mode), runtime.GOOS
	}
	return s
}

// store keeps the key of an authority that the system trusts.
func (s Settings) store() ca.Store {
	return ca.Store{Dir: s.StateDir, Trusted: func(a *ca.Authority) bool { return s.system.Trusts(a.Root) }}
}

// A CA is the authority of one run or daemon. The caller calls Close.
type CA struct {
	Authority *ca.Authority
	// Notes are sentences for the user.
	Notes []string

	// gate is nil where every client can be given the CA.
	gate  *gate
	close func() error
}

// Close takes a run's CA out of the system's store, or lets go of a stored one.
func (c *CA) Close() error { return c.close() }

// ForRun returns the lasting CA if the system trusts it, or else one whose key stays in memory.
func ForRun(s Settings) (*CA, error) {
	s = s.withDefaults(Unattended)
	c := &CA{close: func() error { return nil }}
	if s.TrustCA {
		if err := s.removeAbandoned(); err != nil {
			c.Notes = append(c.Notes, fmt.Sprintf("the CA of an earlier run stays in the system's store, where it is harmless: %v", err))
		}
	}
	c.Authority = s.trusted()
	if c.Authority == nil {
		var err error
		if c.Authority, err = ca.New(s.Scope, time.Now()); err != nil {
			return nil, err
		}
		if s.TrustCA {
			s.trustUntilClosed(c)
		}
	}
	s.guard(c)
	return c, nil
}

// ForServe returns the lasting CA, and brings the bundle of open shells up to date with it.
func ForServe(s Settings) (*CA, error) {
	s = s.withDefaults(Unattended)
	scope := s.Scope
	if trusted := s.trusted(); trusted != nil {
		scope = trusted.Scope()
	}
	claim, err := s.store().Open(scope, time.Now())
	if err != nil {
		return nil, err
	}
	c := &CA{Authority: claim.Authority, close: func() error {
		claim.Release()
		return nil
	}}
	if claim.Made != "" {
		c.Notes = append(c.Notes, fmt.Sprintf("made a new CA, because %s; %s", claim.Made, s.renewShells()))
	}
	s.guard(c)
	return c, nil
}

// trusted returns the newest stored authority that the system trusts and that covers the scope, or nil.
func (s Settings) trusted() *ca.Authority {
	// A command or a daemon must not see its CA expire as soon as it has started.
	tomorrow := time.Now().AddDate(0, 0, 1)
	for _, a := range slices.Backward(s.store().List()) {
		if a.Covers(s.Scope) && tomorrow.Before(a.Signer.Leaf.NotAfter) && s.system.Trusts(a.Root) {
			return a
		}
	}
	return nil
}

// renewShells says what the user has to do about a new CA.
func (s Settings) renewShells() string {
	path := filepath.Join(s.StateDir, ca.RootFile)
	roots, err := os.ReadFile(path)
	if err == nil {
		if renewed, err := environ.Renew(s.StateDir, roots); renewed && err == nil {
			return `shells that ran "tlsmedic env" have it already, and other clients need ` + path
		}
	}
	return `run "tlsmedic env", or give clients ` + path
}
