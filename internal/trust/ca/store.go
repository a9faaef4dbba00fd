package ca

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/statefile"
)

// RootFile is the name, in the state folder, of the roots that clients trust.
const RootFile = "ca.pem"

const (
	// keyFile holds the first authority. Further ones are ca-key-2.json and so on.
	keyFile = "ca-key.json"
	// renewal is how near its end an authority is replaced at start-up, so that it seldom expires under a running daemon.
	renewal = 30 * 24 * time.Hour
)

var keyFileName = regexp.MustCompile(`^ca-key(-\d+)?\.json$`)

// A Store is the lasting authorities of a state folder. There is usually one: a
// new one takes the place of all others, but for those that are in use or trusted.
type Store struct {
	Dir string
	// Trusted reports whether the user has put an authority into the system's store. Nil means that none is.
	Trusted func(*Authority) bool
	// NeedCRL passes over an authority that has no revocation list.
	NeedCRL bool
}

// A Claim marks a stored authority as in use, so that it is kept.
type Claim struct {
	Authority *Authority
	// Made says why the authority is new. It is empty for one that was there.
	Made string
	// Release ends the use.
	Release func()
}

// List returns the authorities that can be read, oldest first.
func (s Store) List() []*Authority {
	if statefile.CheckPrivate(s.Dir) != nil {
		return nil
	}
	all, _, _ := s.load()
	return all
}

// InUse reports whether a process has a claim on a.
func (a *Authority) InUse() bool { return statefile.Claimed(a.path) }

// Open returns the authority for scope, and stores a new one if none will do.
// It sees to it that [RootFile] holds the root of every stored authority.
// Processes that open one folder with one scope all get the same authority.
func (s Store) Open(scope Scope, now time.Time) (Claim, error) {
	scope, err := scope.canonical()
	if err != nil {
		return Claim{}, err
	}
	if err := statefile.CheckPrivate(s.Dir); err != nil {
		return Claim{}, err
	}
	// A read-only folder has no lock, and will do if there is nothing to write.
	unlock, lockErr := statefile.Lock(s.Dir)
	if lockErr == nil {
		defer unlock()
	}
	all, damaged, err := s.load()
	if err != nil {
		return Claim{}, err
	}
	chosen, why := s.choose(all, scope, now)
	if chosen == nil {
		if lockErr != nil {
			return Claim{}, lockErr
		}
		if len(damaged) > 0 {
			why = "the stored one was damaged"
		}
		if chosen, err = s.replace(all, damaged, scope, now); err != nil {
			return Claim{}, err
		}
		all = s.List()
	}
	if err := s.publish(all); err != nil {
		return Claim{}, err
	}
	return Claim{Authority: chosen, Made: why, Release: statefile.Claim(chosen.path)}, nil
}

// load also returns the paths of damaged files. An error means that the folder must be left alone.
func (s Store) load() (all []*Authority, damaged []string, err error) {
	entries, _ := os.ReadDir(s.Dir) // Making a new authority tells what is wrong with the folder.
	for _, entry := range entries {
		if !keyFileName.MatchString(entry.Name()) {
			continue
		}
		path := filepath.Join(s.Dir, entry.Name())
		switch a, err := load(path); {
		case err == nil:
			all = append(all, a)
		case errors.Is(err, statefile.ErrDamaged):
			damaged = append(damaged, path)
		case !errors.Is(err, fs.ErrNotExist):
			return nil, nil, err
		}
	}
	// Dates are whole seconds, and in a tie the longer name is the later.
	slices.SortFunc(all, func(a, b *Authority) int {
		return cmp.Or(a.Root.NotBefore.Compare(b.Root.NotBefore), cmp.Compare(len(a.path), len(b.path)))
	})
	return all, damaged, nil
}

// choose returns the newest authority for a canonical scope, or else says why none will do.
func (s Store) choose(all []*Authority, scope Scope, now time.Time) (chosen *Authority, why string) {
	why = "there was none yet"
	if len(all) > 0 {
		why = "the stored one was for another host list"
	}
	for _, a := range slices.Backward(all) {
		switch signer := a.Signer.Leaf; {
		case !scope.describes(signer):
		case now.After(signer.NotAfter):
			why = "the stored one expired on " + signer.NotAfter.Format(time.DateOnly)
		case now.Add(renewal).After(signer.NotAfter):
			why = "the stored one expires on " + signer.NotAfter.Format(time.DateOnly)
		case now.Before(signer.NotBefore):
			why = "the stored one is not valid until " + signer.NotBefore.Format(time.DateOnly)
		case s.NeedCRL && a.rootCRL == nil:
			why = "the stored one had no revocation list"
		default:
			return a, ""
		}
	}
	return nil, why
}

// replace stores a new authority, and deletes the keys that nobody needs.
func (s Store) replace(all []*Authority, damaged []string, scope Scope, now time.Time) (*Authority, error) {
	fresh, err := generate(scope, now, nil)
	if err != nil {
		return nil, err
	}
	var kept []string
	unneeded := damaged
	for _, a := range all {
		if a.InUse() || s.Trusted != nil && s.Trusted(a) {
			kept = append(kept, a.path)
		} else {
			unneeded = append(unneeded, a.path)
		}
	}
	fresh.path = filepath.Join(s.Dir, keyFile)
	for n := 2; slices.Contains(kept, fresh.path); n++ {
		fresh.path = filepath.Join(s.Dir, fmt.Sprintf("ca-key-%d.json", n))
	}
	if err := fresh.save(); err != nil {
		return nil, err
	}
	for _, path := range unneeded {
		if path != fresh.path {
			err = errors.Join(err, statefile.Remove(path))
		}
	}
	return fresh, err
}

func (s Store) publish(all []*Authority) error {
	var roots []byte
	for _, a := range all {
		roots = append(roots, a.RootPEM...)
	}
	path := filepath.Join(s.Dir, RootFile)
	if published, _ := os.ReadFile(path); bytes.Equal(published, roots) {
		return nil
	}
	return statefile.Write(path, roots, 0o644)
}
