package provision

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

// Trusted is what [Trust] did.
type Trusted struct {
	Authority *ca.Authority
	// Where names the place that its root went to. It is empty if the system trusted it before.
	Where string
	// Replaced counts the roots of this state folder that it took the place of.
	Replaced int
	// Notes are sentences for the user.
	Notes []string
}

// ErrNoHosts says that [Trust] was given no hosts, and has no CA for a list of them.
var ErrNoHosts = errors.New("no hosts are named")

// Trust puts the lasting CA for the scope into the system's store. With the zero
// scope that is the newest of the state folder, provided that it is for a list of hosts.
func Trust(s Settings) (Trusted, error) {
	s = s.withDefaults(Interactive)
	store := s.store()
	store.NeedCRL = s.goos == "windows"
	earlier := store.List()
	if !s.Scope.All && len(s.Scope.Hosts) == 0 {
		if len(earlier) == 0 || earlier[len(earlier)-1].Scope().All {
			return Trusted{}, ErrNoHosts
		}
		s.Scope = earlier[len(earlier)-1].Scope()
	}
	claim, err := store.Open(s.Scope, time.Now())
	if err != nil {
		return Trusted{}, fmt.Errorf("cannot keep a CA: %w; --state-dir must be a folder that only you can write to", err)
	}
	defer claim.Release()
	done := Trusted{Authority: claim.Authority}
	if claim.Made != "" {
		s.renewShells()
	}
	if !s.system.Trusts(claim.Authority.Root) {
		if done.Where, err = s.system.Add(claim.Authority); err != nil {
			return Trusted{}, fmt.Errorf("cannot add the CA to the system's store: %w", err)
		}
	}

	var replaced []*x509.Certificate
	for _, a := range earlier {
		switch {
		case a.Root.Equal(claim.Authority.Root):
		case a.InUse():
			done.Notes = append(done.Notes, `A running serve has another CA. Start it again to have it use this one.`)
		case s.system.Trusts(a.Root):
			replaced = append(replaced, a.Root)
		}
	}
	done.Replaced = len(replaced)
	if err := s.remove(replaced); err != nil {
		return Trusted{}, fmt.Errorf("the new CA is trusted, but so is the earlier one, which cannot be removed: %w", err)
	}
	return done, nil
}

// Distrust takes every root of tlsmedic's out of the system's store, and returns them.
func Distrust(s Settings) ([]*x509.Certificate, error) {
	s = s.withDefaults(Interactive)
	roots := s.system.List()
	if err := s.remove(roots); err != nil {
		return nil, fmt.Errorf("cannot remove the CA from the system's store: %w", err)
	}
	if left := s.system.List(); len(left) > 0 {
		return nil, fmt.Errorf("%s is still in the system's store; if a policy put it there, ask your administrator", left[0].Subject.CommonName)
	}
	return roots, nil
}

// remove asks for no password if there is nothing to do.
func (s Settings) remove(roots []*x509.Certificate) error {
	if len(roots) == 0 {
		return nil
	}
	return s.system.Remove(roots)
}

// trustUntilClosed leaves a note if it fails, since the command can run all the same.
func (s Settings) trustUntilClosed(c *CA) {
	if _, err := s.system.Add(c.Authority); err != nil {
		c.Notes = append(c.Notes, fmt.Sprintf("--trust-ca cannot change the system's store: %v", err))
		return
	}
	c.close = func() error {
		if err := s.remove([]*x509.Certificate{c.Authority.Root}); err != nil {
			return fmt.Errorf(`this run's CA stays in the system's store, where it is harmless, until "tlsmedic trust --remove": %w`, err)
		}
		return nil
	}
}

// removeAbandoned takes out what killed runs have left. Their keys died with them.
func (s Settings) removeAbandoned() error {
	return s.remove(slices.DeleteFunc(s.system.List(), func(root *x509.Certificate) bool {
		pid, ofRun := ca.Process(root)
		return !ofRun || alive(pid)
	}))
}
