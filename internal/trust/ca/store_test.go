package ca

import (
	"bytes"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/statefile"
)

func listed() Scope { return Scope{Hosts: []string{"example.test", "192.0.2.1"}} }

// open also checks that the published root is the authority's.
func open(t *testing.T, dir string, scope Scope, now time.Time) (*Authority, string) {
	t.Helper()
	claim, err := Store{Dir: dir}.Open(scope, now)
	if err != nil {
		t.Fatal(err)
	}
	claim.Release()
	wantPublished(t, dir, claim.Authority)
	return claim.Authority, claim.Made
}

// wantPublished checks that the folder has the keys and the roots of these authorities, and no others.
func wantPublished(t *testing.T, dir string, want ...*Authority) {
	t.Helper()
	roots, _ := os.ReadFile(filepath.Join(dir, RootFile))
	for _, a := range want {
		if !bytes.Contains(roots, a.RootPEM) {
			t.Errorf("%s lacks the root for %v", RootFile, a.Scope())
		}
	}
	if published, keys := bytes.Count(roots, []byte("BEGIN ")), len(Store{Dir: dir}.List()); published != len(want) || keys != len(want) {
		t.Errorf("%d roots and %d keys, want %d", published, keys, len(want))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOpenKeepsWhatWillDo(t *testing.T) {
	dir, now := filepath.Join(t.TempDir(), "state"), time.Now()
	first, made := open(t, dir, listed(), now)
	if made == "" {
		t.Error("the first authority came unannounced")
	}
	for name, want := range map[string]os.FileMode{".": 0o700, keyFile: 0o600, RootFile: 0o644} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	must(t, os.Remove(filepath.Join(dir, RootFile)))
	respelled := Scope{Hosts: []string{"192.0.2.1", "*.EXAMPLE.test", "example.test."}}
	again, made := open(t, dir, respelled, now.AddDate(0, 11, 0))
	if made != "" || !bytes.Equal(again.RootPEM, first.RootPEM) {
		t.Errorf("replaced, because %q", made)
	}
	if err := verify(t, first, leafFor(t, NewLeaves(again.Signer), "example.test"), x509.VerifyOptions{}); err != nil {
		t.Error(err)
	}
}

func TestOpenReplacesAndSaysWhy(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	other := mustNew(t, listed())
	for name, c := range map[string]struct {
		scope Scope
		later time.Duration
		edit  func(*stored)
		want  string
	}{
		"fewer hosts":    {scope: Scope{Hosts: []string{"example.test"}}, want: "another host list"},
		"all hosts":      {scope: Scope{All: true}, want: "another host list"},
		"near expiry":    {scope: listed(), later: lifetime - renewal/2, want: "expires on 2031-01-31"},
		"expired":        {scope: listed(), later: 2 * lifetime, want: "expired on 2031-01-31"},
		"clock set back": {scope: listed(), later: -2 * skew, want: "not valid until 2029-12-25"},
		"no version":     {scope: listed(), edit: func(s *stored) { s.Version = 0 }, want: "damaged"},
		"cut key":        {scope: listed(), edit: func(s *stored) { s.Key = s.Key[:80] }, want: "damaged"},
		"another root":   {scope: listed(), edit: func(s *stored) { s.Root = string(other.RootPEM) }, want: "damaged"},
		"another signer": {scope: listed(), edit: func(s *stored) { s.Signer = string(certificatePEM(other.Signer.Leaf.Raw)) }, want: "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			old, _ := open(t, dir, listed(), now)
			if c.edit != nil {
				var file stored
				must(t, statefile.Load(filepath.Join(dir, keyFile), fileVersion, &file))
				c.edit(&file)
				must(t, statefile.Save(filepath.Join(dir, keyFile), file))
			}
			a, made := open(t, dir, c.scope, now.Add(c.later))
			if !strings.Contains(made, c.want) || bytes.Equal(a.RootPEM, old.RootPEM) {
				t.Errorf("made = %q, want %q", made, c.want)
			}
			if _, made := open(t, dir, c.scope, now.Add(c.later)); made != "" {
				t.Errorf("replaced again, because %q", made)
			}
		})
	}
}

func TestOpenLeavesANewerFormatAlone(t *testing.T) {
	dir := t.TempDir()
	path, newer := filepath.Join(dir, keyFile), []byte(`{"version": 2, "root": ["another", "shape"]}`)
	must(t, os.WriteFile(path, newer, 0o600))
	if _, err := (Store{Dir: dir}).Open(listed(), time.Now()); !errors.Is(err, statefile.ErrNewer) {
		t.Errorf("got %v", err)
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(after, newer) {
		t.Error("it was overwritten")
	}
}

func TestOpenNamesAFolderThatItCannotUse(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	if _, err := (Store{Dir: file}).Open(listed(), time.Now()); err == nil || !strings.Contains(err.Error(), file) {
		t.Errorf("got %v", err)
	}
}

// The lock belongs to an open file, so goroutines contend for it as processes do.
func TestStartingAtOnceMakesOneAuthority(t *testing.T) {
	dir := t.TempDir()
	got, made := make([]*Authority, 12), make([]string, 12)
	var group sync.WaitGroup
	for i := range got {
		group.Go(func() { got[i], made[i] = open(t, dir, listed(), time.Now()) })
	}
	group.Wait()
	for _, a := range got {
		wantPublished(t, dir, a)
	}
	if all := strings.Join(made, ""); all != "there was none yet" {
		t.Errorf("made: %q", made)
	}
}

func TestAnAuthorityThatIsInUseOrTrustedIsKept(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	running, err := Store{Dir: dir}.Open(listed(), now)
	must(t, err)
	second, err := Store{Dir: dir}.Open(Scope{All: true}, now)
	must(t, err)
	wantPublished(t, dir, running.Authority, second.Authority)
	running.Release()
	second.Release()

	restarted, err := Store{Dir: dir}.Open(listed(), now)
	must(t, err)
	restarted.Release()
	if !restarted.Authority.Root.Equal(running.Authority.Root) {
		t.Errorf("the first daemon lost its authority, because %q", restarted.Made)
	}

	third, err := Store{Dir: dir, Trusted: func(a *Authority) bool { return a.Scope().All }}.Open(Scope{Hosts: []string{"third.test"}}, now)
	must(t, err)
	third.Release()
	wantPublished(t, dir, second.Authority, third.Authority)
	open(t, dir, listed(), now)
}

func TestAStoredAuthorityHasRevocationListsOrIsReplaced(t *testing.T) {
	dir, now := t.TempDir(), time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC)
	must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	claim, err := Store{Dir: dir, NeedCRL: true}.Open(listed(), now)
	must(t, err)
	claim.Release()
	a, _ := open(t, dir, listed(), now)
	lists, err := a.CRLs()
	must(t, err)
	for i, issuer := range []*x509.Certificate{a.Root, a.Signer.Leaf} {
		list, err := x509.ParseRevocationList(lists[i])
		must(t, err)
		if err := list.CheckSignatureFrom(issuer); err != nil || list.NextUpdate.Before(a.Signer.Leaf.NotAfter) || ID(list.Issuer) != ID(a.Root.Subject) {
			t.Errorf("the list of %s: %v, until %s", issuer.Subject, err, list.NextUpdate)
		}
	}
	if _, temporary := Process(a.Root); temporary || !strings.Contains(claim.Made, "revocation") {
		t.Errorf("%s, made because %q", a.Root.Subject, claim.Made)
	}
}

// The fixture's key guards nothing: no one trusts its root.
func TestVersion1StillOpens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	a, made := open(t, dir, listed(), time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC))
	if want, _ := os.ReadFile("testdata/v1/" + RootFile); made != "" || !bytes.Equal(a.RootPEM, want) {
		t.Errorf("replaced, because %q", made)
	}
}
