package ca

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

const (
	// leafLimit holds the cache to a few megabytes. A leaf that fell out costs under a millisecond to sign again.
	leafLimit = 1024
	// leafRenewal is how near its end a leaf is replaced, so that a client whose clock is ahead still takes it.
	leafRenewal = skew
	// leafLifetime is below the limit that any client sets.
	leafLifetime = 30 * 24 * time.Hour
	// commonNameLimit is ub-common-name of RFC 5280, appendix A.
	commonNameLimit = 64
)

// Leaves signs and remembers the certificates of intercepted hosts. It is safe for concurrent use.
type Leaves struct {
	signer  *tls.Certificate
	cache   *lru.Cache[string, *tls.Certificate]
	signing singleflight.Group
	now     func() time.Time
}

// NewLeaves returns leaves that signer signs. Its Leaf must be set.
func NewLeaves(signer *tls.Certificate) *Leaves {
	cache, _ := lru.New[string, *tls.Certificate](leafLimit) // It fails only for a size below one.
	return &Leaves{signer: signer, cache: cache, now: time.Now}
}

// For returns the chain for a normalized name or IP literal. It fails for a host
// outside the signer's constraints, whose leaf every client would refuse.
func (l *Leaves) For(host string) (*tls.Certificate, error) {
	if leaf := l.cached(host); leaf != nil {
		return leaf, nil
	}
	leaf, err, _ := l.signing.Do(host, func() (any, error) {
		if leaf := l.cached(host); leaf != nil {
			return leaf, nil
		}
		return l.sign(host)
	})
	if err != nil {
		return nil, err
	}
	return leaf.(*tls.Certificate), nil
}

func (l *Leaves) cached(host string) *tls.Certificate {
	if leaf, ok := l.cache.Get(host); ok && l.now().Add(leafRenewal).Before(leaf.Leaf.NotAfter) {
		return leaf
	}
	return nil
}

func (l *Leaves) sign(host string) (*tls.Certificate, error) {
	if l.signer == nil || l.signer.Leaf == nil {
		return nil, errors.New("there is no CA to sign with")
	}
	name, _, _ := strings.Cut(host, "%") // A certificate cannot name an IPv6 zone.
	if name == "" || !permits(l.signer.Leaf, name) {
		return nil, fmt.Errorf("the CA may not sign for %s", host)
	}
	leaf, err := issue(l.template(name), l.signer)
	if err != nil {
		return nil, fmt.Errorf("signing for %s: %w", host, err)
	}
	leaf.Certificate = append(leaf.Certificate, l.signer.Certificate...)
	l.cache.Add(host, leaf)
	return leaf, nil
}

func (l *Leaves) template(host string) *x509.Certificate {
	now := l.now()
	leaf := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{organization}},
		NotBefore:             now.Add(-skew),
		NotAfter:              now.Add(leafLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	if ip := net.ParseIP(host); ip != nil {
		leaf.IPAddresses = []net.IP{ip}
		return leaf
	}
	leaf.DNSNames = []string{host}
	if len(host) <= commonNameLimit {
		leaf.Subject.CommonName = host
	}
	return leaf
}
