package ca

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"strings"
	"time"

	"github.com/elazarl/goproxy"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

const (
	// leafLimit holds the cache to a few megabytes. A leaf that fell out costs under a millisecond to sign again.
	leafLimit = 1024
	// leafRenewal is how near its end a leaf is replaced, so that a client whose clock is ahead still takes it.
	leafRenewal = skew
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
	cache, _ := lru.New[string, *tls.Certificate](leafLimit) // fails only for a size below one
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
	name, _, _ := strings.Cut(host, "%") // a certificate cannot name an IPv6 zone
	if name == "" || !permits(l.signer.Leaf, name) {
		return nil, fmt.Errorf("the CA may not sign for %s", host)
	}
	// goproxy wants a context only to log through.
	quiet := &goproxy.ProxyCtx{Proxy: &goproxy.ProxyHttpServer{Logger: log.New(io.Discard, "", 0)}}
	config, err := goproxy.TLSConfigFromCA(l.signer)(name, quiet)
	if err != nil {
		return nil, fmt.Errorf("signing for %s: %w", host, err)
	}
	leaf := config.Certificates[0]
	l.cache.Add(host, &leaf)
	return &leaf, nil
}
