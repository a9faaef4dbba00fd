package ca

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync"
	"testing"
	"time"
)

func leafFor(t *testing.T, leaves *Leaves, host string) *tls.Certificate {
	t.Helper()
	leaf, err := leaves.For(host)
	if err != nil {
		t.Error(err)
	}
	return leaf
}

func TestLeafIsSignedOnceAndRenewedInTime(t *testing.T) {
	leaves := NewLeaves(mustNew(t, Scope{All: true}).Signer)
	got := make([]*tls.Certificate, 16)
	var group sync.WaitGroup
	for i := range got {
		group.Go(func() { got[i] = leafFor(t, leaves, "a.test") })
	}
	group.Wait()
	for _, leaf := range got {
		if leaf != got[0] {
			t.Fatal("one host was signed for twice")
		}
	}
	leaves.now = func() time.Time { return got[0].Leaf.NotAfter.Add(-24 * time.Hour) }
	if leafFor(t, leaves, "a.test") == got[0] {
		t.Error("a leaf with a day left was served again")
	}
}

func TestCacheIsBounded(t *testing.T) {
	leaves := NewLeaves(mustNew(t, Scope{All: true}).Signer)
	for i := range leafLimit + 10 {
		leafFor(t, leaves, fmt.Sprintf("h%d.test", i))
	}
	if n := leaves.cache.Len(); n != leafLimit {
		t.Errorf("%d leaves are kept", n)
	}
}

func TestConstraintsOfAnotherMakersSigner(t *testing.T) {
	signer := &x509.Certificate{PermittedDNSDomains: []string{".Corp.test"}, ExcludedDNSDomains: []string{"hr.corp.test"}}
	for host, want := range map[string]bool{"git.corp.test": true, "corp.test": false, "pay.hr.corp.test": false, "192.0.2.1": true} {
		if got := permits(signer, host); got != want {
			t.Errorf("%s: %v", host, got)
		}
	}
}

func TestNoSignerIsAnError(t *testing.T) {
	for _, signer := range []*tls.Certificate{nil, {}} {
		if _, err := NewLeaves(signer).For("a.test"); err == nil {
			t.Error("a leaf came from nowhere")
		}
	}
}
