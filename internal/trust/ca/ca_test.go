package ca

import (
	"crypto/ecdsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"net"
	"slices"
	"strings"
	"testing"
	"time"
)

func mustNew(t testing.TB, scope Scope) *Authority {
	t.Helper()
	a, err := New(scope, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// verify judges a chain as a client that trusts a's root would.
func verify(t testing.TB, a *Authority, chain *tls.Certificate, options x509.VerifyOptions) error {
	t.Helper()
	options.Roots, options.Intermediates = x509.NewCertPool(), x509.NewCertPool()
	options.Roots.AddCert(a.Root)
	for _, der := range chain.Certificate[1:] {
		cert, err := x509.ParseCertificate(der)
		if err != nil {
			t.Fatal(err)
		}
		options.Intermediates.AddCert(cert)
	}
	_, err := chain.Leaf.Verify(options)
	return err
}

// unchecked signs a leaf for any host and purpose, with no regard for the constraints.
func unchecked(t testing.TB, a *Authority, host string) *tls.Certificate {
	t.Helper()
	leaf := &x509.Certificate{NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), DNSNames: []string{host}}
	if ip := net.ParseIP(host); ip != nil {
		leaf.DNSNames, leaf.IPAddresses = nil, []net.IP{ip}
	}
	chain, err := issue(leaf, a.Signer)
	if err != nil {
		t.Fatal(err)
	}
	chain.Certificate = append(chain.Certificate, a.Signer.Certificate...)
	return chain
}

func TestScopeBindsBothForAndClients(t *testing.T) {
	for name, c := range map[string]struct {
		scope   Scope
		in, out string
	}{
		"all":   {Scope{All: true}, "a.test 192.0.2.1 2001:db8::1", ""},
		"none":  {Scope{}, "", "a.test 192.0.2.1 2001:db8::1"},
		"names": {Scope{Hosts: []string{"*.A.test", ".b.test.", "c_d.test"}}, "a.test x.y.a.test x.b.test c_d.test", "xa.test test a.test.example 192.0.2.1 2001:db8::1"},
		"IPv4":  {Scope{Hosts: []string{"192.0.2.1"}}, "192.0.2.1", "192.0.2.2 2001:db8::1 a.test"},
		"IPv6":  {Scope{Hosts: []string{"[2001:db8::1]"}}, "2001:db8::1", "2001:db8::2 192.0.2.1 a.test"},
		"mixed": {Scope{Hosts: []string{"a.test", "192.0.2.1"}}, "a.test 192.0.2.1", "b.test 192.0.2.2 2001:db8::1"},
	} {
		t.Run(name, func(t *testing.T) {
			a := mustNew(t, c.scope)
			if !a.Covers(c.scope) || !a.Covers(a.Scope()) || a.Covers(Scope{Hosts: strings.Fields(c.out)}) != (c.out == "") || a.Covers(Scope{All: true}) != c.scope.All {
				t.Errorf("it covers %v", a.Scope())
			}
			leaves := NewLeaves(a.Signer)
			for host := range strings.FieldsSeq(c.in) {
				leaf, err := leaves.For(host)
				if err == nil {
					err = verify(t, a, leaf, x509.VerifyOptions{DNSName: host})
				}
				if err != nil {
					t.Errorf("%s is in scope: %v", host, err)
				}
			}
			for host := range strings.FieldsSeq(c.out) {
				if _, err := leaves.For(host); err == nil {
					t.Errorf("signed for %s", host)
				}
				if verify(t, a, unchecked(t, a, host), x509.VerifyOptions{DNSName: host}) == nil {
					t.Errorf("a client would take a leaf for %s", host)
				}
			}
		})
	}
}

func TestProfile(t *testing.T) {
	a := mustNew(t, Scope{Hosts: []string{".b.test", "*.a.test", "b.test"}})
	root, signer := a.Root, a.Signer.Leaf
	critical := func(cert *x509.Certificate, id int) bool {
		for _, extension := range cert.Extensions {
			if extension.Id.Equal(asn1.ObjectIdentifier{2, 5, 29, id}) {
				return extension.Critical
			}
		}
		return false
	}
	const keyUsage, basicConstraints, nameConstraints = 15, 19, 30
	for _, cert := range []*x509.Certificate{root, signer} {
		if !critical(cert, keyUsage) || !critical(cert, basicConstraints) || len(cert.SubjectKeyId) == 0 || cert.PublicKeyAlgorithm != x509.ECDSA {
			t.Errorf("%s would fail a strict check", cert.Subject)
		}
	}
	if !critical(signer, nameConstraints) || !slices.Equal(signer.PermittedDNSDomains, []string{"a.test", "b.test"}) {
		t.Errorf("constraints: %v", signer.PermittedDNSDomains)
	}
	if !signer.MaxPathLenZero || !slices.Equal(signer.AuthorityKeyId, root.SubjectKeyId) {
		t.Error("the signer may make more authorities, or does not name the root's key")
	}
	if key := a.Signer.PrivateKey.(*ecdsa.PrivateKey); key.PublicKey.Equal(root.PublicKey) {
		t.Error("the root's key was kept")
	}
	asClient := x509.VerifyOptions{KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	if verify(t, a, unchecked(t, a, "a.test"), asClient) == nil {
		t.Error("the signer can vouch for clients")
	}
	if other := mustNew(t, Scope{All: true}).Root; other.Subject.String() == root.Subject.String() {
		t.Error("two roots share a name")
	}
}

func TestClientsWithWrongClocksAreContent(t *testing.T) {
	a := mustNew(t, Scope{All: true})
	leaf, err := NewLeaves(a.Signer).For("a.test")
	if err != nil {
		t.Fatal(err)
	}
	for _, days := range []int{-6, 6} {
		if err := verify(t, a, leaf, x509.VerifyOptions{CurrentTime: time.Now().AddDate(0, 0, days)}); err != nil {
			t.Errorf("%d days off: %v", days, err)
		}
	}
}

func TestBadHostIsRefusedWithoutBeingRepeated(t *testing.T) {
	for _, host := range []string{"", "*", "a..test", "https://a.test/SECRET"} {
		if _, err := New(Scope{Hosts: []string{host}}, time.Now()); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: %v", host, err)
		}
	}
}

// Whatever For signs, a client takes.
func FuzzPermits(f *testing.F) {
	f.Add("*.a.test", "x.a.test")
	f.Add("a.test", "xa.test")
	f.Add("::1", "::1")
	f.Add("192.0.2.1", "::ffff:192.0.2.1")
	f.Add("fe80::1%eth0", "fe80::1")
	f.Fuzz(func(t *testing.T, listed, asked string) {
		a, err := New(Scope{Hosts: []string{listed}}, time.Now())
		hosts, badHost := Scope{Hosts: []string{asked}}.canonical()
		if err != nil || badHost != nil {
			return
		}
		host := hosts.Hosts[0]
		if leaf, err := NewLeaves(a.Signer).For(host); err == nil {
			if err := verify(t, a, leaf, x509.VerifyOptions{DNSName: host}); err != nil {
				t.Error(err)
			}
		}
	})
}
